//! Tensor maps, which describe a tensor in global memory and the box of it that one copy moves.
//!
//! A map's 128 bytes are opaque to PTX, so the machine has an encoding of its own. Each field holds the value that
//! `tensormap.replace` takes for it, so a kernel can build a map from zeros, as it can on a GPU.

use super::types::Type;
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub const MAP_BYTES: usize = 128;
pub const MOST_AXES: usize = 5;
/// This bit of the rank marks an im2col map, which keeps its pixels and its corners in place of the box's outer sizes.
const IM2COL_FLAG: u64 = 1 << 31;

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, for a tensor that is not interleaved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorMap {
    /// The generic address of the tensor's first element.
    pub address: u64,
    pub element: TensorElement,
    /// One to five axes. The elements along the first are contiguous.
    pub axes: Vec<TensorAxis>,
    pub swizzle: Swizzle,
    /// Whether a load gives NaNs, and not zeros, for elements outside the tensor.
    pub fills_with_nan: bool,
    pub im2col: Option<Im2col>,
}

/// How a copy walks through a batch of images. The first axis holds a pixel's channels and the last counts the images.
/// The box's size matters only along the first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Im2col {
    /// The number of pixels that one copy moves.
    pub pixels: u32,
    /// For each axis of an image, how far the bounding box starts and ends after the image does.
    pub corners: Vec<[i16; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TensorAxis {
    /// The number of the tensor's elements along the axis.
    pub size: u32,
    /// The distance in bytes between neighbours along the axis. It is ignored for the first axis.
    pub stride: u64,
    /// The number of the tensor's elements that the box spans along the axis.
    pub box_size: u32,
    /// A copy moves one in this many of the elements that the box spans.
    pub step: u32,
}

/// The discriminants are the numbers that `tensormap.replace` takes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::FromRepr, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum TensorElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F64 = 9,
    Bf16,
}

/// How the 16-byte chunks of each row are permuted in shared memory. The variants are named after a row's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::FromRepr)]
pub enum Swizzle {
    #[strum(serialize = "none")]
    None,
    #[strum(serialize = "32")]
    Bytes32,
    #[strum(serialize = "64")]
    Bytes64,
    #[strum(serialize = "128")]
    Bytes128,
}

/// A field of a map, by its name in `tensormap.replace`.
#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    GlobalAddress,
    GlobalStride,
    GlobalDim,
    BoxDim,
    ElementStride,
    Rank,
    Elemtype,
    InterleaveLayout,
    SwizzleMode,
    FillMode,
}

#[derive(Debug, PartialEq, Eq)]
pub enum MapError {
    /// The text completes "the tensor map …".
    Invalid(String),
    /// The map is valid, and has this feature that the machine does not model.
    Unmodelled(&'static str),
}

impl TensorElement {
    pub(super) fn ty(self) -> Type {
        Type::parse(self.into()).expect("each element is named after its type")
    }
}

impl Swizzle {
    /// The length of a row in bytes. Without a swizzle it is that of one chunk.
    pub(super) fn span(self) -> u64 {
        16 << self as u32
    }

    /// Where the byte that would be at this shared address is. The pattern starts `phase` times 128 bytes after an
    /// aligned address.
    pub(super) fn apply(self, address: u64, phase: u64) -> u64 {
        address ^ (address >> 7).wrapping_sub(phase) << 4 & (self.span() - 1)
    }
}

impl Im2col {
    /// The number of bits that the GPU has for each corner and for each offset.
    pub(super) fn bits(&self) -> usize {
        16 / self.corners.len()
    }

    /// The coordinates that lie within the bounding box, for each axis of an image.
    pub(super) fn bounds(&self, axes: &[TensorAxis]) -> Vec<Range<i64>> {
        let range = |([lower, upper], axis): (&[i16; 2], &TensorAxis)| {
            i64::from(*lower)..i64::from(axis.size) + i64::from(*upper)
        };
        self.corners.iter().zip(&axes[1..]).map(range).collect()
    }
}

impl Field {
    /// The bytes of the field, or of its entry with that ordinal. The strides start with that of the second axis.
    pub fn bytes(self, ordinal: usize) -> Option<Range<usize>> {
        let (start, size, count) = match self {
            Self::GlobalAddress => (0, 8, 1),
            Self::GlobalStride => (8, 8, MOST_AXES),
            Self::GlobalDim => (48, 4, MOST_AXES),
            Self::BoxDim => (68, 4, MOST_AXES),
            Self::ElementStride => (88, 4, MOST_AXES),
            Self::Rank => (108, 4, 1),
            Self::Elemtype => (112, 4, 1),
            Self::InterleaveLayout => (116, 4, 1),
            Self::SwizzleMode => (120, 4, 1),
            Self::FillMode => (124, 4, 1),
        };
        (ordinal < count).then(|| start + ordinal * size..start + (ordinal + 1) * size)
    }
}

impl TensorMap {
    /// The bytes that stand for this map on the machine. An error completes "the tensor map …".
    pub fn encode(&self) -> Result<[u8; MAP_BYTES], String> {
        self.check()?;
        let mut bytes = [0; MAP_BYTES];
        let mut set = |field: Field, ordinal: usize, value: u64| {
            let range = field.bytes(ordinal).expect("the number of axes was checked");
            bytes[range.clone()].copy_from_slice(&value.to_le_bytes()[..range.len()]);
        };
        set(Field::GlobalAddress, 0, self.address);
        set(Field::Rank, 0, self.axes.len() as u64 - 1);
        set(Field::Elemtype, 0, self.element as u64);
        set(Field::SwizzleMode, 0, self.swizzle as u64);
        set(Field::FillMode, 0, self.fills_with_nan.into());
        for (index, axis) in self.axes.iter().enumerate() {
            set(Field::GlobalDim, index, axis.size.into());
            set(Field::BoxDim, index, axis.box_size.into());
            set(Field::ElementStride, index, axis.step.into());
            if index > 0 {
                set(Field::GlobalStride, index - 1, axis.stride);
            }
        }
        if let Some(Im2col { pixels, corners }) = &self.im2col {
            set(Field::Rank, 0, (self.axes.len() as u64 - 1) | IM2COL_FLAG);
            set(Field::BoxDim, 1, (*pixels).into());
            for (ordinal, [lower, upper]) in (2..).zip(corners) {
                set(Field::BoxDim, ordinal, u64::from(*lower as u16) | u64::from(*upper as u16) << 16);
            }
        }
        Ok(bytes)
    }

