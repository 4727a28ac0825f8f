#![no_std]
#![feature(abi_ptx, abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics)]
#![allow(internal_features)]

include!(concat!(env!("OUT_DIR"), "/ptxshim.rs"));

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { ptxshim::trap() }
}

/// Adds `count` values to `*total`, with one atomic for each block.
///
/// # Safety
///
/// The pointers are valid on the GPU, and a block is a whole number of warps.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn reduce(values: *const u32, count: u32, total: *mut u32) {
    let (thread, threads) = (ptxshim::thread_idx_x(), ptxshim::block_dim_x());
    let index = ptxshim::block_idx_x() * threads + thread;
    unsafe {
        let partial = ptxshim::shared_memory::<128>().cast::<u32>();
        let of_warp = ptxshim::redux_add_u32(!0, if index < count { *values.add(index as usize) } else { 0 });
        if thread % 32 == 0 {
            *partial.add(thread as usize / 32) = of_warp;
        }
        ptxshim::sync_threads();
        if thread < 32 {
            let of_block = ptxshim::redux_add_u32(!0, if thread < threads / 32 { *partial.add(thread as usize) } else { 0 });
            if thread == 0 {
                ptxshim::atomic_add_u32(total, of_block);
            }
        }
    }
}
