//! Finds the world views of eight independent copies of `p :- not know q. q :- not know p.`

use anyhow::{Result, ensure};
use gpu_ledger::pipelines::epistemic::{COLUMNS, Literal, Options, Program, Solver};
use gpu_ledger::{Budget, Counter, CudaKernelProvider, Outcome, Window};

const COPIES: u32 = 8;

pub(super) fn run(provider: &CudaKernelProvider) -> Result<(Outcome, String)> {
    let mut program = Program::new(2 * COPIES)?;
    for atom in 0..2 * COPIES {
        program.rule(atom, &[Literal::NotKnow(atom ^ 1)])?;
    }
    let mut solver = Solver::new(provider, &program, Options::new().batch_candidates(1 << 14))?;
    let mut output = provider.alloc_buffer(&COLUMNS, 1 << COPIES)?;

    // The one download is the row count, after the last launch.
    let budget = Budget::resident()
        .max(Counter::DtohCalls, 1)
        .max(Counter::DtohBytes, 4)
        .max(Counter::RoundTrips, 0)
        .max(Counter::Allocs, 0);
    let window = Window::open("world views", budget);
    let certificate = solver.solve(&mut output);
    let mut outcome = window.close();

    let certificate = certificate?;
    let traces = outcome.traces_mut();
    traces.transfer_budget = Some(certificate.transfer_budget());
    traces.kernel_timing = Some(certificate.kernel_timing());
    traces.final_result = Some(certificate.final_result());

    let mut views = certificate.download(provider)?;
    views.sort_unstable();
    let one_of_each = |picks: u32| {
        [(0..COPIES)
            .map(|copy| 1_u64 << (2 * copy + (picks >> copy & 1)))
            .sum::<u64>()]
    };
    ensure!(
        views
            .iter()
            .map(Vec::as_slice)
            .eq((0..1 << COPIES).map(one_of_each)),
        "the device's world views are not those that hold one atom of each copy"
    );

    let (found, tried) = (views.len(), certificate.transfer_budget().candidate_count);
    let caption = format!(
        "Finds the {found} world views among {tried} guesses; only the row count comes back."
    );
    Ok((outcome, caption))
}
