//! Gives a user's launch its buffers, variables and tensor maps on the GPU, and runs it.

use super::start;
use crate::api::Plan;
use crate::execution::machine::{Swizzle, TensorElement, TensorMap};
use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys;
use serde_bytes::ByteBuf;
use std::ffi::CString;

fn encode_map(map: &TensorMap) -> Result<[u8; 128], DriverError> {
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
    // SAFETY: the arrays outlive the call, and each has an entry for every axis that the driver reads.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut encoded,
            element,
            map.axes.len() as u32,
            std::ptr::without_provenance_mut(map.address as usize),
            sizes.as_ptr(),
            strides[1..].as_ptr(),
            box_sizes.as_ptr(),
            steps.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
            fill,
        )
    }
    .result()?;
    Ok(std::array::from_fn(|index| encoded.opaque[index / 8].to_le_bytes()[index % 8]))
}

/// Runs a planned launch on the GPU, and returns its buffers and then the variables that the plan reads.
///
/// # Safety
///
/// The module must be loaded, and the plan must have been made for it.
pub unsafe fn run(module: sys::CUmodule, plan: &Plan, buffers: Vec<ByteBuf>) -> Result<Vec<ByteBuf>, DriverError> {
    use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    let symbol = |name: &str| CString::new(name).unwrap_or_default();
    // SAFETY: each copy stays within its allocation or variable, and `parameters` points at live values.
    unsafe {
        let variable = |name: &str| {
            let (mut address, mut size) = (0, 0);
            sys::cuModuleGetGlobal_v2(&mut address, &mut size, module, symbol(name).as_ptr())
                .result()
                .map(|()| (address, size))
        };
        let mut regions = Vec::new();
        for bytes in buffers {
            let address = cuda::malloc_sync(bytes.len().max(1))?;
            cuda::memcpy_htod_sync(address, &bytes)?;
            regions.push((address, bytes.len()));
        }
        let addresses = Vec::from_iter(regions.iter().map(|(address, _)| *address));
        for (name, value) in &plan.variables {
            cuda::memcpy_htod_sync(variable(name)?.0, &value.resolved(&addresses, encode_map)?)?;
        }
        for name in &plan.read_variables {
            regions.push(variable(name)?);
        }
        let function = cuda::module::get_function(module, symbol(&plan.symbol))?;
        if plan.geometry.cluster.is_some() {
            cuda::function::set_function_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        let mut values: Vec<Vec<u8>> =
            plan.parameters.iter().map(|value| value.resolved(&addresses, encode_map)).collect::<Result<_, _>>()?;
        let mut parameters = Vec::from_iter(values.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()));
        start(function, &plan.geometry, &mut parameters)?;
        cuda::ctx::synchronize()?;
        let read = |(address, size)| {
            let mut bytes = vec![0; size];
            cuda::memcpy_dtoh_sync(&mut bytes, address).map(|()| ByteBuf::from(bytes))
        };
        regions.into_iter().map(read).collect()
    }
}
