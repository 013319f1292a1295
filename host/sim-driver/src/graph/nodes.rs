//! Turns the parameters that a program gives into a node's work, and back.

use gpu_ledger_abi::graph::{
    AllocationNode, COPY_OFFSET, DEVICE_UPDATABLE, KernelNode, KernelNodeV2, NodeParameters,
    TAGGED_OFFSET, node_type,
};
use gpu_ledger_abi::{Handle, NodeArgument, Ptr, location_type};

use super::allocation::Allocation;
use super::store::store;
use super::work::Work;
use crate::attributes::{self, AttributeValue};
use crate::ffi::put;
use crate::refusal::{Result, invalid, unsupported};
use crate::{context, copy, function, launch, memory, module, pool, stream};

const COOPERATIVE: i32 = 2;
/// The shape of a cluster, and how clusters are scheduled.
const CLUSTERS: [i32; 3] = [4, 5, 11];

/// # Safety
/// As for [`NodeParameters::read`].
pub(super) unsafe fn parameters(argument: NodeArgument) -> Result<NodeParameters> {
    // SAFETY: passed on from the caller.
    unsafe { NodeParameters::read(argument) }
        .ok_or_else(|| invalid("the node's parameters are null"))
}

/// Checks a node's parameters. A child graph is still the program's own.
///
/// # Safety
/// The pointers in `parameters` are as the driver API asks. The same holds below.
pub(super) unsafe fn work(parameters: NodeParameters) -> Result<Work> {
    Ok(match parameters {
        NodeParameters::Kernel(node) => {
            let shape = launch::shape(node.grid, node.block, node.shared_bytes);
            // SAFETY: passed on from the caller.
            unsafe {
                launch::as_work(
                    function::either(node.function),
                    shape,
                    (node.list, node.extra),
                )
            }?
        }
        NodeParameters::Memcpy(node) => copy::check(node).map(|()| Work::Memcpy(node))?,
        NodeParameters::Memset(node) => memory::check_fill(&node).map(|()| Work::Memset(node))?,
        NodeParameters::Host(node) if node.function.is_null() => {
            return Err(invalid("the callback is null"));
        }
        NodeParameters::Host(node) => Work::Host(node),
        NodeParameters::Child(graph, _) => Work::Child(graph),
        NodeParameters::Empty => Work::Empty,
        NodeParameters::WaitEvent(event) => {
            stream::resolve_event(event).map(|_| Work::WaitEvent(event))?
        }
        NodeParameters::RecordEvent(event) => {
            stream::resolve_event(event).map(|_| Work::RecordEvent(event))?
        }
        NodeParameters::Allocate(node) => {
            // SAFETY: passed on from the caller.
            let node = unsafe { &mut *node };
            pool::check_placement(&node.pool.placement)?;
            let allocation = memory::alloc_for_graph(&context::current()?, node.bytes)?;
            node.address = allocation.address;
            Work::Allocate(allocation)
        }
        NodeParameters::Free(address) => Work::Free(Allocation::to_free(address)?),
        NodeParameters::Other(kind @ 0..=18) => {
            return Err(unsupported(&format!("graph nodes of type {kind}")));
        }
        NodeParameters::Other(kind) => {
            return Err(invalid(format!("there is no node type {kind}")));
        }
    })
}

/// [`work`] for a node of `graph`, which then has a child graph of its own.
unsafe fn owned_work(graph: Handle, parameters: NodeParameters) -> Result<Work> {
    match parameters {
        NodeParameters::Child(child, moves) => store().adopt(graph, child, moves).map(Work::Child),
        // SAFETY: passed on from the caller.
        _ => unsafe { work(parameters) },
    }
}

pub(super) unsafe fn add(
    graph: Handle,
    after: &[Handle],
    parameters: NodeParameters,
) -> Result<Handle> {
    store().check_members(graph, after)?;
    // SAFETY: passed on from the caller.
    let work = unsafe { owned_work(graph, parameters) }?;
    store().add(graph, after, work)
}

pub(super) unsafe fn set(node: Handle, parameters: NodeParameters) -> Result {
    let (graph, old) = store()
        .node(node)
        .map(|node| (node.graph, node.work.clone()))?;
    // SAFETY: passed on from the caller.
    let work = keeping_attributes(unsafe { owned_work(graph, parameters) }?, &old);
    store().set_work(node, work)
}

/// New parameters do not say whether a kernel is cooperative.
pub(super) fn keeping_attributes(mut new: Work, old: &Work) -> Work {
    if let (Work::Kernel(new, _), Work::Kernel(old, _)) = (&mut new, old) {
        new.cooperative = old.cooperative;
    }
    new
}

