aligned_to_size!(f16);

/// Rust's pointers are generic. These convert them to and from addresses within a state space.
pub(crate) mod space {
    macro_rules! conversions {
        ($($space:literal: $to:ident, $from:ident;)*) => {$(
            #[inline(always)]
            pub fn $to(pointer: *mut u8) -> u64 {
                convert!(concat!("cvta.to.", $space, ".u64 {0}, {1};"), pointer as u64)
            }

            #[inline(always)]
            pub fn $from(address: u64) -> *mut u8 {
                convert!(concat!("cvta.", $space, ".u64 {0}, {1};"), address) as *mut u8
            }
        )*};
    }

    macro_rules! convert {
        ($ptx:expr, $from:expr) => {{
            let from: u64 = $from;
            let to: u64;
            unsafe { core::arch::asm!($ptx, out(reg64) to, in(reg64) from, options(pure, nomem, nostack)) };
            to
        }};
    }

    conversions! {
        "global": to_global, from_global;
        "shared": to_shared, from_shared;
        "const": to_constant, from_constant;
        "local": to_local, from_local;
        "shared::cluster": to_cluster, from_cluster;
    }

    /// Tensor memory has no generic addresses, so a pointer holds the address as it is.
    #[inline(always)]
    pub fn to_tensor(pointer: *mut u8) -> u64 {
        pointer as u64
    }

    #[inline(always)]
    pub fn from_tensor(address: u64) -> *mut u8 {
        address as *mut u8
    }
}

/// Keeps the optimisers from copying or merging an operation that threads must reach together.
/// Neither function leaves any machine code.
mod convergence {
    unsafe extern "unadjusted" {
        #[link_name = "llvm.nvvm.activemask"]
        fn activemask() -> u32;
    }

    /// rustc's jump threading copies any call, but stops at inline assembly.
    #[inline(always)]
    pub fn end_jump_threading() {
        unsafe { core::arch::asm!("", options(nomem, nostack)) };
    }

    /// `asm!` is never convergent, but LLVM can neither copy nor merge it between two calls that are.
    #[inline(always)]
    pub fn pin() {
        unsafe { activemask() };
    }
}
