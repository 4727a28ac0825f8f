//! Chooses one spelling for each line that compilers write in several ways.
//!
//! The chosen spelling computes the same and assembles wherever the original does. When in doubt, a line stays as it is.

use super::listing::{Instruction, Statement, statements};
use super::{spaced, tokens};

/// The instructions for which the ISA defines `.shared` as `.shared::cta`. Others require the long form.
const DEFAULT_TO_CTA: [&str; 9] = ["ld", "st", "atom", "red", "cvta", "isspacep", "mbarrier", "ldmatrix", "stmatrix"];

/// Returns a line of the normal form in its chosen spelling. Registers keep their names.
pub fn respelt(line: &str) -> String {
    if line.trim_start().starts_with('.') {
        return with_untyped_parameters(line);
    }
    match &statements(&tokens(line))[..] {
        [Statement::Instruction(instruction)] if line.starts_with("    ") && line.ends_with(';') => {
            format!("    {}", respelt_instruction(instruction))
        }
        _ => line.to_owned(),
    }
}

/// Gives parameters bit types, and drops the `.ptr` attributes that hold for every pointer that a kernel can be passed.
fn with_untyped_parameters(line: &str) -> String {
    let line = line.replace(" .ptr .global .align 1 ", " ").replace(" .ptr .align 1 ", " ");
    let mut pieces = line.split(".param .");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text.push_str(".param .");
        match piece.split_once(' ') {
            Some((ty, rest)) if !rest.starts_with(".ptr") => text.extend([&bit_type(ty), " ", rest]),
            _ => text.push_str(piece),
        }
    }
    text
}

fn respelt_instruction(instruction: &Instruction) -> String {
    let parts = with_chosen_qualifiers(instruction.opcode);
    let mut parts: Vec<String> = parts.into_iter().map(str::to_owned).collect();
    let mut operands = without_zero_offsets(&instruction.operands);
    if let Some(chosen) = interchangeable_type(&parts)
        && let Some(last) = parts.last_mut()
        && let Some(respelt) = with_chosen_constants(instruction, &operands, last)
    {
        (*last, operands) = (chosen, respelt);
    }
    let words = [spaced(&instruction.guard), parts.join("."), spaced(&operands)];
    itertools::join(words.iter().filter(|word| !word.is_empty()), " ") + ";"
}

/// Splits an opcode at its dots, and leaves out the qualifiers that only repeat a default.
fn with_chosen_qualifiers(opcode: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = opcode.split('.').collect();
    if parts.iter().any(|part| ["async", "bulk", "mmio"].contains(part)) && !opcode.starts_with("cp.async.c") {
        return parts;
    }
    if DEFAULT_TO_CTA.contains(&parts[0]) || parts[0] == "cp" {
        parts.iter_mut().filter(|part| **part == "shared::cta").for_each(|part| *part = "shared");
    }
    match parts[..] {
        ["atom" | "red", ..] => {
            let has_scope = parts.iter().any(|part| ["cta", "cluster", "gpu", "sys"].contains(part));
            // Beside an ordering, the scope is what a reviewer looks for, so there it is written out.
            match parts.iter().position(|part| ["acquire", "release", "acq_rel"].contains(part)) {
                Some(ordering) if !has_scope => parts.insert(ordering + 1, "gpu"),
                Some(_) => {}
                None => parts.retain(|part| !["relaxed", "gpu"].contains(part)),
            }
        }
        ["barrier", "cluster", ..] => {}
        ["bar" | "barrier", ..] => {
            if parts.contains(&"aligned") {
                parts[0] = "bar";
            }
            parts.retain(|part| !["cta", "aligned"].contains(part));
        }
        _ => {}
    }
    parts
}

/// Returns the type to write if the instruction computes the same with any of several types.
fn interchangeable_type(parts: &[String]) -> Option<String> {
    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    let ty = *parts.last()?;
    let (bits, is_integer) = (width(ty)?, ty.starts_with(['u', 's']));
    match parts[..] {
        // A signed load extends its sign into a wider register.
        ["ld" | "ldu", ..] if ty.starts_with('s') => None,
        ["ld" | "ldu" | "st" | "mov" | "selp" | "and" | "or" | "xor" | "not", ..] => Some(bit_type(ty)),
        ["atom", ..] if parts.contains(&"exch") || parts.contains(&"cas") => Some(bit_type(ty)),
        ["setp", "eq" | "ne", _] if !ty.starts_with('f') => Some(bit_type(ty)),
        ["add" | "sub", _] | ["mul" | "mad", "lo", _] if is_integer => Some(format!("s{bits}")),
        _ => None,
    }
}

/// Returns 32 for `b32`, `u32`, `s32` and `f32`.
fn width(ty: &str) -> Option<u32> {
    ty.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))
}

fn bit_type(ty: &str) -> String {
    width(ty).map_or_else(|| ty.to_owned(), |bits| format!("b{bits}"))
}

fn without_zero_offsets(mut operands: &[&str]) -> Vec<String> {
    let mut kept = Vec::new();
    loop {
        operands = match operands {
            [] => return kept,
            ["+", "0", "]", ..] => &operands[2..],
            [first, rest @ ..] => {
                kept.push((*first).to_owned());
                rest
            }
        };
    }
}

