//! Checks LLVM's rules for a parsed body: definitions dominate uses, and phis and returns match.

use itertools::Itertools;

use super::{BlockId, Body, Graph, Instruction, IrError, Op, Operand, Type, quoted, typing};

type Result = std::result::Result<(), IrError>;

struct Verifier<'a> {
    body: &'a Body,
    graph: Graph,
    /// The block and the position of each local's instruction. A parameter has none.
    definitions: Vec<Option<(BlockId, usize)>>,
    /// For each block, the source of each edge into it, reachable or not, in order.
    sources: Vec<Vec<BlockId>>,
}

impl Body {
    /// Returns the first error in a body whose return type must be `result`.
    pub fn verify(&self, result: &Type) -> Result {
        let (mut definitions, mut sources) = (vec![None; self.locals.len()], vec![Vec::new(); self.blocks.len()]);
        for (id, block) in self.blocks.iter().enumerate() {
            for (position, instruction) in block.instructions.iter().enumerate() {
                instruction.result.into_iter().for_each(|local| definitions[local] = Some((id, position)));
            }
            block.terminator().op.successors().into_iter().for_each(|target| sources[target].push(id));
        }
        if let Some(&from) = sources[0].first() {
            return Err(self.blocks[from].terminator().span.error("nothing may branch to the entry block"));
        }
        let verifier = Verifier { body: self, graph: Graph::of(self), definitions, sources };
        for (id, block) in self.blocks.iter().enumerate() {
            let phis = block.phis().len();
            for (position, instruction) in block.instructions.iter().enumerate() {
                match &instruction.op {
                    Op::Phi(incoming) if position < phis => verifier.phi(instruction, incoming, id)?,
                    Op::Phi(_) => return Err(instruction.span.error("a `phi` must be at the top of its block")),
                    op => {
                        op.operands().into_iter().try_for_each(|operand| verifier.operand(operand, (id, position)))?
                    }
                }
                typing::check(instruction, result)?;
            }
        }
        Ok(())
    }
}

impl Verifier<'_> {
    fn operand(&self, operand: &Operand, (block, position): (BlockId, usize)) -> Result {
        let Some(local) = operand.local() else { return Ok(()) };
        let (name, ty) = (|| self.body.local_name(local), &self.body.locals[local].ty);
        if *ty != operand.ty {
            return Err(operand.span.error(format!("`{}` is `{ty}`, but is used as `{}`", name(), operand.ty)));
        }
        let is_available = match self.definitions[local] {
            Some((home, at)) if home == block => at < position || !self.graph.is_reachable(block),
            Some((home, _)) => self.graph.dominates(home, block),
            None => true,
        };
        match is_available {
            true => Ok(()),
            false => Err(operand.span.error(format!("`{}` is not defined on every path to this use", name()))),
        }
    }

    fn phi(&self, phi: &Instruction, incoming: &[(Operand, BlockId)], block: BlockId) -> Result {
        let name = |block: BlockId| quoted(&self.body.blocks[block].name);
        let (mut missing, values) = (self.sources[block].iter().counts(), incoming.iter().sorted_by_key(|edge| edge.1));
        for (value, from) in incoming {
            match missing.get_mut(from) {
                None => return Err(value.span.error(format!("`{}` does not branch to this block", name(*from)))),
                Some(0) => return Err(value.span.error(format!("this is one value too many for `{}`", name(*from)))),
                Some(count) => *count -= 1,
            }
            self.operand(value, (*from, usize::MAX))?;
        }
        if let Some(from) = self.sources[block].iter().find(|from| missing[from] > 0) {
            return Err(phi.span.error(format!("this `phi` needs a value for each branch from `{}`", name(*from))));
        }
        let mut pairs = values.tuple_windows().filter(|(a, b)| a.1 == b.1);
        match pairs.find(|(a, b)| self.body.value(&a.0) != self.body.value(&b.0)) {
            Some((_, (value, from))) => Err(value.span.error(format!("`{}` already has another value", name(*from)))),
            None => Ok(()),
        }
    }
}
