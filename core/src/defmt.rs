//! `defmt::Format` for the types whose fields would mean little in a log. The others derive it
//! where they are declared. A value reads as its `Debug` form does.

use defmt::{Format, Formatter, write};

use crate::{CounterSet, Gaps, KernelRecorder, Recorder};

impl Format for CounterSet {
    fn format(&self, f: Formatter<'_>) {
        write_braced(f, self.members(), |counter| write!(f, "{}", counter));
    }
}

impl Format for Gaps {
    fn format(&self, f: Formatter<'_>) {
        write_braced(f, self.iter(), |(gap, counters)| {
            write!(f, "{}: {}", gap, counters);
        });
    }
}

impl<const RING: usize> Format for Recorder<RING> {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "Recorder {{ tally: {}, .. }}", self.peek());
    }
}

impl<const KERNELS: usize, const RING: usize> Format for KernelRecorder<KERNELS, RING> {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "KernelRecorder {{ recorder: {}, .. }}", self.recorder);
    }
}

#[cfg(feature = "postcard")]
impl Format for crate::wire::Decoder {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "Decoder {{ pending: {}, .. }}", self.pending());
    }
}

fn write_braced<T>(f: Formatter<'_>, items: impl Iterator<Item = T>, write_item: impl Fn(T)) {
    write!(f, "{{");
    for (index, item) in items.enumerate() {
        if index != 0 {
            write!(f, ", ");
        }
        write_item(item);
    }
    write!(f, "}}");
}
