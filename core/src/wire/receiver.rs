//! Frames to windows and a total, with an account of what went missing.

use super::format::Position;
use super::window::max_of_each;
use super::{Decoder, Frame, Message, ReceivedWindow, WireError};
use crate::arithmetic::increase;
use crate::{Counter, CounterSet, Gap, KernelTally, Tally, Totals, Verdict, Violation};

/// What was wrong with a capture. Each count saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Damage {
    /// Stretches of bytes that gave no frame.
    pub unreadable: u64,
    /// Frames whose numbers were skipped, the unreadable among them.
    pub lost: u64,
    /// Frames whose number had already passed. They are not counted.
    pub repeated: u64,
    /// Traces that could not be added to an earlier one of their window.
    pub refused: u64,
    /// Runs whose end did not arrive.
    pub unfinished: u64,
    /// Why a frame was unreadable though its checksum was right, for the first such frame.
    pub incompatibility: Option<WireError>,
}

impl Damage {
    /// Nothing was wrong.
    pub const NONE: Self = Self {
        unreadable: 0,
        lost: 0,
        repeated: 0,
        refused: 0,
        unfinished: 0,
        incompatibility: None,
    };
}

/// A whole capture, added up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[must_use]
pub struct Summary {
    /// The sum of all windows. Any damage shows in it as [`Gap::LostFrames`], and an unfinished run
    /// as [`Gap::Interrupted`] too.
    pub total: Tally,
    /// The worst verdict that the sender gave. It says nothing of what was lost on the way.
    pub verdict: Option<Verdict>,
    /// The frames that arrived intact.
    pub frames: u64,
    /// What was wrong.
    pub damage: Damage,
}

/// What a [`Receiver`] hands over. A window's kernels and violations come before the window itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Received<'a> {
    /// The name and the launches of a kernel of the next window.
    Kernel(&'a str, KernelTally),
    /// A limit of the sender's that the next window broke.
    Violation(Violation),
    /// A window that is complete.
    Window(&'a ReceivedWindow),
}

/// Reads a capture of any number of runs, in constant memory.
///
/// Each window is handed over once it is complete. Only the
/// [`Summary`] shows whether others are missing.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Receiver {
    decoder: Decoder,
    summary: Summary,
    /// The sum of the windows that had no tally. They may describe the same work as the others.
    uncounted: Tally,
    run: Run,
    owner: Owner,
    /// The launches and the time in the owner's kernel frames.
    kernels: Totals,
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Run {
    position: Position,
    /// No frame was lost, so the digest can be compared.
    is_whole: bool,
}

impl Run {
    const START: Self = Self {
        position: Position::START,
        is_whole: true,
    };
}

/// The window that the next trace belongs to.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Owner {
    /// The run has had neither a window nor a trace.
    None,
    Window(ReceivedWindow),
    /// The run began with traces.
    Uncounted(ReceivedWindow),
    /// Its window may be among frames that were lost.
    Unknown,
}

impl Receiver {
    /// At the start of a capture.
    pub const fn new() -> Self {
        Self {
            decoder: Decoder::new(),
            summary: Summary {
                total: Tally::new(),
                verdict: None,
                frames: 0,
                damage: Damage::NONE,
            },
            uncounted: Tally::new(),
            run: Run::START,
            owner: Owner::None,
            kernels: Totals::ZERO,
        }
    }

    /// Takes the next bytes, however they are split, and hands over the windows that they complete.
    pub fn feed(&mut self, bytes: &[u8], on_window: impl FnMut(&ReceivedWindow)) {
        self.feed_all(bytes, windows_only(on_window));
    }

