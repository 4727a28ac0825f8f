//! Sums an array on the GPU. With `ptxshim` on your `PATH`, and a nightly Rust or `RUSTC_BOOTSTRAP=1`:
//!
//! ```sh
//! cargo build --release   # writes target/nvptx64-nvidia-cuda/release/rust_kernel.ptx
//! ```

#![no_std]
#![feature(abi_ptx, abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics)]
#![allow(internal_features)]

include!(concat!(env!("OUT_DIR"), "/ptxshim.rs"));

const ALL_LANES: u32 = u32::MAX;

/// What the host passes to [`sum`].
#[repr(C)]
pub struct Job {
    pub values: *const u32,
    pub length: u32,
    pub total: *mut u32,
}

ptxshim::assert_device_layout!(Job { values, length, total });

/// Adds the values to `*job.total`.
///
/// # Safety
///
/// The pointers are valid on the GPU, and a block is a whole number of warps.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn sum(job: Job) {
    let index = ptxshim::block_idx_x() * ptxshim::block_dim_x() + ptxshim::thread_idx_x();
    unsafe {
        let value = if index < job.length { *job.values.add(index as usize) } else { 0 };
        // One instruction from sm_80 on, and an emulation before.
        let partial = ptxshim::redux_add_u32(ALL_LANES, value);
        if ptxshim::lane_id() == 0 {
            ptxshim::atomic_add_u32(job.total, partial);
        }
    }
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { ptxshim::trap() }
}
