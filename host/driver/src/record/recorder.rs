//! Opening, joining and closing a window.

use std::marker::PhantomData;
use std::sync::Arc;

use gpu_ledger_core::{Budget, Counter, CounterSet, Gap, Gaps, Tally, Totals};

use super::account::Account;
use super::lane::Lane;
use super::timer::Results;
use super::{KernelRecord, Recording, Signal, TimingError, change_world, with_thread, world};
use crate::clients::other_clients;
use crate::sync::lock;
use crate::{Backend, backend};

/// What a [`Recorder`] does besides counting.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The window's name, for the message of a denied call.
    pub name: String,
    /// Calls beyond its maximums are kept as offenders.
    pub budget: Budget,
    /// Fail those calls instead of making them.
    pub deny: bool,
    /// Cover every thread, not only the opener and those that join.
    pub process_wide: bool,
    /// Put each launch between two events.
    pub time_kernels: bool,
    /// Hash what is copied, to notice repeats.
    pub hash_contents: bool,
    /// How many calls to keep with their times, up to 2^20.
    pub timeline: usize,
    /// Whether it follows on from a window that ended after a download, so that its first launch
    /// is a round trip.
    pub after_download: bool,
}

impl Options {
    /// The most calls that a timeline keeps.
    const MAX_TIMELINE: usize = 1 << 20;

    pub(super) fn timeline_capacity(&self) -> usize {
        self.timeline.min(Self::MAX_TIMELINE)
    }

    pub(super) fn needs_attention(&self) -> bool {
        self.deny || self.time_kernels || self.hash_contents || self.timeline != 0
    }
}

/// Records the driver calls of this thread and of those that join it. Dropped, it records nothing.
pub struct Recorder {
    handle: RecorderHandle,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// Lets another thread join a [`Recorder`], and with it those that were open around it.
#[derive(Clone)]
pub struct RecorderHandle {
    own: Arc<Account>,
    with_enclosing: Arc<[Arc<Account>]>,
}

/// While this lives, its thread's calls are recorded.
#[must_use = "the thread leaves the window when this is dropped"]
pub struct Membership {
    /// A rayon thread may take up a joined job while it waits inside an exemption.
    _suspended_exemptions: Vec<Detour>,
    _seat: Seat,
}

/// A thread's place in some windows.
struct Seat {
    accounts: Arc<[Arc<Account>]>,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// A lane that a thread counts on for a while, in place of another.
struct Detour {
    account: Arc<Account>,
    lane: Arc<Lane>,
    replaced: Option<Arc<Lane>>,
}

/// While this lives, its thread's calls are recorded apart, under a name. Several on one thread
/// must be dropped in the reverse order of their making.
#[must_use = "the exemption ends when this is dropped"]
pub struct Exemption {
    _detour: Detour,
    _seat: Seat,
}

impl Recorder {
    /// Starts recording.
    pub fn open(options: Options) -> Self {
        let enclosing = with_thread(|thread| thread.accounts().map(Arc::downgrade).collect());
        let own = Arc::new(Account::new(options, enclosing));
        change_world().open(Arc::clone(&own));
        let with_enclosing = with_thread(|thread| {
            thread.join(std::slice::from_ref(&own));
            thread.accounts().cloned().collect()
        });
        Self {
            handle: RecorderHandle {
                own,
                with_enclosing,
            },
            stays_on_its_thread: PhantomData,
        }
    }

    /// What other threads join it by.
    pub fn handle(&self) -> &RecorderHandle {
        &self.handle
    }

    /// The counts so far. Times are added only at the close.
    pub fn totals(&self) -> Totals {
        self.handle.own.totals()
    }

    /// Stops recording. If launches were timed, this waits once for each of their streams.
    pub fn close(self) -> Recording {
        let account = &self.handle.own;
        let clients = other_clients();
        if !clients.is_empty() {
            account.note_gap(Gap::OtherDriverClient, CounterSet::OBSERVED, || {
                clients.join(", ")
            });
        }
        let mut recording = self.finish();
        // After the timer's waits, which would else find nothing left to wait for.
        if let Some(fault) = account.unheard_fault() {
            recording.note_gap(Gap::DeviceFault, CounterSet::ALL, || fault);
        }
        recording
    }

