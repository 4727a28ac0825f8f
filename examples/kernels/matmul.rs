//! A tiled half-precision matrix product for sm_80 and later. matmul.cu is the same kernel.

#![no_std]
#![feature(abi_ptx, abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics)]
#![allow(internal_features)]

include!(concat!(env!("OUT_DIR"), "/ptxshim.rs"));

const TILE: usize = 128;
const DEPTH: usize = 32;
const TILE_BYTES: usize = TILE * DEPTH * size_of::<f16>();

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe { ptxshim::trap() }
}

/// A `for` loop that is always unrolled, so that the arrays that it indexes stay in registers.
macro_rules! unroll {
    ($index:ident in [$($value:literal),*] $body:block) => {
        $({
            let $index: usize = $value;
            $body
        })*
    };
}

/// Where 16 bytes of a tile's row lie. Swizzling them keeps the rows that are read together in different banks.
fn place(row: usize, chunk: usize) -> usize {
    row * 64 + (chunk ^ (row >> 1 & 3)) * 16
}

#[inline(always)]
unsafe fn fetch(tile: *mut u8, rows: *const f16, k: usize) {
    let thread = ptxshim::thread_idx_x() as usize;
    for half_of_tile in 0..2 {
        let (row, chunk) = (half_of_tile * 64 + thread / 4, thread % 4);
        unsafe {
            let from = rows.add(row * k + chunk * 8).cast_mut().cast();
            ptxshim::cp_async_bypass_l1_shared_global(tile.add(place(row, chunk)), from);
        }
    }
}

#[inline(always)]
unsafe fn fragments(tile: *mut u8, row: usize, chunk: usize) -> [u32; 4] {
    unsafe { ptxshim::ldmatrix_x4_shared(tile.add(place(row, chunk)).cast()).into() }
}

/// `c = a * transpose(b)`, all row-major.
///
/// # Safety
///
/// A block of 256 threads computes 128 by 128 elements, all within the matrices, and `k` is a multiple of 32.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn matmul(a: *const f16, b: *const f16, c: *mut f32, n: u32, k: u32) {
    let [n, k, thread] = [n, k, ptxshim::thread_idx_x()].map(|number| number as usize);
    let [first_row, first_column] = [ptxshim::block_idx_y(), ptxshim::block_idx_x()].map(|at| at as usize * TILE);
    let (lane, top, left) = (thread % 32, thread / 128 * 64, thread / 32 % 4 * 32);
    let mut sums = [[(0.0, 0.0, 0.0, 0.0); 4]; 4];
    unsafe {
        let stages = ptxshim::shared_memory::<{ 4 * TILE_BYTES as u32 }>();
        let stage_of = |step: usize| stages.add(step % 2 * 2 * TILE_BYTES);
        let start_stage = |step: usize| {
            fetch(stage_of(step), a.add(first_row * k + step * DEPTH), k);
            fetch(stage_of(step).add(TILE_BYTES), b.add(first_column * k + step * DEPTH), k);
            ptxshim::cp_async_commit_group();
        };
        start_stage(0);
        for step in 0..k / DEPTH {
            ptxshim::cp_async_wait_group::<0>();
            ptxshim::sync_threads();
            if step + 1 < k / DEPTH {
                start_stage(step + 1);
            }
            unroll!(chunk in [0, 2] {
                let (tile, row) = (stage_of(step).add(TILE_BYTES), left + lane / 16 * 8 + lane % 8);
                let columns = [fragments(tile, row, chunk + lane / 8 % 2), fragments(tile, row + 16, chunk + lane / 8 % 2)];
                unroll!(i in [0, 1, 2, 3] {
                    let [a0, a1, a2, a3] = fragments(stage_of(step), top + i * 16 + lane % 16, chunk + lane / 16);
                    unroll!(j in [0, 1, 2, 3] {
                        let (b0, b1) = (columns[j / 2][j % 2 * 2], columns[j / 2][j % 2 * 2 + 1]);
                        let (c0, c1, c2, c3) = sums[i][j];
                        sums[i][j] = ptxshim::mma_m16n8k16_f16_f32(a0, a1, a2, a3, b0, b1, c0, c1, c2, c3);
                    });
                });
            });
        }

        let c = c.add((first_row + top + lane / 4) * n + first_column + left + lane % 4 * 2);
        unroll!(i in [0, 1, 2, 3] {
            unroll!(j in [0, 1, 2, 3] {
                let (c0, c1, c2, c3) = sums[i][j];
                *c.add(i * 16 * n + j * 8).cast() = [c0, c1];
                *c.add((i * 16 + 8) * n + j * 8).cast() = [c2, c3];
            });
        });
    }
}
