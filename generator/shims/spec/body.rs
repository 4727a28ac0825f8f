//! A lowering as typed LLVM IR. It keeps its text, so that a host which embeds IR gets each instruction as written.

use super::{BodyWriter, Effects, Invocation, Variant};
use crate::languages::DYNAMIC_SHARED;
use crate::languages::ir::{self, Instruction, IrError, Kind, Op, Span, Value};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Body {
    text: String,
    code: Arc<ir::Body>,
    /// The calls in the body, each with the byte offset of its instruction.
    invocations: Vec<(u32, Invocation)>,
}

fn parse(text: &str, variant: &Variant) -> Result<ir::Body, IrError> {
    ir::Body::parse(text, variant.params.iter().map(|param| (param.name.as_str(), param.ty.ir())))
}

fn calls(code: &ir::Body) -> impl Iterator<Item = &Instruction> {
    code.instructions().filter(|instruction| matches!(instruction.op, Op::Call(_)))
}

fn is_number(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_digit())
}

impl Body {
    /// Parses and verifies a body from a shim file. Its inline PTX inherits the shim's `effects`.
    pub fn read(text: &str, variant: &Variant, effects: Effects) -> Result<Self, IrError> {
        let code = parse(text, variant)?;
        code.verify(&variant.returns())?;
        if &*code.blocks[0].name != "entry" {
            return Err(ir::lex(text).next().map_or(Span::default(), |label| label.span).error(ENTRY_RULE));
        }
        code.instructions().try_for_each(|instruction| check_self_contained(text, instruction))?;
        // If the body numbers its values, an unnamed call keeps its number through whatever replaces it.
        let has_numbers = code.blocks.iter().any(|block| is_number(&block.name))
            || ir::lex(text).any(|token| token.kind == Kind::Local && is_number(&token.name()));
        let invocation = |instruction: &Instruction| {
            let result = instruction.result.filter(|local| has_numbers || !is_number(&code.locals[*local].name));
            let result = result.map(|local| code.local_name(local));
            Ok((instruction.span.start, Invocation { result, ..Invocation::read(text, instruction, effects)? }))
        };
        let invocations = calls(&code).map(invocation).collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), code: Arc::new(code), invocations })
    }

    /// Parses what a writer wrote. The writer must have been given the variant's names, and each call through
    /// [`BodyWriter::call`].
    pub(super) fn written(writer: BodyWriter, variant: &Variant) -> Self {
        let (text, invocations) = writer.into_parts();
        let code = parse(&text, variant).unwrap_or_else(|error| panic!("ptxshim wrote wrong IR: {error}\n{text}"));
        let invocations = calls(&code).map(|call| call.span.start).zip(invocations).collect();
        Self { text, code: Arc::new(code), invocations }
    }

    pub fn code(&self) -> &ir::Body {
        &self.code
    }

    pub fn uses_dynamic_shared(&self) -> bool {
        self.text.contains(DYNAMIC_SHARED)
    }

    /// Counts the body's instructions, and its labels other than `entry`.
    pub fn line_count(&self) -> usize {
        self.code.instructions().count() + self.code.blocks.len() - 1
    }

    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.invocations.iter().map(|(_, invocation)| invocation)
    }

    /// The call that an instruction makes, if it is a call.
    pub fn invocation(&self, instruction: &Instruction) -> Option<&Invocation> {
        let found = self.invocations.binary_search_by_key(&instruction.span.start, |(start, _)| *start);
        Some(&self.invocations[found.ok()?].1)
    }

    /// The source text of one of the body's instructions or operands.
    pub fn source(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// Creates a writer whose new names differ from the body's.
    pub fn writer(&self) -> BodyWriter {
        let (locals, blocks) = (self.code.locals.iter(), self.code.blocks.iter());
        BodyWriter::avoiding(locals.map(|local| &*local.name).chain(blocks.map(|block| &*block.name)))
    }

    /// Writes the body's labels, and calls `write` for each instruction. [`Self::copy`] writes one unchanged.
    pub fn write_with<E>(
        &self,
        writer: &mut BodyWriter,
        mut write: impl FnMut(&mut BodyWriter, &Instruction) -> Result<(), E>,
    ) -> Result<(), E> {
        for (index, block) in self.code.blocks.iter().enumerate() {
            if index > 0 {
                writer.label(&block.name);
            }
            block.instructions.iter().try_for_each(|instruction| write(writer, instruction))?;
        }
        Ok(())
    }

    /// Copies the body, with each call replaced by what `write` writes.
    pub fn with_calls(&self, variant: &Variant, write: impl FnMut(&mut BodyWriter, &Invocation)) -> Self {
        Self::written(self.write_calls(self.writer(), write), variant)
    }

    fn write_calls(&self, mut writer: BodyWriter, mut write: impl FnMut(&mut BodyWriter, &Invocation)) -> BodyWriter {
        let Ok(()) = self.write_with::<std::convert::Infallible>(&mut writer, |writer, instruction| {
            match self.invocation(instruction) {
                Some(invocation) => write(writer, invocation),
                None => self.copy(writer, instruction),
            }
            Ok(())
        });
        writer
    }

    /// Writes an instruction other than a call, with no comment in it and no float that an older LLVM would refuse.
    pub fn copy(&self, writer: &mut BodyWriter, instruction: &Instruction) {
        let mut floats = Vec::new();
        instruction.op.operands().into_iter().for_each(|operand| unportable_floats(&self.text, operand, &mut floats));
        let (mut text, mut end) = (String::new(), instruction.span.start);
        for token in tokens(&self.text, instruction.span) {
            let gap = self.source(Span { start: end, end: token.span.start });
            text += if gap.contains(['\n', '\r']) { "\n  " } else { &" "[..gap.len().min(1)] };
            match floats.iter().find(|float| float.span == token.span) {
                Some(float) => text += &self.code.value(float),
                None => text += token.text,
            }
            end = token.span.end;
        }
        writer.instruction(text);
    }
}

