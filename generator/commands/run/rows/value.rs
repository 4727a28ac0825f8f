//! The values of expressions, and the operators and functions on them.

use std::rc::Rc;

use crate::commands::run::format::Format;
use crate::commands::run::format::Number::{self, Float, Int};

#[derive(Clone, Debug, PartialEq)]
pub enum RowValue {
    Number(Number),
    /// A number as the bits of its type, so that a NaN keeps its payload.
    Encoded(Format, u64),
    Bits(u64),
    Pair(Rc<[RowValue; 2]>),
    List(Rc<[RowValue]>),
    Range {
        from: Number,
        to: Number,
        inclusive: bool,
    },
    Any,
    Native,
}

impl From<i128> for RowValue {
    fn from(int: i128) -> Self {
        RowValue::Number(Int(int))
    }
}

impl From<f64> for RowValue {
    fn from(float: f64) -> Self {
        RowValue::Number(Float(float))
    }
}

impl RowValue {
    pub fn number(&self) -> Result<Number, String> {
        let found = match self {
            RowValue::Number(number) => return Ok(*number),
            RowValue::Encoded(format, bits) => return Ok(format.decode(*bits)),
            RowValue::Bits(_) => "`bits(…)`",
            RowValue::Pair(_) => "a pair",
            RowValue::List(_) => "a list",
            RowValue::Range { .. } => "a range",
            RowValue::Any => "`_`",
            RowValue::Native => "`native`",
        };
        Err(format!("{found} stands where a number is needed"))
    }

    pub fn int(&self) -> Result<i128, String> {
        match self.number()? {
            Int(int) => Ok(int),
            Float(float) => Err(format!("{float:?} is a float where an integer is needed")),
        }
    }

    pub fn is_true(&self) -> Result<bool, String> {
        Ok(self.number()?.to_float() != 0.0)
    }

    pub fn items(&self) -> Result<&[RowValue], String> {
        match self {
            RowValue::List(items) => Ok(items),
            RowValue::Pair(halves) => Ok(&halves[..]),
            _ => Err("a list is needed, such as `[1, 2]`".into()),
        }
    }
}

pub fn unary(operator: &str, operand: &RowValue) -> Result<RowValue, String> {
    Ok(match (operator, operand.number()?) {
        ("-", Int(int)) => int.wrapping_neg().into(),
        ("-", Float(float)) => (-float).into(),
        _ => (!operand.int()?).into(),
    })
}

pub fn binary(operator: &str, left: &RowValue, right: &RowValue) -> Result<RowValue, String> {
    let (from, to) = (left.number()?, right.number()?);
    let order = match (from, to) {
        (Int(a), Int(b)) => a.partial_cmp(&b),
        _ => from.to_float().partial_cmp(&to.to_float()),
    };
    let truth = |holds: fn(std::cmp::Ordering) -> bool| i128::from(order.is_some_and(holds));
    Ok(match (operator, from, to) {
        (".." | "..=", ..) => RowValue::Range { from, to, inclusive: operator == "..=" },
        ("==", ..) => truth(|order| order.is_eq()).into(),
        ("!=", ..) => (1 - truth(|order| order.is_eq())).into(),
        ("<", ..) => truth(|order| order.is_lt()).into(),
        ("<=", ..) => truth(|order| order.is_le()).into(),
        (">", ..) => truth(|order| order.is_gt()).into(),
        (">=", ..) => truth(|order| order.is_ge()).into(),
        ("&", ..) => (left.int()? & right.int()?).into(),
        ("|", ..) => (left.int()? | right.int()?).into(),
        ("^", ..) => (left.int()? ^ right.int()?).into(),
        ("<<" | ">>", ..) => match right.int()? {
            distance @ 0..128 if operator == "<<" => (left.int()? << distance).into(),
            distance @ 0..128 => (left.int()? >> distance).into(),
            distance => return Err(format!("cannot shift by {distance}")),
        },
        ("/" | "%", Int(_), Int(0)) => return Err("an integer is divided by zero".into()),
        ("+", Int(a), Int(b)) => a.wrapping_add(b).into(),
        ("-", Int(a), Int(b)) => a.wrapping_sub(b).into(),
        ("*", Int(a), Int(b)) => a.wrapping_mul(b).into(),
        ("/", Int(a), Int(b)) => a.wrapping_div(b).into(),
        ("%", Int(a), Int(b)) => a.wrapping_rem(b).into(),
        ("**", Int(a), Int(b @ 0..128)) if a.checked_pow(b as u32).is_some() => a.pow(b as u32).into(),
        ("+", ..) => (from.to_float() + to.to_float()).into(),
        ("-", ..) => (from.to_float() - to.to_float()).into(),
        ("*", ..) => (from.to_float() * to.to_float()).into(),
        ("/", ..) => (from.to_float() / to.to_float()).into(),
        ("%", ..) => (from.to_float() % to.to_float()).into(),
        _ => from.to_float().powf(to.to_float()).into(),
    })
}

