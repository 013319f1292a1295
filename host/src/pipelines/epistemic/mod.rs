//! Finds the world views of a ground epistemic logic program, by Gelfond's 1991 semantics.
//!
//! A candidate guesses whether each `know` and `possible` holds. The device finds the stable models
//! that the program has under each guess. If there are some and they bear the guess out, they are a
//! world view. No data moves between host and device meanwhile, and a [`Certificate`] shows it.
//!
//! ```
//! use gpu_ledger::CudaKernelProvider;
//! use gpu_ledger::pipelines::epistemic::{COLUMNS, Literal, Options, Program, Solver};
//!
//! let (p, q) = (0, 1);
//! let mut program = Program::new(2)?;
//! program.rule(p, &[Literal::NotKnow(q)])?; // p :- not know q.
//! program.rule(q, &[Literal::NotKnow(p)])?; // q :- not know p.
//!
//! gpu_ledger::allow_simulator();
//! let provider = CudaKernelProvider::new(0)?;
//! let mut output = provider.alloc_buffer(&COLUMNS, 16)?;
//! let certificate = Solver::new(&provider, &program, Options::new())?.solve(&mut output)?;
//! assert_eq!(certificate.transfer_budget().candidate_count, 4);
//! assert_eq!(certificate.final_result().final_output_rows, 2);
//!
//! assert_eq!(certificate.download(&provider)?, [[1 << q], [1 << p]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod certificate;
mod error;
mod options;
mod program;
mod solver;

pub use certificate::{COLUMNS, Certificate};
pub use error::EpistemicError;
pub use options::Options;
pub use program::{Atom, Literal, MAX_ATOMS, MAX_MODAL_LITERALS, MAX_RULES, Program};
pub use solver::Solver;
