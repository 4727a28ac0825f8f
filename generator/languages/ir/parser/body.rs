//! Parses basic blocks, and resolves the names of a body's values.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::{Parser, Result};
use crate::base::text::suggestion;
use crate::languages::ir::{Block, BlockId, Body, Kind, Local, LocalId, Op, Span, Token, Type, quoted};

/// Names in the order of their first mention, which may come before the definition.
struct Names<'a, T>(IndexMap<Key<'a>, (Span, Option<T>)>);

/// A name, and whether it is a number. `%"0"` is not `%0`.
type Key<'a> = (Cow<'a, str>, bool);

#[derive(Default)]
pub struct Scope<'a> {
    locals: Names<'a, Type>,
    /// The labels, each with its block's position in the body.
    blocks: Names<'a, BlockId>,
    /// The number that the next unnamed value or block gets.
    next_number: u64,
}

fn key<'a>(token: Token<'a>) -> Key<'a> {
    let name = token.name();
    let is_number = name.bytes().all(|byte| byte.is_ascii_digit()) && !token.text.contains('"');
    (name, is_number)
}

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<'a, T> Names<'a, T> {
    fn mention(&mut self, key: Key<'a>, span: Span) -> usize {
        let entry = self.0.entry(key);
        let index = entry.index();
        entry.or_insert((span, None));
        index
    }

    fn is_defined(&self, key: &Key<'a>) -> bool {
        self.0.get(key).is_some_and(|(_, definition)| definition.is_some())
    }

    fn define(&mut self, key: Key<'a>, span: Span, definition: T) -> usize {
        let index = self.mention(key, span);
        self.0[index].1 = Some(definition);
        index
    }

    fn finish(self, noun: &str) -> Result<impl Iterator<Item = (Cow<'a, str>, T)> + use<'a, T>> {
        if let Some(((name, _), (span, _))) = self.0.iter().find(|(_, (_, definition))| definition.is_none()) {
            let spelt = |name: &str| format!("%{}", quoted(name));
            let named = self.0.keys().filter(|key| !key.1 && self.is_defined(key));
            let defined: Vec<String> = named.map(|(name, _)| spelt(name)).collect();
            // A short name gets no suggestion, since it is close to every other short name.
            let hint = if name.len() > 2 {
                suggestion(&spelt(name), defined.iter().map(String::as_str))
            } else {
                String::new()
            };
            return Err(span.error(format!("the {noun} `{}` is not defined{hint}", spelt(name))));
        }
        Ok(self.0.into_iter().filter_map(|((name, _), (_, definition))| Some((name, definition?))))
    }
}

impl<'a> Scope<'a> {
    /// Checks that a name is unused. Without a name, takes the next number.
    fn claim(&mut self, name: Option<Key<'a>>, span: Span) -> Result<Key<'a>> {
        let key = name.unwrap_or_else(|| (self.next_number.to_string().into(), true));
        if self.locals.is_defined(&key) || self.blocks.is_defined(&key) {
            return Err(span.error(format!("`%{}` is already defined", quoted(&key.0))));
        }
        if key.1 {
            let number = key.0.parse::<u32>().ok().map(u64::from).filter(|number| *number >= self.next_number);
            self.next_number = 1 + number.ok_or_else(|| span.error("unnamed values are numbered in rising order"))?;
        }
        Ok(key)
    }

    pub fn define(&mut self, name: Option<Token<'a>>, span: Span, ty: Type) -> Result<LocalId> {
        let key = self.claim(name.map(key), name.map_or(span, |name| name.span))?;
        Ok(self.locals.define(key, span, ty))
    }
}

impl Body {
    /// Reads what stands between a function's braces. A first block that has no label is called `entry`.
    pub fn parse<'a>(text: &'a str, parameters: impl IntoIterator<Item = (&'a str, Type)>) -> Result<Self> {
        let (mut parser, mut scope) = (Parser::new(text), Scope::default());
        for (name, ty) in parameters {
            scope.locals.define((name.into(), false), Span::default(), ty);
        }
        parser.blocks(scope, Some("entry"), "")
    }
}

impl<'a> Parser<'a> {
    fn scope(&mut self) -> Result<&mut Scope<'a>> {
        let span = self.previous;
        self.scope.as_mut().ok_or_else(|| span.error("a constant cannot use a local value"))
    }

    pub(super) fn use_local(&mut self) -> Result<LocalId> {
        let token = self.advance();
        Ok(self.scope()?.locals.mention(key(token), token.span))
    }

    /// Parses a reference to a block. Until the body ends, blocks are numbered in the order of their first mention.
    pub(super) fn use_block(&mut self) -> Result<BlockId> {
        let token = self.take(Kind::Local, "a block")?;
        Ok(self.scope()?.blocks.mention(key(token), token.span))
    }

    /// Parses blocks up to the token `end`.
    pub(super) fn blocks(&mut self, scope: Scope<'a>, entry: Option<&'a str>, end: &str) -> Result<Body> {
        self.scope = Some(scope);
        let blocks = self.block_list(entry, end);
        let scope = self.scope.take().unwrap_or_default();
        let mut blocks = blocks?;
        let locals = scope.locals.finish("value")?.map(|(name, ty)| Local { name: name.into(), ty }).collect();
        let positions: Vec<BlockId> = scope.blocks.finish("block")?.map(|(_, position)| position).collect();
        for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let renumber = |block: &mut BlockId| *block = positions[*block];
            match &mut instruction.op {
                Op::Br(target) => renumber(target),
                Op::CondBr { then, otherwise, .. } => [then, otherwise].into_iter().for_each(renumber),
                Op::Switch { default, cases, .. } => {
                    cases.iter_mut().map(|case| &mut case.1).chain([default]).for_each(renumber)
                }
                Op::Phi(incoming) => incoming.iter_mut().map(|edge| &mut edge.1).for_each(renumber),
                _ => {}
            }
        }
        Ok(Body { locals, blocks })
    }

    fn block_list(&mut self, mut entry: Option<&'a str>, end: &str) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while blocks.is_empty() || !self.at(end) {
            let (span, implied) = (self.token.span, entry.take().map(|name| (name.into(), false)));
            let label = (self.token.kind == Kind::Label).then(|| key(self.advance()));
            let scope = self.scope()?;
            let key = scope.claim(label.or(implied), span)?;
            let name = key.0.as_ref().into();
            scope.blocks.define(key, span, blocks.len());
            blocks.push(self.block(Block { name, instructions: Vec::new() }, end)?);
        }
        Ok(blocks)
    }

    fn block(&mut self, mut block: Block, end: &str) -> Result<Block> {
        while !block.instructions.last().is_some_and(|last| last.op.is_terminator()) {
            if self.at(end) || self.token.kind == Kind::Label {
                let span = block.instructions.last().map_or(self.previous, |last| last.span);
                let name = quoted(&block.name);
                return Err(
                    span.error(format!("the block `{name}` must end in `ret`, `br`, `switch` or `unreachable`"))
                );
            }
            if self.token.kind == Kind::DebugRecord {
                self.advance();
                self.skip_parentheses()?;
                continue;
            }
            let name = (self.token.kind == Kind::Local).then(|| self.advance());
            if name.is_some() {
                self.expect("=")?;
            }
            let mut instruction = self.instruction()?;
            instruction.span = name.map_or(instruction.span, |name| name.span.to(instruction.span));
            if instruction.ty != Type::Void {
                instruction.result = Some(self.scope()?.define(name, instruction.span, instruction.ty.clone())?);
            } else if let Some(name) = name {
                return Err(name.span.error("this instruction has no result to name"));
            }
            block.instructions.push(instruction);
        }
        Ok(block)
    }
}
