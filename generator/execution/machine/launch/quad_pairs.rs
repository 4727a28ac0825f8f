//! Volta's `mma.m8n8k4` of `f16`, in which each pair of quads that are 16 lanes apart computes a product of its own.

use super::cluster::{Member, malformed};
use crate::execution::machine::code::{Instruction, Operand};
use crate::execution::machine::multiplication::Multiplication;
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::Word;
use itertools::iproduct;

/// The number of threads that share a product.
const THREADS: usize = 8;

/// The index in a factor of a thread's element. The matrix is held as in [`Multiplication::apply`].
fn factor_index(is_along_depth: bool, thread: usize, element: usize) -> usize {
    if is_along_depth { thread * 4 + element } else { (thread / 4 * 4 + element) * 4 + thread % 4 }
}

/// The index in the sums of a thread's element. A thread holds a row of `f16`, but parts of two rows of `f32`.
fn sum_index(ty: Type, thread: usize, element: usize) -> usize {
    if ty.bits == 16 { thread * 8 + element } else { (thread & 5 | element & 2) * 8 + (element & 5 | thread & 2) }
}

fn packed(element: Type) -> Type {
    Type { lanes: 32 / element.bits, ..element }
}

pub fn multiply(op: &Multiplication, warp: &mut [Member], at: &Instruction) -> Result<(), Stop> {
    let (c_registers, d_registers) = (op.c.bits as usize / 4, op.d.bits as usize / 4);
    if at.inputs.len() != 4 + c_registers || at.outputs.len() != d_registers {
        return Err(malformed());
    }
    for product in 0..4 {
        let lane = |thread: usize| product * 4 + thread % 4 + thread / 4 * 16;
        let read = |registers: &[Operand], ty: Type, index: &dyn Fn(usize, usize) -> usize| {
            let (packed, parts) = (packed(ty), packed(ty).lanes as usize);
            let mut matrix = vec![Word::default(); THREADS * registers.len() * parts];
            for (thread, element) in iproduct!(0..THREADS, 0..registers.len() * parts) {
                let word = warp[lane(thread)].thread.read(registers[element / parts]);
                matrix[index(thread, element)] = packed.lane(word, (element % parts) as u32);
            }
            matrix
        };
        let a = read(&at.inputs[..2], op.a, &|thread, element| factor_index(op.is_along_depth[0], thread, element));
        let b = read(&at.inputs[2..4], op.b, &|thread, element| factor_index(op.is_along_depth[1], thread, element));
        let c = read(&at.inputs[4..], op.c, &|thread, element| sum_index(op.c, thread, element));
        let (sums, packed) = (op.apply(&a, &b, &c), packed(op.d));
        for (thread, (register, operand)) in iproduct!(0..THREADS, at.outputs.iter().enumerate()) {
            let element = |part| register * packed.lanes as usize + part as usize;
            warp[lane(thread)].thread.write(*operand, packed.pack(|part| sums[sum_index(op.d, thread, element(part))]));
        }
    }
    Ok(())
}
