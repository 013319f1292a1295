//! An instantiated graph: its nodes in an order in which they can run, and the rules of an update.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::types::Handle;

/// One node. `W` is what it does.
pub struct Step<W> {
    /// Its handle in the graph that was instantiated, which no update changes.
    pub node: Handle,
    /// The nodes that it depends on, in the order of their edges.
    pub after: Vec<Handle>,
    /// A node that is not does nothing.
    pub is_enabled: bool,
    /// What it does.
    pub work: W,
    /// The graph that it runs, if it is a child graph's node.
    pub child: Option<Plan<W>>,
}

/// A copy of a graph, as an executable graph holds it.
pub struct Plan<W> {
    /// In the order of their creation.
    steps: Vec<Step<W>>,
    /// Indices into `steps`, as are the rest.
    order: Vec<usize>,
    /// Those that no other depends on.
    exits: Vec<usize>,
    /// A node of a child graph has the index of the step that holds it.
    index: HashMap<Handle, usize>,
}

/// Why a graph cannot update a plan.
#[derive(Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// A `CUgraphExecUpdateResult`.
    pub result: i32,
    /// The new graph's node that differs, or null.
    pub node: Handle,
}

impl<W> Plan<W> {
    /// The most graphs that may lie inside each other.
    pub const MAX_DEPTH: usize = 64;

    /// `None` if the dependencies form a cycle, or name a node that is not among `steps`.
    pub fn new(steps: Vec<Step<W>>) -> Option<Self> {
        let mut index = HashMap::from_iter(steps.iter().map(|step| step.node).zip(0..));
        let mut dependents = vec![Vec::new(); steps.len()];
        for (at, step) in steps.iter().enumerate() {
            for earlier in &step.after {
                let earlier: usize = *index.get(earlier)?;
                dependents[earlier].push(at);
            }
        }
        // Of the nodes that are ready, the oldest goes first, as it would have without a graph.
        let mut waiting = Vec::from_iter(steps.iter().map(|step| step.after.len()));
        let mut ready =
            BinaryHeap::from_iter((0..steps.len()).filter(|&at| waiting[at] == 0).map(Reverse));
        let mut order = Vec::new();
        while let Some(Reverse(at)) = ready.pop() {
            order.push(at);
            for &later in &dependents[at] {
                waiting[later] -= 1;
                ready.extend((waiting[later] == 0).then_some(Reverse(later)));
            }
        }
        for (at, step) in steps.iter().enumerate() {
            index.extend(
                step.child
                    .iter()
                    .flat_map(|child| child.index.keys())
                    .map(|&node| (node, at)),
            );
        }
        let exits = (0..steps.len())
            .filter(|&at| dependents[at].is_empty())
            .collect();
        (order.len() == steps.len()).then_some(Self {
            steps,
            order,
            exits,
            index,
        })
    }

    /// Its own steps, each after those that it depends on.
    pub fn steps(&self) -> impl Iterator<Item = &Step<W>> {
        self.order.iter().map(|&at| &self.steps[at])
    }

    /// Visits the work of one launch, in the order of [`steps`](Self::steps), through child graphs.
    pub fn visit<'a>(&'a self, each: &mut impl FnMut(&'a W)) {
        for step in self.steps().filter(|step| step.is_enabled) {
            each(&step.work);
            step.child.iter().for_each(|child| child.visit(each));
        }
    }

    /// The step of a node, which may be in a child graph.
    pub fn step_mut(&mut self, node: Handle) -> Option<&mut Step<W>> {
        let step = &mut self.steps[*self.index.get(&node)?];
        match step.node == node {
            true => Some(step),
            false => step.child.as_mut()?.step_mut(node),
        }
    }

    /// Takes the work of `new`, as `cuGraphExecUpdate` does, or changes nothing. `objection` is given
    /// the old and the new work of each node, and gives a `CUgraphExecUpdateResult` to refuse them.
    pub fn update(
        &mut self,
        new: &Self,
        objection: &impl Fn(&W, &W) -> Option<i32>,
    ) -> Result<(), Mismatch>
    where
        W: Clone,
    {
        self.check(new, objection)?;
        self.copy_work(new)
    }

    fn check(
        &self,
        new: &Self,
        objection: &impl Fn(&W, &W) -> Option<i32>,
    ) -> Result<(), Mismatch> {
        for (own, other) in self.steps.iter().zip(self.partners(new)?) {
            if let Some(result) = objection(&own.work, &other.work) {
                return Err(Mismatch {
                    result,
                    node: other.node,
                });
            }
            match (&own.child, &other.child) {
                (Some(own), Some(other)) => own.check(other, objection)?,
                (None, None) => {}
                _ => return Err(Mismatch::of_topology(other.node)),
            }
        }
        Ok(())
    }

