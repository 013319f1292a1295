//! One open window: its lanes, and what they share.
//!
//! To learn that a maximum was crossed without a shared counter, the room left under each maximum
//! is divided among the lanes. A lane that uses up its share takes the lock, adds up all lanes, and
//! divides what is left again. The verdict never rests on this: it comes from the final sum.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use backtrace::Backtrace;
use gpu_ledger_core::{Counter, CounterSet, Gap, Op, Totals};

use super::contents::Contents;
use super::lane::Lane;
use super::timer::Timer;
use super::{Offender, Options, Recording, TimelineEntry, likely};
use crate::sync::{AtomicBool, Mutex, lock};

const MAX_FALLBACK_REASONS: usize = 16;
const MAX_REASON_BYTES: usize = 1024;
/// Exemptions beyond this many names are added up under [`OTHER_EXEMPTIONS`].
const MAX_EXEMPTIONS: usize = 256;
const OTHER_EXEMPTIONS: &str = "(other exemptions)";

pub(super) struct Account {
    pub(super) options: Options,
    pub(super) timer: Option<Mutex<Timer>>,
    pub(super) contents: Option<Mutex<Contents>>,
    #[cfg(feature = "sim")]
    pub(super) unheard: Mutex<crate::simulated::Unheard>,
    /// The windows that covered its thread when it was opened.
    enclosing: Vec<Weak<Account>>,
    opened: Instant,
    /// Shared, because a download on one thread and a launch on another are a round trip too.
    after_download: AtomicBool,
    closed: AtomicBool,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    lanes: Vec<Arc<Lane>>,
    /// The lanes that have left are added up here.
    recording: Recording,
    launches: BTreeMap<u32, u64>,
}

impl Account {
    pub(super) fn new(options: Options, enclosing: Vec<Weak<Self>>) -> Self {
        let mut books = Books::default();
        books
            .recording
            .timeline
            .entries
            .reserve_exact(options.timeline_capacity());
        Self {
            timer: options.time_kernels.then(Mutex::default),
            contents: options.hash_contents.then(Mutex::default),
            #[cfg(feature = "sim")]
            unheard: Mutex::default(),
            enclosing,
            opened: Instant::now(),
            after_download: AtomicBool::new(options.after_download),
            closed: AtomicBool::new(false),
            books: Mutex::new(books),
            options,
        }
    }

