//! The CUDA driver, loaded at run time. Only a runner process calls it, since a fault poisons the whole process.

mod planned;
mod tensor_map;

use std::ffi::{CStr, CString, c_void};

use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::tensor_maps::PlacedMap;
use crate::api::Plan;
use crate::languages::{Geometry, Sm};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub sm: Sm,
    /// The newest CUDA version that the driver supports, such as `13.0`.
    pub driver: String,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
}

impl Gpu {
    /// Says why this GPU cannot run code for the target, if it cannot. The driver compiles PTX for any later GPU,
    /// unless it uses one architecture's or family's own instructions.
    pub fn cannot_run(&self, target: Sm) -> Option<String> {
        (!self.sm.can_run(target)).then(|| format!("this GPU cannot run code for {target}"))
    }
}

#[derive(Serialize, Deserialize)]
pub enum Argument {
    Value(ByteBuf),
    Input(ByteBuf),
    /// A buffer that is read back after the launch.
    Output(ByteBuf),
}

pub struct Device {
    module: Option<sys::CUmodule>,
}

fn describe(error: DriverError) -> String {
    let text = |text: Result<&CStr, _>| text.map_or("unknown error".into(), |text| text.to_string_lossy().into_owned());
    format!("{} ({})", text(error.error_string()), text(error.error_name()))
}

impl Device {
    /// Opens the first visible GPU.
    pub fn open() -> Result<(Device, Gpu), String> {
        // SAFETY: loads the driver library, whose initialisers are NVIDIA's.
        if !unsafe { sys::is_culib_present() } {
            return Err("the NVIDIA driver (libcuda) is not installed".into());
        }
        Self::first_gpu().map(|gpu| (Device { module: None }, gpu)).map_err(describe)
    }

    fn first_gpu() -> Result<Gpu, DriverError> {
        use sys::CUdevice_attribute::{
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as SHARED_BYTES,
        };
        cuda::init()?;
        let device = cuda::device::get(0)?;
        let mut version = 0;
        // SAFETY: `device` came from the driver, and its context is retained for the life of the process.
        let (sm, shared_bytes) = unsafe {
            cuda::ctx::set_current(cuda::primary_ctx::retain(device)?)?;
            sys::cuDriverGetVersion(&mut version).result()?;
            let get = |attribute| cuda::device::get_attribute(device, attribute);
            (get(MAJOR)? * 10 + get(MINOR)?, get(SHARED_BYTES)? as usize)
        };
        Ok(Gpu {
            name: cuda::device::get_name(device)?,
            sm: Sm { number: sm as u16, suffix: None },
            driver: format!("{}.{}", version / 1000, version % 1000 / 10),
            shared_bytes,
        })
    }

    /// Loads a cubin, or PTX that ends in a null byte, and unloads the previous module.
    pub fn load(&mut self, image: &[u8], optimises: bool) -> Result<(), String> {
        use sys::CUjit_option::{
            CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_OPTIMIZATION_LEVEL,
        };
        let mut log = [0u8; 4096];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_OPTIMIZATION_LEVEL];
        let mut values =
            [log.as_mut_ptr().cast::<c_void>(), std::ptr::without_provenance_mut(log.len() - 1), std::ptr::null_mut()];
        // The last option, level 0, is given only to turn the optimiser off.
        let count = if optimises { 2 } else { 3 };
        let mut module = std::ptr::null_mut();
        // SAFETY: no launch is running, and the image, the options and the log outlive the call.
        let loaded = unsafe {
            if let Some(old) = self.module.take() {
                cuda::module::unload(old).map_err(describe)?;
            }
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                count,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.result().map_err(|error| format!("{}\n{log}", describe(error)).trim().to_owned())?;
        self.module = Some(module);
        Ok(())
    }

    /// Runs a kernel to its end. Each buffer is followed by `slack` bytes that are never written.
    pub fn launch(
        &self,
        kernel: &str,
        geometry: &Geometry,
        arguments: Vec<Argument>,
        maps: &[PlacedMap],
        slack: usize,
    ) -> Result<Vec<ByteBuf>, String> {
        let module = self.module.ok_or("no module is loaded")?;
        let kernel = CString::new(kernel).map_err(|error| error.to_string())?;
        // SAFETY: the module is loaded. A kernel can harm only this process's device memory.
        unsafe {
            cuda::module::get_function(module, kernel)
                .and_then(|function| run(function, geometry, arguments, maps, slack))
        }
        .map_err(describe)
    }