    fn copy_work(&mut self, new: &Self) -> Result<(), Mismatch>
    where
        W: Clone,
    {
        let partners = self.partners(new)?;
        for (own, other) in self.steps.iter_mut().zip(partners) {
            own.work = other.work.clone();
            if let Some((own, other)) = own.child.as_mut().zip(other.child.as_ref()) {
                own.copy_work(other)?;
            }
        }
        Ok(())
    }

    /// The step of `new` for each of its own. Exits are paired in the order of their creation, and
    /// the dependencies of a pair in the order of their edges.
    fn partners<'a>(&self, new: &'a Self) -> Result<Vec<&'a Step<W>>, Mismatch> {
        if self.steps.len() != new.steps.len() || self.exits.len() != new.exits.len() {
            let extra_exit = new
                .exits
                .get(self.exits.len())
                .filter(|_| self.steps.len() == new.steps.len());
            return Err(Mismatch::of_topology(
                extra_exit.map_or(Handle::NULL, |&at| new.steps[at].node),
            ));
        }
        let mut partners = vec![None; self.steps.len()];
        let mut pairs = Vec::from_iter(self.exits.iter().copied().zip(new.exits.iter().copied()));
        while let Some((own, other)) = pairs.pop() {
            let (after, partner) = (&self.steps[own].after, &new.steps[other]);
            match partners[own].replace(other) {
                Some(known) if known == other => {}
                None if after.len() == partner.after.len() => {
                    let edges = after.iter().zip(&partner.after);
                    pairs.extend(edges.map(|(own, other)| (self.index[own], new.index[other])));
                }
                _ => return Err(Mismatch::of_topology(partner.node)),
            }
        }
        // Every node of either graph leads to an exit, so each has one partner.
        Ok(partners
            .into_iter()
            .flatten()
            .map(|at| &new.steps[at])
            .collect())
    }
}

impl Mismatch {
    fn of_topology(node: Handle) -> Self {
        const TOPOLOGY_CHANGED: i32 = 2;
        Self {
            result: TOPOLOGY_CHANGED,
            node,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each node is its work, with those that it depends on.
    fn plan(nodes: &[(usize, &[usize])]) -> Option<Plan<usize>> {
        let step = |&(work, after): &(usize, &[usize])| Step {
            node: Handle(work),
            after: after.iter().copied().map(Handle).collect(),
            is_enabled: true,
            work,
            child: None,
        };
        Plan::new(nodes.iter().map(step).collect())
    }

    fn work(plan: &Plan<usize>) -> Vec<usize> {
        let mut all = Vec::new();
        plan.visit(&mut |&work| all.push(work));
        all
    }

    #[test]
    fn the_oldest_node_that_is_ready_goes_first_and_a_cycle_has_no_order() {
        assert_eq!(
            work(&plan(&[(1, &[3]), (2, &[]), (3, &[]), (4, &[])]).unwrap()),
            [2, 3, 1, 4]
        );
        assert!(plan(&[(1, &[2]), (2, &[1])]).is_none());
    }

    #[test]
    fn an_update_pairs_nodes_by_their_edges_and_keeps_handles_and_what_is_disabled() {
        let mut old = plan(&[(1, &[]), (2, &[]), (3, &[1, 2])]).unwrap();
        old.step_mut(Handle(1)).unwrap().is_enabled = false;
        old.update(
            &plan(&[(11, &[]), (12, &[]), (13, &[12, 11])]).unwrap(),
            &|_, _| None,
        )
        .unwrap();
        assert_eq!(
            (work(&old), old.step_mut(Handle(1)).unwrap().work),
            (vec![11, 13], 12)
        );
    }

    #[test]
    fn an_update_that_is_refused_changes_nothing() {
        let mut old = plan(&[(1, &[]), (2, &[1]), (3, &[2])]).unwrap();
        let mut refusal = |nodes| {
            let objection = |_: &usize, new: &usize| (*new == 19).then_some(5);
            let Mismatch { result, node } =
                old.update(&plan(nodes).unwrap(), &objection).unwrap_err();
            (result, node.0)
        };
        assert_eq!(refusal(&[(11, &[])]), (2, 0));
        assert_eq!(refusal(&[(11, &[]), (12, &[11]), (13, &[11])]), (2, 13));
        assert_eq!(refusal(&[(11, &[]), (12, &[]), (13, &[11, 12])]), (2, 13));
        assert_eq!(refusal(&[(11, &[]), (12, &[11]), (19, &[12])]), (5, 19));
        assert_eq!(work(&old), [1, 2, 3]);
    }
}
