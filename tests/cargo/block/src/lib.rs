//! A dependency that knows nothing of ptxshim.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx;
use core::sync::atomic::{AtomicU32, Ordering};

pub fn thread() -> usize {
    unsafe { nvptx::_thread_idx_x() as usize }
}

#[inline(never)]
fn meet() {
    unsafe { nvptx::_syncthreads() }
}

/// Has the first thread fill `cell` for all. rustc alone copies the barrier into both arms of the two tests.
pub unsafe fn broadcast(cell: *mut u32, value: u32) -> u32 {
    let is_leader = thread() == 0;
    unsafe {
        if is_leader {
            cell.write_volatile(value);
        }
        meet();
        if is_leader { value } else { cell.read_volatile() }
    }
}

pub fn publish(total: &AtomicU32, value: u32) -> u32 {
    total.fetch_add(value, Ordering::AcqRel)
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn number(values: *mut u32) {
    unsafe { *values.add(thread()) = thread() as u32 };
}
