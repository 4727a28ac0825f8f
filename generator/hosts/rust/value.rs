//! LLVM's types, constants and names, as Rust writes them.

use crate::spec::{IrType, Operand, Space};
use std::collections::HashMap;
use std::fmt;

/// Why a body has no translation.
pub type Result<T> = std::result::Result<T, String>;

/// The type of a value inside a body. Integers are unsigned there, whatever the shim's signature says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    Void,
    Bool,
    Int(u32),
    Float(u32),
    /// A vector or a `bfloat`. Rust holds its bits and cannot compute on it.
    Packed(u32),
    /// Rust holds the generic address, whichever space the pointer is in.
    Pointer(Space),
    Struct(Vec<Ty>),
}

impl Ty {
    pub fn of(ty: &IrType) -> Result<Ty> {
        let unknown = || format!("Rust has no type for `{ty}`");
        let bits = || ty.bits().filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128)).ok_or_else(unknown);
        Ok(match ty {
            IrType::Void => Ty::Void,
            IrType::Int(1) => Ty::Bool,
            IrType::Int(_) => Ty::Int(bits()?),
            IrType::Half | IrType::Float | IrType::Double => Ty::Float(bits()?),
            IrType::BFloat | IrType::Vector(..) => Ty::Packed(bits()?),
            IrType::Pointer(number) => Ty::Pointer(Space::from_number(*number).ok_or_else(unknown)?),
            IrType::Struct(fields) => Ty::Struct(fields.iter().map(Ty::of).collect::<Result<_>>()?),
        })
    }

    pub fn parse(text: &str) -> Result<Ty> {
        Ty::of(&text.parse()?)
    }

    /// The width of a number.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Ty::Int(bits) | Ty::Float(bits) | Ty::Packed(bits) => Some(*bits),
            _ => None,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Void => write!(f, "()"),
            Ty::Bool => write!(f, "bool"),
            Ty::Int(bits) | Ty::Packed(bits) => write!(f, "u{bits}"),
            Ty::Float(bits) => write!(f, "f{bits}"),
            Ty::Pointer(_) => write!(f, "*mut u8"),
            Ty::Struct(fields) => write!(f, "{}", tuple(fields.iter().map(Ty::to_string))),
        }
    }
}

/// An operand. Its text needs no parentheses after an operator.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Ty,
    text: String,
    literal: Option<Literal>,
}

#[derive(Clone, Copy, Debug)]
enum Literal {
    Int(u128),
    Float,
}

impl Value {
    pub fn named(ty: Ty, text: String) -> Value {
        Value { ty, text, literal: None }
    }

    fn constant(ty: Ty, text: &str) -> Result<Value> {
        let unknown = || format!("Rust cannot write the constant `{text}` as `{ty}`");
        let zero = matches!(text, "zeroinitializer" | "undef" | "poison");
        let (text, literal) = match &ty {
            Ty::Bool if zero || matches!(text, "false" | "0") => ("false".to_owned(), None),
            Ty::Bool if matches!(text, "true" | "1" | "-1") => ("true".to_owned(), None),
            Ty::Int(bits) | Ty::Packed(bits) => {
                let number = match text.strip_prefix("0xR") {
                    _ if zero => Some(0),
                    Some(hex) => u128::from_str_radix(hex, 16).ok(),
                    None => text.parse::<i128>().map(|number| number as u128).or(text.parse()).ok(),
                };
                let number = number.ok_or_else(unknown)? & (u128::MAX >> (128 - bits));
                (integer(number), Some(Literal::Int(number)))
            }
            Ty::Float(bits) => float(*bits, if zero { "0.0" } else { text }).ok_or_else(unknown)?,
            Ty::Pointer(Space::Generic) if zero || text == "null" => ("core::ptr::null_mut::<u8>()".to_owned(), None),
            Ty::Struct(fields) if zero => {
                let zeros = fields.iter().map(|field| Ok(Value::constant(field.clone(), "poison")?.typed()));
                (tuple(zeros.collect::<Result<Vec<_>>>()?), None)
            }
            _ => return Err(unknown()),
        };
        Ok(Value { ty, text, literal })
    }

    pub fn integer(&self) -> Option<u128> {
        match self.literal {
            Some(Literal::Int(number)) => Some(number),
            _ => None,
        }
    }

    /// For a place that does not tell Rust the type, such as before a method.
    pub fn typed(&self) -> String {
        match self.literal {
            Some(_) if self.text.starts_with('-') => format!("({}_{})", self.text, self.ty),
            Some(_) => format!("{}_{}", self.text, self.ty),
            None => self.text.clone(),
        }
    }

    /// The value of an integer constant, taken as signed.
    pub fn signed_integer(&self) -> Option<i128> {
        let unused = 128 - self.ty.bits()?;
        Some((self.integer()? << unused) as i128 >> unused)
    }

    /// The same bits as a signed integer. Needs parentheses before an operator or a method.
    pub fn signed(&self) -> String {
        let bits = self.ty.bits().unwrap_or_default();
        self.signed_integer().map_or_else(|| format!("{self} as i{bits}"), |number| format!("{number}_i{bits}"))
    }

