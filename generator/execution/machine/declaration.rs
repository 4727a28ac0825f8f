//! Declarations of variables, parameters and registers, and the bytes of initial values.

use super::format::Format;
use super::literal::{Literal, comma_separated};
use super::memory::Space;
use super::modifiers::state_space;
use super::types::{Class, Type};
use super::value::Byte;
use smallvec::SmallVec;

/// The limit on a variable's size. It is more than any GPU has, and small enough that sums of sizes cannot overflow.
const LARGEST: u64 = 1 << 40;
/// The limit on the number of bytes that a variable's initialiser may spell out.
const LARGEST_INITIAL: usize = 1 << 28;
const MOST_DIMENSIONS: usize = 16;

/// One name of a declaration.
#[derive(Clone)]
pub struct Declared<'t, 'a> {
    pub name: &'a str,
    /// The state space, or `None` for a register.
    pub space: Option<Space>,
    pub is_extern: bool,
    pub ty: Type,
    pub align: u64,
    /// The array's lengths, outermost first, with a vector's length last. The first is 0 for `[]`.
    pub dimensions: SmallVec<[u64; 2]>,
    /// The number of registers in a parameterised declaration such as `%r<4>`.
    pub family: Option<u64>,
    pub initializer: &'t [&'a str],
}

/// Reads each name of a declaration such as `.global .align 4 .b8 a[4] = {1}, b`.
pub fn declared<'t, 'a>(mut tokens: &'t [&'a str]) -> Option<Vec<Declared<'t, 'a>>> {
    let (mut space, mut is_extern, mut ty, mut align, mut vector) = (None, false, None, None, None);
    // What follows `.ptr` describes the memory that a parameter points to.
    let mut is_pointee = false;
    while let [word, rest @ ..] = tokens
        && word.starts_with('.')
    {
        tokens = rest;
        for part in word.split('.').skip(1) {
            match part {
                "extern" => is_extern = true,
                "visible" | "weak" | "common" => {}
                "attribute" => tokens = tokens.strip_prefix(&["(", ".managed", ")"])?,
                "ptr" => is_pointee = true,
                "reg" => space = Some(None),
                "v2" | "v4" | "v8" => vector = part[1..].parse::<u64>().ok(),
                "align" => {
                    let bytes =
                        Literal::integer(tokens.get(..1)?).filter(|it| it.is_power_of_two() && *it < 1 << 24)?;
                    align = if is_pointee { align } else { Some(bytes) };
                    tokens = &tokens[1..];
                }
                // These are handles, which only opaque instructions use.
                "texref" | "samplerref" | "surfref" => ty = Some(Type::U64),
                _ if is_pointee => _ = state_space(part)?,
                _ => match state_space(part) {
                    Some(named) => space = Some(Some(named)),
                    None => ty = Some(Type::parse(part)?),
                },
            }
        }
    }
    let (space, ty) = (space?, ty?);
    let align = align.unwrap_or(0).max(ty.bytes() * vector.unwrap_or(1));
    let one = |tokens: &'t [&'a str]| {
        let (name, mut rest) = tokens.split_first()?;
        let (mut dimensions, mut family) = (SmallVec::new(), None);
        while let ["[", inside @ ..] = rest {
            if dimensions.len() >= MOST_DIMENSIONS {
                return None;
            }
            let end = inside.iter().position(|token| *token == "]")?;
            dimensions.push(if end == 0 { 0 } else { Literal::integer(&inside[..end])? });
            rest = &inside[end + 1..];
        }
        dimensions.extend(vector);
        let initializer = match rest {
            [] => rest,
            ["=", value @ ..] => value,
            ["<", count @ .., ">"] => {
                family = Some(Literal::integer(count)?);
                &[]
            }
            _ => return None,
        };
        if dimensions.first() == Some(&0)
            && let ["{", elements @ .., "}"] = initializer
        {
            dimensions[0] = comma_separated(elements).count() as u64;
        }
        dimensions
            .iter()
            .try_fold(ty.bytes(), |size, it: &u64| size.checked_mul(*it.max(&1)).filter(|it| *it <= LARGEST))?;
        Some(Declared { name, space, is_extern, ty, align, dimensions, family, initializer })
    };
    comma_separated(tokens).map(one).collect()
}

