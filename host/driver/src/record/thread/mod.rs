//! What one thread needs in order to account for its calls.

mod membership;
mod routine;
mod slot;
mod touches;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use gpu_ledger_core::{CounterSet, Direction, Gap, Gaps, Op, Wait};

pub(crate) use self::slot::{local, with_settled_thread, with_thread};
use super::account::Account;
use super::lane::Lane;
use super::view::View;
use super::{Signal, contents, world};
use crate::abi::{Handle, Status};
use crate::entry_points::{Call, Forward, Table};
use crate::sync::lock;
use crate::{channel, failure, status, telemetry};

pub(crate) struct Thread {
    /// The version of the world that the fields below reflect.
    version: u64,
    members: Vec<Member>,
    view: View,
    /// Whether a call needs more than counting. All that is opt-in hides behind this one flag.
    attentive: bool,
    /// The same as `version` if calls can be [routine]: nothing is opt-in, and no memory moves
    /// unseen. Else it is 0, which the world never has.
    settled_version: u64,
    /// Whether a window is open that does not cover this thread.
    is_outsider: bool,
    has_host_memory: bool,
    has_managed_memory: bool,
    hidden_host_memory: Option<&'static str>,
    may_be_capturing: bool,
    pub(crate) doubts: world::Doubts,
    reports_to_channel: bool,
    /// Whether the world knows that this thread launched a kernel with unknown parameters.
    launched_blindly: bool,
    query_run: u64,
    id: u64,
}

/// The thread's place in one window.
struct Member {
    account: Arc<Account>,
    lane: Arc<Lane>,
    /// It leaves when as many memberships have ended.
    joins: usize,
    /// What the account has been told already, so that a repeat takes no lock.
    noted: Gaps,
    allocated_since_launch: bool,
}

impl Thread {
    pub(super) const fn new() -> Self {
        Self {
            version: 0,
            members: Vec::new(),
            view: View::new(),
            attentive: false,
            settled_version: 0,
            is_outsider: false,
            has_host_memory: false,
            has_managed_memory: false,
            hidden_host_memory: None,
            may_be_capturing: false,
            doubts: world::Doubts::NONE,
            reports_to_channel: false,
            launched_blindly: false,
            query_run: 0,
            id: 0,
        }
    }

    /// A number that no other thread has.
    pub(crate) fn id(&mut self) -> u64 {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        if self.id == 0 {
            self.id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        }
        self.id
    }

    /// Makes a call that does `op`, and counts it if it succeeds. `stream` is the stream that it is
    /// queued on. `after` runs if it was counted.
    pub(crate) fn count(
        &mut self,
        call: Call<impl Forward>,
        op: Op,
        stream: Option<Handle>,
        after: impl FnOnce(&mut Self),
    ) -> Status {
        let Call {
            name,
            driver,
            is_made,
            ..
        } = call;
        let mut call = Some(call);
        let mut forward = || call.take().map_or(status::UNKNOWN, Call::forward);
        let (status, counted) = self.attend(name, driver, is_made, op, stream, &mut forward);
        if counted {
            after(self);
        }
        status
    }

    /// Counts a call that has succeeded, with nothing opt-in.
    #[inline(always)]
    fn record_plainly(&mut self, name: &'static str, op: Op) {
        telemetry::observe(op);
        for member in &mut self.members {
            if !member.try_record(op) {
                member.record(name, op);
            }
        }
    }

    /// The part of [`count`](Self::count) that is not generic. Also says whether the call was counted.
    fn attend(
        &mut self,
        name: &'static str,
        driver: &Table,
        is_made: bool,
        op: Op,
        stream: Option<Handle>,
        forward: &mut dyn FnMut() -> Status,
    ) -> (Status, bool) {
        if !self.attentive {
            let status = forward();
            if status == status::SUCCESS {
                self.record_plainly(name, op);
            }
            return (status, status == status::SUCCESS);
        }
        // A captured call only describes work. It runs, if ever, when its graph is launched.
        if self.may_be_capturing && stream.is_some_and(|stream| driver.is_capturing(stream)) {
            return (forward(), false);
        }
        if !is_made && self.deny(name, op) {
            return (status::NOT_PERMITTED, false);
        }
        let began = Instant::now();
        let status = match (op, stream) {
            (Op::Launch { kernel, .. }, Some(stream)) if !is_made => {
                timed(&self.members, driver, stream, kernel, forward)
            }
            _ => forward(),
        };
        if status == status::SUCCESS {
            self.record(name, op, began);
        }
        (status, status == status::SUCCESS)
    }

    fn record(&mut self, name: &'static str, op: Op, began: Instant) {
        telemetry::observe(op);
        for member in &mut self.members {
            // A timed launch gets its time, or its gap, when the window closes.
            let op = match op {
                Op::Launch { kernel, .. } if member.account.timer.is_some() => Op::Launch {
                    kernel,
                    nanos: Some(0),
                },
                _ => op,
            };
            member.record(name, op);
        }
        self.budgeted()
            .for_each(|member| member.account.add_to_timeline(name, op, began));
        if self.reports_to_channel {
            channel::record(name, op, began);
        }
    }

