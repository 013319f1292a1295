//! Stream capture, and what it forbids. A forbidden call fails, and invalidates the capture.
//!
//! The lock on the captures is taken before that on the store.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use gpu_ledger_abi::{Handle, Status, status};
use gpu_ledger_sim::Stream;

use super::store::store;
use super::work::Work;
use crate::context::Context;
use crate::handles;
use crate::refusal::{Refusal, Result, invalid, refusal};

// The values of `CUstreamCaptureMode`. The one between them is "thread local".
pub(super) const GLOBAL: i32 = 0;
const RELAXED: i32 = 2;

thread_local! {
    static MODE: Cell<i32> = const { Cell::new(GLOBAL) };
    static THREAD: Handle = handles::fresh();
}

/// A stream, with what a capture needs to know of it.
pub(crate) struct Queue {
    pub(crate) context: Arc<Context>,
    pub(crate) stream: Stream,
    /// Whether it is ordered with the legacy stream.
    pub(crate) is_blocking: bool,
}

struct Member {
    context: Weak<Context>,
    is_blocking: bool,
    /// The nodes that its next one depends on.
    tail: Vec<Handle>,
}

struct Capture {
    id: u64,
    graph: Handle,
    /// Whether the program gave the graph.
    is_borrowed: bool,
    mode: i32,
    thread: Handle,
    origin: Stream,
    members: HashMap<Stream, Member>,
    /// The nodes before each event that was last recorded in it.
    events: HashMap<Handle, Vec<Handle>>,
    /// Why it is invalid, if it is.
    failure: Option<String>,
}

fn captures() -> MutexGuard<'static, Vec<Capture>> {
    static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());
    let mut captures = CAPTURES.lock().unwrap_or_else(PoisonError::into_inner);
    captures.retain(|capture| capture.members[&capture.origin].context.strong_count() != 0);
    captures
}

fn of(captures: &mut [Capture], stream: Stream) -> Option<&mut Capture> {
    captures
        .iter_mut()
        .find(|capture| capture.members.contains_key(&stream))
}

fn not_capturing() -> Refusal {
    refusal(status::ILLEGAL_STATE, "the stream is not being captured")
}

impl Capture {
    fn invalidate(&mut self, code: Status, detail: &str) -> Refusal {
        self.failure.get_or_insert_with(|| detail.into());
        refusal(code, detail)
    }

    fn check(&self) -> Result {
        self.failure.as_ref().map_or(Ok(()), |failure| {
            let detail = format!("an earlier call invalidated the capture: {failure}");
            Err(refusal(status::STREAM_CAPTURE_INVALIDATED, detail))
        })
    }

    fn tail(&mut self, stream: Stream) -> Result<&mut Vec<Handle>> {
        self.check()?;
        Ok(&mut self
            .members
            .get_mut(&stream)
            .ok_or_else(not_capturing)?
            .tail)
    }

    fn add(&mut self, stream: Stream, work: Work) -> Result {
        let (graph, tail) = (self.graph, self.tail(stream)?);
        *tail = vec![store().add(graph, tail, work)?];
        Ok(())
    }

    /// Makes a stream's next node depend on `nodes` too.
    fn join(&mut self, queue: &Queue, nodes: &[Handle]) {
        let member = self.members.entry(queue.stream).or_insert_with(|| Member {
            context: Arc::downgrade(&queue.context),
            is_blocking: queue.is_blocking,
            tail: Vec::new(),
        });
        for node in nodes {
            if !member.tail.contains(node) {
                member.tail.push(*node);
            }
        }
    }

    fn members_in(&self, context: &Context) -> impl Iterator<Item = &Member> {
        (self.members.values()).filter(move |member| std::ptr::eq(member.context.as_ptr(), context))
    }

    fn blocks(&self, queue: &Queue) -> bool {
        queue.stream == Stream::DEFAULT
            && self
                .members_in(&queue.context)
                .any(|member| member.is_blocking)
    }
}

/// Fails, and invalidates each capture, that `conflicts` with a call.
fn forbid(code: Status, detail: &str, conflicts: impl Fn(&Capture) -> bool) -> Result {
    let mut result = Ok(());
    for capture in captures().iter_mut().filter(|capture| conflicts(capture)) {
        result = Err(capture.invalidate(code, detail));
    }
    result
}

const LEGACY_CONFLICT: &str =
    "the legacy stream cannot be used while a blocking stream is being captured";

