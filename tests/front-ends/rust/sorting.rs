#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::{arch::nvptx, slice};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { nvptx::trap() }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn sort_and_find(keys: *mut u32, length: usize, wanted: u32, place: *mut usize) {
    let keys = unsafe { slice::from_raw_parts_mut(keys, length) };
    keys.sort_unstable();
    unsafe { *place = keys.binary_search(&wanted).unwrap_or(length) };
}