    pub(super) fn is_inside(&self, other: &Arc<Self>) -> bool {
        self.enclosing
            .iter()
            .any(|outer| outer.as_ptr() == Arc::as_ptr(other))
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub(super) fn add_lane(&self, exemption: Option<String>) -> Arc<Lane> {
        let lane = Arc::new(Lane::new(exemption));
        let mut books = lock(&self.books);
        books.lanes.push(Arc::clone(&lane));
        books.share_out(&self.options);
        lane
    }

    pub(super) fn retire(&self, lane: &Arc<Lane>) {
        let mut books = lock(&self.books);
        if let Some(index) = books
            .lanes
            .iter()
            .position(|known| Arc::ptr_eq(known, lane))
        {
            books.lanes.swap_remove(index);
            books.absorb(lane);
        }
    }

    /// Counts `op` if the lane has room for it, and else does nothing.
    #[inline(always)]
    pub(super) fn try_record(&self, lane: &Lane, op: Op) -> bool {
        // The shared flag is left to `record`, unless it stays as it is.
        let flips = |was| op.leaves_download(was) != was;
        let is_steady = !(flips(true) || flips(false)) || !flips(self.after_download.load(Relaxed));
        if !(likely(is_steady) && lane.has_room(op, false)) {
            return false;
        }
        lane.record(op, false, u64::wrapping_add);
        true
    }

    /// Whether `op` comes after a download. It also leaves the answer for the next operation.
    #[inline(always)]
    fn follow(&self, lane: &Lane, op: Op) -> bool {
        // Known at compile time for most calls, which then never write the shared flag.
        let leaves = op.leaves_download(false);
        if leaves != op.leaves_download(true) || lane.exemption.is_some() {
            return false;
        }
        if self.after_download.load(Relaxed) == leaves {
            return leaves;
        }
        self.after_download.swap(leaves, Relaxed)
    }

    /// Counts `op`, and looks at the whole window if that used up an allowance.
    pub(super) fn record(&self, lane: &Lane, call: &'static str, op: Op) {
        let after_download = self.follow(lane, op);
        let had_room = lane.has_room(op, after_download);
        lane.record(op, after_download, u64::saturating_add);
        if had_room {
            return;
        }
        let mut books = lock(&self.books);
        let beyond = self.beyond(&books.totals(), op, after_download);
        books.blame(call, op, beyond);
        books.share_out(&self.options);
    }

    /// In deny mode: if `op` would cross a maximum, books the attempt and returns those counters.
    pub(super) fn deny(&self, lane: &Lane, call: &'static str, op: Op) -> Option<CounterSet> {
        let after_download = self.after_download.load(Relaxed);
        if !self.options.deny || lane.has_room(op, after_download) {
            return None;
        }
        let mut attempt = Totals::ZERO;
        op.counts(after_download, |counter, amount| {
            attempt.raise(counter, amount)
        });
        let mut books = lock(&self.books);
        let beyond = self.beyond(&books.totals().saturating_add(attempt), op, after_download);
        if beyond.is_empty() {
            return None;
        }
        books.recording.denied = books.recording.denied.saturating_add(attempt);
        books.blame(call, op, beyond);
        Some(beyond)
    }

    /// The counters that `op` raises and that are over their maximum in `totals`.
    fn beyond(&self, totals: &Totals, op: Op, after_download: bool) -> CounterSet {
        let mut beyond = CounterSet::EMPTY;
        op.counts(after_download, |counter, amount| {
            if amount != 0 && totals.get(counter) > self.options.budget.limit(counter).max {
                beyond = beyond.union(counter.into());
            }
        });
        beyond
    }

    /// Notes a gap of the whole window, which no exemption lifts.
    pub(super) fn note_gap(&self, gap: Gap, counters: CounterSet, detail: impl FnOnce() -> String) {
        lock(&self.books).recording.note_gap(gap, counters, detail);
    }

    pub(super) fn keep_fallback_reason(&self, reason: &str) {
        let reasons = &mut lock(&self.books).recording.fallback_reasons;
        if reasons.len() < MAX_FALLBACK_REASONS {
            let kept = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
            let mark = if kept.len() < reason.len() {
                gpu_ledger_core::CUT_MARK
            } else {
                ""
            };
            reasons.push([kept, mark].concat());
        }
    }

    pub(super) fn add_to_timeline(&self, call: &'static str, op: Op, began: Instant) {
        let capacity = self.options.timeline_capacity();
        if capacity == 0 {
            return;
        }
        let entry = TimelineEntry {
            start: began - self.opened,
            duration: began.elapsed(),
            call,
            op,
        };
        let timeline = &mut lock(&self.books).recording.timeline;
        if timeline.entries.len() < capacity {
            timeline.entries.push(entry);
        } else {
            timeline.dropped += 1;
        }
    }

    /// On the simulator, runs the launches that no one has waited for, and describes the first fault.
    pub(super) fn unheard_fault(&self) -> Option<String> {
        #[cfg(feature = "sim")]
        return lock(&self.unheard).finish();
        #[cfg(not(feature = "sim"))]
        None
    }

    pub(super) fn totals(&self) -> Totals {
        lock(&self.books).totals()
    }

    /// Ends the counting, and returns the recording with the launches of each kernel id.
    pub(super) fn close(&self) -> (Recording, BTreeMap<u32, u64>) {
        self.closed.store(true, Relaxed);
        let mut books = std::mem::take(&mut *lock(&self.books));
        for lane in std::mem::take(&mut books.lanes) {
            books.absorb(&lane);
            // A worker that outlives the window has nothing more to cross.
            Counter::ALL
                .into_iter()
                .for_each(|counter| lane.allow(counter, u64::MAX));
        }
        books.recording.ends_after_download = self.after_download.load(Relaxed);
        (books.recording, books.launches)
    }
}

impl Books {
    fn budgeted_lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.lanes.iter().filter(|lane| lane.exemption.is_none())
    }

