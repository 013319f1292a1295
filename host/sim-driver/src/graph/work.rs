//! What a node does.

use std::sync::Arc;

use gpu_ledger_abi::graph::{HostNode, MemsetNode, node_type};
use gpu_ledger_abi::{Copy3d, Handle};
use gpu_ledger_sim::{FunctionInfo, Launch};

use super::allocation::Allocation;

#[derive(Clone)]
pub(crate) enum Work {
    Kernel(Launch, Arc<Kernel>),
    Memcpy(Copy3d),
    Memset(MemsetNode),
    Host(HostNode),
    /// The graph, which the node owns.
    Child(Handle),
    Empty,
    WaitEvent(Handle),
    RecordEvent(Handle),
    Allocate(Arc<Allocation>),
    Free(Arc<Allocation>),
}

// SAFETY: its pointers are the program's, which keeps them valid for whichever thread launches the graph.
unsafe impl Send for Work {}

/// A function with its arguments.
pub(crate) struct Kernel {
    pub(crate) function: Handle,
    pub(crate) parameters: Vec<u8>,
    /// The address of each argument in `parameters`, for `cuGraphKernelNodeGetParams`.
    pub(crate) list: Vec<usize>,
}

impl Work {
    pub(crate) fn kernel(
        function: Handle,
        info: &FunctionInfo,
        launch: Launch,
        parameters: Vec<u8>,
    ) -> Self {
        let start = parameters.as_ptr() as usize;
        let list = info
            .parameters
            .iter()
            .map(|parameter| start + parameter.offset as usize)
            .collect();
        Self::Kernel(
            launch,
            Arc::new(Kernel {
                function,
                parameters,
                list,
            }),
        )
    }

    /// Its `CUgraphNodeType`.
    pub(crate) fn kind(&self) -> i32 {
        match self {
            Self::Kernel(..) => node_type::KERNEL,
            Self::Memcpy(_) => node_type::MEMCPY,
            Self::Memset(_) => node_type::MEMSET,
            Self::Host(_) => node_type::HOST,
            Self::Child(_) => node_type::CHILD,
            Self::Empty => node_type::EMPTY,
            Self::WaitEvent(_) => node_type::WAIT_EVENT,
            Self::RecordEvent(_) => node_type::RECORD_EVENT,
            Self::Allocate(_) => node_type::ALLOCATE,
            Self::Free(_) => node_type::FREE,
        }
    }
}
