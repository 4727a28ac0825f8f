//! Writes a body's structured control flow with `if`, `while` and, where those are not enough, `goto`. A phi becomes a
//! variable.

use super::code::choose;
use super::signature;
use super::translator::Translator;
use super::value::{CppValue, Result};
use crate::languages::ir::{self, BlockId, Edge, Label, Node, Op, Route};
use crate::shims::emit::braced;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    At(Label),
    /// The point just after the loop with this header.
    Past(BlockId),
}

struct Flow<'a> {
    translator: Translator<'a>,
    /// The headers of the loops around the current node.
    loops: Vec<BlockId>,
    /// The labels that a `goto` names.
    labels: HashMap<Place, String>,
}

impl Translator<'_> {
    /// Translates the whole body, and appends it to the statements that the translator already has.
    pub fn finish(self) -> Result<String> {
        let nodes = ir::structure(self.body).map_err(|error| error.message)?;
        let mut flow = Flow { translator: self, loops: Vec::new(), labels: HashMap::new() };
        flow.nodes(&nodes)?;
        Ok(flow.translator.lines.join("\n"))
    }
}

impl Flow<'_> {
    fn push(&mut self, line: String) {
        self.translator.lines.extend(Some(line).filter(|line| !line.is_empty()));
    }

    fn block(&mut self, nodes: &[Node]) -> Result<String> {
        let outer = std::mem::take(&mut self.translator.lines);
        self.nodes(nodes)?;
        Ok(std::mem::replace(&mut self.translator.lines, outer).join("\n"))
    }

    fn nodes(&mut self, nodes: &[Node]) -> Result<()> {
        let body = self.translator.body;
        for node in nodes {
            match node {
                Node::Code(block) => {
                    body.blocks[*block].code().iter().try_for_each(|it| self.translator.instruction(it))?
                }
                Node::Enter(edge) => self.translator.take_edge(*edge)?,
                Node::Scope { label, carried, body: inside } => {
                    let phis = if let Label::Join(block) = label { body.blocks[*block].phis() } else { &[] };
                    let mut outliving = phis.iter().filter_map(|phi| phi.result).chain(carried.iter().copied());
                    outliving.try_for_each(|local| self.translator.declare(local))?;
                    let inside = self.block(inside)?;
                    // A `goto` may not pass a declaration that is in scope at its label.
                    let labelled = self.labels.get(&Place::At(*label)).map(|it| format!("{}\n{it}:;", braced(&inside)));
                    self.push(labelled.unwrap_or(inside));
                }
                Node::Loop { header, body: inside } => self.repeat(*header, inside)?,
                Node::If { block, when, then, otherwise } => {
                    let condition = self.branch_operand(*block)?;
                    match (condition.constant.map(|bit| (bit != 0) == *when), otherwise) {
                        (Some(true), None) => return self.nodes(then),
                        (Some(true), _) => self.nodes(then)?,
                        (Some(false), _) => self.nodes(otherwise.as_deref().unwrap_or_default())?,
                        (None, _) => self.branch(&condition, *when, then, otherwise.as_deref().unwrap_or_default())?,
                    }
                }
                Node::Switch { block, arms } => self.switch(*block, arms)?,
                Node::Jump { edge, label, route } => self.jump(*edge, *label, *route)?,
                Node::Return { block, is_last } => self.leave(*block, *is_last)?,
            }
        }
        Ok(())
    }

    fn branch_operand(&self, block: BlockId) -> Result<CppValue> {
        self.translator.scalar(self.translator.body.blocks[block].terminator().op.operands()[0])
    }

    fn repeat(&mut self, header: BlockId, nodes: &[Node]) -> Result<()> {
        self.loops.push(header);
        let inside = self.block(nodes)?;
        self.loops.pop();
        let label = |place| self.labels.get(&place).map(|label| format!("{label}:;")).unwrap_or_default();
        let lines = [
            label(Place::At(Label::Repeat(header))),
            format!("while (true) {}", braced(&inside)),
            label(Place::Past(header)),
        ];
        lines.into_iter().for_each(|line| self.push(line));
        Ok(())
    }

    fn branch(&mut self, condition: &CppValue, when: bool, then: &[Node], otherwise: &[Node]) -> Result<()> {
        let test = |when: bool| format!("{}{condition}", if when { "" } else { "!" });
        let mut arms = [(test(when), self.block(then)?), (test(!when), self.block(otherwise)?)];
        if arms[0].1.is_empty() {
            arms.reverse();
        }
        self.push(choose("if", &arms));
        Ok(())
    }

    /// Translates a `switch` to a chain of `if`, so that a `break` always refers to a loop.
    fn switch(&mut self, block: BlockId, arms: &[(BlockId, Vec<Node>)]) -> Result<()> {
        let Op::Switch { cases, .. } = &self.translator.body.blocks[block].terminator().op else {
            unreachable!("only a `switch` has arms")
        };
        let (value, mut written) = (self.branch_operand(block)?, Vec::new());
        for (target, nodes) in arms {
            let own = cases.iter().filter(|case| case.1 == *target);
            let tests = own.map(|case| Ok(format!("{value} == {}", self.translator.scalar(&case.0)?)));
            written.push((tests.collect::<Result<Vec<_>>>()?.join(" || "), self.block(nodes)?));
        }
        self.push(choose("if", &written));
        Ok(())
    }

    fn jump(&mut self, edge: Edge, label: Label, route: Route) -> Result<()> {
        if !matches!(label, Label::After(_)) {
            self.translator.take_edge(edge)?;
        }
        let is_innermost = |header: BlockId| self.loops.last() == Some(&header);
        let statement = match (route, label) {
            (Route::FallThrough, _) => return Ok(()),
            (Route::Break(header), _) if is_innermost(header) => "break;".to_owned(),
            (Route::Break(header), _) => self.goto(Place::Past(header), header, "after_"),
            (Route::Direct, Label::Repeat(header)) if is_innermost(header) => "continue;".to_owned(),
            (Route::Direct, Label::After(header)) => self.goto(Place::At(label), header, "after_"),
            (Route::Direct, _) => self.goto(Place::At(label), label.block(), ""),
        };
        self.push(statement);
        Ok(())
    }

    fn goto(&mut self, place: Place, block: BlockId, prefix: &str) -> String {
        let Translator { names, body, .. } = &mut self.translator;
        let label = self
            .labels
            .entry(place)
            .or_insert_with(|| names.temporary(&format!("{prefix}{}", body.blocks[block].name)));
        format!("goto {label};")
    }

    /// Converts the parts of what the body returns to the function's result.
    fn result(&self, parts: &[CppValue]) -> String {
        let Translator { results, returns_array, .. } = self.translator;
        if let (true, Some(array)) = (returns_array, self.translator.whole_array(parts)) {
            let ty = signature::array_type(&results[0], results.len());
            return if signature::is_converted(&results[0]) {
                format!("bit_cast<{ty}>({array})")
            } else {
                array.into()
            };
        }
        let values = Vec::from_iter(results.iter().zip(parts).map(|(ty, part)| signature::to_signature_type(ty, part)));
        match &values[..] {
            _ if returns_array => signature::array(&values),
            [one] => one.clone(),
            _ => format!("{{{}}}", values.join(", ")),
        }
    }

    fn leave(&mut self, block: BlockId, is_last: bool) -> Result<()> {
        let statement = match &self.translator.body.blocks[block].terminator().op {
            Op::Ret(Some(value)) => format!("return {};", self.result(&self.translator.parts(value)?)),
            Op::Ret(None) if is_last => return Ok(()),
            Op::Ret(None) => "return;".to_owned(),
            _ => "__builtin_unreachable();".to_owned(),
        };
        self.push(statement);
        Ok(())
    }
}
