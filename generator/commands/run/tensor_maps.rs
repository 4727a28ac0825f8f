//! The tensor maps of a behaviour test. A map holds its tensor's address, and the driver and the machine each have their
//! own encoding, so it is written only once a launch has its buffers.

use super::bundle::{Launch, TestCase, TestMap};
use super::launch::{Callee, LIST_START, element};
use super::rows::Draw;
use crate::execution::machine::{Im2col, MAP_BYTES, Swizzle, TensorAxis, TensorMap};
use crate::languages::Space;
use crate::shims::spec::{StatedMap, Type};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::str::FromStr;

/// One row's copy of a map. Buffers are given by their positions among the kernel's parameters.
#[derive(Serialize, Deserialize)]
pub struct PlacedMap {
    pub buffer: usize,
    /// The bytes of the buffer that hold the map while the kernel runs. They get their old contents back afterwards.
    pub bytes: Range<usize>,
    pub tensor: usize,
    /// The map, whose address counts from the start of the tensor's buffer.
    map: TensorMap,
}

impl PlacedMap {
    /// The map of a tensor whose buffer starts at this address.
    pub fn at(&self, start: u64) -> TensorMap {
        TensorMap { address: start + self.map.address, ..self.map.clone() }
    }
}

impl TestCase {
    pub fn placed_maps(&self, launch: &Launch) -> Vec<PlacedMap> {
        let list = |name: &str, row: usize| {
            let position = launch.buffers.iter().position(|buffer| buffer.name == name)?;
            Some((position, launch.buffers[position].before.len() / launch.rows.len() * row + LIST_START))
        };
        let place = |(TestMap { pointer, tensor, map }, row): (&TestMap, usize)| {
            let ((buffer, start), (tensor, address)) = (list(pointer, row)?, list(tensor, row)?);
            let map = TensorMap { address: address as u64, ..map.clone() };
            Some(PlacedMap { buffer, bytes: start..start + MAP_BYTES, tensor, map })
        };
        itertools::iproduct!(&self.tensor_maps, 0..launch.rows.len()).filter_map(place).collect()
    }
}

/// Reads the maps that a test states, and checks them against its rows.
pub fn read(callee: Callee, draws: &[Draw]) -> Result<Vec<TestMap>, String> {
    let read = |(pointer, stated): &(String, StatedMap)| {
        let map =
            read_map(callee, draws, pointer, stated).map_err(|why| format!("the tensor map `{pointer}` {why}"))?;
        Ok(TestMap { pointer: pointer.clone(), tensor: stated.of.clone(), map })
    };
    callee.test.tensor_maps.iter().map(read).collect()
}

/// An error completes "the tensor map …".
fn read_map(callee: Callee, draws: &[Draw], pointer: &str, stated: &StatedMap) -> Result<TensorMap, String> {
    let global_pointer = |name: &str| {
        let mut params = callee.params.iter();
        let found = params.position(|param| param.name == name && callee.actual_space(param) == Some(Space::Global));
        found.ok_or_else(|| format!("needs `{name}` to be a parameter that points to global memory"))
    };
    let tensor = global_pointer(pointer).and(global_pointer(&stated.of))?;
    let ty = &callee.params[tensor].ty;
    let known = if let Type::Pointer { pointee, .. } = ty { pointee.ptx().parse().ok() } else { None };
    let kind = known.ok_or_else(|| format!("cannot describe the elements of `{}`", stated.of))?;

    let (shape, mut box_shape) = (numbers::<u32>(&stated.shape)?, numbers::<u32>(&stated.box_shape)?);
    let steps = stated.steps.as_deref().map_or(Ok(vec![1; shape.len()]), numbers)?;
    let im2col = match (stated.corners.as_deref().map(numbers).transpose()?, &box_shape[..]) {
        (None, _) => None,
        (Some(corners), &[channels, pixels]) if corners.len().is_multiple_of(2) => {
            box_shape = vec![1; shape.len()];
            box_shape[0] = channels;
            Some(Im2col { pixels, corners: corners.as_chunks().0.to_vec() })
        }
        _ => return Err("must have pairs of `corners`, and a `box` of channels and pixels".into()),
    };
    if box_shape.len() != shape.len() || steps.len() != shape.len() {
        return Err("must have a `box` and `steps` for each axis of its `shape`".into());
    }
    let element_bytes = element(ty).bytes() as u64;
    let (mut axes, mut stride) = (Vec::new(), element_bytes);
    for (size, box_size, step) in itertools::izip!(shape, box_shape, steps) {
        axes.push(TensorAxis { size, stride, box_size, step });
        stride = stride.saturating_mul(size.into());
    }
    if draws.iter().any(|draw| draw.memories[tensor].before.len() as u64 * element_bytes < stride) {
        return Err(format!("has more elements than a row gives `{}`", stated.of));
    }
    let map = TensorMap { address: 0, element: kind, axes, swizzle: Swizzle::None, fills_with_nan: false, im2col };
    map.encode().map(|_| map)
}

fn numbers<T: FromStr>(list: &str) -> Result<Vec<T>, String> {
    let number = |text: &str| text.parse().map_err(|_| format!("cannot have `{text}` in the list `{list}`"));
    list.split(',').map(str::trim).map(number).collect()
}

#[cfg(test)]
mod tests {
    use crate::shims::spec::ShimFiles;

    fn error(map: &str) -> Option<String> {
        let shim = format!(
            "[[shim]]\nname = 'f'\ndoc = ''\nparams = ['map: *u8', 'data: *u32', 'tile: *shared u32']\nrefuse = ''\n\
             test = {{ rows = ['[0], [i for i in 0..24], [0] ->'], tensor_map.map = {{ {map} }} }}"
        );
        let catalogue = ShimFiles::alone("own.toml", &shim).catalogue().unwrap();
        let plan = crate::commands::run::plan(&catalogue, vec![catalogue.shim("f").unwrap()], 0);
        plan.err().map(|error| error.to_string())
    }

    #[test]
    fn a_map_that_does_not_fit_its_test_is_refused() {
        assert_eq!(error("of = 'data', shape = '4, 3, 2', box = '4, 5', corners = '-1, 0'"), None);
        for (map, expected) in [
            ("of = 'tile', shape = '8', box = '4'", "points to global memory"),
            ("of = 'data', shape = '8, 4', box = '4, 1'", "more elements than a row gives `data`"),
            ("of = 'data', shape = '8, 3', box = '4'", "for each axis of its `shape`"),
            ("of = 'data', shape = '8, x', box = '4, 1'", "cannot have `x`"),
            ("of = 'data', shape = '8, 3', box = '3, 1'", "a multiple of 16 bytes"),
            ("of = 'data', shape = '8, 3', box = '4, 1', corners = '0, 0'", "3 to 5 axes"),
            ("of = 'data', shape = '4, 3, 2', box = '4, 5', corners = '2, -1'", "a pixel in its bounding box"),
        ] {
            assert!(error(map).is_some_and(|error| error.contains(expected)), "{map}: {:?}", error(map));
        }
    }
}
