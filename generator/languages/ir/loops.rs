//! Finds the natural loops of a reducible graph. A loop is identified by its header.

use super::{BlockId, Edge, Graph};

pub struct Loops {
    innermost: Vec<Option<BlockId>>,
    /// For each loop header, the header of the enclosing loop.
    outer: Vec<Option<BlockId>>,
    /// For each loop header, the edges that leave its loop.
    pub exits: Vec<Vec<Edge>>,
}

impl Loops {
    /// Finds the loops. If the graph is irreducible, returns an edge that closes a cycle with a second entry.
    pub fn of(graph: &Graph) -> Result<Self, Edge> {
        let count = graph.successors.len();
        let mut loops = Self { innermost: vec![None; count], outer: vec![None; count], exits: vec![Vec::new(); count] };
        // An outer loop comes first, and the loops inside it then take their blocks over.
        for &header in &graph.order {
            let mut pending = graph.predecessors[header].clone();
            pending.retain(|&from| graph.is_backward(from, header));
            if let Some(&from) = pending.iter().find(|&&from| !graph.dominates(header, from)) {
                return Err(Edge { from, to: header });
            } else if pending.is_empty() {
                continue;
            }
            loops.outer[header] = loops.innermost[header].replace(header);
            let mut members = vec![header];
            while let Some(block) = pending.pop() {
                if loops.innermost[block].replace(header) != Some(header) {
                    pending.extend(&graph.predecessors[block]);
                    members.push(block);
                }
            }
            let edges =
                members.iter().flat_map(|&from| graph.successors[from].iter().map(move |&to| Edge { from, to }));
            loops.exits[header] = edges.filter(|edge| loops.innermost[edge.to] != Some(header)).collect();
        }
        Ok(loops)
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        std::iter::successors(self.innermost[block], |&header| self.outer[header])
    }
}
