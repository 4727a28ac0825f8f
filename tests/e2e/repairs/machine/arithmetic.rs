//! The instructions that compute a value from registers, as the PTX ISA defines them.

use std::cmp::Ordering;

use super::parse::width;
use crate::repairs::float::{BFLOAT, DOUBLE, Format, HALF, SINGLE};

pub fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

fn sign_extend(value: u128, bits: u32) -> u128 {
    ((value << (128 - bits)) as i128 >> (128 - bits)) as u128
}

/// A value of a PTX type, widened by that type's signedness.
pub fn extend(value: u128, kind: &str) -> u128 {
    let bits = width(kind).expect(kind);
    if kind.starts_with('s') { sign_extend(value, bits) } else { value & mask(bits) }
}

fn format(kind: &str) -> Option<Format> {
    match kind {
        "f16" | "f16x2" => Some(HALF),
        "bf16" | "bf16x2" => Some(BFLOAT),
        "f32" => Some(SINGLE),
        "f64" => Some(DOUBLE),
        _ => None,
    }
}

fn has(opcode: &[String], part: &str) -> bool {
    opcode.iter().any(|candidate| candidate == part)
}

pub fn compute(opcode: &[String], inputs: &[u128], carry: &mut bool) -> u128 {
    let kind = opcode[opcode.len() - 1].as_str();
    match (opcode[0].as_str(), format(kind)) {
        ("mov" | "cvta", _) => inputs[0],
        ("selp", _) => inputs[usize::from(inputs[2] == 0)],
        ("cvt", _) => inputs.iter().fold(0, |packed, input| packed << 16 | convert(opcode, *input)),
        ("prmt", _) => (0..4).fold(0, |result, n| {
            let selector = inputs[2] >> (4 * n);
            let byte = (inputs[1] << 32 | inputs[0] & mask(32)) >> (8 * (selector & 7)) & 0xff;
            result | if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff } << (8 * n)
        }),
        (_, Some(format)) => (0..width(kind).unwrap()).step_by(format.bits() as usize).fold(0, |packed, shift| {
            let lane = [0, 1, 2].map(|n| inputs.get(n).map_or(0, |input| input >> shift & mask(format.bits())));
            packed | float(opcode, format, lane) << shift
        }),
        _ => integer(opcode, kind, inputs, carry),
    }
}

fn holds(comparison: &str, order: Option<Ordering>) -> u128 {
    let Some(order) = order else { return u128::from(comparison == "nan" || comparison.ends_with('u')) };
    u128::from(match comparison.trim_end_matches('u') {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" | "lo" => order.is_lt(),
        "le" | "ls" => order.is_le(),
        "gt" | "hi" => order.is_gt(),
        "ge" | "hs" => order.is_ge(),
        "num" => true,
        "nan" => false,
        _ => panic!("unknown comparison {comparison}"),
    })
}

fn integer(opcode: &[String], kind: &str, inputs: &[u128], carry: &mut bool) -> u128 {
    let bits = width(kind).expect(kind);
    let a = extend(inputs[0], kind) as i128;
    let b = extend(inputs[inputs.len().min(2) - 1], kind) as i128;
    let count = |n: usize| inputs[n] as u32;
    let name = opcode[0].as_str();
    let mut sum = |a: i128, b: i128, sign: i128| {
        let unsigned = |value: i128| value & mask(bits) as i128;
        let total = unsigned(a) + sign * (unsigned(b) + i128::from(name.ends_with('c') && *carry));
        if has(opcode, "cc") {
            *carry = total != unsigned(total);
        }
        total
    };
    let product = || a.wrapping_mul(b) >> if has(opcode, "hi") { bits } else { 0 };
    (match name {
        "add" | "addc" => sum(a, b, 1),
        "sub" | "subc" => sum(a, b, -1),
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "setp" => return holds(&opcode[1], Some(a.cmp(&b))),
        "shl" => a << count(1).min(bits),
        "shr" => a >> count(1).min(bits),
        "shf" => {
            let count = if has(opcode, "wrap") { count(2) % 32 } else { count(2).min(32) };
            (b << 32 | a) >> if has(opcode, "l") { 32 - count } else { count }
        }
        "not" => !a,
        "neg" => -a,
        "abs" => a.abs(),
        "min" => a.min(b),
        "max" => a.max(b),
        "mul" => product(),
        "mad" => product().wrapping_add(inputs[2] as i128),
        "div" => a / b,
        "rem" => a % b,
        "clz" => (a.leading_zeros() + bits - 128).into(),
        "bfe" if kind.starts_with('s') => return sign_extend((a >> count(1)) as u128, count(2)),
        "bfe" => a >> count(1) & mask(count(2)) as i128,
        "bfi" => b ^ (b ^ a << count(2)) & (mask(count(3)) << count(2)) as i128,
        _ => panic!("unknown instruction {opcode:?}"),
    }) as u128
}

fn float(opcode: &[String], format: Format, inputs: [u128; 3]) -> u128 {
    assert!(!["ftz", "approx", "rz", "rm", "rp"].iter().any(|part| has(opcode, part)), "{opcode:?} is inexact");
    let [a, b, _] = inputs.map(|bits| format.decode(bits));
    // A double has over twice the precision of the other formats, so rounding its result again changes nothing.
    format.encode(match opcode[0].as_str() {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "rcp" => 1.0 / a,
        "sqrt" => a.sqrt(),
        "neg" => -a,
        "abs" => a.abs(),
        "copysign" => b.copysign(a),
        "fma" => return format.fused(inputs),
        "setp" => return holds(&opcode[1], a.partial_cmp(&b)),
        "min" | "max" if a.is_nan() || b.is_nan() => {
            if has(opcode, "NaN") {
                f64::NAN
            } else if a.is_nan() {
                b
            } else {
                a
            }
        }
        "min" => std::cmp::min_by(a, b, f64::total_cmp),
        "max" => std::cmp::max_by(a, b, f64::total_cmp),
        _ => panic!("unknown instruction {opcode:?}"),
    })
}

fn convert(opcode: &[String], input: u128) -> u128 {
    let [.., to, from] = opcode else { unreachable!() };
    let input = extend(input, from);
    let mode = if opcode.len() > 3 { opcode[1].as_str() } else { "rn" };
    let Some(source) = format(from) else {
        assert_eq!(mode, "rn");
        let integer = input as i128;
        return format(to).map_or(extend(input, to), |to| to.round(integer < 0, integer.unsigned_abs(), 0));
    };
    let value = source.decode(input);
    let value = match mode {
        "rn" => value,
        "rzi" => value.trunc(),
        "rmi" => value.floor(),
        "rpi" => value.ceil(),
        "rni" => value.round_ties_even(),
        _ => panic!("unknown instruction {opcode:?}"),
    };
    format(to).map(|to| to.encode(value)).unwrap_or_else(|| {
        let least = if to.starts_with('s') { -1 << (width(to).unwrap() - 1) } else { 0 };
        (value as i128).clamp(least, least + mask(width(to).unwrap()) as i128) as u128
    })
}
