//! Numbers and constant expressions.

use super::format::Format;
use super::types::{Class, Type};

/// How deep parentheses and signs may nest.
const DEEPEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    Integer(u64),
    /// The bits of a float such as `0f3F800000`.
    Single(u32),
    /// The bits of a double such as `0d3FF0000000000000` or `1.0`.
    Double(u64),
}

impl Literal {
    pub fn parse(tokens: &[&str]) -> Option<Self> {
        match tokens {
            // The lexer splits a decimal number at its exponent's sign.
            [.., mantissa, "+" | "-", _] if mantissa.contains('.') => decimal(&tokens.concat()),
            _ => expression(tokens, 0, 0).and_then(|(value, rest)| rest.is_empty().then_some(value)),
        }
    }

    pub fn integer(tokens: &[&str]) -> Option<u64> {
        if let Self::Integer(value) = Self::parse(tokens)? { Some(value) } else { None }
    }

    /// The literal's bits as an operand of this type, or `None` if it cannot be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match (self, ty.class, ty.width()) {
            (Self::Integer(value), _, 1) => Some((value != 0).into()),
            (Self::Integer(_), Class::Float(_), _) => None,
            (Self::Integer(value), ..) => Some(value),
            (Self::Single(bits), Class::Float(Format::F32) | Class::Bits, 32) => Some(bits.into()),
            (Self::Double(bits), Class::Float(Format::F64) | Class::Bits, 64) => Some(bits),
            (Self::Double(bits), Class::Float(Format::F32), 32) => Some((f64::from_bits(bits) as f32).to_bits().into()),
            _ => None,
        }
    }
}

fn decimal(text: &str) -> Option<Literal> {
    text.parse().ok().map(|value: f64| Literal::Double(value.to_bits()))
}

fn number(word: &str) -> Option<Literal> {
    let digits = word.strip_suffix('U').unwrap_or(word);
    let integer = |digits, radix| u64::from_str_radix(digits, radix).ok().map(Literal::Integer);
    match digits.split_at_checked(2).unwrap_or((digits, "")) {
        _ if word == "WARP_SZ" => Some(Literal::Integer(32)),
        _ if !word.starts_with(|c: char| c.is_ascii_digit()) => None,
        ("0x" | "0X", digits) => integer(digits, 16),
        ("0b" | "0B", digits) => integer(digits, 2),
        ("0f" | "0F", digits) if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Literal::Single),
        ("0d" | "0D", digits) if digits.len() == 16 => u64::from_str_radix(digits, 16).ok().map(Literal::Double),
        _ if word.contains(['.', 'e', 'E']) => decimal(word),
        _ => integer(digits, if word.starts_with('0') { 8 } else { 10 }),
    }
}

type Parsed<'t, 'a> = Option<(Literal, &'t [&'a str])>;

fn primary<'t, 'a>(tokens: &'t [&'a str], depth: usize) -> Parsed<'t, 'a> {
    if depth >= DEEPEST {
        return None;
    }
    let (first, rest) = tokens.split_first()?;
    match *first {
        "(" => expression(rest, 0, depth + 1).and_then(|(value, rest)| Some((value, rest.strip_prefix(&[")"])?))),
        "+" | "-" | "~" => {
            let (value, rest) = primary(rest, depth + 1)?;
            let value = match (*first, value) {
                ("+", _) => value,
                ("-", Literal::Integer(value)) => Literal::Integer(value.wrapping_neg()),
                ("-", Literal::Double(bits)) => Literal::Double(bits ^ Format::F64.sign()),
                ("~", Literal::Integer(value)) => Literal::Integer(!value),
                _ => return None,
            };
            Some((value, rest))
        }
        word => Some((number(word)?, rest)),
    }
}

/// Parses an expression. Only the operators that do not depend on signedness are known, which are those that inline PTX
/// uses for offsets and masks.
fn expression<'t, 'a>(tokens: &'t [&'a str], least_precedence: u8, depth: usize) -> Parsed<'t, 'a> {
    let (mut left, mut tokens) = primary(tokens, depth)?;
    loop {
        let (precedence, operation, rest): (u8, fn(u64, u64) -> u64, _) = match tokens {
            ["*", rest @ ..] => (6, u64::wrapping_mul, rest),
            ["+", rest @ ..] => (5, u64::wrapping_add, rest),
            ["-", rest @ ..] => (5, u64::wrapping_sub, rest),
            ["<", "<", rest @ ..] => (4, |a, b| a.wrapping_shl(b as u32), rest),
            ["&", rest @ ..] => (3, |a, b| a & b, rest),
            ["^", rest @ ..] => (2, |a, b| a ^ b, rest),
            ["|", rest @ ..] => (1, |a, b| a | b, rest),
            _ => return Some((left, tokens)),
        };
        if precedence < least_precedence {
            return Some((left, tokens));
        }
        let (Literal::Integer(a), (Literal::Integer(b), rest)) = (left, expression(rest, precedence + 1, depth + 1)?)
        else {
            return None;
        };
        (left, tokens) = (Literal::Integer(operation(a, b)), rest);
    }
}

/// Splits at the commas outside all brackets.
pub fn comma_separated<'t, 'a>(tokens: &'t [&'a str]) -> impl Iterator<Item = &'t [&'a str]> {
    let mut depth = 0;
    let parts = tokens.split(move |token| {
        depth += i64::from(matches!(*token, "(" | "[" | "{")) - i64::from(matches!(*token, ")" | "]" | "}"));
        depth == 0 && *token == ","
    });
    parts.take(if tokens.is_empty() { 0 } else { usize::MAX })
}
