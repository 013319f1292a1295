//! The graphs that a program is building, and their nodes.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gpu_ledger_abi::graph::{Plan, Step};
use gpu_ledger_abi::{Handle, status};

use super::user_object::References;
use super::work::Work;
use crate::attributes::Attributes;
use crate::handles;
use crate::refusal::{Result, invalid, refusal, unsupported};

#[derive(Default)]
pub(super) struct Graph {
    /// In the order of their creation.
    pub(super) nodes: Vec<Handle>,
    pub(super) references: References,
    /// Whether it belongs to a node or to a capture, and so is not the program's to destroy.
    pub(super) is_owned: bool,
    /// The addresses that its free nodes free.
    frees: HashSet<u64>,
    has_memory_nodes: bool,
    next_id: u32,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) graph: Handle,
    /// Its number in its graph.
    pub(super) id: u32,
    pub(super) after: Vec<Handle>,
    pub(super) work: Work,
    pub(super) attributes: Attributes,
    /// The node that it is a clone of.
    original: Handle,
}

#[derive(Default)]
pub(super) struct Store {
    graphs: HashMap<Handle, Graph>,
    nodes: HashMap<Handle, Node>,
    /// The program's own references to user objects.
    pub(super) references: References,
}

pub(super) fn store() -> MutexGuard<'static, Store> {
    static STORE: LazyLock<Mutex<Store>> = LazyLock::new(Mutex::default);
    STORE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn check_depth(depth: usize) -> Result {
    const MOST: usize = Plan::<Work>::MAX_DEPTH;
    match depth < MOST {
        true => Ok(()),
        false => Err(unsupported(&format!(
            "graphs that are nested more than {MOST} deep"
        ))),
    }
}

impl Store {
    pub(super) fn create(&mut self) -> Handle {
        let handle = handles::fresh();
        self.graphs.insert(handle, Graph::default());
        handle
    }

    pub(super) fn graph(&mut self, handle: Handle) -> Result<&mut Graph> {
        (self.graphs.get_mut(&handle)).ok_or_else(|| invalid("that is not a live graph"))
    }

