//! The checkers. Each is an [`Observer`](crate::exec::Observer) of one launch.

mod pages;
mod races;
mod unwritten;
mod waivers;

use std::any::Any;

use self::races::Races;
use self::unwritten::Unwritten;
pub(crate) use self::unwritten::check_download;
use self::waivers::Waivers;
use crate::exec::Observers;
use crate::program::Program;
use crate::{Check, Diagnostic, Options};

/// The observers that the options ask for. Adds a finding if the kernel's races are waived.
pub(crate) fn observers(
    options: &Options,
    program: &Program,
    findings: &mut Findings,
) -> Observers {
    let mut observers = Observers::new();
    // A race often makes a thread read what is not written yet, so it is looked for first.
    if options.runs(Check::Races) {
        match waivers::for_kernel(options, program) {
            Some(finding) => findings.add(finding),
            #[cfg(any(test, fuzzing))]
            None if options.allowed_races.is_empty() => {
                let real = Races::new(Waivers::new(options));
                observers.push(Box::new(races::reference::Compared::new(real)));
            }
            None => observers.push(Box::new(Races::new(Waivers::new(options)))),
        }
    }
    if options.runs(Check::Unwritten) {
        observers.push(Box::new(Unwritten::default()));
    }
    observers
}

/// What the checks have found that fails nothing.
#[derive(Default)]
pub(crate) struct Findings(pub(crate) Vec<Diagnostic>);

impl Findings {
    /// So many of each kind are kept until they are taken.
    const MOST: usize = 64;

    pub(crate) fn add(&mut self, finding: Diagnostic) {
        let alike = self.0.iter().filter(|other| other.kind == finding.kind);
        if alike.count() < Self::MOST && !self.0.contains(&finding) {
            self.0.push(finding);
        }
    }

    /// Adds those of a launch that has ended.
    pub(crate) fn collect(&mut self, observers: &Observers, program: &Program) {
        for observer in observers.iter().map(|observer| &**observer as &dyn Any) {
            if let Some(races) = observer.downcast_ref::<Races>() {
                races
                    .waivers
                    .findings(program)
                    .for_each(|one| self.add(one));
            } else if let Some(unwritten) = observer.downcast_ref::<Unwritten>() {
                unwritten
                    .findings
                    .iter()
                    .for_each(|one| self.add(one.clone()));
            }
        }
    }
}

/// The state of the block in a [slot](crate::exec::BlockView::slot).
fn in_slot<T: Default>(blocks: &mut Vec<T>, slot: usize) -> &mut T {
    if slot >= blocks.len() {
        blocks.resize_with(slot + 1, T::default);
    }
    &mut blocks[slot]
}
