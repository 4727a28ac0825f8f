//! The tensor map of a buffer, before the buffer has an address.

use super::{Buffer, ElementType};
use crate::execution::machine::{Swizzle, TensorAxis, TensorElement, TensorMap};
use serde::{Deserialize, Serialize};

/// The shapes list the outermost dimension first, as a buffer does.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tiling {
    element: ElementType,
    shape: Vec<u32>,
    box_shape: Vec<u32>,
    /// The bytes that the swizzle spans, or 0 for none.
    swizzle: u32,
}

impl Tiling {
    /// An error completes "the tensor map …".
    pub fn new(tensor: &Buffer, box_shape: &[u32], swizzle: u32) -> Result<Self, String> {
        if box_shape.len() != tensor.shape().len() {
            return Err(format!("must have a box with as many dimensions as {}", tensor.type_name()));
        }
        if ![0, 32, 64, 128].contains(&swizzle) {
            return Err("must have a swizzle of 32, 64 or 128 bytes, or none".into());
        }
        // Only an empty buffer can have a longer dimension, and its map is invalid anyway.
        let shape = tensor.shape().iter().map(|length| u32::try_from(*length).unwrap_or(0)).collect();
        let tiling = Self { element: tensor.element(), shape, box_shape: box_shape.to_vec(), swizzle };
        tiling.at(0).encode().map(|_| tiling)
    }

    pub fn at(&self, address: u64) -> TensorMap {
        let element = match self.element {
            ElementType::Bool | ElementType::U8 | ElementType::I8 | ElementType::E4m3 | ElementType::E5m2 => {
                TensorElement::U8
            }
            ElementType::U16 | ElementType::I16 => TensorElement::U16,
            ElementType::U32 => TensorElement::U32,
            ElementType::I32 => TensorElement::S32,
            ElementType::U64 => TensorElement::U64,
            ElementType::I64 => TensorElement::S64,
            ElementType::F16 => TensorElement::F16,
            ElementType::Bf16 => TensorElement::Bf16,
            ElementType::F32 => TensorElement::F32,
            ElementType::F64 => TensorElement::F64,
        };
        let (mut axes, mut stride) = (Vec::new(), self.element.size() as u64);
        for (&size, &box_size) in self.shape.iter().zip(&self.box_shape).rev() {
            axes.push(TensorAxis { size, stride, box_size, step: 1 });
            stride = stride.saturating_mul(size.into());
        }
        TensorMap {
            address,
            element,
            axes,
            swizzle: self.swizzle.to_string().parse().unwrap_or(Swizzle::None),
            fills_with_nan: false,
            im2col: None,
        }
    }
}
