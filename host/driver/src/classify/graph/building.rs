//! The calls that build a graph. They do no work, and only the line behind each node is kept.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gpu_ledger_abi::graph::{NodeParameters, Plan};
use gpu_ledger_abi::{Handle, NodeArgument, Status, status};

use crate::backend::Driver;
use crate::record::{Intercepted, change_shared, origins, with_thread};

/// Counts the open captures. While there is one, each queued call asks whether its stream is in it.
fn count_captures(change: impl FnOnce(usize) -> usize) {
    /// Changed only under the lock on the shared state.
    static OPEN: AtomicUsize = AtomicUsize::new(0);
    let mut shared = change_shared();
    let open = change(OPEN.load(Relaxed));
    OPEN.store(open, Relaxed);
    shared.sticky.may_be_capturing = open != 0;
}

pub(in crate::classify) fn begin_capture(call: Intercepted<'_>) -> Status {
    count_captures(|open| open + 1);
    let status = call.forward();
    if status != status::SUCCESS {
        count_captures(|open| open - 1);
    }
    status
}

pub(in crate::classify) fn end_capture(call: Intercepted<'_>, stream: Handle) -> Status {
    let status = call.forward();
    // With these codes the capture has ended too. After any other it is taken to go on.
    let ends = [
        status::SUCCESS,
        status::STREAM_CAPTURE_INVALIDATED,
        status::STREAM_CAPTURE_UNJOINED,
    ];
    if ends.contains(&status) && !call.driver.is_capturing(stream) {
        count_captures(|open| open.saturating_sub(1));
    }
    status
}

/// Adds a node or sets its parameters. `node` gives its handle once the call has succeeded.
pub(in crate::classify) unsafe fn describe_node(
    call: Intercepted<'_>,
    node: impl FnOnce() -> Handle,
    argument: NodeArgument,
) -> Status {
    call.then(|| {
        let node = node();
        with_thread(|thread| thread.note_origin(&[node]));
        // SAFETY: the driver has accepted it.
        let parameters = unsafe { NodeParameters::read(argument) };
        if let Some(NodeParameters::Child(original, false)) = parameters
            && let Some(clone) = call.driver.child_graph(node)
        {
            copy_origins(call.driver, original, clone);
        }
    })
}

pub(in crate::classify) unsafe fn clone(
    call: Intercepted<'_>,
    out: *mut Handle,
    original: Handle,
) -> Status {
    // SAFETY: the driver has just written it.
    call.then(|| copy_origins(call.driver, original, unsafe { out.read() }))
}

/// A clone lists its nodes in the order of the original's.
fn copy_origins(driver: &Driver, original: Handle, clone: Handle) {
    let [originals, clones] = [original, clone].map(|graph| all_nodes(driver, graph));
    let mut origins = origins();
    for (original, clone) in originals.iter().zip(clones) {
        match origins.get(original).cloned() {
            Some(origin) => origins.insert(clone, origin),
            None => origins.remove(&clone),
        };
    }
}

/// The nodes of a graph and of the graphs inside it.
fn all_nodes(driver: &Driver, graph: Handle) -> Vec<Handle> {
    let (mut all, mut level) = (Vec::new(), vec![graph]);
    for _ in 0..Plan::<()>::MAX_DEPTH {
        let nodes = Vec::from_iter(
            level
                .into_iter()
                .filter_map(|graph| driver.nodes(graph))
                .flatten(),
        );
        level = nodes
            .iter()
            .filter_map(|&node| driver.child_graph(node))
            .collect();
        all.extend(nodes);
    }
    all
}

pub(in crate::classify) fn destroy(call: Intercepted<'_>, graph: Handle) -> Status {
    forget(call, all_nodes(call.driver, graph))
}

pub(in crate::classify) fn destroy_node(call: Intercepted<'_>, node: Handle) -> Status {
    let mut nodes =
        (call.driver.child_graph(node)).map_or(Vec::new(), |graph| all_nodes(call.driver, graph));
    nodes.push(node);
    forget(call, nodes)
}

/// The origins are forgotten first: once the driver has a handle back, another thread may be given it.
fn forget(call: Intercepted<'_>, nodes: Vec<Handle>) -> Status {
    let removed = Vec::from_iter(nodes.iter().filter_map(|node| origins().remove_entry(node)));
    let status = call.forward();
    if status != status::SUCCESS {
        origins().extend(removed);
    }
    status
}
