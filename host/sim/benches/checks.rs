//! What strict mode costs on seven kinds of kernel: `cargo bench -p gpu-ledger-sim --bench checks`.
//!
//! The modes take turns, and the best time of each is kept. The first ratio is of CPU time on one
//! core. The second is by the wall clock, where the default mode uses every core, and needs an idle
//! machine. An argument picks the kernels whose names contain it.

use std::time::{Duration, Instant};

use gpu_ledger_sim::{Device, Launch, Result, Stream};
use rustix::time::{ClockId, clock_gettime};

const CLASSICS: &str = include_str!("../tests/cuda/ptx/classics.ptx");
const KINDS: &str = include_str!("../tests/cuda/ptx/kinds.ptx");
const TIME_PER_KERNEL: Duration = Duration::from_secs(3);
const MODES: [&str; 3] = ["threads=1", "", "strict"];

struct Job {
    ptx: &'static str,
    kernel: &'static str,
    launch: Launch,
    arrays: usize,
    /// The words in each array.
    len: u32,
    /// The kernel's last argument.
    n: u32,
}

fn jobs() -> [Job; 7] {
    let line = |ptx, kernel, arrays, len| {
        let (launch, n) = (Launch::new([len / 256, 1, 1], [256, 1, 1]), len);
        Job {
            ptx,
            kernel,
            launch,
            arrays,
            len,
            n,
        }
    };
    let square = |ptx, kernel, arrays, n| {
        let (launch, len) = (Launch::new([n / 16, n / 16, 1], [16, 16, 1]), n * n);
        Job {
            ptx,
            kernel,
            launch,
            arrays,
            len,
            n,
        }
    };
    [
        line(CLASSICS, "vector_add", 3, 1 << 22),
        square(KINDS, "stencil", 2, 1024),
        line(KINDS, "tree_sum", 2, 1 << 20),
        square(CLASSICS, "matrix_multiply", 3, 256),
        line(KINDS, "histogram", 2, 1 << 20),
        line(KINDS, "gather", 3, 1 << 20),
        line(KINDS, "divergent_loop", 2, 1 << 17),
    ]
}

/// Sets a job up on a device, and returns what runs it.
fn prepare(job: &Job, options: &str) -> Result<impl Fn() -> Result<()> + use<>> {
    let device = Device::new(options.parse()?);
    let kernel = device.function(device.load_module(job.ptx)?, job.kernel)?;
    let (mut random, mut parameters) = (fastrand::Rng::with_seed(1), Vec::new());
    for _ in 0..job.arrays {
        // Each is a float from 1 to 2, and a random integer.
        let words = Vec::from_iter((0..job.len).map(|_| random.u32(0x3f80_0000..0x4000_0000)));
        let address = device.alloc(4 * u64::from(job.len))?;
        device.write(Stream::DEFAULT, address, bytemuck::cast_slice(&words))?;
        parameters.extend(address.to_le_bytes());
    }
    parameters.extend(job.n.to_le_bytes());
    let launch = job.launch;
    Ok(move || (device.launch(kernel, &launch, &parameters)).and_then(|_| device.synchronize()))
}

fn cpu_milliseconds() -> f64 {
    let now = clock_gettime(ClockId::ProcessCPUTime);
    now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let wanted = arguments
        .find(|one| !one.starts_with('-'))
        .unwrap_or_default();
    println!("kernel          default, 1 core     strict  ratio  ratio to all cores");
    let mut ratios = Vec::new();
    for job in jobs().iter().filter(|job| job.kernel.contains(&wanted)) {
        let runs = MODES.map(|options| prepare(job, options));
        let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
        let (started, mut cpu, mut wall) = (Instant::now(), [f64::MAX; 3], [Duration::MAX; 3]);
        while started.elapsed() < TIME_PER_KERNEL {
            for (mode, run) in runs.iter().enumerate() {
                let (cpu_before, before) = (cpu_milliseconds(), Instant::now());
                run()?;
                wall[mode] = wall[mode].min(before.elapsed());
                cpu[mode] = cpu[mode].min(cpu_milliseconds() - cpu_before);
            }
        }
        let ([default, _, strict], kernel) = (cpu, job.kernel);
        let [one, all] = [strict / default, wall[2].div_duration_f64(wall[1])];
        println!("{kernel:<15} {default:>12.1} ms {strict:>7.1} ms {one:>6.1} {all:>19.1}");
        ratios.push([one, all]);
    }
    let [one, all] = [0, 1].map(|column| {
        let product: f64 = ratios.iter().map(|row| row[column]).product();
        product.powf(1.0 / ratios.len() as f64)
    });
    println!("{:<42} {one:>6.1} {all:>19.1}", "geometric mean");
    Ok(())
}
