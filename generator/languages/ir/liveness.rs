//! Computes which values are live on entry to each block.

use std::collections::HashSet;

use super::{BlockId, Body, Graph, LocalId, Op};

/// For each block, the locals that are defined before it and used in or after it. A phi uses its operand at the end of
/// the block that it comes from. The body must be valid.
pub fn live_in(body: &Body, graph: &Graph) -> Vec<HashSet<LocalId>> {
    let mut homes: Vec<BlockId> = vec![0; body.locals.len()];
    let mut pending = Vec::new();
    for &block in &graph.order {
        for instruction in &body.blocks[block].instructions {
            instruction.result.into_iter().for_each(|local| homes[local] = block);
            match &instruction.op {
                Op::Phi(incoming) => {
                    pending.extend(incoming.iter().filter_map(|(it, from)| Some((it.local()?, *from))))
                }
                op => pending.extend(op.operands().into_iter().filter_map(|it| Some((it.local()?, block)))),
            }
        }
    }
    let mut live = vec![HashSet::new(); body.blocks.len()];
    while let Some((local, block)) = pending.pop() {
        if homes[local] != block && live[block].insert(local) {
            pending.extend(graph.predecessors[block].iter().map(|&from| (local, from)));
        }
    }
    live
}
