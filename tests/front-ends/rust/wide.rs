#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { core::arch::nvptx::trap() }
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn modular_product(values: *mut u128, modulus: u64, ratio: *mut f64) {
    let [a, b] = unsafe { &mut *values.cast::<[u128; 2]>() };
    *a = a.checked_mul(*b).expect("the product fits") % u128::from(modulus);
    *b = b.isqrt() / (*a + 1);
    unsafe { *ratio = *a as f64 / *b as f64 };
}
