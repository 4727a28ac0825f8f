//! Writes a body's structured control flow with `if`, `match`, `loop` and labelled blocks. A phi becomes the value of
//! one of those.

use super::boundary;
use super::code::Code;
use super::translator::Translator;
use super::value::{Names, Result, group};
use crate::languages::ir::{self, BlockId, Edge, Label, LocalId, Node, Op, Route};
use crate::shims::emit::braced;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// Writes one body's nodes.
struct Flow<'t, 'a> {
    translator: &'t mut Translator<'a>,
    body: &'a ir::Body,
    headers: HashSet<BlockId>,
    /// The labels that a jump must name.
    named: HashSet<Label>,
    label_names: Names,
    carried: HashMap<Label, Vec<LocalId>>,
    /// The loops and labelled blocks around the current node. A plain `break` means the last, which must be a loop.
    enclosing: Vec<Label>,
}

/// Adds the body to `code`, which holds the statements before it.
pub fn translate(translator: &mut Translator, mut code: Code) -> Result<String> {
    let body = translator.body.code();
    let nodes = ir::structure(body).map_err(|error| error.message)?;
    let (headers, named, label_names, carried, enclosing) = Default::default();
    let mut flow = Flow { translator, body, headers, named, label_names, carried, enclosing };
    flow.find_labels(&nodes);
    let tail = flow.nodes(&nodes, &mut code)?;
    Ok(code.finish(tail))
}

impl Flow<'_, '_> {
    /// Finds the loops and the labelled blocks, which decide how the code before and inside them is written.
    fn find_labels(&mut self, nodes: &[Node]) {
        for node in nodes {
            if let Node::Loop { header, .. } = node {
                self.headers.insert(*header);
            } else if let Node::Jump { label: label @ Label::Join(_), route: Route::Direct, .. } = node {
                self.named.insert(*label);
            }
            node.children().into_iter().for_each(|children| self.find_labels(children));
        }
    }

    /// Adds the nodes' statements to `code`, and returns the expression that ends them.
    fn nodes(&mut self, nodes: &[Node], code: &mut Code) -> Result<Option<String>> {
        let mut tail = None;
        for node in nodes {
            match node {
                Node::Code(block) => {
                    self.body.blocks[*block].code().iter().try_for_each(|it| self.translator.instruction(it, code))?
                }
                Node::Enter(edge) => {
                    if let Some(values) = list(self.incoming(*edge)?) {
                        code.bind(group(self.phi_patterns(edge.to)), values);
                    }
                }
                Node::Scope { label, carried, body } => self.scope(*label, carried, body, code)?,
                Node::Loop { header, body } => tail = Some(self.labelled(Label::Repeat(*header), "loop ", body)?),
                Node::If { block, when, then, otherwise: None } => {
                    code.push(format!("if {} {}", self.condition(*block, *when)?, braced(&self.block(then)?)))
                }
                Node::If { block, when, then, otherwise: Some(otherwise) } => {
                    tail = self.if_else(*block, *when, then, otherwise)?
                }
                Node::Switch { block, arms } => tail = Some(self.switch(*block, arms)?),
                Node::Jump { edge, label, route } => tail = self.jump(*edge, *label, *route, code)?,
                Node::Return { block, is_last } => tail = self.leave(*block, *is_last, code)?,
            }
        }
        Ok(tail)
    }

    fn block(&mut self, nodes: &[Node]) -> Result<String> {
        let mut code = Code::default();
        let tail = self.nodes(nodes, &mut code)?;
        Ok(code.finish(tail))
    }

    fn labelled(&mut self, label: Label, keyword: &str, nodes: &[Node]) -> Result<String> {
        self.enclosing.push(label);
        let inside = braced(&self.block(nodes)?);
        self.enclosing.pop();
        let name = if self.named.contains(&label) { format!("{}: ", self.label_name(label)) } else { String::new() };
        Ok(format!("{name}{keyword}{inside}"))
    }

    fn label_name(&mut self, label: Label) -> String {
        format!("'{}", self.label_names.of(&self.body.blocks[label.block()].name))
    }

    fn scope(&mut self, label: Label, carried: &[LocalId], body: &[Node], code: &mut Code) -> Result<()> {
        self.carried.insert(label, carried.to_vec());
        // Every value has a name of its own, so a scope that nothing breaks out of needs no braces.
        let value =
            if self.named.contains(&label) { Some(self.labelled(label, "", body)?) } else { self.nodes(body, code)? };
        let mut patterns = if let Label::Join(block) = label { self.phi_patterns(block) } else { Vec::new() };
        patterns.extend(carried.iter().map(|local| self.translator.local(*local)));
        match (list(patterns), value) {
            (Some(pattern), Some(value)) => code.bind(pattern, value),
            (_, statement) => statement.into_iter().for_each(|statement| code.push(statement)),
        }
        Ok(())
    }

