//! Downgrades literals. LLVM prints a type before its operands, so a literal has the type that was last seen.

use super::pass::Pass;
use crate::languages::ir::{self, FloatType, Kind};

pub fn respell_floats(pass: &mut Pass) {
    let mut ty = FloatType::Double;
    for token in pass.tokens.chunks(1) {
        match token[0].kind {
            Kind::Word => ty = token[0].text.parse().unwrap_or(ty),
            Kind::Float if pass.lacks("float literals", "@sample = global [2 x float] [float 0.1, float +inf]") => {
                if let Some(literal) = ir::portable_float(token[0].text, ty) {
                    pass.replace(token, literal);
                }
            }
            _ => {}
        }
    }
}

pub fn expand_splats(pass: &mut Pass) {
    let (tokens, mut lanes) = (pass.tokens, None);
    for (index, window) in tokens.windows(3).enumerate() {
        match [window[0].text, window[1].text, window[2].text] {
            // A scalable vector has no count, and no other spelling.
            ["<", count, "x"] => lanes = count.parse().ok(),
            ["splat", "(", _] => {
                let sample = "@sample = global <2 x i8> splat (i8 1)";
                let Some(lanes) = lanes else { continue };
                if !pass.lacks("splat", sample) {
                    continue;
                }
                let length = ir::bracketed(&tokens[index + 1..]).len();
                let lane = pass.source(&tokens[index + 2..index + length]);
                pass.replace(&tokens[index..=index + length], format!("<{}>", vec![lane; lanes].join(", ")));
            }
            _ => {}
        }
    }
}
