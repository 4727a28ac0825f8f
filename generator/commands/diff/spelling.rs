//! A canonical form for PTX lines that LLVM versions write differently. When in doubt, two lines stay different.

use crate::languages::ptx::{self, register_class};

/// These instructions move bits without reading them as numbers. A signed load extends its sign, so it keeps its type.
const UNTYPED: [&str; 9] = ["ld", "ldu", "st", "mov", "selp", "and", "or", "xor", "not"];

/// A line of the normal form.
pub struct CanonicalLine<'a> {
    /// The line with each register and label reduced to its class.
    pub shape: String,
    /// The line's registers and labels, in order.
    pub names: Vec<&'a str>,
    /// The opcode as it was written. It is empty unless the line is an instruction.
    pub opcode: &'a str,
}

impl<'a> CanonicalLine<'a> {
    pub fn of(line: &'a str) -> Self {
        if is_refusal(line) {
            return Self { shape: line.to_owned(), names: Vec::new(), opcode: "" };
        }
        let tokens = ptx::tokens(line);
        let is_instruction = line.starts_with(' ') && !line.trim_start().starts_with('.');
        let opcode = tokens.iter().find(|token| is_instruction && token.starts_with(|c: char| c.is_ascii_lowercase()));
        let opcode = opcode.copied().unwrap_or_default();
        let canonical = canonical_opcode(opcode);
        let bits =
            canonical.rsplit_once(".b").and_then(|(_, bits)| bits.parse::<u32>().ok()).filter(|bits| *bits <= 64);

        let (mut words, mut names, mut rest) = (Vec::<String>::new(), Vec::new(), &tokens[..]);
        loop {
            let is_operand = words.last().is_some_and(|word| word == ",");
            let (word, after) = match rest {
                [] => return Self { shape: words.join(" "), names, opcode },
                ["+", "0", after @ ..] if after.first() == Some(&"]") => (None, after),
                [".ptr", ".align", "1", after @ ..] | [".ptr", _, ".align", "1", after @ ..] => (None, after),
                [".param", ty, after @ ..] => (Some(format!(".param .{}", untyped(ty.trim_start_matches('.')))), after),
                ["-", digits, after @ ..] if is_operand && bits.is_some() && integer(digits).is_some() => {
                    (pattern(integer(digits).map(u64::wrapping_neg), bits), after)
                }
                [token, after @ ..] if *token == opcode => (Some(canonical.clone()), after),
                [token, after @ ..] => {
                    let class = name_class(token).inspect(|_| names.push(*token)).map(str::to_owned);
                    let constant = || pattern(integer(token).filter(|_| is_operand), bits);
                    (class.or_else(constant).or_else(|| Some((*token).to_owned())), after)
                }
            };
            words.extend(word);
            rest = after;
        }
    }

    /// Whether the line is a load of a kernel's argument, which may stand anywhere before its first use.
    pub fn loads_argument(&self) -> bool {
        self.opcode.starts_with("ld.param") && self.names.len() == 1 && self.shape.contains("[ arg")
    }
}

/// Whether the line is one of the sentences with which a cell's text starts, one for each refused variant.
pub fn is_refusal(line: &str) -> bool {
    !line.starts_with(['.', ' ', '$', '}'])
}

/// A cell's PTX, without the refusals that precede it.
pub fn code(text: &str) -> &str {
    &text[text.split_inclusive('\n').take_while(|line| is_refusal(line)).map(str::len).sum()..]
}

/// The class of a register or a label. From LLVM 21 on, floats live in the integer registers.
fn name_class(token: &str) -> Option<&'static str> {
    match register_class(token) {
        Some("%f") => Some("%r"),
        Some("%fd") => Some("%rd"),
        class => class.or(token.starts_with("$L").then_some("$L")),
    }
}

/// Drops the kind from a type modifier, so that `u32`, `s32` and `f32` all become `b32`.
fn untyped(part: &str) -> String {
    match part.strip_prefix(['u', 's', 'f']).filter(|bits| bits.parse::<u8>().is_ok()) {
        Some(bits) => format!("b{bits}"),
        None => part.to_owned(),
    }
}

/// The bits of `255`, `0xFF` or a float such as `0f3F800000`.
fn integer(token: &str) -> Option<u64> {
    match ["0x", "0f", "0d"].iter().find_map(|prefix| token.strip_prefix(prefix)) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => token.parse().ok().filter(|_| token == "0" || !token.starts_with('0')),
    }
}

