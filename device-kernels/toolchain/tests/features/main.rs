//! Executes each feature of `cuda_std` on the simulator. The kernels are in `crates/features`.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
#[path = "../crates/features/src/maths_table.rs"]
mod maths_table;
#[path = "../../../ptx/tests/rig/mod.rs"]
mod rig;

mod faults;
mod memory;
mod messages;
mod numbers;
mod parameters;
mod threads;
mod warps;

use std::sync::LazyLock;

use common::{builder, fixture};
use gpu_ledger_sim::Launch;
use gpu_ledger_toolchain::{Ptx, Ptxas};
use rig::{Argument, Rig};

static FEATURES: LazyLock<Ptx> =
    LazyLock::new(|| builder(&fixture("features")).build().unwrap().ptx().clone());

/// Any other setting costs another build of `core`, so this one has two.
static SM_90_WITH_MESSAGES: LazyLock<Ptx> = LazyLock::new(|| {
    let builder = builder(&fixture("features"))
        .panic_messages(true)
        .architecture("sm_90");
    builder.build().unwrap().ptx().clone()
});

/// Loads only the kernels of one module of the crate, which also shows that pruning keeps what they need.
fn load(module: &str) -> Rig {
    Rig::new(
        FEATURES
            .only(|kernel| kernel.module_path() == format!("features::{module}"))
            .text(),
    )
}

fn failure(rig: &Rig, name: &str, arguments: &[&dyn Argument]) -> gpu_ledger_sim::Error {
    rig.try_run(name, &Launch::new([1, 1, 1], [1, 1, 1]), arguments)
        .unwrap_err()
}

#[test]
#[ignore = "needs rust-src and ptxas"]
fn ptxas_accepts_every_kernel() {
    let ptxas = Ptxas::find().expect("ptxas is not on PATH");
    let assembled = ptxas.assemble(FEATURES.text(), "sm_90").unwrap();
    assert_eq!(assembled.kernels.len(), FEATURES.kernels().len());
    let kernel = |name| {
        assembled
            .kernels
            .iter()
            .find(|kernel| kernel.name == name)
            .unwrap()
    };
    assert_eq!(kernel("halo").shared_bytes, 64 * 4);
    let reverse = kernel("reverse");
    assert_eq!((reverse.shared_bytes, reverse.stack_bytes), (64 * 8, 0));
}
