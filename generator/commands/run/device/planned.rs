//! Gives a user's launch its buffers, variables and tensor maps on the GPU, and runs it.

use super::start;
use super::tensor_map::encode_map;
use crate::api::Plan;
use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys;
use serde_bytes::ByteBuf;
use std::ffi::CString;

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