/// Checks a call on `queue` that cannot be captured.
pub(crate) fn check_stream(queue: &Queue) -> Result {
    forbid(
        status::STREAM_CAPTURE_IMPLICIT,
        LEGACY_CONFLICT,
        |capture| capture.blocks(queue),
    )?;
    let detail = "a stream that is being captured cannot be waited for, queried or given this work";
    forbid(status::STREAM_CAPTURE_UNSUPPORTED, detail, |capture| {
        capture.members.contains_key(&queue.stream)
    })
}

/// Checks a wait for all of `context`.
pub(crate) fn check_context(context: &Context) -> Result {
    let detail = "a context cannot be synchronized while one of its streams is being captured";
    forbid(status::STREAM_CAPTURE_UNSUPPORTED, detail, |capture| {
        capture.members_in(context).next().is_some()
    })
}

/// Checks a wait for an event, or a query of it.
pub(crate) fn check_event(event: Handle) -> Result {
    let detail = "the event was recorded in a capture, and so marks no work that runs";
    forbid(status::CAPTURED_EVENT, detail, |capture| {
        capture.events.contains_key(&event)
    })
}

/// Checks a call that `cuda.h` calls "potentially unsafe", since no capture records it.
pub(crate) fn check_unsafe_call() -> Result {
    let (mode, thread) = (MODE.get(), THREAD.with(|thread| *thread));
    let detail = "memory cannot be allocated or freed, nor work waited for or queried, during a capture \
                  that is not relaxed; see cuThreadExchangeStreamCaptureMode";
    forbid(
        status::STREAM_CAPTURE_UNSUPPORTED,
        detail,
        |capture| match capture.thread == thread {
            true => mode != RELAXED && capture.mode != RELAXED,
            false => mode == GLOBAL && capture.mode == GLOBAL,
        },
    )
}

fn check_mode(mode: i32) -> Result {
    match mode {
        GLOBAL..=RELAXED => Ok(()),
        _ => Err(invalid(format!("there is no capture mode {mode}"))),
    }
}

pub(super) fn exchange_mode(mode: i32) -> Result<i32> {
    check_mode(mode).map(|()| MODE.replace(mode))
}

/// Adds a node if `queue` is being captured, and says whether it is. If not, the work may be queued.
pub(crate) fn intercept(queue: &Queue, work: impl FnOnce() -> Result<Work>) -> Result<bool> {
    if of(&mut captures(), queue.stream).is_none() {
        return check_stream(queue).map(|()| false);
    }
    // Made outside the lock, since it may call the device.
    let work = work()?;
    of(&mut captures(), queue.stream)
        .ok_or_else(not_capturing)?
        .add(queue.stream, work)
        .map(|()| true)
}

/// [`intercept`] for the record of an event that only orders the capture's own streams.
pub(crate) fn record_event(queue: &Queue, event: Handle) -> Result<bool> {
    let mut captures = captures();
    captures
        .iter_mut()
        .for_each(|capture| _ = capture.events.remove(&event));
    let Some(capture) = of(&mut captures, queue.stream) else {
        drop(captures);
        return check_stream(queue).map(|()| false);
    };
    let tail = capture.tail(queue.stream)?.clone();
    capture.events.insert(event, tail);
    Ok(true)
}

/// [`intercept`] for a wait for such an event, which draws the stream into its capture.
pub(crate) fn wait_event(queue: &Queue, event: Handle, was_recorded: bool) -> Result<bool> {
    let has_event = |capture: &Capture| capture.events.contains_key(&event);
    let has_stream = |capture: &Capture| capture.members.contains_key(&queue.stream);
    let [source, own] = [&has_event as &dyn Fn(&Capture) -> bool, &has_stream].map(|test| {
        captures()
            .iter()
            .find(|capture| test(capture))
            .map(|capture| capture.id)
    });
    match (source, own) {
        (None, None) => return check_stream(queue).map(|()| false),
        (None, Some(_)) if !was_recorded => {}
        (None, Some(_)) => {
            let detail = "a captured stream cannot wait for work outside its capture, but with CU_EVENT_WAIT_EXTERNAL";
            forbid(status::STREAM_CAPTURE_ISOLATION, detail, has_stream)?;
        }
        (Some(_), None) if queue.stream == Stream::DEFAULT => {
            forbid(
                status::STREAM_CAPTURE_IMPLICIT,
                "the legacy stream cannot join a capture",
                has_event,
            )?;
        }
        (Some(source), Some(own)) if source != own => {
            let is_either = |capture: &Capture| has_event(capture) || has_stream(capture);
            forbid(
                status::STREAM_CAPTURE_MERGE,
                "the stream and the event are in two captures",
                is_either,
            )?;
        }
        (Some(_), _) => {
            for capture in captures().iter_mut().filter(|capture| has_event(capture)) {
                capture.check()?;
                capture.join(queue, &capture.events[&event].clone());
            }
        }
    }
    Ok(true)
}

