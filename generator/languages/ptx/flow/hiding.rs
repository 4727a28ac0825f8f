//! Hides values from ptxas's optimiser behind a `prmt` that leaves each byte where it is, which ptxas does not fold.

use super::{Node, Operand};
use crate::languages::ptx::spaced;
use std::collections::BTreeMap;
use std::ops::Range;

/// A value that is 16, 32 or 64 bits wide, or a fact about an instruction.
#[derive(Clone, Copy)]
pub enum Hidden<'a> {
    /// The result, for all that read it.
    Result(Node<'a>),
    /// An operand, for its instruction alone.
    Operand(Operand<'a>),
    /// That an instruction works on a pair of `f32`. It is done for each lane alone.
    Packing(Node<'a>),
    /// That a conversion from `f32` to `f16` has `.satfinite`. Its operand is clamped first.
    Saturation(Node<'a>),
    /// That a conversion to `f32` has `.ftz`. Its result is flushed afterwards.
    Flush(Node<'a>),
    /// Where the byte comes from that is an instruction's only operand.
    Byte(Node<'a>),
}

/// Returns `text`, from which the values' functions were parsed, with each value hidden once.
pub fn with_hidden(text: &str, values: &[Hidden]) -> String {
    // The key holds the instruction's start too, so that edits at the same place keep the order of their instructions.
    let mut edits = BTreeMap::new();
    for value in values {
        let (Hidden::Result(node)
        | Hidden::Packing(node)
        | Hidden::Saturation(node)
        | Hidden::Flush(node)
        | Hidden::Byte(node)
        | Hidden::Operand(Operand { node, .. })) = *value;
        let (whole, width) = (node.span(text), node.width());
        let mut edit = |range: Range<usize>, index: Option<usize>, new: String| {
            edits.insert((range.start, whole.start, index), (range.end, new));
        };
        match *value {
            Hidden::Result(_) => {
                // A load or a conversion may write a register of another width than its type's.
                let width = |result| node.flow.register_width(result).unwrap_or(width);
                let copies = node.results().iter().map(|result| format!("\n\t{}", opaque_copy(result, width(result))));
                edit(whole.end..whole.end, None, copies.collect());
            }
            Hidden::Packing(_) => edit(whole.clone(), None, by_lanes(node)),
            Hidden::Saturation(_) => edit(whole.clone(), None, clamped_first(node)),
            Hidden::Flush(_) => edit(whole.clone(), None, flushed_afterwards(node)),
            Hidden::Byte(_) => edit(whole.clone(), None, with_copied_byte(node)),
            Hidden::Operand(operand) => {
                let (range, index) = (span(text, operand.source().tokens), operand.index);
                let (name, old) = (format!("%hidden{index}"), &text[range.clone()]);
                let copy = format!("mov.b{width} \t{name}, {old};\n\t{}", opaque_copy(&name, width));
                edit(whole.start..whole.start, Some(index), format!("{{ .reg .b{width} {name}; {copy}\n\t"));
                edit(range, Some(index), name);
                edit(whole.end..whole.end, Some(index), " }".to_owned());
            }
        }
    }
    let (mut edited, mut copied) = (String::new(), 0);
    for ((start, ..), (end, new)) in edits {
        edited.extend([&text[copied..start], &new]);
        copied = end;
    }
    edited + &text[copied..]
}

/// Writes the instructions that copy a register to itself.
fn opaque_copy(register: &str, width: u32) -> String {
    let identity = |word: &str| format!("prmt.b32 \t{word}, {word}, 0, 0x3210;");
    let (low, high) = ("%hidden_low", "%hidden_high");
    match width {
        16 => format!(
            "{{ .reg .b32 {low}; mov.b32 {low}, {{{register}, {register}}}; {} mov.b32 {{{register}, _}}, {low}; }}",
            identity(low)
        ),
        64 => format!(
            "{{ .reg .b32 {low}, {high}; mov.b64 {{{low}, {high}}}, {register}; {} {} mov.b64 {register}, {{{low}, {high}}}; }}",
            identity(low),
            identity(high)
        ),
        _ => identity(register),
    }
}

/// Writes an `f32x2` instruction as two on `f32`.
fn by_lanes(node: Node) -> String {
    let lanes = |lane| Vec::from_iter(node.operands().map(|operand| format!("%{lane}{}", operand.index))).join(", ");
    let mut text = format!("{{ .reg .b32 {}, {};", lanes("low"), lanes("high"));
    for operand in node.operands() {
        text += &format!(" mov.b64 {{%low{0}, %high{0}}}, {1};", operand.index, spaced(operand.source().tokens));
    }
    for lane in ["low", "high"] {
        text += &format!("\n\t{} \t%{lane}0, {};", node.opcode().trim_end_matches("x2"), lanes(lane));
    }
    format!("{text}\n\t{} }}", node.restated("mov.b64", "{%low0, %high0}"))
}

/// Writes a conversion to a finite `f16` as a plain one. A NaN is not clamped.
fn clamped_first(node: Node) -> String {
    const LARGEST_HALF: &str = "0f477FE000";
    let (source, opcode) = (node.sources(), node.opcode().replace(".satfinite", ""));
    format!(
        "{{ .reg .f32 %clamped; .reg .pred %is_large; abs.f32 %clamped, {source}; \
         setp.gt.f32 %is_large, %clamped, {LARGEST_HALF};\n\tcopysign.f32 %clamped, {source}, {LARGEST_HALF}; \
         selp.f32 %clamped, %clamped, {source}, %is_large;\n\t{} }}",
        node.restated(&opcode, "%clamped")
    )
}

fn flushed_afterwards(node: Node) -> String {
    let (source, opcode) = (node.sources(), node.opcode().replace(".ftz", ""));
    let flush = node.restated("cvt.ftz.f32.f32", "%unflushed");
    format!("{{ .reg .f32 %unflushed; {opcode} %unflushed, {source};\n\t{flush} }}")
}

fn with_copied_byte(node: Node) -> String {
    format!(
        "{{ .reg .b32 %hidden_word; .reg .b8 %hidden_byte; cvt.u32.u8 %hidden_word, {}; {} \
         cvt.u8.u32 %hidden_byte, %hidden_word;\n\t{} }}",
        node.sources(),
        opaque_copy("%hidden_word", 32),
        node.restated(node.opcode(), "%hidden_byte")
    )
}

/// Returns where tokens stand in the text that they are slices of.
fn span(text: &str, tokens: &[&str]) -> Range<usize> {
    let start = |token: &str| token.as_ptr().addr() - text.as_ptr().addr();
    tokens.first().map_or(0, |first| start(first))..tokens.last().map_or(0, |last| start(last) + last.len())
}

impl Node<'_> {
    fn sources(self) -> String {
        Vec::from_iter(self.operands().map(|operand| spaced(operand.source().tokens))).join(", ")
    }

    /// Writes another instruction with the same guard and the same result.
    fn restated(self, opcode: &str, sources: &str) -> String {
        format!("{} {opcode} {}, {sources};", self.step().instruction.guard.concat(), self.results().concat())
    }

    /// Returns where the instruction stands in the text, from its guard to its semicolon.
    fn span(self, text: &str) -> Range<usize> {
        let instruction = self.step().instruction;
        let tokens = span(text, &[&instruction.guard[..], &[instruction.opcode], &instruction.operands].concat());
        tokens.start..text[tokens.end..].find(';').map_or(text.len(), |length| tokens.end + length + 1)
    }
}
