//! Lets pointer parameters lead to the same memory, where the IR allows it.

use super::events::Draw;
use super::input::{Input, Style};
use super::regions;
use crate::execution::edges::random::pick;
use crate::execution::eval::{Integer, Promises};
use crate::languages::ir::{Function, Type};

/// A parameter with one of these attributes has memory that no other reaches.
const EXCLUSIVE: [&str; 3] = ["noalias", "byval", "sret"];

/// The distances between two pointers that overlap, before they are aligned.
const DISTANCES: [u64; 4] = [0, 0, 8, 16];

/// The type of the parameter at this address, if it is a pointer that may alias others.
fn aliasing_parameter(function: &Function, address: u64) -> Option<&Type> {
    let parameter = function.parameters.get(regions::in_parameter(address)?.0)?;
    let is_exclusive = EXCLUSIVE.iter().any(|attribute| parameter.attributes.has(attribute));
    (matches!(parameter.ty, Type::Pointer(_)) && !is_exclusive).then_some(&parameter.ty)
}

/// Draws the parameter at this address at or just behind an earlier one, if the input is one that does so.
pub fn draw(
    input: &Input,
    function: &Function,
    earlier: &[Draw],
    address: u64,
    promises: &Promises,
) -> Option<Integer> {
    if !input.may_overlap {
        return None;
    }
    let ty = aliasing_parameter(function, address)?;
    let (mut rng, style) = input.source(address);
    let is_alike = |draw: &&Draw| aliasing_parameter(function, draw.key) == Some(ty) && !draw.bits.is_zero();
    let others = Vec::from_iter(earlier.iter().filter(is_alike));
    if others.is_empty() || style == Style::Zeros {
        return None;
    }
    let start = pick(&mut rng, &others).bits.word() + pick(&mut rng, &DISTANCES);
    Some(start.next_multiple_of(promises.align.unwrap_or(1)).into())
}
