/// Rust cannot declare a variable in shared memory.
mod dynamic_shared {
    core::arch::global_asm!(".extern .shared .align 128 .b8 __ptxshim_dynamic_shared[];");

    #[inline(always)]
    pub fn start() -> *mut u8 {
        let start: *mut u8;
        unsafe {
            core::arch::asm!("cvta.shared.u64 {}, __ptxshim_dynamic_shared;", out(reg64) start, options(pure, nomem, nostack));
        }
        start
    }
}
