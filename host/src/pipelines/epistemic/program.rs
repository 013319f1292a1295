//! A ground logic program, kept as the bit masks that the kernels read.

use gpu_ledger_ptx::pipelines::layout::Rule;

use super::error::{EpistemicError, Result, require_count};

/// The most atoms in a program.
pub const MAX_ATOMS: usize = 64;
/// The most rules and constraints in a program.
pub const MAX_RULES: usize = 1024;
/// The most different modal literals in a program. Each doubles the candidates. A literal and its
/// negation count as one.
pub const MAX_MODAL_LITERALS: usize = 24;

/// An atom's number, from 0.
pub type Atom = u32;

/// A condition in the body of a rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Literal {
    /// `a`: the atom is in this model.
    Is(Atom),
    /// `not a`.
    Not(Atom),
    /// `know a`: it is in every model of the world view.
    Know(Atom),
    /// `not know a`, which is also `possible not a`.
    NotKnow(Atom),
    /// `possible a`: it is in some model of the world view.
    Possible(Atom),
    /// `not possible a`, which is also `know not a`.
    NotPossible(Atom),
}

/// Rules and constraints over numbered atoms. One that is refused leaves the program as it was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    atoms: u32,
    pub(super) rules: Vec<Rule>,
    /// The atom of each, and whether it is `possible` and not `know`.
    pub(super) modals: Vec<(Atom, bool)>,
}

impl Program {
    /// A program over the atoms `0..atoms`, with no rule yet.
    pub fn new(atoms: u32) -> Result<Self> {
        require_count("atoms", atoms as usize, MAX_ATOMS)?;
        Ok(Self {
            atoms,
            rules: Vec::new(),
            modals: Vec::new(),
        })
    }

    /// Adds `head :- body.` With an empty body it is a fact.
    pub fn rule(&mut self, head: Atom, body: &[Literal]) -> Result<()> {
        self.push(self.bit(head)?, body)
    }

    /// Adds `:- body.`, which discards the models in which the body holds.
    pub fn constraint(&mut self, body: &[Literal]) -> Result<()> {
        self.push(0, body)
    }

    /// Each `know` and `possible` that is guessed, in the order of their first use.
    pub fn modal_literals(&self) -> impl ExactSizeIterator<Item = Literal> {
        self.modals.iter().map(|&modal| match modal {
            (atom, false) => Literal::Know(atom),
            (atom, true) => Literal::Possible(atom),
        })
    }

    fn push(&mut self, head: u64, body: &[Literal]) -> Result<()> {
        use Literal::{Is, Know, Not, NotKnow, NotPossible, Possible};

        require_count("rules", self.rules.len() + 1, MAX_RULES)?;
        let mut modals = self.modals.clone();
        let mut guess = |atom, is_possible| -> Result<u32> {
            self.bit(atom)?;
            let known = modals
                .iter()
                .position(|&modal| modal == (atom, is_possible));
            let index = known.unwrap_or_else(|| {
                modals.push((atom, is_possible));
                modals.len() - 1
            });
            require_count("modal literals", modals.len(), MAX_MODAL_LITERALS)?;
            Ok(1 << index)
        };
        let mut rule = Rule {
            head,
            ..Rule::default()
        };
        for &literal in body {
            match literal {
                Is(atom) => rule.positive |= self.bit(atom)?,
                Not(atom) => rule.negative |= self.bit(atom)?,
                Know(atom) => rule.guessed_true |= guess(atom, false)?,
                NotKnow(atom) => rule.guessed_false |= guess(atom, false)?,
                Possible(atom) => rule.guessed_true |= guess(atom, true)?,
                NotPossible(atom) => rule.guessed_false |= guess(atom, true)?,
            }
        }
        self.modals = modals;
        self.rules.push(rule);
        Ok(())
    }

    fn bit(&self, atom: Atom) -> Result<u64> {
        let (rule, atoms) = (self.rules.len(), self.atoms);
        if atom >= atoms {
            return Err(EpistemicError::NoSuchAtom { rule, atom, atoms });
        }
        Ok(1 << atom)
    }
}
