//! Has the driver encode a tensor map.

use crate::execution::machine::{Im2col, Swizzle, TensorElement, TensorMap};
use cudarc::driver::result::DriverError;
use cudarc::driver::sys;

pub fn encode_map(map: &TensorMap) -> Result<[u8; 128], DriverError> {
    use sys::{CUtensorMapDataType as Type, CUtensorMapFloatOOBfill as Fill, CUtensorMapSwizzle as Pattern};
    let element = match map.element {
        TensorElement::U8 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT8,
        TensorElement::U16 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        TensorElement::U32 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        TensorElement::S32 => Type::CU_TENSOR_MAP_DATA_TYPE_INT32,
        TensorElement::U64 => Type::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        TensorElement::S64 => Type::CU_TENSOR_MAP_DATA_TYPE_INT64,
        TensorElement::F16 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        TensorElement::F32 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        TensorElement::F64 => Type::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        TensorElement::Bf16 => Type::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    };
    let swizzle = match map.swizzle {
        Swizzle::None => Pattern::CU_TENSOR_MAP_SWIZZLE_NONE,
        Swizzle::Bytes32 => Pattern::CU_TENSOR_MAP_SWIZZLE_32B,
        Swizzle::Bytes64 => Pattern::CU_TENSOR_MAP_SWIZZLE_64B,
        Swizzle::Bytes128 => Pattern::CU_TENSOR_MAP_SWIZZLE_128B,
    };
    let fill = match map.fills_with_nan {
        true => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
        false => Fill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    };
    let (sizes, strides, box_sizes, steps): (Vec<u64>, Vec<u64>, Vec<u32>, Vec<u32>) =
        map.axes.iter().map(|axis| (u64::from(axis.size), axis.stride, axis.box_size, axis.step)).collect();
    let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
    let (rank, address) = (map.axes.len() as u32, std::ptr::without_provenance_mut(map.address as usize));
    let interleave = sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE;
    let promotion = sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE;
    // SAFETY: the arrays outlive the call, and each has an entry for every axis that the driver reads.
    unsafe {
        match &map.im2col {
            None => sys::cuTensorMapEncodeTiled(
                &mut encoded,
                element,
                rank,
                address,
                sizes.as_ptr(),
                strides[1..].as_ptr(),
                box_sizes.as_ptr(),
                steps.as_ptr(),
                interleave,
                swizzle,
                promotion,
                fill,
            ),
            Some(Im2col { pixels, corners }) => {
                let (lower, upper): (Vec<i32>, Vec<i32>) =
                    corners.iter().map(|[lower, upper]| (i32::from(*lower), i32::from(*upper))).collect();
                sys::cuTensorMapEncodeIm2col(
                    &mut encoded,
                    element,
                    rank,
                    address,
                    sizes.as_ptr(),
                    strides[1..].as_ptr(),
                    lower.as_ptr(),
                    upper.as_ptr(),
                    box_sizes[0],
                    *pixels,
                    steps.as_ptr(),
                    interleave,
                    swizzle,
                    promotion,
                    fill,
                )
            }
        }
    }
    .result()?;
    Ok(std::array::from_fn(|index| encoded.opaque[index / 8].to_le_bytes()[index % 8]))
}
