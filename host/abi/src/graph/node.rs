//! The parameters of a graph's nodes.

#![allow(missing_docs, reason = "the fields and constants are those of cuda.h")]

use crate::types::{Copy3d, Handle, NodeArgument, PoolProperties, Ptr};

/// The values of `CUgraphNodeType`.
pub mod node_type {
    pub const KERNEL: i32 = 0;
    pub const MEMCPY: i32 = 1;
    pub const MEMSET: i32 = 2;
    pub const HOST: i32 = 3;
    pub const CHILD: i32 = 4;
    pub const EMPTY: i32 = 5;
    pub const WAIT_EVENT: i32 = 6;
    pub const RECORD_EVENT: i32 = 7;
    pub const SIGNAL_SEMAPHORES: i32 = 8;
    pub const WAIT_SEMAPHORES: i32 = 9;
    pub const ALLOCATE: i32 = 10;
    pub const FREE: i32 = 11;
    pub const MEMORY_OPERATIONS: i32 = 12;
    pub const CONDITIONAL: i32 = 13;
}

/// The values of `CUgraphInstantiate_flags`.
pub mod instantiate_flag {
    pub const AUTO_FREE: u64 = 1;
    pub const UPLOAD: u64 = 2;
    pub const DEVICE_LAUNCH: u64 = 4;
}

/// `CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE`.
pub const DEVICE_UPDATABLE: i32 = 13;

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub list: *mut Ptr,
    pub extra: *mut Ptr,
}

/// Its later versions. `kernel` holds if the function is null.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelNodeV2 {
    pub first: KernelNode,
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MemsetNode {
    pub address: u64,
    pub pitch: usize,
    pub value: u32,
    pub element_bytes: u32,
    pub width: usize,
    pub height: usize,
}

/// `CUDA_HOST_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HostNode {
    pub function: Ptr,
    pub data: Ptr,
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AllocationNode {
    pub pool: PoolProperties,
    pub access_rules: Ptr,
    pub access_rule_count: usize,
    pub bytes: usize,
    pub address: u64,
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[repr(C)]
pub struct Instantiation {
    pub flags: u64,
    pub upload_stream: Handle,
    pub error_node: Handle,
    pub result: i32,
}

/// `CUgraphExecUpdateResultInfo`.
#[repr(C)]
pub struct UpdateResult {
    pub result: i32,
    pub node: Handle,
    pub from_node: Handle,
}

/// In `CUgraphNodeParams`, the offset of the parameters, after the node's type.
pub const TAGGED_OFFSET: usize = 16;
/// In `CUDA_MEMCPY_NODE_PARAMS`, the offset of the copy.
pub const COPY_OFFSET: usize = 16;

/// What a call says of a node.
#[derive(Clone, Copy)]
pub enum NodeParameters {
    Kernel(KernelNode),
    Memcpy(Copy3d),
    Memset(MemsetNode),
    Host(HostNode),
    /// A graph, and whether it moves into the node rather than being cloned.
    Child(Handle, bool),
    Empty,
    WaitEvent(Handle),
    RecordEvent(Handle),
    /// The driver writes the address there.
    Allocate(*mut AllocationNode),
    Free(u64),
    /// Another `CUgraphNodeType`.
    Other(i32),
}

impl NodeParameters {
    /// `None` if the argument is a null pointer.
    ///
    /// # Safety
    /// A pointer in `argument` is null, or points at the struct that it stands for.
    pub unsafe fn read(argument: NodeArgument) -> Option<Self> {
        // SAFETY: passed on from the caller. A tagged struct holds the parameters of its type.
        unsafe {
            Some(match argument {
                NodeArgument::Kernel(at) => Self::Kernel(*at.cast::<KernelNode>().as_ref()?),
                NodeArgument::KernelV2(at) => {
                    let KernelNodeV2 { first, kernel, .. } = *at.cast::<KernelNodeV2>().as_ref()?;
                    let function = if first.function == Handle::NULL {
                        kernel
                    } else {
                        first.function
                    };
                    Self::Kernel(KernelNode { function, ..first })
                }
                NodeArgument::Memcpy(at) => Self::Memcpy(*at.as_ref()?),
                NodeArgument::Memset(at) => Self::Memset(*at.cast::<MemsetNode>().as_ref()?),
                NodeArgument::Host(at) => Self::Host(*at.cast::<HostNode>().as_ref()?),
                NodeArgument::Child(graph) => Self::Child(graph, false),
                NodeArgument::Allocate(at) => Self::Allocate(at.cast::<AllocationNode>().as_mut()?),
                NodeArgument::Tagged(at) => {
                    let (kind, at) = (*at.cast::<i32>().as_ref()?, at.byte_add(TAGGED_OFFSET));
                    let handle = at.cast::<Handle>().read();
                    match kind {
                        node_type::KERNEL => Self::read(NodeArgument::KernelV2(at))?,
                        node_type::MEMCPY => {
                            Self::Memcpy(at.byte_add(COPY_OFFSET).cast::<Copy3d>().read())
                        }
                        node_type::MEMSET => Self::read(NodeArgument::Memset(at))?,
                        node_type::HOST => Self::read(NodeArgument::Host(at))?,
                        node_type::CHILD => {
                            Self::Child(handle, at.cast::<i32>().add(2).read() == 1)
                        }
                        node_type::EMPTY => Self::Empty,
                        node_type::WAIT_EVENT => Self::WaitEvent(handle),
                        node_type::RECORD_EVENT => Self::RecordEvent(handle),
                        node_type::ALLOCATE => Self::Allocate(at.cast()),
                        node_type::FREE => Self::Free(handle.0 as u64),
                        _ => Self::Other(kind),
                    }
                }
            })
        }
    }
}
