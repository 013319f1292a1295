//! The simulator against plain Rust loops that do the same job: `cargo bench -p gpu-ledger-sim --bench speed`.
//!
//! The three ways of doing each job take turns, and the best time of each is kept, so that the
//! ratios hold up on a busy machine. The times are CPU time; the speed-up is by the wall clock, and
//! needs two idle cores. An argument picks the jobs whose names contain it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use gpu_ledger_sim::{Device, Launch, Result, Stream};
use rustix::time::{ClockId, clock_gettime};

const PTX: &str = include_str!("../tests/cuda/ptx/classics.ptx");
const TIME_PER_JOB: Duration = Duration::from_secs(3);
const ELEMENTS: usize = 1 << 22;
const SIDE: usize = 256;
const PARTIAL_SUMS: usize = 256;

struct Job {
    kernel: &'static str,
    launch: Launch,
    inputs: usize,
    input_len: usize,
    output_len: usize,
    /// The kernel's last argument.
    n: usize,
    plain: fn(&[Vec<f32>], &mut [f32]),
}

fn jobs() -> [Job; 3] {
    let tiles = (SIDE / 16) as u32;
    [
        Job {
            kernel: "vector_add",
            launch: Launch::new([(ELEMENTS / 256) as u32, 1, 1], [256, 1, 1]),
            inputs: 2,
            input_len: ELEMENTS,
            output_len: ELEMENTS,
            n: ELEMENTS,
            plain: |inputs, sums| {
                for ((sum, a), b) in sums.iter_mut().zip(&inputs[0]).zip(&inputs[1]) {
                    *sum = a + b;
                }
            },
        },
        Job {
            kernel: "reduce",
            launch: Launch::new([PARTIAL_SUMS as u32, 1, 1], [256, 1, 1]),
            inputs: 1,
            input_len: ELEMENTS,
            output_len: PARTIAL_SUMS,
            n: ELEMENTS,
            plain: |inputs, sums| sums[0] = inputs[0].iter().sum(),
        },
        Job {
            kernel: "matrix_multiply",
            launch: Launch::new([tiles, tiles, 1], [16, 16, 1]),
            inputs: 2,
            input_len: SIDE * SIDE,
            output_len: SIDE * SIDE,
            n: SIDE,
            // Row by row, which is the order that the compiler vectorises.
            plain: |inputs, product| {
                product.fill(0.0);
                for (row, a_row) in product.chunks_mut(SIDE).zip(inputs[0].chunks(SIDE)) {
                    for (a, b_row) in a_row.iter().zip(inputs[1].chunks(SIDE)) {
                        row.iter_mut().zip(b_row).for_each(|(sum, b)| *sum += a * b);
                    }
                }
            },
        },
    ]
}

/// Sets a job up on a device, checks it against the plain loop, and returns what runs it.
fn prepare(
    job: &Job,
    inputs: &[Vec<f32>],
    expected: &[f32],
    threads: usize,
) -> Result<impl Fn() -> Result<()> + use<>> {
    let device = Device::new(format!("threads={threads}").parse()?);
    let kernel = device.function(device.load_module(PTX)?, job.kernel)?;
    let mut parameters = Vec::new();
    for input in inputs {
        let address = device.alloc(4 * input.len() as u64)?;
        device.write(Stream::DEFAULT, address, bytemuck::cast_slice(input))?;
        parameters.extend(address.to_le_bytes());
    }
    let output = device.alloc(4 * job.output_len as u64)?;
    parameters.extend(
        output
            .to_le_bytes()
            .into_iter()
            .chain((job.n as u32).to_le_bytes()),
    );

    let (launch, mut actual) = (job.launch, vec![0_f32; job.output_len]);
    device.launch(kernel, &launch, &parameters)?;
    device.read(
        Stream::DEFAULT,
        output,
        bytemuck::cast_slice_mut(&mut actual),
    )?;
    let total = |values: &[f32]| values.iter().map(|value| f64::from(*value)).sum::<f64>();
    assert_eq!(total(&actual), total(expected), "{} is wrong", job.kernel);
    Ok(move || {
        device
            .launch(kernel, &launch, &parameters)
            .and_then(|_| device.synchronize())
    })
}

fn cpu_milliseconds() -> f64 {
    let now = clock_gettime(ClockId::ProcessCPUTime);
    now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
}

fn main() -> Result<()> {
    let wanted = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
        .unwrap_or_default();
    println!(
        "job                 plain     1 core    2 cores  1 core/plain  speed-up  threads/s, 1 core"
    );
    let mut ratios = Vec::new();
    for job in jobs().iter().filter(|job| job.kernel.contains(&wanted)) {
        let input = |seed| {
            (0..job.input_len)
                .map(|index| ((index + seed) % 3) as f32)
                .collect()
        };
        let (inputs, mut output) = (
            Vec::from_iter((0..job.inputs).map(input)),
            vec![0.0; job.output_len],
        );
        (job.plain)(&inputs, &mut output);
        let simulated = [
            prepare(job, &inputs, &output, 1)?,
            prepare(job, &inputs, &output, 2)?,
        ];

        let (started, mut cpu, mut wall) = (Instant::now(), [f64::MAX; 3], [Duration::MAX; 3]);
        while started.elapsed() < TIME_PER_JOB {
            for way in 0..3 {
                let (cpu_before, before) = (cpu_milliseconds(), Instant::now());
                match way {
                    0 => (job.plain)(black_box(&inputs), black_box(&mut output)),
                    cores => simulated[cores - 1]()?,
                }
                wall[way] = wall[way].min(before.elapsed());
                cpu[way] = cpu[way].min(cpu_milliseconds() - cpu_before);
            }
        }
        let [plain, one, two] = cpu;
        let threads: f64 = job
            .launch
            .grid
            .into_iter()
            .chain(job.launch.block)
            .map(f64::from)
            .product();
        let (ratio, speed_up, millions) = (
            one / plain,
            wall[1].div_duration_f64(wall[2]),
            threads / one / 1e3,
        );
        println!(
            "{:<15} {plain:>6.2} ms {one:>7.2} ms {two:>7.2} ms {ratio:>13.1} {speed_up:>9.2} {millions:>10.1} million",
            job.kernel
        );
        ratios.push(ratio);
    }
    let mean = ratios
        .iter()
        .product::<f64>()
        .powf(1.0 / ratios.len() as f64);
    println!("geometric mean of 1 core/plain: {mean:.1}");
    Ok(())
}
