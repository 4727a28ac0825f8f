//! The map of the addresses that validation hands out. The evaluator's and the machine's stacks lie in the gaps.

use crate::execution::machine::{Fill, Object, Space};
use std::ops::Range;

/// The spaces that a made-up pointer can point into.
const SPACES: [Space; 4] = [Space::Global, Space::Shared, Space::Const, Space::Local];

/// The distance between parameters, which have addresses so that they can be made up as memory is.
const PARAMETER_STRIDE: u64 = 1 << 20;
const PARAMETERS: Range<u64> = 0x0f00_0000_0000..0x0f01_0000_0000;

/// A range of generic addresses in a space. Windows are used below 2 GiB only, since code keeps shared addresses in
/// signed 32-bit integers.
fn zone(space: Space, global: Range<u64>, windowed: Range<u64>) -> Range<u64> {
    match space {
        Space::Global => global,
        _ => space.window() + windowed.start..space.window() + windowed.end,
    }
}

/// The zone that made-up pointers point into. It is so large that two of them never reach the same bytes by chance.
pub fn input(space: Space) -> Range<u64> {
    zone(space, 0x1000_0000_0000..0x7000_0000_0000, 0x6000_0000..0x7000_0000)
}

/// The zone for the variables and functions that the PTX has too. They have one address on both sides.
pub fn common(space: Space) -> Range<u64> {
    zone(space, 0x7a00_0000_0000..0x7b00_0000_0000, 0x0010_0000..0x1000_0000)
}

/// The zone for the globals that the optimiser removed, split or renamed.
pub fn private(space: Space) -> Range<u64> {
    zone(space, 0x7c00_0000_0000..0x7d00_0000_0000, 0x1000_0000..0x2000_0000)
}

pub fn parameter(index: usize) -> u64 {
    PARAMETERS.start + index as u64 * PARAMETER_STRIDE
}

/// The index of the parameter that the address is in, and the offset within it.
pub fn in_parameter(address: u64) -> Option<(usize, u64)> {
    let offset = PARAMETERS.contains(&address).then(|| address - PARAMETERS.start)?;
    Some(((offset / PARAMETER_STRIDE) as usize, offset % PARAMETER_STRIDE))
}

/// Whether the byte has this address on both sides, and outlives the function.
pub fn is_observable(address: u64) -> bool {
    input(Space::of(address)).contains(&address) || common(Space::of(address)).contains(&address)
}

/// Whether the address is that of an object which the PTX keeps elsewhere, or does not have.
pub fn is_private(address: u64) -> bool {
    let space = Space::of(address);
    private(space).contains(&address) || (space == Space::Local && !is_observable(address))
}

pub fn input_objects() -> impl Iterator<Item = Object> {
    let ranges = SPACES.into_iter().map(input).chain([PARAMETERS]);
    ranges.map(|range| Object {
        start: range.start,
        size: range.end - range.start,
        fill: Fill::Input,
        is_read_only: Space::of(range.start) == Space::Const,
    })
}