    fn finish(&self) -> Recording {
        let account = &self.handle.own;
        // While the window is still in the world, where a dying context looks for its events.
        let timer = account.timer.as_ref();
        let mut times = timer.map(|timer| lock(timer).close(backend::table()));
        let (mut recording, launches) = {
            // Under one lock, so that a thread that sees the new version sees the window closed.
            let mut world = change_world();
            world.close(account);
            account.close()
        };

        for (id, launches) in launches {
            let samples = times.as_mut().and_then(|times| times.kernels.remove(&id));
            let name = world().kernels.name(id).to_owned();
            let times = samples.and_then(|samples| samples.summary());
            recording.kernels.push(KernelRecord {
                id,
                name,
                launches,
                times,
            });
        }
        if let Some(times) = times {
            add_times(&mut recording, times);
        }
        recording
    }
}

fn add_times(recording: &mut Recording, times: Results) {
    let kernel_nanos = times.trace.kernel_elapsed_nanos;
    let tally = &mut recording.tally;
    tally.merge(&Tally::from_parts(
        Totals::ZERO.plus(Counter::KernelNanos, kernel_nanos),
        Gaps::NONE,
        false,
    ));

    let launches = tally.totals().launches;
    let mut note = |gap, counters, detail: Option<String>| {
        tally.note_gap(gap, counters);
        if let Some(detail) = detail {
            recording.gap_details.entry(gap).or_insert(detail);
        }
    };
    let why = times.error.as_ref().map(ToString::to_string);
    if matches!(&times.error, Some(TimingError::Call(error)) if error.is_device_fault()) {
        note(Gap::DeviceFault, CounterSet::ALL, why.clone());
    }
    if times.timed_launches < launches {
        note(Gap::UntimedLaunch, Counter::KernelNanos.into(), why);
    }
    if launches != 0 && backend() == Some(Backend::Simulator) {
        note(Gap::SimulatedTime, Counter::KernelNanos.into(), None);
    }

    let waits = u64::from(times.trace.timing_sync_ops);
    recording.signals.raise(Signal::OwnSyncs, waits);
    with_thread(|enclosing| enclosing.signal(Signal::OwnSyncs, waits));
    recording.timing = Some(times.trace);
    recording.timing_error = times.error;
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if !self.handle.own.is_closed() {
            self.finish();
        }
    }
}

impl RecorderHandle {
    /// Records this thread's calls too. After the close it does nothing for the closed window.
    pub fn join(&self) -> Membership {
        let _seat = Seat::take(&self.with_enclosing);
        let exempt = self
            .with_enclosing
            .iter()
            .filter(|account| with_thread(|thread| thread.is_exempt(account)));
        Membership {
            _suspended_exemptions: exempt.map(|account| Detour::take(account, None)).collect(),
            _seat,
        }
    }

    /// Keeps this thread's calls out of this window's budget, and of no other.
    pub fn exempt(&self, name: &str) -> Exemption {
        let _seat = Seat::take(&self.with_enclosing);
        Exemption {
            _detour: Detour::take(&self.own, Some(name.to_owned())),
            _seat,
        }
    }
}

impl Seat {
    fn take(accounts: &Arc<[Arc<Account>]>) -> Self {
        with_thread(|thread| thread.join(accounts));
        Self {
            accounts: Arc::clone(accounts),
            stays_on_its_thread: PhantomData,
        }
    }
}

impl Detour {
    fn take(account: &Arc<Account>, exemption: Option<String>) -> Self {
        let lane = account.add_lane(exemption);
        let replaced = with_thread(|thread| thread.swap_lane(account, Arc::clone(&lane)));
        Self {
            account: Arc::clone(account),
            lane,
            replaced,
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        with_thread(|thread| thread.leave(&self.accounts));
    }
}

impl Drop for Detour {
    fn drop(&mut self) {
        if let Some(replaced) = self.replaced.take() {
            with_thread(|thread| thread.swap_lane(&self.account, replaced));
        }
        self.account.retire(&self.lane);
    }
}
