//! Typed arrays in device memory.

use super::element::{Element, ElementType, Number};
use crate::base::error::{Error, Result};
use itertools::Itertools;

/// The limit on one buffer's size, in bytes.
const LARGEST: usize = 512 << 20;

/// An array of numbers in row-major order, which a kernel gets a pointer to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    element: ElementType,
    shape: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl Buffer {
    /// A buffer of one dimension with these values.
    pub fn of<T: Element>(values: &[T]) -> Self {
        let mut bytes = Vec::with_capacity(values.len() * T::TYPE.size());
        values.iter().for_each(|value| value.append_to(&mut bytes));
        Self { element: T::TYPE, shape: vec![values.len()], bytes }
    }

    /// A buffer of zeros. It is an error if it has more than 512 MiB.
    pub fn zeroed(element: ElementType, shape: &[usize]) -> Result<Self> {
        Self::from_bytes(element, shape, vec![0; size_of_array(element, shape)?])
    }

    /// A buffer with these little-endian bytes. This serves the types that Rust lacks, such as `f16`.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: Vec<u8>) -> Result<Self> {
        let size = size_of_array(element, shape)?;
        if size != bytes.len() {
            let name = type_name(element, shape);
            return Err(Error::new(format!("{name} has {size} bytes, but {} are given", bytes.len())));
        }
        Ok(Self { element, shape: shape.to_vec(), bytes })
    }

    /// The type of the elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The length of each dimension, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements' little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The elements. It is an error if they have another type than `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if T::TYPE != self.element {
            return Err(Error::new(format!("the buffer holds {}, not {}", self.element, T::TYPE)));
        }
        Ok(self.bytes.chunks(self.element.size()).map(T::from_bytes).collect())
    }

    pub(crate) fn numbers(&self) -> impl ExactSizeIterator<Item = Number> {
        self.bytes.chunks(self.element.size()).map(|bytes| self.element.decode(bytes))
    }

    /// The type as the command line writes it, such as `f32[4,8]`.
    pub(crate) fn type_name(&self) -> String {
        type_name(self.element, &self.shape)
    }
}

fn type_name(element: ElementType, shape: &[usize]) -> String {
    format!("{element}[{}]", shape.iter().join(","))
}

fn size_of_array(element: ElementType, shape: &[usize]) -> Result<usize> {
    let size = shape.iter().try_fold(element.size(), |size, length| size.checked_mul(*length));
    size.filter(|size| *size <= LARGEST).ok_or_else(|| {
        Error::new(format!("{} is larger than the limit of {} MiB", type_name(element, shape), LARGEST >> 20))
    })
}
