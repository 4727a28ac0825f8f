//! Tests that number literals parse to the right bits.

use crate::languages::ir::{Parser, Value};

fn value(text: &str) -> Option<Value> {
    let mut parser = Parser::new(text);
    let operand = parser.typed().ok()?;
    parser.finish().is_ok().then_some(operand.value)
}

#[test]
fn every_spelling_of_a_float_gives_its_bits() {
    let cases = [
        ("half 1.5", 0x3e00),
        ("half 0xH7E01", 0x7e01),
        ("half 0x3E70000000000000", 0x0001),
        ("half 6.552000e+04", 0x7c00),
        ("half -snan(0x5)", 0xfc05),
        ("bfloat 0xR3F80", 0x3f80),
        ("bfloat 3.906250e-03", 0x3b80),
        ("bfloat +qnan", 0x7fc0),
        ("float -0.0", 0x8000_0000),
        ("float 1.000000e-01", 0x3dcc_cccd),
        ("float 0x3FB99999A0000000", 0x3dcc_cccd),
        ("float 0x7FF4000000000000", 0x7fa0_0000),
        ("float f0x3DCCCCCD", 0x3dcc_cccd),
        ("float -inf", 0xff80_0000),
        ("float +nan(0x12)", 0x7fc0_0012),
        ("float -0x1.8p+1", 0xc040_0000),
        ("double 0x1.0p-1074", 1),
        ("double 4.940660e-324", 1),
        ("double 0x10", 0x10),
        ("x86_fp80 0xK3FFF8000000000000000", 0x3fff_8000_0000_0000_0000),
        ("fp128 0xL00000000000000013FFF000000000000", 0x3fff << 112 | 1),
        ("fp128 1.500000e+00", 0x3fff8 << 108),
    ];
    for (text, bits) in cases {
        assert_eq!(value(text), Some(Value::Float(bits)), "{text}");
    }
    for wrong in ["float 1", "float 1e3", "float 0xH3C00", "float 0x3FB999999999999A", "half f0x3F800000", "i32 1.0"] {
        assert_eq!(value(wrong), None, "{wrong}");
    }
}

#[test]
fn an_integer_of_any_width_gives_its_bits() {
    assert_eq!(value("i8 -1"), Some(Value::Int(255)));
    assert_eq!(value("i16 u0x8000"), Some(Value::Int(0x8000)));
    assert_eq!(value("i16 s0x0001"), Some(Value::Int(0xffff)));
    assert_eq!(value("i128 -170141183460469231731687303715884105728"), Some(Value::Int(1 << 127)));
    assert_eq!(value("i130 -2"), Some(Value::WideInt(vec![u64::MAX - 1, u64::MAX, 3])));
    assert_eq!(value("i192 340282366920938463463374607431768211457"), Some(Value::WideInt(vec![1, 0, 1])));
}

#[cfg(feature = "cli")]
#[test]
fn decimals_round_as_llvms_soft_floats_do() {
    use rustc_apfloat::{Float, ieee};
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..5000 {
        let text = format!("{}.{}e{}", rng.i32(-99..99), rng.u32(..100_000), rng.i32(-45..40));
        let (half, bfloat) = (text.parse::<ieee::Half>().unwrap(), text.parse::<ieee::BFloat>().unwrap());
        assert_eq!(value(&format!("half {text}")), Some(Value::Float(half.to_bits())), "{text}");
        assert_eq!(value(&format!("bfloat {text}")), Some(Value::Float(bfloat.to_bits())), "{text}");
    }
}
