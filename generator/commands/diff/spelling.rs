//! Reduces a line of the normal form to what `diff` compares, so that spelling and register numbers are no change.

use crate::languages::ptx;

/// A line of the normal form, split into its shape and the names that fill it.
pub struct CanonicalLine<'a> {
    /// The line's tokens in their chosen spelling, with each register and label reduced to its class.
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
        let respelt = ptx::respelt(line);
        let shape = ptx::tokens(&respelt).into_iter().map(|token| name_class(token).unwrap_or(token));
        let names = tokens.into_iter().filter(|token| name_class(token).is_some()).collect();
        Self { shape: itertools::join(shape, " "), names, opcode }
    }

    /// Whether the line loads a kernel's argument. Such a load may stand anywhere before its first use.
    pub fn loads_argument(&self) -> bool {
        self.opcode.starts_with("ld.param") && self.names.len() == 1 && self.shape.contains("[ arg")
    }
}

/// Whether the line is one of the sentences, one for each refused variant, with which a cell's text starts.
pub fn is_refusal(line: &str) -> bool {
    !line.starts_with(['.', ' ', '$', '}'])
}

/// Returns a cell's text without the refusals at its start.
pub fn code(text: &str) -> &str {
    &text[text.split_inclusive('\n').take_while(|line| is_refusal(line)).map(str::len).sum()..]
}

fn name_class(token: &str) -> Option<&'static str> {
    ptx::untyped_register_class(token).or(token.starts_with("$L").then_some("$L"))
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
