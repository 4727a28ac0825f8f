//! A body's control-flow graph, with its dominators. Nothing here recurses, so a long function is safe.

use itertools::Itertools;

use super::{BlockId, Body};

pub struct Graph {
    /// Each block's distinct successors, in the order that they are written in the body.
    pub successors: Vec<Vec<BlockId>>,
    /// Each block's distinct reachable predecessors.
    pub predecessors: Vec<Vec<BlockId>>,
    /// The reachable blocks, in reverse postorder.
    pub order: Vec<BlockId>,
    /// Each block's position in `order`.
    rank: Vec<Option<usize>>,
    /// Each block's immediate dominator. The entry is its own.
    parent: Vec<BlockId>,
    /// The preorder numbers of each block's subtree of the dominator tree.
    subtree: Vec<std::ops::Range<usize>>,
}

impl Graph {
    pub fn of(body: &Body) -> Self {
        let targets = body.blocks.iter().map(|block| block.terminator().op.successors());
        Self::new(targets.map(|targets| targets.into_iter().sorted().dedup().collect()).collect())
    }

    fn new(successors: Vec<Vec<BlockId>>) -> Self {
        let (count, order) = (successors.len(), reverse_postorder(&successors));
        let (mut predecessors, mut rank) = (vec![Vec::new(); count], vec![None; count]);
        for (position, &block) in order.iter().enumerate() {
            rank[block] = Some(position);
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }
        let mut graph =
            Self { successors, predecessors, order, rank, parent: vec![0; count], subtree: vec![0..0; count] };
        graph.find_dominators();
        graph.number_subtrees();
        graph
    }

    /// This is the algorithm of Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
    fn find_dominators(&mut self) {
        let (mut is_known, mut changed) = (vec![false; self.parent.len()], true);
        is_known[0] = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known = self.predecessors[block].iter().copied().filter(|&from| is_known[from]);
                let common = known.rev().reduce(|a, b| self.common_dominator(a, b)).unwrap_or(0);
                changed |= !is_known[block] || self.parent[block] != common;
                (is_known[block], self.parent[block]) = (true, common);
            }
        }
    }

    fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.rank[a] > self.rank[b] { &mut a } else { &mut b };
            *later = self.parent[*later];
        }
        a
    }

    fn number_subtrees(&mut self) {
        let mut sizes = vec![1; self.parent.len()];
        self.order[1..].iter().rev().for_each(|&block| sizes[self.parent[block]] += sizes[block]);
        self.subtree[0] = 0..1;
        // A block's range grows as its children, which all come later, are given theirs.
        for &block in &self.order[1..] {
            let start = self.subtree[self.parent[block]].end;
            self.subtree[self.parent[block]].end += sizes[block];
            self.subtree[block] = start..start + 1;
        }
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block].is_some()
    }

    pub fn immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        (block != 0 && self.is_reachable(block)).then(|| self.parent[block])
    }

    /// Whether every path from the entry to `block` passes `dominator`. That holds if there is no such path.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        !self.is_reachable(block) || self.subtree[dominator].contains(&self.subtree[block].start)
    }

    /// Whether the edge closes a cycle.
    pub fn is_backward(&self, from: BlockId, to: BlockId) -> bool {
        self.rank[to] <= self.rank[from]
    }
}

/// Orders the reachable blocks. Where the graph leaves a choice, they keep their written order.
fn reverse_postorder(successors: &[Vec<BlockId>]) -> Vec<BlockId> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; successors.len()]);
    let mut path = vec![(0, successors[0].iter())];
    is_seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.rfind(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, successors[next].iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
