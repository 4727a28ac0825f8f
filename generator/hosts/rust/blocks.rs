//! A body's basic blocks as straight lines, `if` and `loop`.

use super::boundary;
use super::call::Intrinsics;
use super::code::{Code, braced};
use super::instruction::{self, essential};
use super::value::{Names, Result, Ty, group, words};
use crate::spec::{Body, Catalogue, Invocation, Line, Type};

/// Translates one body.
pub struct Translator<'a> {
    pub catalogue: &'a Catalogue,
    pub intrinsics: &'a mut Intrinsics,
    pub results: &'a [Type],
    pub never_returns: bool,
    pub names: Names,
    /// Whether the code so far needs an `unsafe` block.
    pub is_unsafe: bool,
}

#[derive(Default)]
struct Block<'a> {
    label: &'a str,
    phis: Vec<Phi<'a>>,
    steps: Vec<Step<'a>>,
    terminator: Vec<&'a str>,
    defines: Vec<&'a str>,
    /// Every word that may name a value.
    mentions: Vec<&'a str>,
}

struct Phi<'a> {
    name: &'a str,
    ty: &'a str,
    /// Each value with the label of the block that it comes from.
    incoming: Vec<(&'a str, &'a str)>,
}

enum Step<'a> {
    Call(&'a Invocation),
    Other { result: Option<&'a str>, instruction: &'a str },
}

/// How a block ends. A condition is true where the block repeats, or where the next one runs.
enum Exit<'a> {
    Return(Option<(&'a str, &'a str)>),
    Unreachable,
    Next,
    RepeatWhile(Condition<'a>),
    NextOnlyIf(Condition<'a>),
}

struct Condition<'a> {
    value: &'a str,
    is_negated: bool,
}

impl Translator<'_> {
    /// Adds the body to `code`, which holds the statements before it.
    pub fn body(&mut self, body: &Body, mut code: Code) -> Result<String> {
        let blocks = split(body)?;
        let mut at = 0;
        loop {
            let block = &blocks[at];
            match exit(&blocks, at)? {
                exit @ (Exit::Return(_) | Exit::Unreachable) if at + 1 == blocks.len() => {
                    self.steps(block, &mut code)?;
                    let tail = self.leave(&exit)?;
                    return Ok(code.finish(tail));
                }
                Exit::NextOnlyIf(condition) => {
                    self.steps(block, &mut code)?;
                    self.conditional(&blocks, at, &condition, &mut code)?;
                    at += 2;
                }
                _ => {
                    self.run_to_next(&blocks, at, &mut code)?;
                    if let Some(values) = self.incoming(&blocks[at + 1], block)? {
                        code.bind(self.phi_pattern(&blocks, at + 1), values);
                    }
                    at += 1;
                }
            }
        }
    }

    /// A block that always ends up in the next one, at once or after a loop.
    fn run_to_next(&mut self, blocks: &[Block], at: usize, code: &mut Code) -> Result<()> {
        let block = &blocks[at];
        let condition = match exit(blocks, at)? {
            Exit::Next => return self.steps(block, code),
            Exit::RepeatWhile(condition) => condition,
            _ => return Err(unstructured(block)),
        };
        let is_needed_later = |name: &&&str| blocks[at + 1..].iter().any(|later| later.mentions.contains(name));
        let kept: Vec<String> = block.defines.iter().filter(is_needed_later).map(|name| self.names.of(name)).collect();
        let kept = (!kept.is_empty()).then(|| group(kept));

        let mut round = Code::default();
        self.steps(block, &mut round)?;
        let leave = kept.as_ref().map_or("break;".to_owned(), |kept| format!("break {kept};"));
        round.push(format!("if {} {}", self.test(&condition, false)?, braced(&leave)));
        if let Some(values) = self.incoming(block, block)? {
            round.push(format!("{} = {values};", group(block.phis.iter().map(|phi| self.names.of(phi.name)))));
        }
        let repeated = format!("loop {}", braced(&round.finish(None)));
        match kept {
            Some(kept) => code.bind(kept, repeated),
            None => code.push(repeated),
        }
        Ok(())
    }

    /// The block after `at`, which runs only if `condition` holds, and the values that meet after it.
    fn conditional(&mut self, blocks: &[Block], at: usize, condition: &Condition, code: &mut Code) -> Result<()> {
        let [before, inside, after] = [&blocks[at], &blocks[at + 1], &blocks[at + 2]];
        let (test, pattern) = (self.test(condition, true)?, self.phi_pattern(blocks, at + 2));
        let mut arm = Code::default();
        if let Some(values) = self.incoming(inside, before)? {
            arm.bind(self.phi_pattern(blocks, at + 1), values);
        }
        let skipped = self.incoming(after, before)?;
        let taken = match exit(blocks, at + 1)? {
            exit @ (Exit::Return(_) | Exit::Unreachable) => {
                self.steps(inside, &mut arm)?;
                arm.push(match self.leave(&exit)? {
                    Some(value) if matches!(exit, Exit::Return(Some(_))) => format!("return {value};"),
                    Some(divergent) => format!("{divergent};"),
                    None => "return;".to_owned(),
                });
                None
            }
            _ => {
                self.run_to_next(blocks, at + 1, &mut arm)?;
                self.incoming(after, inside)?
            }
        };
        let branch = format!("if {test} {}", braced(&arm.finish(taken)));
        match skipped {
            Some(skipped) => code.bind(pattern, format!("{branch} else {}", braced(&skipped))),
            None => code.push(branch),
        }
        Ok(())
    }

    fn steps(&mut self, block: &Block, code: &mut Code) -> Result<()> {
        for step in &block.steps {
            match *step {
                Step::Call(invocation) => self.call(invocation, code)?,
                Step::Other { result, instruction } => {
                    let expression = instruction::translate(&essential(instruction), &mut self.names)?;
                    let expression = expression.ok_or_else(|| format!("Rust cannot express `{instruction}`"))?;
                    self.is_unsafe |= expression.is_unsafe;
                    self.emit(result, expression.text, code);
                }
            }
        }
        Ok(())
    }

    pub fn emit(&mut self, result: Option<&str>, expression: String, code: &mut Code) {
        match result {
            Some(result) => code.bind(self.names.of(result), expression),
            None => code.push(expression + ";"),
        }
    }

    /// The function's value.
    fn leave(&mut self, exit: &Exit) -> Result<Option<String>> {
        match exit {
            Exit::Return(Some((ty, value))) => {
                Ok(Some(boundary::outward_all(self.results, &self.names.parse(ty, value)?)))
            }
            Exit::Return(None) if !self.never_returns => Ok(None),
            _ => {
                self.is_unsafe = true;
                Ok(Some("core::hint::unreachable_unchecked()".to_owned()))
            }
        }
    }

    fn test(&mut self, condition: &Condition, wanted: bool) -> Result<String> {
        let value = self.names.value(&Ty::Bool, condition.value)?;
        Ok(format!("{}{value}", if condition.is_negated == wanted { "!" } else { "" }))
    }

    /// What the phis of `block` hold when it is entered from `from`.
    fn incoming(&mut self, block: &Block, from: &Block) -> Result<Option<String>> {
        let values = block.phis.iter().map(|phi| {
            let edge = phi.incoming.iter().find(|(_, label)| *label == from.label);
            let (value, _) =
                edge.ok_or_else(|| format!("`{}` has no value for the block `{}`", phi.name, from.label))?;
            Ok(self.names.parse(phi.ty, value)?.typed())
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok((!values.is_empty()).then(|| group(values)))
    }

    fn phi_pattern(&mut self, blocks: &[Block], at: usize) -> String {
        let mutable = if matches!(exit(blocks, at), Ok(Exit::RepeatWhile(_))) { "mut " } else { "" };
        group(blocks[at].phis.iter().map(|phi| format!("{mutable}{}", self.names.of(phi.name))))
    }
}

fn split(body: &Body) -> Result<Vec<Block<'_>>> {
    let (mut blocks, mut block) = (Vec::new(), Block { label: "entry", ..Block::default() });
    for line in &body.lines {
        match line {
            Line::Label(label) => blocks.push(std::mem::replace(&mut block, Block { label, ..Block::default() })),
            _ if !block.terminator.is_empty() => return Err(format!("the block after `{}` has no label", block.label)),
            Line::Call(invocation) => {
                block.defines.extend(invocation.result.as_deref());
                block.mentions.extend(invocation.operands.iter().map(|operand| operand.value.as_str()));
                block.steps.push(Step::Call(invocation));
            }
            Line::Other(text) => block.add(text)?,
        }
    }
    blocks.push(block);
    Ok(blocks)
}

