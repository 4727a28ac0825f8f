#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx;
use core::fmt::{self, Write};

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().map(i32::from) {
            unsafe { nvptx::vprintf(c"%c".as_ptr().cast(), (&raw const byte).cast()) };
        }
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let _ = writeln!(Console, "{info}");
    unsafe { nvptx::trap() }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn halve(value: *mut u64, index: i32) {
    let old = unsafe { *value };
    assert_eq!(old % 2, 0, "{old:#x} is odd, at index {index:>4}");
    unsafe { *value = old / 2 };
}
