//! `cargo xtask kernel-report`: holds each Rust kernel against its CUDA C++ twin, through the same `ptxas`.

mod nvrtc;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use gpu_ledger_ptx::geometry::{BLOCK_THREADS, SCRATCH_STRIDE, TILE_ITEMS};
use gpu_ledger_toolchain::{Ptxas, Resources};
use object::{Object, ObjectSection};
use xshell::Shell;

use self::nvrtc::Nvrtc;
use crate::ptx::{PTX_FOLDER, files_below};

const TWINS_FOLDER: &str = "device-kernels/twins";

/// A Rust kernel may have this many tenths of its twin's registers and instructions.
const MAX_RATIO_TENTHS: u64 = 11;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The architecture to assemble for
    #[arg(long, default_value = "sm_90", value_name = "sm_NN")]
    arch: String,
    /// Also write the twins' PTX to this folder, under the names of the Rust kernels' files
    #[arg(long, value_name = "DIR")]
    twins_to: Option<PathBuf>,
}

/// A compiled twin. Its kernels have the names, parameters and geometry of those in the Rust module.
pub(crate) struct Twin {
    /// The Rust module's file within the PTX folder, such as `scan.ptx`.
    pub(crate) file: PathBuf,
    pub(crate) ptx: String,
}

struct Cost {
    resources: Resources,
    instructions: u64,
}

pub(crate) fn run(shell: &Shell, args: &Args) -> anyhow::Result<()> {
    let ptxas = find_ptxas()?;
    println!("{}, Rust / CUDA C++\n", args.arch);
    println!(
        "| Kernel                 | Registers | Ratio | Instructions | Ratio | Spill bytes | Stack bytes |"
    );
    println!(
        "|------------------------|----------:|------:|-------------:|------:|------------:|------------:|"
    );
    let mut misses = Vec::new();
    for twin in compile_twins(shell, &args.arch)? {
        if let Some(folder) = &args.twins_to {
            shell.write_file(folder.join(&twin.file), &twin.ptx)?;
        }
        let ours = costs(
            &ptxas,
            &shell.read_file(Path::new(PTX_FOLDER).join(&twin.file))?,
            &args.arch,
        )?;
        for theirs in costs(&ptxas, &twin.ptx, &args.arch)? {
            let name = &theirs.resources.name;
            let ours = ours.iter().find(|cost| cost.resources.name == *name);
            let ours =
                ours.with_context(|| format!("{} has no kernel `{name}`", twin.file.display()))?;
            print_row(ours, &theirs);
            if !is_within_ratio(ours, &theirs) {
                misses.push(name.clone());
            }
        }
    }
    ensure!(
        misses.is_empty(),
        "these use local memory or cost over 1.1 times their twins: {}",
        misses.join(", ")
    );
    Ok(())
}

fn find_ptxas() -> anyhow::Result<Ptxas> {
    Ptxas::find().context("ptxas is not on PATH: run `.ci/run tools`, then `source .ci/env.sh`")
}

/// Compiles every twin with NVRTC's default optimisation, for `architecture` (such as `sm_80`) and later.
pub(crate) fn compile_twins(shell: &Shell, architecture: &str) -> anyhow::Result<Vec<Twin>> {
    let nvrtc = Nvrtc::load(find_ptxas()?.path())?;
    let folder = shell.current_dir().join(TWINS_FOLDER);
    let options = [
        format!(
            "--gpu-architecture={}",
            architecture.replace("sm_", "compute_")
        ),
        format!("--include-path={}", folder.display()),
        format!("-DBLOCK_THREADS={BLOCK_THREADS}"),
        format!("-DTILE_ITEMS={TILE_ITEMS}"),
        format!("-DSCRATCH_STRIDE={SCRATCH_STRIDE}"),
    ];
    let compile = |source: &PathBuf| {
        let file = source.strip_prefix(&folder)?.with_extension("ptx");
        Ok(Twin {
            file,
            ptx: nvrtc.compile(source, &options)?,
        })
    };
    files_below(shell, &folder, "cu")?
        .iter()
        .map(compile)
        .collect()
}

fn costs(ptxas: &Ptxas, ptx: &str, architecture: &str) -> anyhow::Result<Vec<Cost>> {
    let assembled = ptxas.assemble(ptx, architecture)?;
    let cubin = object::File::parse(&*assembled.cubin)?;
    let cost = |resources: Resources| {
        let section = format!(".text.{}", resources.name);
        let code = cubin
            .section_by_name(&section)
            .with_context(|| format!("the cubin has no {section}"))?;
        Ok(Cost {
            instructions: count_instructions(code.data()?),
            resources,
        })
    };
    assembled.kernels.iter().cloned().map(cost).collect()
}

/// From Volta on an instruction is 16 bytes, with its opcode in the low 12 bits. The padding at the end is left out.
fn count_instructions(code: &[u8]) -> u64 {
    const NOP: u16 = 0x918;
    let opcodes = code
        .chunks_exact(16)
        .map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]) & 0xfff);
    opcodes.rev().skip_while(|opcode| *opcode == NOP).count() as u64
}

fn is_within_ratio(ours: &Cost, twin: &Cost) -> bool {
    let close = |ours: u64, twin: u64| ours * 10 <= twin * MAX_RATIO_TENTHS;
    close(ours.resources.registers, twin.resources.registers)
        && close(ours.instructions, twin.instructions)
        && ours.resources.spill_bytes == 0
        && ours.resources.stack_bytes == 0
}

fn print_row(ours: &Cost, twin: &Cost) {
    let pair = |figure: fn(&Cost) -> u64| format!("{} / {}", figure(ours), figure(twin));
    let ratio = |figure: fn(&Cost) -> u64| figure(ours) as f64 / figure(twin) as f64;
    println!(
        "| {:22} | {:>9} | {:5.2} | {:>12} | {:5.2} | {:>11} | {:>11} |",
        ours.resources.name,
        pair(|cost| cost.resources.registers),
        ratio(|cost| cost.resources.registers),
        pair(|cost| cost.instructions),
        ratio(|cost| cost.instructions),
        pair(|cost| cost.resources.spill_bytes),
        pair(|cost| cost.resources.stack_bytes),
    );
}