/// Writes the first version of the parameters of a node, which must be of this `CUgraphNodeType`.
///
/// # Safety
/// `out` is null, or has room for them.
pub(super) unsafe fn get(node: Handle, kind: i32, out: Ptr) -> Result {
    let work = store().node(node)?.work.clone();
    if work.kind() != kind {
        return Err(invalid(format!(
            "the node is of type {}, not {kind}",
            work.kind()
        )));
    }
    // SAFETY: each is the struct for its type. All bits of one may be zero.
    unsafe {
        match work {
            Work::Kernel(launch, kernel) => put(out.cast(), || {
                Ok(KernelNode {
                    function: kernel.function,
                    grid: launch.grid,
                    block: launch.block,
                    shared_bytes: launch.shared_bytes,
                    list: kernel.list.as_ptr().cast_mut().cast(),
                    extra: std::ptr::null_mut(),
                })
            }),
            Work::Memcpy(copy) => put(out.cast(), || Ok(copy)),
            Work::Memset(fill) => put(out.cast(), || Ok(fill)),
            Work::Host(callback) => put(out.cast(), || Ok(callback)),
            Work::Child(handle) | Work::WaitEvent(handle) | Work::RecordEvent(handle) => {
                put(out.cast(), || Ok(handle))
            }
            Work::Empty => Ok(()),
            Work::Allocate(allocation) => {
                let mut node: AllocationNode = std::mem::zeroed();
                (node.pool.placement.kind, node.pool.placement.location.kind) =
                    (pool::PINNED, location_type::DEVICE);
                (node.bytes, node.address) = (allocation.bytes as usize, allocation.address);
                put(out.cast(), || Ok(node))
            }
            Work::Free(allocation) => put(out.cast(), || Ok(allocation.address)),
        }
    }
}

/// # Safety
/// `out` is null, or may be written.
pub(super) unsafe fn get_kernel(node: Handle, out: *mut KernelNodeV2) -> Result {
    // SAFETY: `get` refuses a null pointer, and else sets the function.
    unsafe {
        get(node, node_type::KERNEL, out.cast())?;
        let out = &mut *out;
        let (function, (module, _)) = (out.first.function, function::origin(out.first.function)?);
        out.kernel =
            module::library(module).map_or(Handle::NULL, |_| function::as_kernel(function));
        out.context = function::resolve(function)?.0.handle;
    }
    Ok(())
}

/// # Safety
/// `out` is null, or has room for a `CUgraphNodeParams`.
pub(super) unsafe fn get_tagged(node: Handle, out: Ptr) -> Result {
    let kind = store().node(node)?.work.kind();
    // SAFETY: `put` refuses a null pointer, and each type's parameters lie at that offset.
    unsafe {
        put(out.cast(), || Ok([0_u64; 32]))?;
        out.cast::<i32>().write(kind);
        let out = out.byte_add(TAGGED_OFFSET);
        match kind {
            node_type::KERNEL => get_kernel(node, out.cast()),
            node_type::MEMCPY => get(node, kind, out.byte_add(COPY_OFFSET)),
            _ => get(node, kind, out),
        }
    }
}

/// Reads a kernel node's attribute, after setting it if there is a `new` value.
pub(super) fn attribute(
    node: Handle,
    id: i32,
    new: Option<AttributeValue>,
) -> Result<AttributeValue> {
    let mut store = store();
    let node = store.node(node)?;
    let Work::Kernel(launch, _) = &mut node.work else {
        return Err(invalid("only a kernel node has attributes"));
    };
    if id == COOPERATIVE {
        launch.cooperative = new.map_or(launch.cooperative, |new| new[0] != 0);
        return Ok(attributes::number(launch.cooperative.into()));
    }
    match new {
        Some([wanted, ..]) if id == DEVICE_UPDATABLE && wanted != 0 => {
            Err(unsupported("nodes that the device may update"))
        }
        Some([x, y, z, ..]) if CLUSTERS.contains(&id) && x.max(y).max(z) > 1 => {
            Err(unsupported("clusters of blocks"))
        }
        _ if id == DEVICE_UPDATABLE || CLUSTERS.contains(&id) => Ok(attributes::number(0)),
        Some(new) => node.attributes.set(id, new).map(|()| new),
        None => node.attributes.get(id),
    }
}

pub(super) fn copy_attributes(to: Handle, from: Handle) -> Result {
    attribute(to, COOPERATIVE, Some(attribute(from, COOPERATIVE, None)?))?;
    let mut store = store();
    store.node(to)?.attributes = store.node(from)?.attributes.clone();
    Ok(())
}
