//! Which operator and which Python function a call came from.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use gpu_ledger_report::source::{Interner, Site};

use super::api::plain_name;
use super::{Name, Names, Profile, Scope, Thread, split_frame};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Origin {
    /// The operator that the user called, if it is not `operator` itself.
    outer: Option<Name>,
    /// The innermost operator.
    operator: Option<Name>,
    /// The innermost of the user's functions.
    frame: Option<Name>,
}

impl Origin {
    fn site(self, call: Name, names: &Names) -> Site {
        let text = |name: Name| &**names.text(name);
        let frame = self.frame.map(text).and_then(split_frame);
        let operators = self.outer.into_iter().chain(self.operator).map(text);
        let path = Vec::from_iter(
            frame
                .map(|(.., function)| function)
                .into_iter()
                .chain(operators),
        );
        Site {
            call: plain_name(text(call)).into(),
            file: frame.map(|(file, ..)| file.into()),
            line: frame.map(|(_, line, _)| line),
            column: None,
            function: (!path.is_empty()).then(|| path.join(" > ")),
        }
    }
}

/// The site of each of the profile's calls. It uses up the operators and the frames.
pub(super) fn sites(profile: &mut Profile) -> Vec<Arc<Site>> {
    let (mut known, mut distinct) = (HashMap::new(), Interner::default());
    let sites = origins(profile)
        .into_iter()
        .zip(&profile.calls)
        .map(|(origin, call)| {
            let site = || distinct.intern(origin.site(call.name, &profile.names));
            Arc::clone(known.entry((origin, call.name)).or_insert_with(site))
        });
    sites.collect()
}

fn origins(profile: &mut Profile) -> Vec<Origin> {
    let mut operators = Sweep::new(std::mem::take(&mut profile.operators));
    let mut frames = Sweep::new(std::mem::take(&mut profile.frames));
    let calls = profile.calls.iter().enumerate();
    let mut moments: Vec<_> = calls
        .filter_map(|(index, call)| Some((call.thread, call.time?.start, index)))
        .collect();
    moments.sort_unstable();

    let mut origins = vec![Origin::default(); profile.calls.len()];
    for (thread, time, index) in moments {
        let open = operators.open_at(thread, time);
        // Operators have a namespace, as `aten::item` does. The ranges around them have none.
        let is_operator =
            |scope: &&Scope| scope.time.end > time && profile.names.text(scope.name).contains("::");
        let outer = open
            .iter()
            .rev()
            .take(MAX_OPERATOR_DEPTH)
            .take_while(is_operator)
            .last();
        let operator = open.last().map(|scope| scope.name);
        origins[index] = Origin {
            outer: outer
                .map(|scope| scope.name)
                .filter(|&outer| Some(outer) != operator),
            operator,
            frame: frames.open_at(thread, time).last().map(|scope| scope.name),
        };
    }
    origins
}

/// How far outwards the operator that the user called is looked for.
const MAX_OPERATOR_DEPTH: usize = 16;

/// Walks through scopes, thread by thread and forwards in time.
struct Sweep {
    /// The next to open is last.
    ahead: Vec<Scope>,
    open: Vec<Scope>,
}

impl Sweep {
    fn new(mut scopes: Vec<Scope>) -> Self {
        scopes.sort_by_key(|scope| (scope.thread, scope.time.start, Reverse(scope.time.end)));
        scopes.reverse();
        Self {
            ahead: scopes,
            open: Vec::new(),
        }
    }

    /// The scopes around a moment, the innermost last.
    fn open_at(&mut self, thread: Thread, time: i64) -> &[Scope] {
        while let Some(next) = self
            .ahead
            .pop_if(|scope| (scope.thread, scope.time.start) <= (thread, time))
        {
            self.close(next.thread, next.time.start);
            self.open.push(next);
        }
        self.close(thread, time);
        &self.open
    }

    fn close(&mut self, thread: Thread, time: i64) {
        while self
            .open
            .pop_if(|scope| scope.thread != thread || scope.time.end <= time)
            .is_some()
        {}
    }
}
