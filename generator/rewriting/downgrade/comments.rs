//! Drops the block comments with which LLVM explains an intrinsic's immediates.

use super::pass::Pass;

pub fn drop_blocks(pass: &mut Pass) {
    for pair in pass.tokens.windows(2).filter(|pair| !pair[1].starts_line) {
        let gap = crate::languages::ir::Span { start: pair[0].span.end, end: pair[1].span.start };
        if pass.text[gap.range()].contains("/*") && pass.lacks("comments", "@sample = global /* zero */ i8 0") {
            pass.replace_span(gap, " ");
        }
    }
}