    /// A pointer's address in its own space, as a `u64`.
    pub fn address(&self) -> String {
        match self.ty {
            Ty::Pointer(space) if space != Space::Generic => format!("space::to_{}({self})", space.name()),
            _ => format!("{self} as u64"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn integer(number: u128) -> String {
    if number < 10_000 { number.to_string() } else { format!("{number:#x}") }
}

/// LLVM writes a `float` that has no short decimal form as the bits of the equal `double`.
fn float(bits: u32, text: &str) -> Option<(String, Option<Literal>)> {
    let from_bits = |pattern: u64| Some((format!("f{bits}::from_bits({pattern:#x})"), None));
    if let Some(hex) = text.strip_prefix("0xH") {
        return from_bits(u64::from_str_radix(hex, 16).ok()?);
    }
    let number = match text.strip_prefix("0x") {
        Some(hex) => f64::from_bits(u64::from_str_radix(hex, 16).ok()?),
        None => text.parse().ok()?,
    };
    let short = (number * 4.0).fract() == 0.0 && number.abs() < 1e6;
    let pattern = number.to_bits();
    match bits {
        64 if !short => from_bits(pattern),
        // A cast may change a NaN's payload.
        32 if number.is_nan() => from_bits((pattern >> 63 << 31) | 0x7f80_0000 | ((pattern >> 29) & 0x7f_ffff)),
        32 if !short => from_bits((number as f32).to_bits().into()),
        _ => number.is_finite().then(|| (format!("{number:?}"), Some(Literal::Float))),
    }
}

/// The Rust names of a body's values.
#[derive(Clone, Default)]
pub struct Names(HashMap<String, String>);

impl Names {
    /// The name for `%local`, which no other value of the body has.
    pub fn of(&mut self, local: &str) -> String {
        let local = local.trim_start_matches('%');
        if let Some(name) = self.0.get(local) {
            return name.clone();
        }
        let name = self.fresh(local);
        self.0.insert(local.to_owned(), name.clone());
        name
    }

    /// The name that a parameter has been given.
    pub fn given(&self, param: &str) -> &str {
        &self.0[param]
    }

    /// A name for a value that the translation adds.
    pub fn temporary(&mut self, hint: &str) -> String {
        let name = self.fresh(hint);
        self.0.insert(format!(" {name}"), name.clone());
        name
    }

    fn fresh(&self, hint: &str) -> String {
        let base = identifier(hint);
        let mut name = base.clone();
        for number in 2.. {
            if !self.0.values().any(|taken| *taken == name) {
                break;
            }
            name = format!("{}_{number}", base.trim_end_matches('_'));
        }
        name
    }

    pub fn value(&mut self, ty: &Ty, text: &str) -> Result<Value> {
        if text.starts_with('%') {
            Ok(Value::named(ty.clone(), self.of(text)))
        } else {
            Value::constant(ty.clone(), text)
        }
    }

    pub fn operand(&mut self, operand: &Operand) -> Result<Value> {
        self.value(&Ty::of(&operand.ty)?, &operand.value)
    }

    pub fn parse(&mut self, ty: &str, text: &str) -> Result<Value> {
        self.value(&Ty::parse(ty)?, text)
    }
}

/// Sorted.
const KEYWORDS: &[&str] = &[
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn", "else",
    "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro", "match", "mod",
    "move", "mut", "override", "priv", "pub", "ref", "return", "self", "static", "struct", "super", "trait", "true",
    "try", "type", "typeof", "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
];

/// The nearest snake-case identifier.
pub fn identifier(text: &str) -> String {
    let parts: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let name = parts.join("_").to_ascii_lowercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { unreserved(&name) } else { format!("v{name}") }
}

/// Raw identifiers would not do for `self` and its like.
pub fn unreserved(name: &str) -> String {
    if KEYWORDS.binary_search(&name).is_ok() { format!("{name}_") } else { name.to_owned() }
}

/// `CpAsync` for `cp_async`.
pub fn camel_case(name: &str) -> String {
    let parts = name.split('_').filter_map(|part| part.split_at_checked(1));
    parts.map(|(first, rest)| first.to_ascii_uppercase() + rest).collect()
}

/// One item as itself, and any other number as a tuple.
pub fn group(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() == 1 { items.remove(0) } else { tuple(items) }
}

pub fn tuple(items: impl IntoIterator<Item = String>) -> String {
    match items.into_iter().collect::<Vec<_>>().as_slice() {
        [one] => format!("({one},)"),
        items => format!("({})", itertools::join(items, ", ")),
    }
}

/// Splits IR at the spaces and commas outside brackets. `ptr addrspace(N)` is one word.
pub fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        match c {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            ' ' | '\t' | ',' if depth == 0 && !text[at..].trim_start().starts_with("addrspace(") => {
                words.extend((start < at).then(|| &text[start..at]));
                start = at + 1;
            }
            _ => {}
        }
    }
    words
}
