//! Ten times the modules, kernels or host buffers should take about ten times as long:
//! `cargo bench -p gpu-ledger-sim --bench scale`.

use gpu_ledger_sim::{Device, HostMemory, Launch, Options, Result};
use rustix::time::{ClockId, clock_gettime};

const HEADER: &str = ".version 8.0 .target sm_80 .address_size 64";

struct Unused;

impl HostMemory for Unused {
    fn read(&self, _: usize, _: &mut [u8]) {}
    fn write(&self, _: usize, _: &[u8]) {}
}

fn modules(device: &Device, count: u64) -> Result<()> {
    let mut loaded = Vec::new();
    for _ in 0..count {
        let module =
            device.load_module(&format!("{HEADER} .global .u32 x; .entry k {{ ret; }}"))?;
        device.launch(
            device.function(module, "k")?,
            &Launch::new([1; 3], [1; 3]),
            &[],
        )?;
        loaded.push(module);
    }
    (loaded.into_iter()).try_for_each(|module| device.unload_module(module))
}

fn kernels(device: &Device, count: u64) -> Result<()> {
    let text = String::from_iter((0..count).map(|number| format!(".entry k{number} {{ ret; }}")));
    let module = device.load_module(&format!("{HEADER} {text}"))?;
    (0..count).try_for_each(|number| device.function(module, &format!("k{number}")).map(drop))
}

fn host_buffers(device: &Device, count: u64) -> Result<()> {
    (1..=count).try_for_each(|page| device.map_host(page << 12, 128, Box::new(Unused)))?;
    (1..=count).try_for_each(|page| device.unmap_host(page << 12))
}

fn cpu_seconds() -> f64 {
    let now = clock_gettime(ClockId::ProcessCPUTime);
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

fn compare(name: &str, count: u64, job: fn(&Device, u64) -> Result<()>) -> Result<()> {
    let time = |count| {
        let before = cpu_seconds();
        job(&Device::new(Options::default()), count).map(|()| cpu_seconds() - before)
    };
    let (tenth, whole) = (time(count / 10)?, time(count)?);
    let ratio = whole / tenth;
    println!("{count} {name}: {whole:.3} s, {ratio:.1} times as long as a tenth of them");
    Ok(())
}

fn main() -> Result<()> {
    compare("modules", 50_000, modules)?;
    compare("kernels", 50_000, kernels)?;
    compare("host buffers", 60_000, host_buffers)
}