/// Writes each constant operand by its bits. Returns `None` if one's value depends on the instruction's type, as that of
/// `1.0` does.
fn with_chosen_constants(instruction: &Instruction, operands: &[String], ty: &str) -> Option<Vec<String>> {
    let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
    // A cache policy and the elements that `mov` packs have widths of their own.
    let packs = instruction.mnemonic() == "mov" && operands.contains(&"{");
    let has_one_width = !packs && !instruction.opcode.contains("cache_hint");
    let (mut written, mut rest) = (Vec::new(), &operands[..]);
    while let Some(first) = rest.first() {
        let end = match *first {
            "[" => rest.iter().position(|token| *token == "]")? + 1,
            "," | "{" | "}" => 1,
            _ => rest.iter().position(|token| [",", "}"].contains(token)).unwrap_or(rest.len()),
        };
        let (operand, after) = rest.split_at(end);
        let is_constant = first.starts_with(|c: char| c.is_ascii_digit() || "-+~(".contains(c));
        match is_constant {
            true if has_one_width => written.push(constant(bits_of(operand, ty)?, width(ty)?)),
            true if ty.starts_with('f') => return None,
            _ => written.extend(operand.iter().map(|token| (*token).to_owned())),
        }
        rest = after;
    }
    Some(written)
}

/// Reads a literal such as `255`, `-1`, `0xFF` or `0f3F800000`, unless the instruction would convert it to its type.
fn bits_of(operand: &[&str], ty: &str) -> Option<u64> {
    let hexadecimal = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let integer = |digits: &str| match digits.strip_prefix("0x") {
        Some(digits) => hexadecimal(digits),
        // A leading zero makes a literal octal.
        None if digits.len() > 1 && digits.starts_with('0') => None,
        None => digits.parse().ok(),
    };
    match (operand, ty) {
        ([literal], "f32" | "b32") if literal.starts_with("0f") => hexadecimal(&literal[2..]),
        ([literal], "f64" | "b64") if literal.starts_with("0d") => hexadecimal(&literal[2..]),
        _ if ty.starts_with('f') => None,
        ([digits], _) => integer(digits),
        (["-", digits], _) => integer(digits).map(u64::wrapping_neg),
        _ => None,
    }
}

/// Writes a small number in decimal, and any other in hexadecimal, which suits masks and floats.
fn constant(bits: u64, width: u32) -> String {
    let spare = 64 - width;
    match (bits << spare).cast_signed() >> spare {
        small @ -4096..=4096 => small.to_string(),
        _ => format!("{:#X}", bits << spare >> spare),
    }
}

#[cfg(test)]
mod tests {
    fn respelt(instruction: &str) -> String {
        super::respelt(&format!("    {instruction};")).trim().trim_end_matches(';').to_owned()
    }

    #[test]
    fn each_instruction_gets_one_spelling_which_is_then_kept() {
        for (written, chosen) in [
            ("ld.param.u32 %r1, [arg0]", "ld.param.b32 %r1, [arg0]"),
            ("st.global.f32 [%rd1+0], %r1", "st.global.b32 [%rd1], %r1"),
            ("st.v2.u16 [%rd1+8192], {65535, 8192}", "st.v2.b16 [%rd1+8192], {-1, 0x2000}"),
            ("mov.f32 %r1, 0f3F800000", "mov.b32 %r1, 0x3F800000"),
            ("mov.u32 %r1, 1065353216", "mov.b32 %r1, 0x3F800000"),
            ("mov.b32 %r1, 0xFFFFFFFF", "mov.b32 %r1, -1"),
            ("selp.f64 %rd1, 0d8000000000000000, %rd2, %p1", "selp.b64 %rd1, 0x8000000000000000, %rd2, %p1"),
            ("@!%p1 setp.eq.s32 %p2, %r1, 0", "@!%p1 setp.eq.b32 %p2, %r1, 0"),
            ("mad.lo.u64 %rd1, %rd2, -8, 1", "mad.lo.s64 %rd1, %rd2, -8, 1"),
            ("barrier.cta.sync.aligned 0", "bar.sync 0"),
            ("barrier.cta.red.popc.aligned.u32 %r1, 0, %p1", "bar.red.popc.u32 %r1, 0, %p1"),
            ("barrier.cta.sync 0", "barrier.sync 0"),
            ("atom.relaxed.gpu.shared::cta.add.u32 %r1, [%rd1], 1", "atom.shared.add.u32 %r1, [%rd1], 1"),
            ("atom.acquire.add.u32 %r1, [%rd1], 1", "atom.acquire.gpu.add.u32 %r1, [%rd1], 1"),
            (".param .f32 param0", ".param .b32 param0"),
        ] {
            assert_eq!(respelt(written), chosen);
            assert_eq!(respelt(chosen), chosen);
        }
    }

    #[test]
    fn what_another_spelling_would_change_or_break_is_kept() {
        for instruction in [
            "ld.global.s8 %r1, [%rd1]",
            "shr.s32 %r1, %r2, 1",
            "setp.lt.u32 %p1, %r1, 0",
            "setp.eq.f32 %p1, %r1, 0f00000000",
            "add.sat.s32 %r1, %r2, %r3",
            "mul.hi.u32 %r1, %r2, %r3",
            "atom.cta.min.s32 %r1, [%rd1], 1",
            "ld.relaxed.gpu.b32 %r1, [%rd1]",
            "barrier.cluster.wait.aligned",
            "mov.f32 %r1, 1.0",
            "mov.f64 %rd1, 0f3F800000",
            "mov.f32 %r1, -0f3F800000",
            "mov.u32 %r1, 010",
            "mov.b64 %rd1, {-8192, %r1}",
            "st.L2::cache_hint.b32 [%rd1], %r1, 0x1000000000000000",
            "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%r1], 1, [%r2]",
            "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [%r1], 16",
            "fence.proxy.async.shared::cta",
        ] {
            assert_eq!(respelt(instruction), instruction);
        }
    }
}