fn pattern(value: Option<u64>, bits: Option<u32>) -> Option<String> {
    Some((value? & u64::MAX.checked_shr(64 - bits?)?).to_string())
}

fn canonical_opcode(opcode: &str) -> String {
    let opcode = opcode.replace("shared::cta", "shared");
    let mut parts: Vec<&str> = opcode.split('.').collect();
    let has = |parts: &[&str], wanted: &[&str]| parts.iter().any(|part| wanted.contains(part));
    match parts[..] {
        ["atom" | "red", ..] => parts.retain(|part| !["relaxed", "gpu"].contains(part)),
        ["bar", "warp", ..] | ["barrier", "cluster", ..] => {}
        ["bar", ..] => parts = [&["barrier"], &parts[1..], &["aligned"]].concat(),
        _ => {}
    }
    let ignores_sign = match parts[..] {
        ["barrier", ..] => {
            parts.retain(|part| *part != "cta");
            false
        }
        ["ld" | "ldu", ..] => false,
        ["add" | "sub", ty] | ["mul" | "mad", "lo", ty] | ["setp", "eq" | "ne", ty] => !ty.starts_with(['f', 'b']),
        _ => UNTYPED.contains(&parts[0]) || has(&parts, &["exch", "cas"]),
    };
    let is_load = matches!(parts[0], "ld" | "ldu");
    let respell = |part: &&str| match ignores_sign || (is_load && !part.starts_with('s')) {
        true => untyped(part),
        false => (*part).to_owned(),
    };
    parts.iter().map(respell).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::CanonicalLine;

    fn are_alike(a: &str, b: &str) -> bool {
        CanonicalLine::of(&format!("    {a};")).shape == CanonicalLine::of(&format!("    {b};")).shape
    }

    #[test]
    fn other_spellings_of_one_instruction_are_alike() {
        for (a, b) in [
            ("ld.param.u32 %r1, [arg0]", "ld.param.b32 %r2, [arg0]"),
            ("st.global.f32 [%rd1+0], %f1", "st.global.b32 [%rd1], %r1"),
            ("mov.f32 %f1, 0f3F800000", "mov.b32 %r1, 1065353216"),
            ("mov.u32 %r1, -1", "mov.b32 %r1, 0xFFFFFFFF"),
            ("@%p1 setp.eq.s32 %p2, %r1, 0", "@%p3 setp.eq.b32 %p4, %r1, 0"),
            ("bar.sync 0", "barrier.cta.sync.aligned 0"),
            ("atom.add.u32 %r1, [%rd1], 1", "atom.relaxed.gpu.add.u32 %r1, [%rd1], 1"),
        ] {
            assert!(are_alike(a, b), "{a} and {b}");
        }
    }

    #[test]
    fn instructions_that_can_compute_differently_are_not() {
        for (a, b) in [
            ("ld.global.s8 %r1, [%rd1]", "ld.global.u8 %r1, [%rd1]"),
            ("shr.s32 %r1, %r2, 1", "shr.u32 %r1, %r2, 1"),
            ("setp.lt.s32 %p1, %r1, 0", "setp.lt.u32 %p1, %r1, 0"),
            ("setp.eq.f32 %p1, %r1, %r2", "setp.eq.b32 %p1, %r1, %r2"),
            ("add.f32 %r1, %r2, %r3", "add.s32 %r1, %r2, %r3"),
            ("mul.hi.s32 %r1, %r2, %r3", "mul.hi.u32 %r1, %r2, %r3"),
            ("atom.min.s32 %r1, [%rd1], 1", "atom.min.u32 %r1, [%rd1], 1"),
            ("atom.add.u32 %r1, [%rd1], 1", "atom.cta.add.u32 %r1, [%rd1], 1"),
            ("bar.sync 0", "barrier.sync 0"),
            ("mov.u32 %r1, 1", "mov.u32 %r1, -1"),
            ("ld.u32 %r1, [%rd1+4]", "ld.u32 %r1, [%rd1+8]"),
            ("mov.u32 %r1, %tid.x", "mov.u32 %r1, %tid.y"),
        ] {
            assert!(!are_alike(a, b), "{a} and {b}");
        }
    }
}
