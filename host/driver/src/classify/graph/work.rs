//! What a node does, as far as the counts depend on it.

use std::sync::Arc;

use gpu_ledger_abi::graph::{KernelNode, NodeParameters, Plan, Step, node_type};
use gpu_ledger_abi::{Arguments, Copy3d, GRAPH_WORK, Handle};
use gpu_ledger_core::CounterSet;

use crate::backend::Driver;
use crate::classify::sticky;
use crate::record::{Origin, origins, shared};

#[derive(Clone)]
pub(super) struct Node {
    pub(super) work: Work,
    pub(super) origin: Option<Arc<Origin>>,
}

#[derive(Clone)]
pub(super) enum Work {
    /// A function, and its parameters in one buffer if it has a signature.
    Kernel(Handle, Option<Arc<[u8]>>),
    Memcpy(Box<Copy3d>),
    Memset(u64),
    /// An address and a size.
    Allocate(u64, u64),
    Free(u64),
    Nothing,
    /// It may raise these counters. The text completes "the graph has ...".
    Unknown(CounterSet, &'static str),
}

// SAFETY: the pointers in a copy are only compared, and never followed.
unsafe impl Send for Work {}

impl Work {
    pub(super) const UNREADABLE: Self =
        Self::Unknown(GRAPH_WORK, "a node that the driver does not describe");

    /// # Safety
    /// The driver has accepted or given `parameters`.
    pub(super) unsafe fn of(parameters: NodeParameters) -> Self {
        use NodeParameters::*;
        use node_type::*;
        match parameters {
            // SAFETY: passed on from the caller.
            Kernel(node) => Self::Kernel(node.function, unsafe { packed(node) }),
            Memcpy(copy) => Self::Memcpy(Box::new(copy)),
            Memset(fill) => Self::Memset(fill.address),
            Allocate(node) => {
                // SAFETY: passed on from the caller.
                let node = unsafe { &*node };
                sticky::note_placement(
                    node.pool.placement.kind,
                    Some(&node.pool.placement.location),
                );
                Self::Allocate(node.address, node.bytes as u64)
            }
            Free(address) => Self::Free(address),
            Host(_) | Child(..) | Empty | WaitEvent(_) | RecordEvent(_) => Self::Nothing,
            Other(
                HOST | EMPTY | WAIT_EVENT | RECORD_EVENT | SIGNAL_SEMAPHORES | WAIT_SEMAPHORES,
            ) => Self::Nothing,
            Other(MEMORY_OPERATIONS) => Self::Unknown(
                CounterSet::HOST_TRANSFERS,
                "a node of stream memory operations",
            ),
            Other(CONDITIONAL) => Self::Unknown(
                GRAPH_WORK,
                "a conditional node, whose body the device may run any number of times",
            ),
            Other(_) => Self::Unknown(GRAPH_WORK, "a node of a type that gpu-ledger does not read"),
        }
    }
}

/// # Safety
/// The arguments are those of a launch of the node's function.
unsafe fn packed(node: KernelNode) -> Option<Arc<[u8]>> {
    let kernel = shared().kernels.get(node.function);
    let parameters = kernel.parameters.as_ref()?;
    let mut buffer = Vec::new();
    // SAFETY: the list has a pointer to a value for each parameter, and `extra` gives a buffer's size.
    unsafe {
        match Arguments::new(node.list, node.extra) {
            Arguments::List(list) if !list.is_null() || parameters.is_empty() => {
                for (at, parameter) in parameters.iter().enumerate() {
                    buffer.resize(parameter.offset, 0);
                    buffer.extend(std::slice::from_raw_parts(
                        list.add(at).read().cast::<u8>(),
                        parameter.size,
                    ));
                }
            }
            Arguments::Extra(extra) => {
                let (start, size) =
                    Arguments::packed(extra).filter(|(start, _)| !start.is_null())?;
                buffer.extend(std::slice::from_raw_parts(start, size));
            }
            _ => return None,
        }
    }
    Some(buffer.into())
}

/// Reads a graph back from the driver.
pub(super) fn read(driver: &Driver, graph: Handle) -> Option<Plan<Node>> {
    read_level(driver, graph, Plan::<Node>::MAX_DEPTH)
}

fn read_level(driver: &Driver, graph: Handle, levels_left: usize) -> Option<Plan<Node>> {
    let levels_left = levels_left.checked_sub(1)?;
    let step = |node| {
        let mut allocation = None;
        let is_known = |kernel| !shared().kernels.get(kernel).name.is_empty();
        let parameters = driver.node_parameters(node, &mut allocation, is_known);
        let work = match parameters {
            Some(NodeParameters::Kernel(_)) if driver.is_device_updatable(node) => {
                Work::Unknown(GRAPH_WORK, "a kernel node that the device may change")
            }
            // SAFETY: the driver has just given them, and `allocation` is alive.
            Some(parameters) => unsafe { Work::of(parameters) },
            None => Work::UNREADABLE,
        };
        let child = match parameters {
            Some(NodeParameters::Child(child, _)) => Some(read_level(driver, child, levels_left)?),
            _ => None,
        };
        let (after, origin) = (driver.dependencies(node)?, origins().get(&node).cloned());
        Some(Step {
            node,
            after,
            is_enabled: true,
            work: Node { work, origin },
            child,
        })
    };
    Plan::new(
        driver
            .nodes(graph)?
            .into_iter()
            .map(step)
            .collect::<Option<_>>()?,
    )
}
