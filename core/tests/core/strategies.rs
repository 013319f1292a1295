//! Arbitrary values for the property tests.

use gpu_ledger_core::wire::Message;
use gpu_ledger_core::*;
use proptest::array::uniform;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(0x1ed9e7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Mostly of a size that lets a sum of many fields succeed, and now and then at the very top.
fn number() -> BoxedStrategy<u64> {
    prop_oneof![
        10 => 0..3u64,
        30 => (any::<u64>(), 2..64u32).prop_map(|(bits, shift)| bits >> shift),
        1 => u64::MAX - 2..=u64::MAX,
    ]
    .boxed()
}

/// A struct whose fields are numbers, seen as a row of them.
pub(crate) trait Row<const N: usize>: Clone + PartialEq + std::fmt::Debug {
    /// The name and the greatest value of each field.
    const FIELDS: [(&'static str, u64); N];
    /// Keeps the low bits of a value that is too wide.
    fn from_row(row: [u64; N]) -> Self;
    fn row(&self) -> [u64; N];
}

impl Row<19> for Totals {
    const FIELDS: [(&'static str, u64); 19] = {
        let (mut fields, mut index) = ([("", u64::MAX); 19], 0);
        while index < 19 {
            fields[index].0 = Counter::EVERY[index].name();
            index += 1;
        }
        fields
    };

    fn from_row(row: [u64; 19]) -> Self {
        let counts = CounterSet::ALL.members().zip(row);
        counts.fold(Self::ZERO, |totals, (counter, n)| totals.plus(counter, n))
    }

    fn row(&self) -> [u64; 19] {
        std::array::from_fn(|index| self.get(Counter::EVERY[index]))
    }
}

macro_rules! rows {
    ($($name:ident, $n:literal: $($field:ident $width:ident),+ $(=> { $($rest:tt)* })?;)+) => {$(
        impl Row<$n> for $name {
            const FIELDS: [(&'static str, u64); $n] = [$((stringify!($field), $width::MAX as u64)),+];

            fn from_row([$($field),+]: [u64; $n]) -> Self {
                Self { $($field: $field as $width,)+ $($($rest)*)? }
            }

            fn row(&self) -> [u64; $n] {
                [$(self.$field as u64),+]
            }
        }
    )+};
}

rows! {
    EpistemicGpuKernelTimingTrace, 3:
        cuda_event_pairs u32, timing_sync_ops u32, kernel_elapsed_nanos u64;
    EpistemicGpuTransferBudgetTrace, 12:
        candidate_count usize, tracked_dtoh_bytes u64, tracked_htod_bytes u64,
        tracked_dtoh_calls u64, tracked_htod_calls u64, tracked_aggregate_htod_bytes u64,
        tracked_aggregate_htod_calls u64, tracked_launch_metadata_htod_bytes u64,
        tracked_launch_metadata_htod_calls u64, tracked_data_plane_htod_bytes u64,
        tracked_data_plane_htod_calls u64, per_candidate_host_round_trips u64;
    EpistemicGpuFinalResultTransferTrace, 5:
        final_output_rows usize, final_output_payload_bytes u64, row_count_device_reads u32,
        tracked_data_plane_dtoh_calls u64, tracked_data_plane_dtoh_bytes u64
        => { final_output_column_count: 2, final_output_row_width_bytes: 12 };
    GpuExecutionTelemetry, 6:
        h2d_bytes usize, d2h_bytes usize, factorization_count usize, handle_creation_count usize,
        kernel_launch_count usize, cpu_fallback_count usize
        => { ..Default::default() };
    DispatchTelemetry, 15:
        launches u64, input_bytes u64, output_bytes u64, output_slots u64, output_slots_reused u64,
        output_slots_moved u64, output_slots_appended u64, output_slot_incoming_bytes u64,
        output_slot_copied_bytes u64, output_slot_moved_bytes u64, output_slot_appended_bytes u64,
        output_slot_retained_capacity_bytes u64, grid_sync_splits u64, grid_sync_segments u64,
        grid_sync_points u64;
}

pub(crate) fn row<T: Row<N>, const N: usize>() -> impl Strategy<Value = T> {
    uniform(number()).prop_map(T::from_row)
}

pub(crate) fn counters() -> impl Strategy<Value = CounterSet> {
    (0..=CounterSet::ALL.mask()).prop_map(|mask| CounterSet::from_mask(mask).unwrap())
}

/// An operation of which everything is known, but for the sizes of `Op::Alloc` and `Op::Free`.
pub(crate) fn measured_op() -> impl Strategy<Value = Op> {
    use Direction::*;
    let direction = select(&[HostToDevice, DeviceToHost, DeviceToDevice, HostToHost]);
    let mode = || select(&[CopyMode::Blocking, CopyMode::Async, CopyMode::AsyncPageable]);
    prop_oneof![
        (direction, 0..4u64, mode()).prop_map(|(direction, bytes, mode)| Op::Copy {
            direction,
            bytes: Some(bytes),
            mode
        }),
        (select(&[1, 4096, 4097]), mode()).prop_map(|(bytes, mode)| Op::Metadata { bytes, mode }),
        (0..3u32, 0..4u64).prop_map(|(kernel, nanos)| Op::Launch {
            kernel,
            nanos: Some(nanos)
        }),
        any::<bool>().prop_map(|blocking| Op::Free { blocking }),
        select(&[Op::Memset, Op::Sync, Op::Alloc, Op::CpuFallback, Op::Load]),
        select(&[Op::Unload, Op::GraphLaunch, Op::Poll]),
        (0..3u32, 0..4u64).prop_map(|(kernel, nanos)| Op::GraphKernel {
            kernel,
            nanos: Some(nanos)
        }),
        (memory(), 0..4u64).prop_map(|(memory, bytes)| Op::Allocate {
            memory,
            bytes: Some(bytes)
        }),
        (memory(), 0..4u64, any::<bool>()).prop_map(|(memory, bytes, blocking)| Op::Deallocate {
            memory,
            bytes: Some(bytes),
            allocated: Allocated::Outside,
            blocking
        }),
    ]
}

pub(crate) fn memory() -> impl Strategy<Value = MemoryKind> {
    select(&[MemoryKind::Device, MemoryKind::Pinned])
}

pub(crate) fn tally() -> impl Strategy<Value = Tally> {
    let gaps = vec((select(Gap::ALL), counters()), 0..4);
    let last_op = option::of(measured_op());
    (row(), gaps, any::<bool>(), last_op).prop_map(|(totals, gaps, saw_work, last_op)| {
        let mut tally = Tally::from_parts(totals, Gaps::NONE, saw_work);
        for (gap, counters) in gaps {
            tally.note_gap(gap, counters);
        }
        last_op.into_iter().for_each(|op| tally.record(op));
        tally
    })
}

/// A few limits near the counts of a short run.
pub(crate) fn budget() -> impl Strategy<Value = Budget> {
    vec((select(Counter::EVERY), any::<bool>(), 0..4u64), 1..3).prop_map(|limits| {
        let limit = |budget: Budget, (counter, is_min, value)| match is_min {
            true => budget.min(counter, value),
            false => budget.max(counter, value),
        };
        limits.into_iter().fold(Budget::new(), limit)
    })
}

fn text() -> impl Strategy<Value = String> {
    vec(select(&['a', '\0', '"', 'é', '🦀']), 0..60).prop_map(String::from_iter)
}

pub(crate) fn message() -> impl Strategy<Value = Message> {
    let execution = (row(), vec(text(), 0..10), 0..9usize).prop_map(|(trace, reasons, id)| {
        let mut trace = GpuExecutionTelemetry {
            context_id: id,
            ..trace
        };
        reasons.iter().for_each(|r| trace.record_cpu_fallback(r));
        Message::Execution(trace)
    });
    let kernel =
        (text(), any::<u32>(), vec(option::of(number()), 0..4)).prop_map(|(name, id, times)| {
            let mut tally = KernelTally::new(id);
            times.into_iter().for_each(|nanos| tally.record(nanos));
            Message::kernel(&name, tally)
        });
    let violation = (budget(), tally()).prop_filter_map("no violation", |(budget, tally)| {
        budget
            .check(&tally)
            .violations()
            .first()
            .copied()
            .map(Message::Violation)
    });
    prop_oneof![
        kernel,
        violation,
        Just(Message::End),
        (text(), tally()).prop_map(|(name, tally)| Message::window(&name, tally)),
        select(&[Verdict::Pass, Verdict::Inconclusive, Verdict::Fail]).prop_map(Message::Verdict),
        row().prop_map(Message::KernelTiming),
        row().prop_map(Message::TransferBudget),
        row().prop_map(Message::FinalResult),
        execution,
        row().prop_map(Message::Dispatch),
    ]
}
