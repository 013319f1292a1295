//! Times the three pipelines on the simulator, with one core and with two, against plain
//! single-threaded Rust that does the same job by the same algorithm. None of it is a GPU's time.
//!
//! The simulator reads its options once, so each number of cores gets processes of its own. They take
//! turns, and the best time of each is kept, so that the ratios hold up on a busy machine. An argument
//! picks the jobs whose names contain it. With `GPU_LEDGER_SIM` set, one process runs each job once.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/pipelines/inputs.rs"]
mod inputs;
#[allow(unreachable_pub, reason = "the kernels' crate uses it")]
#[path = "../../device-kernels/src/pipelines/epistemic/search.rs"]
mod search;

use std::env;
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use cust::memory::bytemuck::cast_slice;
use gpu_ledger::CudaKernelProvider;
use gpu_ledger::pipelines::arrow::{self, Ridge, WhenUnable};
use gpu_ledger::pipelines::dispatch::{Backend, CpuBackend, CudaBackend, Program, dispatch};
use gpu_ledger::pipelines::epistemic::{self, COLUMNS, Options};
use gpu_ledger::ptx::pipelines::layout::Rule;
use inputs::{Arrow, Random, rivals};
use search::Search;

const SIM_OPTIONS: &str = "GPU_LEDGER_SIM";
const TURNS: usize = 8;
const TIME_PER_TURN: Duration = Duration::from_millis(200);

/// The times of the plain loop and of the simulator.
type Job = fn(&CudaKernelProvider) -> [Duration; 2];

const JOBS: [(&str, Job); 3] = [
    ("epistemic: 16 modal literals", world_views),
    ("arrow: n 10000, d 6, k 8", block_arrow),
    ("dispatch: compact 2^20 values", compaction),
];

fn main() {
    let filter = env::args().skip(1).find(|word| !word.starts_with('-'));
    let filter = filter.unwrap_or_default();
    let jobs = JOBS.iter().filter(|(name, _)| name.contains(&filter));
    if env::var_os(SIM_OPTIONS).is_some() {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var("GPU_LEDGER_DEVICE", "sim") };
        let provider = CudaKernelProvider::new(0).unwrap();
        for (_, job) in jobs {
            let [plain, simulated] = job(&provider).map(|time| time.as_secs_f64() * 1e3);
            println!("{plain} {simulated}");
        }
        return;
    }

    println!(
        "job                                plain     1 core    2 cores  1 core/plain  speed-up"
    );
    for (name, _) in jobs {
        let [mut plain, mut one, mut two] = [f64::MAX; 3];
        for _ in 0..TURNS {
            for (options, best) in [("threads=1", &mut one), ("threads=2", &mut two)] {
                let (in_rust, simulated) = milliseconds(name, options);
                (plain, *best) = (plain.min(in_rust), best.min(simulated));
            }
        }
        let (ratio, speed_up) = (one / plain, one / two);
        println!(
            "{name:30} {plain:>6.2} ms {one:>7.2} ms {two:>7.2} ms {ratio:>13.1} {speed_up:>9.2}"
        );
    }
}

/// The times of one job, in a process of its own.
fn milliseconds(job: &str, options: &str) -> (f64, f64) {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.arg(job).env(SIM_OPTIONS, options).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let times = String::from_utf8(output.stdout).unwrap();
    let (plain, simulated) = times.trim().split_once(' ').unwrap();
    (plain.parse().unwrap(), simulated.parse().unwrap())
}

/// The shortest of the runs that fit in a turn, and of five at least.
fn best<T>(mut work: impl FnMut() -> T) -> Duration {
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || begun.elapsed() < TIME_PER_TURN {
        let start = Instant::now();
        black_box(work());
        times.push(start.elapsed());
    }
    times.into_iter().min().unwrap()
}

fn world_views(provider: &CudaKernelProvider) -> [Duration; 2] {
    // As in `rivals`: rule `a` needs modal literal `a`, which is `know a ^ 1`, to be false.
    let rule = |atom: u32| Rule {
        head: 1 << atom,
        guessed_false: 1 << atom,
        ..Rule::default()
    };
    let rules: Vec<_> = (0..16).map(rule).collect();
    let modals: Vec<u32> = (0..16).map(|atom| atom ^ 1).collect();
    let plain = || {
        let (rules, modals, negated) = black_box((&rules[..], &modals, 0));
        let mut rows = Vec::new();
        for guess in 0..1 << modals.len() {
            let (start, mut in_all) = (rows.len(), !0);
            Search {
                rules,
                negated,
                guess,
                steps: 1 << 20,
            }
            .run(0, 0, |model| {
                in_all &= model;
                rows.push(model);
                true
            });
            let known = |bits, atom: &u32| bits << 1 | (in_all >> atom) as u32 & 1;
            if modals.iter().rev().fold(0, known) != guess {
                rows.truncate(start);
            }
        }
        rows
    };

    let mut output = provider.alloc_buffer(&COLUMNS, 256).unwrap();
    let mut solver = epistemic::Solver::new(provider, &rivals(8), Options::new()).unwrap();
    let mut simulated = || {
        solver
            .solve(&mut output)
            .unwrap()
            .download(provider)
            .unwrap()
    };
    assert_eq!(simulated().concat(), plain());
    [best(plain), best(simulated)]
}

fn block_arrow(provider: &CudaKernelProvider) -> [Duration; 2] {
    let arrow = Arrow::new(10_000, 6, 8);
    let (system, right_side) = (arrow.system(), arrow.right_side());
    let simulated = arrow::Solver::new(provider, &system, WhenUnable::Refuse).unwrap();
    [arrow::Solver::on_cpu(&system), simulated].map(|mut solver| {
        best(|| {
            (
                solver.factor(Ridge::NONE).unwrap(),
                solver.solve(&right_side).unwrap(),
            )
        })
    })
}

fn compaction(provider: &CudaKernelProvider) -> [Duration; 2] {
    let mut random = Random(1);
    let values: Vec<_> = (0..1 << 20).map(|_| random.below(100)).collect();
    let program = Program::compaction(values.len(), 25..=74).unwrap();
    let backends: [&mut dyn Backend; 2] = [
        &mut CpuBackend::new(),
        &mut CudaBackend::new(provider).unwrap(),
    ];
    let mut slots = Vec::new();
    backends.map(|backend| {
        best(|| dispatch(backend, &program, &[cast_slice(&values)], &mut slots).unwrap())
    })
}