/// Gives a variable's space and generic address. A function's address counts as global.
pub type Lookup<'l> = &'l dyn Fn(&str) -> Option<(Space, u64)>;

impl Declared<'_, '_> {
    pub fn size(&self) -> u64 {
        self.ty.bytes() * self.dimensions.iter().product::<u64>()
    }

    /// The bytes of the initial value as ptxas lays them out, without the zeros that follow.
    pub fn initial_bytes(&self, lookup: Lookup) -> Result<Vec<Byte>, String> {
        let mut bytes = Vec::new();
        if !self.initializer.is_empty() {
            self.append(&mut bytes, self.initializer, &self.dimensions, lookup)?;
        }
        Ok(bytes)
    }

    fn append(&self, bytes: &mut Vec<Byte>, value: &[&str], dimensions: &[u64], lookup: Lookup) -> Result<(), String> {
        let unreadable = || format!("cannot read `{}` in its initial value", value[..value.len().min(12)].concat());
        match (value, dimensions) {
            (["{", elements @ .., "}"], [length, inner @ ..])
                if comma_separated(elements).count() as u64 <= *length =>
            {
                // ptxas does not pad an inner list that is too short.
                comma_separated(elements).try_for_each(|element| self.append(bytes, element, inner, lookup))
            }
            (_, []) if bytes.len() < LARGEST_INITIAL => {
                let bits = element(value, self.ty, lookup).ok_or_else(unreadable)?;
                bytes.extend(
                    u128::from(bits).to_le_bytes()[..self.ty.bytes() as usize].iter().map(|byte| Byte::exact(*byte)),
                );
                Ok(())
            }
            _ => Err(unreadable()),
        }
    }
}

fn element(tokens: &[&str], ty: Type, lookup: Lookup) -> Option<u64> {
    if let [byte_mask, "(", value @ .., ")"] = tokens
        && let Some(byte_mask) = Literal::integer(&[byte_mask])
    {
        let value = Literal::integer(value).or_else(|| address(value, lookup))?;
        return (value & byte_mask).checked_shr(byte_mask.trailing_zeros());
    }
    let Some(literal) = Literal::parse(tokens) else { return address(tokens, lookup) };
    match (literal, ty.class, ty.width()) {
        (Literal::Single(bits), Class::Float(Format::F64), _) => Some(bits.into()),
        // ptxas silently accepts a float of the wrong size.
        (Literal::Single(bits), Class::Bits, _) => Some(bits.into()),
        (Literal::Double(bits), Class::Bits, 32) => Some((f64::from_bits(bits) as f32).to_bits().into()),
        (Literal::Double(bits), Class::Bits, _) => Some(bits),
        _ => literal.bits(ty),
    }
}

/// Evaluates an address such as `generic(x)+4`, or `x+4` in the variable's own space.
fn address(tokens: &[&str], lookup: Lookup) -> Option<u64> {
    let (start, offset) = match tokens {
        ["generic", "(", name, ")", offset @ ..] => (lookup(name)?.1, offset),
        [name, offset @ ..] => (lookup(name).map(|(space, generic)| generic.wrapping_sub(space.window()))?, offset),
        [] => return None,
    };
    Some(start.wrapping_add(displacement(offset)?))
}

/// Reads what follows a name in an address: nothing, `+4` or `+-4`.
pub fn displacement(tokens: &[&str]) -> Option<u64> {
    match tokens {
        [] => Some(0),
        ["+" | "-", ..] => Literal::integer(tokens),
        _ => None,
    }
}