    pub(super) fn decode(bytes: &[u8; MAP_BYTES]) -> Result<Self, MapError> {
        let get = |field: Field, ordinal: usize| {
            let range = field.bytes(ordinal).unwrap_or_default();
            bytes[range].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
        };
        let is_im2col = get(Field::Rank, 0) & IM2COL_FLAG != 0;
        let last_axis = MOST_AXES.min((get(Field::Rank, 0) & !IM2COL_FLAG) as usize);
        let corners = |ordinal: usize| [0, 16].map(|shift| (get(Field::BoxDim, ordinal) >> shift) as i16);
        let axis = |index: usize| TensorAxis {
            size: get(Field::GlobalDim, index) as u32,
            stride: index.checked_sub(1).map_or(0, |ordinal| get(Field::GlobalStride, ordinal)),
            box_size: if is_im2col && index > 0 { 1 } else { get(Field::BoxDim, index) as u32 },
            step: get(Field::ElementStride, index) as u32,
        };
        let element = TensorElement::from_repr(get(Field::Elemtype, 0) as usize);
        let swizzle = Swizzle::from_repr(get(Field::SwizzleMode, 0) as usize);
        let map = Self {
            address: get(Field::GlobalAddress, 0),
            element: element.ok_or(MapError::Unmodelled("elements that are rounded, flushed or packed"))?,
            axes: (0..=last_axis).map(axis).collect(),
            swizzle: swizzle.ok_or(MapError::Unmodelled("a swizzle of 96 bytes"))?,
            fills_with_nan: get(Field::FillMode, 0) != 0,
            im2col: is_im2col.then(|| Im2col {
                pixels: get(Field::BoxDim, 1) as u32,
                corners: (2..=last_axis).map(corners).collect(),
            }),
        };
        if get(Field::InterleaveLayout, 0) != 0 {
            return Err(MapError::Unmodelled("an interleaved layout"));
        }
        map.check().map_err(MapError::Invalid)?;
        if map.axes[0].step == 1 { Ok(map) } else { Err(MapError::Unmodelled("a step along its first axis")) }
    }

    /// The length in bytes of the box along the first axis.
    pub(super) fn row_bytes(&self) -> u64 {
        u64::from(self.axes[0].box_size) * self.element.ty().bytes()
    }

    /// Applies the rules of the driver's functions that encode a map.
    fn check(&self) -> Result<(), String> {
        let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
        require((1..=MOST_AXES).contains(&self.axes.len()), "must have 1 to 5 axes")?;
        require(self.address.is_multiple_of(16), "must have an address that is a multiple of 16")?;
        for (index, axis) in self.axes.iter().enumerate() {
            require(axis.size > 0, "must have no empty axis")?;
            require((1..=256).contains(&axis.box_size), "must have a box of 1 to 256 elements along each axis")?;
            require((1..=8).contains(&axis.step), "must have steps of 1 to 8")?;
            let is_valid = index == 0 || axis.stride.is_multiple_of(16) && axis.stride < 1 << 40;
            require(is_valid, "must have strides that are multiples of 16 bytes, and below 2^40")?;
        }
        if let Some(im2col @ Im2col { pixels, corners }) = &self.im2col {
            require(self.axes.len() >= 3, "must have 3 to 5 axes in im2col mode")?;
            require(
                corners.len() + 2 == self.axes.len(),
                "must have corners for each axis but the first and the last",
            )?;
            require((1..=1024).contains(pixels), "must move 1 to 1,024 pixels")?;
            let limit = 1 << (im2col.bits() - 1);
            let fit = corners.as_flattened().iter().all(|corner| (-limit..limit).contains(&i32::from(*corner)));
            require(fit, &format!("must have corners from -{limit} to {}", limit - 1))?;
            require(!im2col.bounds(&self.axes).iter().any(Range::is_empty), "must have a pixel in its bounding box")?;
        }
        require(self.row_bytes().is_multiple_of(16), "must have a box whose rows are a multiple of 16 bytes")?;
        let fits = self.swizzle == Swizzle::None || self.row_bytes() <= self.swizzle.span();
        require(fits, "must have a box whose rows are no longer than its swizzle")?;
        require(!self.fills_with_nan || self.element.ty().format().is_some(), "must have floats to be filled with NaNs")
    }
}
