#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::sync::atomic::AtomicU32;

/// Adds `value` times each thread's weight to `total`.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn weigh(weights: &[u32; 64], cell: *mut u32, total: &AtomicU32, value: u32) {
    let value = unsafe { block::broadcast(cell, value) };
    block::publish(total, value * weights[block::thread()]);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::nvptx::trap() }
}
