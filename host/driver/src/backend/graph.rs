//! The queries that the ledger makes of graphs and captures. `None` means that the driver would not say.

use std::ptr::null_mut;

use gpu_ledger_abi::graph::{
    AllocationNode, DEVICE_UPDATABLE, KernelNodeV2, NodeParameters, node_type,
};
use gpu_ledger_abi::{Handle, Status, status};

use super::driver::Driver;

/// What `call` writes.
///
/// # Safety
/// All bits of a `T` may be zero.
unsafe fn result<T>(call: impl FnOnce(*mut T) -> Status) -> Option<T> {
    // SAFETY: passed on from the caller.
    let mut out = unsafe { std::mem::zeroed() };
    (call(&mut out) == status::SUCCESS).then_some(out)
}

/// What a call lists that takes a list and its length, and gives only the length for a null list.
fn listed(call: impl Fn(*mut Handle, &mut usize) -> Status) -> Option<Vec<Handle>> {
    let mut count = 0;
    (call(null_mut(), &mut count) == status::SUCCESS).then_some(())?;
    let mut nodes = vec![Handle::NULL; count];
    (count == 0 || call(nodes.as_mut_ptr(), &mut count) == status::SUCCESS).then_some(nodes)
}

impl Driver {
    pub(crate) fn nodes(&self, graph: Handle) -> Option<Vec<Handle>> {
        // SAFETY: the list is null, or has room for the count.
        listed(|nodes, count| unsafe { (self.cuGraphGetNodes)(graph, nodes, count) })
    }

    pub(crate) fn dependencies(&self, node: Handle) -> Option<Vec<Handle>> {
        // The first version refuses an edge that has data, and an old driver lacks the second.
        listed(|nodes, count| {
            let mut data = vec![0_u64; *count];
            let data = if nodes.is_null() {
                null_mut()
            } else {
                data.as_mut_ptr().cast()
            };
            // SAFETY: both lists are null, or have room for the count.
            unsafe {
                match (self.cuGraphNodeGetDependencies_v2)(node, nodes, data, count) {
                    status::NOT_SUPPORTED => (self.cuGraphNodeGetDependencies)(node, nodes, count),
                    other => other,
                }
            }
        })
    }

    /// The nodes that the next one captured on `stream` will depend on.
    pub(crate) fn capture_tail(&self, stream: Handle) -> Option<Vec<Handle>> {
        let (mut state, mut first, mut data, mut count) = (0, null_mut(), null_mut(), 0);
        let (id, graph) = (null_mut(), null_mut());
        // SAFETY: each pointer is null or to a live local. The driver's list lasts until the stream's
        // next call.
        unsafe {
            let code = match (self.cuStreamGetCaptureInfo_v3)(
                stream, &mut state, id, graph, &mut first, &mut data, &mut count,
            ) {
                status::NOT_SUPPORTED => (self.cuStreamGetCaptureInfo_v2)(
                    stream,
                    &mut state,
                    id,
                    graph,
                    (&raw mut first).cast(),
                    &mut count,
                ),
                other => other,
            };
            let node = |at| first.cast::<Handle>().add(at).read();
            (code == status::SUCCESS).then(|| (0..count).map(node).collect())
        }
    }

    /// The graph that a node runs, if it is a child graph's.
    pub(crate) fn child_graph(&self, node: Handle) -> Option<Handle> {
        // SAFETY: each result is a number.
        unsafe {
            result(|out| (self.cuGraphNodeGetType)(node, out))
                .filter(|&kind| kind == node_type::CHILD)?;
            result(|out| (self.cuGraphChildGraphNodeGetGraph)(node, out))
        }
    }

    /// A node's parameters, as far as they can matter to a count. Those of an allocation go to
    /// `allocation`. For a kernel that has both, `prefers` picks the `CUkernel` over the `CUfunction`.
    pub(crate) fn node_parameters(
        &self,
        node: Handle,
        allocation: &mut Option<AllocationNode>,
        prefers: impl FnOnce(Handle) -> bool,
    ) -> Option<NodeParameters> {
        // SAFETY: each result is numbers and pointers, and is the struct that its call writes.
        unsafe {
            Some(match result(|out| (self.cuGraphNodeGetType)(node, out))? {
                node_type::KERNEL => {
                    let KernelNodeV2 {
                        mut first, kernel, ..
                    } = result(|out: *mut KernelNodeV2| {
                        match (self.cuGraphKernelNodeGetParams_v2)(node, out.cast()) {
                            status::NOT_SUPPORTED => {
                                (self.cuGraphKernelNodeGetParams)(node, out.cast())
                            }
                            other => other,
                        }
                    })?;
                    if prefers(kernel) {
                        first.function = kernel;
                    }
                    NodeParameters::Kernel(first)
                }
                node_type::MEMCPY => NodeParameters::Memcpy(result(|out| {
                    (self.cuGraphMemcpyNodeGetParams)(node, out)
                })?),
                node_type::MEMSET => NodeParameters::Memset(result(|out: *mut _| {
                    (self.cuGraphMemsetNodeGetParams)(node, out as _)
                })?),
                node_type::CHILD => NodeParameters::Child(self.child_graph(node)?, false),
                node_type::ALLOCATE => {
                    let read = result(|out: *mut AllocationNode| {
                        (self.cuGraphMemAllocNodeGetParams)(node, out.cast())
                    })?;
                    NodeParameters::Allocate(allocation.insert(read))
                }
                node_type::FREE => NodeParameters::Free(result(|out| {
                    (self.cuGraphMemFreeNodeGetParams)(node, out)
                })?),
                other => NodeParameters::Other(other),
            })
        }
    }

    /// Whether a kernel may change or disable this kernel node. A driver that will not say has no such nodes.
    pub(crate) fn is_device_updatable(&self, node: Handle) -> bool {
        // SAFETY: an attribute's value has 64 bytes.
        let value = unsafe {
            result(|out: *mut [u64; 8]| {
                (self.cuGraphKernelNodeGetAttribute)(node, DEVICE_UPDATABLE, out.cast())
            })
        };
        value.is_some_and(|value| value[0] as u32 != 0)
    }
}