    pub(super) fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        (self.nodes.get_mut(&handle)).ok_or_else(|| invalid("that is not a live node of a graph"))
    }

    /// Checks that `nodes` are nodes of `graph`, and that none is named twice.
    pub(super) fn check_members(&mut self, graph: Handle, nodes: &[Handle]) -> Result {
        self.graph(graph)?;
        let mut seen = HashSet::new();
        nodes.iter().try_for_each(|&node| {
            match self.node(node)?.graph == graph && seen.insert(node) {
                true => Ok(()),
                false => Err(invalid("a node is of another graph, or is named twice")),
            }
        })
    }

    pub(super) fn add(&mut self, graph: Handle, after: &[Handle], work: Work) -> Result<Handle> {
        self.check_members(graph, after)?;
        let (handle, owner) = (handles::fresh(), self.graph(graph)?);
        if let Work::Free(allocation) = &work
            && !owner.frees.insert(allocation.address)
        {
            return Err(invalid(format!(
                "the graph frees {:#x} already",
                allocation.address
            )));
        }
        owner.has_memory_nodes |= matches!(work, Work::Allocate(_) | Work::Free(_));
        owner.nodes.push(handle);
        owner.next_id += 1;
        let node = Node {
            graph,
            id: owner.next_id - 1,
            after: after.to_vec(),
            work,
            attributes: Attributes::default(),
            original: Handle::NULL,
        };
        self.nodes.insert(handle, node);
        Ok(handle)
    }

    pub(super) fn set_work(&mut self, node: Handle, work: Work) -> Result {
        let known = &mut self.node(node)?.work;
        if known.kind() != work.kind() || matches!(work, Work::Allocate(_) | Work::Free(_)) {
            return Err(invalid(
                "a node keeps its type, and one that allocates or frees cannot be changed",
            ));
        }
        let old = std::mem::replace(known, work);
        self.discard(old);
        Ok(())
    }

    /// Refuses what `cuda.h` forbids for a graph that allocates or frees.
    fn check_no_memory_nodes(&mut self, graph: Handle, action: &str) -> Result {
        match self.graph(graph)?.has_memory_nodes {
            true => Err(invalid(format!(
                "cannot {action}: the graph has allocation or free nodes"
            ))),
            false => Ok(()),
        }
    }

    pub(super) fn clone_graph(&mut self, original: Handle) -> Result<Handle> {
        self.walk(original, 0, &mut |store, graph| {
            store.check_no_memory_nodes(graph, "clone it")
        })?;
        self.copy(original)
    }

    /// Visits a graph and those inside it.
    fn walk(
        &mut self,
        graph: Handle,
        depth: usize,
        each: &mut impl FnMut(&mut Self, Handle) -> Result,
    ) -> Result {
        check_depth(depth).and_then(|()| each(self, graph))?;
        for node in self.graph(graph)?.nodes.clone() {
            if let Work::Child(child) = self.node(node)?.work {
                self.walk(child, depth + 1, each)?;
            }
        }
        Ok(())
    }

    fn copy(&mut self, original: Handle) -> Result<Handle> {
        let (clone, source) = (self.create(), self.graph(original)?);
        let (originals, references, next_id) = (
            source.nodes.clone(),
            source.references.clone(),
            source.next_id,
        );
        let renamed =
            HashMap::<_, _>::from_iter(originals.iter().map(|&node| (node, handles::fresh())));
        for &original in &originals {
            let mut node = Node {
                graph: clone,
                original,
                ..self.node(original)?.clone()
            };
            node.after
                .iter_mut()
                .for_each(|earlier| *earlier = renamed[earlier]);
            if let Work::Child(child) = &mut node.work {
                *child = self.copy(*child)?;
                self.graph(*child)?.is_owned = true;
            }
            self.nodes.insert(renamed[&original], node);
        }
        let nodes = originals.iter().map(|node| renamed[node]).collect();
        *self.graph(clone)? = Graph {
            nodes,
            references,
            next_id,
            ..Graph::default()
        };
        Ok(clone)
    }

    /// Makes the graph for a node of `parent`, from a clone of `graph` or from itself.
    pub(super) fn adopt(&mut self, parent: Handle, graph: Handle, moves: bool) -> Result<Handle> {
        let child = if moves {
            graph
        } else {
            self.clone_graph(graph)?
        };
        self.walk(child, 0, &mut |_, inner| match inner == parent {
            true => Err(invalid("a graph cannot move into itself")),
            false => Ok(()),
        })?;
        match std::mem::replace(&mut self.graph(child)?.is_owned, true) {
            true => Err(invalid(
                "the graph belongs to a node or to a capture already",
            )),
            false => Ok(child),
        }
    }

    pub(super) fn find_in_clone(&mut self, original: Handle, clone: Handle) -> Result<Handle> {
        self.node(original).map(drop).and(self.graph(clone))?;
        let mut nodes = self.graphs[&clone].nodes.iter().copied();
        (nodes.find(|node| self.nodes[node].original == original))
            .ok_or_else(|| invalid("the graph has no clone of that node"))
    }

    pub(super) fn destroy(&mut self, graph: Handle) -> Result {
        if self.graph(graph)?.is_owned {
            let detail = "the graph belongs to a node or to a capture";
            return Err(refusal(status::ILLEGAL_STATE, detail));
        }
        self.discard(Work::Child(graph));
        Ok(())
    }

    /// Drops work, with the graphs inside it.
    pub(super) fn discard(&mut self, work: Work) {
        let mut left = vec![work];
        while let Some(work) = left.pop() {
            if let Work::Child(graph) = work {
                let nodes = self.graphs.remove(&graph).unwrap_or_default().nodes;
                left.extend(
                    nodes
                        .iter()
                        .filter_map(|node| Some(self.nodes.remove(node)?.work)),
                );
            }
        }
    }

    pub(super) fn destroy_node(&mut self, handle: Handle) -> Result {
        let (graph, work) = self
            .node(handle)
            .map(|node| (node.graph, node.work.clone()))?;
        self.check_no_memory_nodes(graph, "destroy a node")?;
        self.graph(graph)?.nodes.retain(|&node| node != handle);
        for later in self.graph(graph)?.nodes.clone() {
            self.node(later)?.after.retain(|&earlier| earlier != handle);
        }
        self.nodes.remove(&handle);
        self.discard(work);
        Ok(())
    }

    /// Each edge, as its earlier node and its later one.
    pub(super) fn edges(&mut self, graph: Handle) -> Result<Vec<(Handle, Handle)>> {
        let nodes = self.graph(graph)?.nodes.clone().into_iter();
        Ok(nodes
            .flat_map(|to| self.nodes[&to].after.iter().map(move |&from| (from, to)))
            .collect())
    }

    pub(super) fn dependents(&mut self, node: Handle) -> Result<Vec<Handle>> {
        let graph = self.node(node)?.graph;
        Ok(self
            .edges(graph)?
            .into_iter()
            .filter(|&(from, _)| from == node)
            .map(|(_, to)| to)
            .collect())
    }

    pub(super) fn roots(&mut self, graph: Handle) -> Result<Vec<Handle>> {
        let nodes = self.graph(graph)?.nodes.clone().into_iter();
        Ok(nodes
            .filter(|node| self.nodes[node].after.is_empty())
            .collect())
    }

    /// Adds the edges, or removes them.
    pub(super) fn set_edges(
        &mut self,
        graph: Handle,
        from: &[Handle],
        to: &[Handle],
        is_added: bool,
    ) -> Result {
        if !is_added {
            self.check_no_memory_nodes(graph, "remove an edge")?;
        }
        let mut seen = HashSet::new();
        for (&from, &to) in from.iter().zip(to) {
            self.check_members(graph, &[from, to])?;
            if self.node(to)?.after.contains(&from) == is_added || !seen.insert((from, to)) {
                return Err(invalid(
                    "an edge to add is there already, or one to remove is not",
                ));
            }
        }
        for (&from, &to) in from.iter().zip(to) {
            let after = &mut self.node(to)?.after;
            after.retain(|&earlier| earlier != from);
            after.extend(is_added.then_some(from));
        }
        Ok(())
    }

    /// These nodes, and all that they depend on.
    pub(super) fn ancestors(&self, nodes: &[Handle]) -> HashSet<Handle> {
        let (mut found, mut left) = (HashSet::new(), nodes.to_vec());
        while let Some(node) = left.pop() {
            if found.insert(node) {
                left.extend(self.nodes.get(&node).iter().flat_map(|node| &node.after));
            }
        }
        found
    }

    /// What an executable graph keeps of `graph`.
    pub(super) fn snapshot(&mut self, graph: Handle) -> Result<(Plan<Work>, References)> {
        let mut references = References::default();
        self.walk(graph, 0, &mut |store, inner| {
            references.add(store.graph(inner)?.references.clone());
            Ok(())
        })?;
        let plan = self
            .plan(graph)
            .ok_or_else(|| invalid("the graph's dependencies form a cycle"))?;
        Ok((plan, references))
    }

    fn plan(&self, graph: Handle) -> Option<Plan<Work>> {
        let step = |&node: &Handle| {
            let Node { after, work, .. } = self.nodes[&node].clone();
            let child = match work {
                Work::Child(child) => Some(self.plan(child)?),
                _ => None,
            };
            Some(Step {
                node,
                after,
                is_enabled: true,
                work,
                child,
            })
        };
        Plan::new(
            self.graphs[&graph]
                .nodes
                .iter()
                .map(step)
                .collect::<Option<_>>()?,
        )
    }
}
