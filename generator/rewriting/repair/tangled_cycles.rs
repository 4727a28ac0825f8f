//! Cycles with several entries or several back edges. The optimiser splits such a cycle into nested loops along a
//! branch that may be divergent, and peeling one of those leaves threads at different copies of a barrier.

use crate::rewriting::llvm::{BlockGraph, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A depth-first search of a function's blocks from its entry.
struct Search {
    /// For each reachable block, the preorder numbers of itself and its descendants.
    subtrees: Vec<Option<Range<usize>>>,
    /// The sources of the edges that lead back to each block.
    latches: BTreeMap<usize, BTreeSet<usize>>,
}

impl Search {
    fn of(successors: &[Vec<usize>]) -> Self {
        const OPEN: usize = usize::MAX;
        let mut search = Self { subtrees: vec![None; successors.len()], latches: BTreeMap::new() };
        let (mut path, mut count) = (vec![(0, successors[0].iter())], 1);
        search.subtrees[0] = Some(0..OPEN);
        while let Some((block, rest)) = path.last_mut() {
            let block = *block;
            match rest.next().map(|next| (*next, search.subtrees[*next].clone())) {
                Some((next, None)) => {
                    search.subtrees[next] = Some(count..OPEN);
                    count += 1;
                    path.push((next, successors[next].iter()));
                }
                Some((next, Some(Range { end: OPEN, .. }))) => {
                    search.latches.entry(next).or_default().insert(block);
                }
                Some(_) => {}
                None => {
                    search.subtrees[block] = search.subtrees[block].take().map(|subtree| subtree.start..count);
                    path.pop();
                }
            }
        }
        search
    }
}

/// Returns the instructions of a function that lie in such a cycle. Each cycle is found as in Havlak's loop nesting.
pub fn instructions(function: Value) -> Vec<Value> {
    let BlockGraph { instructions, successors } = function.block_graph();
    let Search { subtrees, latches } = Search::of(&successors);
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (block, targets) in successors.iter().enumerate().filter(|(block, _)| subtrees[*block].is_some()) {
        targets.iter().for_each(|target| predecessors[*target].push(block));
    }
    let mut tangled = BTreeSet::new();
    for (header, latches) in latches {
        let is_descendant = |block: usize| {
            subtrees[header].as_ref().zip(subtrees[block].as_ref()).is_some_and(|(outer, it)| outer.contains(&it.start))
        };
        let (mut is_tangled, mut body, mut pending) =
            (latches.len() > 1, BTreeSet::from([header]), Vec::from_iter(latches));
        while let Some(block) = pending.pop() {
            if !is_descendant(block) {
                is_tangled = true;
            } else if body.insert(block) {
                pending.extend(&predecessors[block]);
            }
        }
        if is_tangled {
            tangled.extend(body);
        }
    }
    tangled.into_iter().flat_map(|block| instructions[block].clone()).collect()
}