    fn totals(&self) -> Totals {
        let retired = *self.recording.tally.totals();
        self.budgeted_lanes()
            .map(|lane| lane.totals())
            .fold(retired, Totals::saturating_add)
    }

    fn absorb(&mut self, lane: &Lane) {
        if let Some(name) = &lane.exemption {
            let known = &mut self.recording.exemptions;
            let has_room = known.len() < MAX_EXEMPTIONS || known.contains_key(name);
            let name = if has_room { name } else { OTHER_EXEMPTIONS };
            let totals = known.entry(name.to_owned()).or_default();
            *totals = totals.saturating_add(lane.totals());
            return;
        }
        self.recording.tally.merge(&lane.tally());
        lane.add_signals_to(&mut self.recording.signals);
        for (kernel, count) in lane.launches() {
            *self.launches.entry(kernel).or_default() += count;
        }
    }

    fn wants_offender(&self, counter: Counter) -> bool {
        let offenders = self.recording.offenders.iter();
        offenders
            .filter(|offender| offender.counters.contains(counter))
            .count()
            < Offender::KEPT_PER_COUNTER
    }

    fn blame(&mut self, call: &'static str, op: Op, counters: CounterSet) {
        if counters.iter().any(|counter| self.wants_offender(counter)) {
            let stack = Backtrace::new_unresolved();
            self.recording.offenders.push(Offender {
                call,
                op,
                counters,
                stack,
            });
        }
    }

    fn share_out(&self, options: &Options) {
        let totals = self.totals();
        let lanes = self.budgeted_lanes().count().max(1) as u64;
        for counter in Counter::ALL {
            let room = match options.budget.limit(counter).max {
                u64::MAX => continue,
                max if totals.get(counter) <= max => (max - totals.get(counter)) / lanes,
                _ if options.deny || self.wants_offender(counter) => 0,
                _ => u64::MAX,
            };
            self.budgeted_lanes()
                .for_each(|lane| lane.allow(counter, room));
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::record::with_thread;

    #[test]
    fn a_thread_that_ends_leaves_its_counts_and_no_lane() {
        let account = Arc::new(Account::new(Options::default(), Vec::new()));
        let joined = [Arc::clone(&account)];
        let work = move || {
            with_thread(|thread| {
                thread.join(&joined);
                thread.fallback("why");
            })
        };
        std::thread::spawn(work).join().unwrap();
        assert_eq!(account.totals().cpu_fallbacks, 1);
        assert!(lock(&account.books).lanes.is_empty());
    }

    #[test]
    fn a_lane_adds_up_its_gaps_and_stops_at_the_largest_count() {
        let account = Account::new(Options::default(), Vec::new());
        let lane = account.add_lane(None);
        let gap = Gap::OpaqueCall;
        for counters in [Counter::Syncs.into(), CounterSet::OBSERVED] {
            account.record(&lane, "call", Op::Unmeasured { gap, counters });
        }
        assert_eq!(lane.tally().gaps().get(gap), CounterSet::OBSERVED);

        let huge = Op::blocking_copy(gpu_ledger_core::Direction::HostToDevice, u64::MAX - 1);
        assert!(account.try_record(&lane, huge) && !account.try_record(&lane, huge));
        account.record(&lane, "call", huge);
        assert_eq!(account.totals().htod_bytes, u64::MAX);
    }
}