impl<'a> Block<'a> {
    fn add(&mut self, text: &'a str) -> Result<()> {
        let (result, instruction) = text.split_once(" = ").map_or((None, text), |(result, rest)| (Some(result), rest));
        self.mentions.extend(instruction.split([' ', '\t', ',', '[', ']']));
        let parts = essential(instruction);
        match (result, &parts[..]) {
            (None, ["br" | "ret" | "unreachable", ..]) => self.terminator = parts,
            (Some(name), ["phi", ty, edges @ ..]) => {
                let incoming = edges.iter().map(|edge| match words(edge.trim_matches(['[', ']']))[..] {
                    [value, label] => Ok((value, label.trim_start_matches('%'))),
                    _ => Err(format!("Rust cannot express `{instruction}`")),
                });
                self.phis.push(Phi { name, ty, incoming: incoming.collect::<Result<_>>()? });
            }
            _ => {
                self.defines.extend(result);
                self.steps.push(Step::Other { result, instruction });
            }
        }
        Ok(())
    }
}

fn exit<'a>(blocks: &[Block<'a>], at: usize) -> Result<Exit<'a>> {
    let block = &blocks[at];
    let distance = |target: &str| blocks[at..].iter().position(|block| Some(block.label) == target.strip_prefix('%'));
    Ok(match block.terminator[..] {
        ["ret", "void"] => Exit::Return(None),
        ["ret", ty, value] => Exit::Return(Some((ty, value))),
        ["unreachable"] => Exit::Unreachable,
        ["br", "label", target] if distance(target) == Some(1) => Exit::Next,
        ["br", "i1", value, "label", yes, "label", no] => match distance(yes).zip(distance(no)) {
            Some((yes @ 0, 1) | (yes @ 1, 0)) => Exit::RepeatWhile(Condition { value, is_negated: yes != 0 }),
            Some((yes @ 1, 2) | (yes @ 2, 1)) => Exit::NextOnlyIf(Condition { value, is_negated: yes != 1 }),
            _ => return Err(unstructured(block)),
        },
        _ => {
            return Err(match block.steps.last() {
                Some(Step::Other { instruction, .. }) if block.terminator.is_empty() => {
                    format!("Rust cannot express `{instruction}`")
                }
                _ => unstructured(block),
            });
        }
    })
}

fn unstructured(block: &Block) -> String {
    format!(
        "the block `{}` neither goes on to the next, repeats itself nor skips the next, and Rust has no `goto`",
        block.label
    )
}