pub fn call(name: &str, arguments: &[RowValue]) -> Result<RowValue, String> {
    let items = match arguments {
        [RowValue::List(items)] => items,
        _ => arguments,
    };
    let fold = |operator, start: i128| items.iter().try_fold(start.into(), |all, item| binary(operator, &all, item));
    let best = |better| {
        let (first, rest) = items.split_first().ok_or_else(|| format!("`{name}` of nothing"))?;
        let pick = |best, item| Ok(if binary(better, item, best)?.is_true()? { item } else { best });
        rest.iter().try_fold(first, pick).cloned()
    };
    match (name, arguments) {
        ("sum", _) => fold("+", 0),
        ("and", _) => fold("&", -1),
        ("or", _) => fold("|", 0),
        ("xor", _) => fold("^", 0),
        ("min", _) => best("<"),
        ("max", _) => best(">"),
        ("low", [RowValue::Pair(halves)]) => Ok(halves[0].clone()),
        ("high", [RowValue::Pair(halves)]) => Ok(halves[1].clone()),
        ("signed", [value, width]) => match width.int()? {
            width @ 1..=128 => Ok((value.int()? << (128 - width) >> (128 - width)).into()),
            width => Err(format!("an integer cannot have {width} bits")),
        },
        (_, [value]) => call_on_number(name, value),
        _ => Err(format!("no function `{name}` takes {} arguments", arguments.len())),
    }
}

fn call_on_number(name: &str, value: &RowValue) -> Result<RowValue, String> {
    let number = value.number()?;
    let float = number.to_float();
    let format = [("f16", Format::F16), ("bf16", Format::BF16), ("f32", Format::F32), ("f64", Format::F64)]
        .into_iter()
        .find_map(|(word, format)| (word == name.trim_start_matches("as_")).then_some(format));
    Ok(match (name, number, format) {
        (_, _, Some(format)) if name.starts_with("as_") => {
            RowValue::Encoded(format, value.int()? as u64 & format.mask())
        }
        (_, _, Some(format)) => match value {
            RowValue::Encoded(held, bits) if *held == format => i128::from(*bits).into(),
            _ => i128::from(format.encode(number)?).into(),
        },
        ("bits", ..) => RowValue::Bits(value.int()? as u64),
        ("popcount", ..) => i128::from((value.int()? as u64).count_ones()).into(),
        ("abs", Int(int), _) => int.wrapping_abs().into(),
        ("abs", ..) => float.abs().into(),
        ("floor", ..) if float.is_finite() && float.abs() < 1e38 => (float.floor() as i128).into(),
        ("floor", ..) => float.into(),
        ("sqrt", ..) => float.sqrt().into(),
        ("exp2", ..) => float.exp2().into(),
        ("log2", ..) => float.log2().into(),
        ("sin", ..) => float.sin().into(),
        ("cos", ..) => float.cos().into(),
        ("tanh", ..) => float.tanh().into(),
        _ => return Err(format!("no function `{name}` takes a number")),
    })
}