    fn if_else(&mut self, block: BlockId, when: bool, then: &[Node], otherwise: &[Node]) -> Result<Option<String>> {
        let (then, otherwise) = (self.block(then)?, self.block(otherwise)?);
        Ok(Some(match (then.is_empty(), otherwise.is_empty()) {
            (true, true) => return Ok(None),
            (false, true) => format!("if {} {}", self.condition(block, when)?, braced(&then)),
            (true, false) => format!("if {} {}", self.condition(block, !when)?, braced(&otherwise)),
            _ => format!("if {} {} else {}", self.condition(block, when)?, braced(&then), braced(&otherwise)),
        }))
    }

    fn condition(&mut self, block: BlockId, when: bool) -> Result<String> {
        let condition = self.translator.operand(self.body.blocks[block].terminator().op.operands()[0])?;
        Ok(format!("{}{condition}", if when { "" } else { "!" }))
    }

    fn switch(&mut self, block: BlockId, arms: &[(BlockId, Vec<Node>)]) -> Result<String> {
        let Op::Switch { value, default, cases } = &self.body.blocks[block].terminator().op else {
            unreachable!("only a `switch` has arms")
        };
        let mut lines = Vec::new();
        for (target, nodes) in arms {
            let own = cases.iter().filter(|case| case.1 == *target).map(|case| self.translator.operand(&case.0));
            let pattern =
                if target == default { "_".to_owned() } else { own.process_results(|mut it| it.join(" | "))? };
            let arm = self.block(nodes)?;
            let is_expression = !arm.is_empty() && !arm.contains('\n') && !arm.ends_with(';');
            lines.push(format!("{pattern} => {}", if is_expression { arm + "," } else { braced(&arm) }));
        }
        Ok(format!("match {} {}", self.translator.operand(value)?.typed(), braced(&lines.join("\n"))))
    }

    fn jump(&mut self, edge: Edge, label: Label, route: Route, code: &mut Code) -> Result<Option<String>> {
        let mut values = if let Label::After(_) = label { Vec::new() } else { self.incoming(edge)? };
        values.extend(self.carried.get(&label).into_iter().flatten().map(|local| self.translator.local(*local)));
        let mut values = list(values);
        if let Some(values) = values.take_if(|_| matches!(label, Label::Repeat(_))) {
            code.push(format!("{} = {values};", group(self.phi_names(edge.to))));
        }
        let (keyword, target) = match (route, label) {
            (Route::FallThrough, _) => return Ok(values),
            (Route::Break(header), _) => ("break", Label::Repeat(header)),
            (Route::Direct, Label::Repeat(_)) => ("continue", label),
            (Route::Direct, _) => ("break", label),
        };
        let is_implied = matches!(target, Label::Repeat(_)) && self.enclosing.last() == Some(&target);
        let name = (!is_implied).then(|| {
            self.named.insert(target);
            self.label_name(target)
        });
        code.push([keyword.to_owned()].into_iter().chain(name).chain(values).join(" ") + ";");
        Ok(None)
    }

    fn leave(&mut self, block: BlockId, is_last: bool, code: &mut Code) -> Result<Option<String>> {
        let (keyword, value) = match &self.body.blocks[block].terminator().op {
            Op::Ret(Some(value)) => (
                "return ",
                Some(boundary::all_to_signature_types(self.translator.variant, &self.translator.operand(value)?)),
            ),
            Op::Ret(None) if !self.translator.never_returns => ("return", None),
            _ => {
                self.translator.is_unsafe = true;
                ("", Some("core::hint::unreachable_unchecked()".to_owned()))
            }
        };
        if is_last {
            return Ok(value);
        }
        code.push(format!("{keyword}{};", value.unwrap_or_default()));
        Ok(None)
    }

    fn incoming(&mut self, edge: Edge) -> Result<Vec<String>> {
        self.body.incoming(edge).map(|value| Ok(self.translator.operand(value)?.typed())).collect()
    }

    fn phi_names(&mut self, block: BlockId) -> Vec<String> {
        self.body.blocks[block].phis().iter().filter_map(|phi| Some(self.translator.local(phi.result?))).collect()
    }

    fn phi_patterns(&mut self, block: BlockId) -> Vec<String> {
        let mutable = if self.headers.contains(&block) { "mut " } else { "" };
        self.phi_names(block).into_iter().map(|name| format!("{mutable}{name}")).collect()
    }
}

/// Groups values or patterns into one. Returns `None` if there are none.
fn list(items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| group(items))
}