    /// Runs a user's launch to its end. Returns its buffers, and then the variables that it reads. The memory is never
    /// freed, since the process ends after one such launch.
    pub fn launch_planned(&self, plan: &Plan, buffers: Vec<ByteBuf>) -> Result<Vec<ByteBuf>, String> {
        let module = self.module.ok_or("no module is loaded")?;
        // SAFETY: the module is loaded, and the plan was made for it.
        unsafe { planned::run(module, plan, buffers) }.map_err(describe)
    }
}

unsafe fn run(
    function: sys::CUfunction,
    geometry: &Geometry,
    mut arguments: Vec<Argument>,
    maps: &[PlacedMap],
    slack: usize,
) -> Result<Vec<ByteBuf>, DriverError> {
    let mut addresses = vec![0; arguments.len()];
    let mut parameters = Vec::<*mut c_void>::new();
    // SAFETY: each allocation is at least as long as the bytes copied, and `parameters` points at live values.
    unsafe {
        for (argument, address) in arguments.iter_mut().zip(&mut addresses) {
            parameters.push(match argument {
                Argument::Value(bytes) => bytes.as_mut_ptr().cast(),
                Argument::Input(bytes) | Argument::Output(bytes) => {
                    *address = cuda::malloc_sync(bytes.len() + slack)?;
                    cuda::memcpy_htod_sync(*address, bytes)?;
                    std::ptr::from_mut(address).cast()
                }
            });
        }
        let mut displaced = Vec::new();
        for map in maps {
            let (address, mut bytes) = (addresses[map.buffer] + map.bytes.start as u64, vec![0u8; map.bytes.len()]);
            cuda::memcpy_dtoh_sync(&mut bytes, address)?;
            cuda::memcpy_htod_sync(address, &tensor_map::encode_map(&map.at(addresses[map.tensor]))?)?;
            displaced.push((address, bytes));
        }
        start(function, geometry, &mut parameters)?;
        cuda::ctx::synchronize()?;
        displaced.iter().try_for_each(|(address, bytes)| cuda::memcpy_htod_sync(*address, bytes))?;
        let mut outputs = Vec::new();
        for (argument, address) in arguments.into_iter().zip(addresses).filter(|(_, address)| *address != 0) {
            if let Argument::Output(mut bytes) = argument {
                cuda::memcpy_dtoh_sync(&mut bytes, address)?;
                outputs.push(bytes);
            }
            cuda::free_sync(address)?;
        }
        Ok(outputs)
    }
}

unsafe fn start(
    function: sys::CUfunction,
    geometry: &Geometry,
    parameters: &mut [*mut c_void],
) -> Result<(), DriverError> {
    let Geometry { threads, blocks, cluster, dynamic_shared } = *geometry;
    // SAFETY: the attribute is plain data, and everything that the driver is pointed at outlives the call.
    unsafe {
        // Without this attribute, a launch may have only 48 KB of shared memory.
        let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        cuda::function::set_function_attribute(function, limit, dynamic_shared as i32)?;
        let Some([x, y, z]) = cluster else {
            return cuda::launch_kernel(
                function,
                blocks.into(),
                threads.into(),
                dynamic_shared,
                cuda::stream::null(),
                parameters,
            );
        };
        let mut attribute: sys::CUlaunchAttribute = std::mem::zeroed();
        attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        (attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z) = (x, y, z);
        let config = sys::CUlaunchConfig {
            gridDimX: blocks[0],
            gridDimY: blocks[1],
            gridDimZ: blocks[2],
            blockDimX: threads[0],
            blockDimY: threads[1],
            blockDimZ: threads[2],
            sharedMemBytes: dynamic_shared,
            hStream: cuda::stream::null(),
            attrs: &mut attribute,
            numAttrs: 1,
        };
        sys::cuLaunchKernelEx(&config, function, parameters.as_mut_ptr(), std::ptr::null_mut()).result()
    }
}