    fn deny(&self, name: &'static str, op: Op) -> bool {
        // A refused free would only leak: it comes from a `Drop`, which ignores errors.
        if matches!(op, Op::Free { .. }) {
            return false;
        }
        let mut denied = false;
        for Member { account, lane, .. } in self.budgeted() {
            if let Some(counters) = account.deny(lane, name, op) {
                let counters: Vec<_> = counters.iter().map(|counter| counter.name()).collect();
                let (window, counters) = (&account.options.name, counters.join(" and "));
                failure::explain(format!(
                    "window {window:?} denies it: over budget on {counters}"
                ));
                denied = true;
            }
        }
        denied
    }

    /// The windows in which this thread is not under an exemption.
    fn budgeted(&self) -> impl Iterator<Item = &Member> {
        self.members
            .iter()
            .filter(|member| member.lane.exemption.is_none())
    }

    pub(crate) fn fallback(&mut self, reason: &str) {
        self.record("cpu_fallback", Op::CpuFallback, Instant::now());
        self.budgeted()
            .for_each(|member| member.account.keep_fallback_reason(reason));
        channel::fallback_reason(reason);
    }

    pub(crate) fn note_gap(&mut self, gap: Gap, counters: CounterSet, detail: impl Fn() -> String) {
        for Member {
            account,
            lane,
            noted,
            ..
        } in &mut self.members
        {
            // An exemption covers what its calls moved, but not what a failed device left undone.
            let applies = lane.exemption.is_none() || gap == Gap::DeviceFault;
            if applies && !counters.without(noted.get(gap)).is_empty() {
                noted.insert(gap, counters);
                account.note_gap(gap, counters, &detail);
            }
        }
        if self.reports_to_channel {
            channel::note_gap(gap, counters, &detail());
        }
    }

    pub(crate) fn signal(&self, signal: Signal, amount: u64) {
        self.members
            .iter()
            .for_each(|member| member.lane.signal(signal, amount));
        if self.reports_to_channel {
            channel::signal(signal, amount);
        }
    }

    /// Notes a query of a stream or an event.
    pub(crate) fn queried(&mut self, unfinished: bool) {
        self.query_run = if unfinished { self.query_run + 1 } else { 0 };
        if unfinished {
            self.signal(Signal::LongestQueryRun, self.query_run);
        }
    }

    /// Shows the host's bytes of a copy to the windows that hash contents.
    pub(crate) fn hash_contents<'a>(&self, direction: Direction, bytes: impl FnOnce() -> &'a [u8]) {
        if self
            .budgeted()
            .any(|member| member.account.contents.is_some())
        {
            self.hash(direction, bytes());
        }
    }

    fn hash(&self, direction: Direction, bytes: &[u8]) {
        let hash = contents::hash(bytes);
        for Member { account, lane, .. } in self.budgeted() {
            let Some(contents) = &account.contents else {
                continue;
            };
            if direction == Direction::DeviceToHost {
                lock(contents).download(hash);
                continue;
            }
            let seen = lock(contents).upload(hash);
            lane.signal(Signal::EchoedUploads, seen.downloaded.into());
            if seen.uploaded {
                lane.signal(Signal::RepeatedUploads, 1);
                lane.signal(Signal::RepeatedUploadBytes, bytes.len() as u64);
            }
        }
    }

    /// Collects every window's events in `context`, which is about to be destroyed.
    pub(crate) fn drain_timers(driver: &Table, context: Handle) {
        let accounts: Vec<_> = world().accounts().cloned().collect();
        for timer in accounts.iter().filter_map(|account| account.timer.as_ref()) {
            lock(timer).drain(driver, Some(context));
        }
    }
}

/// Makes a launch between the events of each window that times kernels.
fn timed(
    members: &[Member],
    driver: &Table,
    stream: Handle,
    kernel: u32,
    forward: &mut dyn FnMut() -> Status,
) -> Status {
    let Some((member, inner)) = members.split_first() else {
        return forward();
    };
    let timer = member
        .account
        .timer
        .as_ref()
        .filter(|_| member.lane.exemption.is_none());
    let started = timer.and_then(|timer| Some((timer, lock(timer).start(driver, stream)?)));
    let status = timed(inner, driver, stream, kernel, forward);
    if let Some((timer, pair)) = started {
        lock(timer).stop(
            driver,
            pair,
            stream,
            (status == status::SUCCESS).then_some(kernel),
        );
    }
    status
}

impl Member {
    #[inline(always)]
    fn try_record(&mut self, op: Op) -> bool {
        let recorded = self.account.try_record(&self.lane, op);
        if recorded {
            self.signal(op);
        }
        recorded
    }

    fn record(&mut self, call: &'static str, op: Op) {
        self.account.record(&self.lane, call, op);
        self.signal(op);
    }

    #[inline(always)]
    fn signal(&mut self, op: Op) {
        match op {
            Op::Alloc => self.allocated_since_launch = true,
            Op::Launch { .. } if self.allocated_since_launch => {
                self.allocated_since_launch = false;
                self.lane.signal(Signal::LaunchesAfterAlloc, 1);
            }
            _ if op.wait() == Some(Wait::PageableCopy) => {
                self.lane.signal(Signal::PageableAsyncCopies, 1);
            }
            _ => {}
        }
    }
}
