#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::{arch::nvptx, slice};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { nvptx::trap() }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn window_sums(values: *const f32, sums: *mut f32, length: usize, width: usize) {
    let (values, sums) = unsafe { (slice::from_raw_parts(values, length), slice::from_raw_parts_mut(sums, length)) };
    let own = unsafe { nvptx::_thread_idx_x() } as usize;
    sums[own] = values[own..own + width].iter().sum();
    sums[..width].copy_from_slice(&values[length - width..]);
}
