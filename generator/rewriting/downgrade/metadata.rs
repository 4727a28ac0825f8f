//! Downgrades metadata other than debug information. All of it may be dropped, and an LLVM ignores the kinds that it
//! does not know.

use super::pass::Pass;
use crate::languages::ir::{self, Kind};

/// The attachments that are never dropped: the source location, and the permission to flush subnormals, without which
/// an atomic addition is slower.
const KEPT: [&str; 2] = ["!dbg", "!atomic.ignore.denormal.mode"];

const WEIGHTS_SAMPLE: &str = r#"define void @sample(i1 %side) {
      br i1 %side, label %end, label %end, !prof !{!"branch_weights", !"expected", i32 1, i32 2}
    end:
      ret void
    }"#;

/// Drops the mark with which branch weights say that they come from `llvm.expect`.
pub fn respell_weights(pass: &mut Pass) {
    for tokens in pass.tokens.windows(4) {
        let has_origin = tokens[0].text == r#""branch_weights""# && tokens[3].text == r#""expected""#;
        if has_origin && pass.lacks("expected branch weights", WEIGHTS_SAMPLE) {
            pass.replace(&tokens[1..], "");
        }
    }
}

/// Drops metadata attachments, since a verifier may know a kind of attachment but reject its newer shape.
pub fn drop_attachments(pass: &mut Pass) {
    for line in ir::lines(pass.tokens).filter(|line| !matches!(line[0].kind, Kind::MetadataId | Kind::MetadataName)) {
        for tokens in line.windows(3) {
            if (tokens[1].kind, tokens[2].kind) == (Kind::MetadataName, Kind::MetadataId)
                && !KEPT.contains(&tokens[1].text)
            {
                pass.replace(if tokens[0].text == "," { tokens } else { &tokens[1..] }, "");
            }
        }
    }
}