    /// Like [`feed`](Self::feed), and also hands over each window's kernels and violations.
    pub fn feed_all(&mut self, bytes: &[u8], mut on_part: impl FnMut(Received<'_>)) {
        for &byte in bytes {
            match self.decoder.push(byte) {
                None => {}
                Some(Ok(frame)) => self.accept(frame, &mut on_part),
                Some(Err(error)) => {
                    let damage = &mut self.summary.damage;
                    increase(&mut damage.unreadable, 1);
                    if error != WireError::Corrupt {
                        damage.incompatibility.get_or_insert(error);
                    }
                }
            }
        }
    }

    /// Ends the capture. If it was cut short, this hands over one more window.
    pub fn finish(mut self, on_window: impl FnMut(&ReceivedWindow)) -> Summary {
        self.close_window(Owner::None, &mut windows_only(on_window));
        let mut summary = self.summary;
        let damage = &mut summary.damage;
        // Bytes after the last delimiter may be the start of a run, as may a capture with no frame.
        let is_cut = self.decoder.pending() != 0;
        increase(&mut damage.unreadable, is_cut.into());
        let is_open = self.run.position.sequence != 0 || summary.frames == 0;
        increase(&mut damage.unfinished, is_open.into());

        let totals = max_of_each(summary.total.totals(), self.uncounted.totals());
        summary.total.merge(&self.uncounted);
        let mut total = Tally::from_parts(
            totals,
            *summary.total.gaps(),
            summary.total.saw_device_work(),
        );
        total.below_peak = summary.total.below_peak;
        total.freed_outside = summary.total.freed_outside;
        if *damage != Damage::NONE {
            total.note_gap(Gap::LostFrames, CounterSet::ALL);
        }
        if damage.unfinished != 0 {
            total.note_gap(Gap::Interrupted, CounterSet::ALL);
        }
        Summary { total, ..summary }
    }

    fn accept(&mut self, frame: Frame, on_part: &mut dyn FnMut(Received<'_>)) {
        increase(&mut self.summary.frames, 1);
        // Even out of order: a failure counts wherever it is found.
        self.summary.verdict = self.summary.verdict.max(frame.message.verdict());
        if !self.follow_sequence(frame.sequence, on_part) {
            return;
        }
        let digest = self.run.position.digest;
        self.run.position.advance(frame.checksum);
        match frame.message {
            Message::End => {
                // With no number missing, another digest means that this is another run's end.
                let is_spliced = self.run.is_whole && digest != frame.digest;
                increase(&mut self.summary.damage.unfinished, is_spliced.into());
                self.start_run(on_part);
            }
            Message::Window { name, tally } => {
                let window = ReceivedWindow {
                    name,
                    tally,
                    ..ReceivedWindow::default()
                };
                self.close_window(Owner::Window(window), on_part);
            }
            message => self.attach(message, on_part),
        }
    }

    /// Records any break in the numbers, and returns whether the frame is to be counted.
    fn follow_sequence(&mut self, found: u64, on_part: &mut dyn FnMut(Received<'_>)) -> bool {
        let expected = self.run.position.sequence;
        if found == expected {
            return true;
        }
        if found == 0 {
            increase(&mut self.summary.damage.unfinished, 1);
            self.start_run(on_part);
            return true;
        }
        self.close_window(Owner::Unknown, on_part);
        let Some(skipped) = found.checked_sub(expected) else {
            // A frame sent twice, or a restart whose first frames were lost. To count it could
            // count work twice, and the total must stay a lower bound. The digest at the end of the
            // run distinguishes the two.
            increase(&mut self.summary.damage.repeated, 1);
            return false;
        };
        increase(&mut self.summary.damage.lost, skipped);
        self.run.position.sequence = found;
        self.run.is_whole = false;
        true
    }

    fn start_run(&mut self, on_part: &mut dyn FnMut(Received<'_>)) {
        self.close_window(Owner::None, on_part);
        self.run = Run::START;
    }

    fn attach(&mut self, message: Message, on_part: &mut dyn FnMut(Received<'_>)) {
        if matches!(self.owner, Owner::None) && message.verdict().is_none() {
            self.owner = Owner::Uncounted(ReceivedWindow::default());
        }
        if let Owner::Window(window) | Owner::Uncounted(window) = &mut self.owner {
            match &message {
                Message::Kernel { name, tally } => {
                    self.kernels.raise(Counter::Launches, tally.launches);
                    self.kernels.raise(Counter::KernelNanos, tally.total_nanos);
                    on_part(Received::Kernel(name, *tally));
                }
                Message::Violation(violation) => on_part(Received::Violation(*violation)),
                _ => {}
            }
            let is_refused = window.add(message).is_err();
            increase(&mut self.summary.damage.refused, is_refused.into());
        }
    }

    fn close_window(&mut self, next: Owner, on_part: &mut dyn FnMut(Received<'_>)) {
        match &mut self.owner {
            Owner::Window(window) => {
                window.check_against_traces(&self.kernels);
                self.summary.total.append(&window.tally);
                on_part(Received::Window(window));
            }
            Owner::Uncounted(window) => {
                window.count_from_traces(&self.kernels);
                self.uncounted.merge(&window.tally);
                on_part(Received::Window(window));
            }
            Owner::None | Owner::Unknown => {}
        }
        self.owner = next;
        self.kernels = Totals::ZERO;
    }
}

impl Default for Receiver {
    fn default() -> Self {
        Self::new()
    }
}

fn windows_only(mut on_window: impl FnMut(&ReceivedWindow)) -> impl FnMut(Received<'_>) {
    move |part| {
        if let Received::Window(window) = part {
            on_window(window);
        }
    }
}