const ENTRY_RULE: &str = "the first block is `entry`, and needs no label";

fn tokens(text: &str, span: Span) -> ir::Lexer<'_> {
    ir::Lexer::starting_at(&text[..span.end as usize], span.start as usize)
}

fn unportable_floats<'a>(text: &str, operand: &'a ir::Operand, found: &mut Vec<&'a ir::Operand>) {
    let parts = match &operand.value {
        Value::Float(_) if !operand.is_portable_float(&text[operand.span.range()]) => return found.push(operand),
        Value::Aggregate(members) => members.iter().collect(),
        Value::Splat(member) => vec![&**member],
        Value::Expression(expression) => expression.op.operands(),
        _ => return,
    };
    parts.into_iter().for_each(|part| unportable_floats(text, part, found));
}

/// Checks that an instruction can be pasted anywhere: it must name nothing of the surrounding module, and must not end
/// a host's string literal.
fn check_self_contained(text: &str, instruction: &Instruction) -> Result<(), IrError> {
    let callee = if let Op::Call(call) = &instruction.op { call.callee.span.range() } else { 0..0 };
    let mut is_after_string = false;
    for token in tokens(text, instruction.span).filter(|token| !callee.contains(&(token.span.start as usize))) {
        let is_result = token.span.start == instruction.span.start && token.kind == Kind::Local;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "%_.".contains(c);
        let touches_string = std::mem::replace(&mut is_after_string, token.text.ends_with('"'));
        let rule = match token.kind {
            Kind::Global if token.text[1..] == *DYNAMIC_SHARED => continue,
            Kind::Global => "a body can use no global, other than to call it",
            Kind::MetadataId | Kind::AttributeGroup => "a body has nothing numbered to refer to; write this in place",
            _ if is_result && (is_number(&token.name()) || !token.text.chars().all(is_plain)) => {
                "give the value a name of letters, digits and `_`"
            }
            _ if token.text.contains(|c: char| c == '\\' || c.is_control())
                || touches_string && token.text.starts_with('"') =>
            {
                "outside inline PTX, a string holds plain text with no escapes"
            }
            _ => continue,
        };
        return Err(token.span.error(rule));
    }
    Ok(())
}

/// Prints the lines of the body after its `entry` label.
impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.write_calls(BodyWriter::default(), |writer, call| writer.call(call.clone())).finish())
    }
}

// Comparing the text is enough, since the typed form follows from it.
impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.invocations) == (&other.text, &other.invocations)
    }
}

impl Eq for Body {}

impl Hash for Body {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.text, &self.invocations).hash(state);
    }
}