/// Starts a capture, into a new graph or after some nodes of the program's.
pub(super) fn begin(queue: &Queue, mode: i32, into: Option<(Handle, &[Handle])>) -> Result {
    check_mode(mode)?;
    let mut captures = captures();
    if queue.stream == Stream::DEFAULT {
        return Err(refusal(
            status::STREAM_CAPTURE_UNSUPPORTED,
            "the legacy stream cannot be captured",
        ));
    }
    if of(&mut captures, queue.stream).is_some() {
        return Err(refusal(
            status::ILLEGAL_STATE,
            "the stream is being captured already",
        ));
    }
    let mut store = store();
    let (graph, after) = into.unwrap_or_else(|| (store.create(), &[]));
    store.check_members(graph, after)?;
    store.graph(graph)?.is_owned |= into.is_none();
    let mut capture = Capture {
        id: handles::fresh().0 as u64,
        graph,
        is_borrowed: into.is_some(),
        mode,
        thread: THREAD.with(|thread| *thread),
        origin: queue.stream,
        members: HashMap::new(),
        events: HashMap::new(),
        failure: None,
    };
    capture.join(queue, after);
    captures.push(capture);
    Ok(())
}

pub(super) fn end(stream: Stream) -> Result<Handle> {
    let mut captures = captures();
    let capture = of(&mut captures, stream).ok_or_else(not_capturing)?;
    if capture.origin != stream {
        return Err(capture.invalidate(
            status::STREAM_CAPTURE_UNMATCHED,
            "the capture began on another stream",
        ));
    }
    if capture.mode != RELAXED && capture.thread != THREAD.with(|thread| *thread) {
        let detail = "only a relaxed capture can be ended by another thread than began it";
        return Err(refusal(status::STREAM_CAPTURE_WRONG_THREAD, detail));
    }
    let mut store = store();
    let joined = store.ancestors(&capture.members[&stream].tail);
    let mut tails = capture.members.values().flat_map(|member| &member.tail);
    let outcome = capture
        .check()
        .and_then(|()| match tails.all(|node| joined.contains(node)) {
            true => Ok(capture.graph),
            false => Err(refusal(
                status::STREAM_CAPTURE_UNJOINED,
                "a stream joined the capture, and the first stream has not waited for all its work",
            )),
        });
    match outcome {
        _ if capture.is_borrowed => {}
        Ok(graph) => store.graph(graph)?.is_owned = false,
        Err(_) => store.discard(Work::Child(capture.graph)),
    }
    captures.retain(|capture| capture.origin != stream);
    outcome
}

/// Drops the capture that began on a stream that is being destroyed.
pub(crate) fn abandon(stream: Stream) {
    for capture in captures().extract_if(.., |capture| capture.origin == stream) {
        if !capture.is_borrowed {
            store().discard(Work::Child(capture.graph));
        }
    }
}

/// What `cuStreamGetCaptureInfo` gives.
#[derive(Default)]
pub(super) struct Info {
    /// A `CUstreamCaptureStatus`.
    pub(super) status: i32,
    pub(super) id: u64,
    pub(super) graph: Handle,
    /// The address and length of the stream's list of dependencies, which lasts until its next call.
    pub(super) tail: (usize, usize),
}

pub(super) fn info(queue: &Queue) -> Result<Info> {
    let mut captures = captures();
    if captures.iter().any(|capture| capture.blocks(queue)) {
        return Err(refusal(status::STREAM_CAPTURE_IMPLICIT, LEGACY_CONFLICT));
    }
    Ok(
        of(&mut captures, queue.stream).map_or_else(Info::default, |capture| {
            let tail = &capture.members[&queue.stream].tail;
            Info {
                status: 1 + i32::from(capture.failure.is_some()),
                id: capture.id,
                graph: capture.graph,
                tail: (tail.as_ptr() as usize, tail.len()),
            }
        }),
    )
}

/// Adds to the nodes that the stream's next one depends on, or replaces them.
pub(super) fn update_tail(queue: &Queue, nodes: Vec<Handle>, replaces: bool) -> Result {
    let mut captures = captures();
    let capture = of(&mut captures, queue.stream).ok_or_else(not_capturing)?;
    store().check_members(capture.graph, &nodes)?;
    capture.tail(queue.stream)?.retain(|_| !replaces);
    capture.join(queue, &nodes);
    Ok(())
}
