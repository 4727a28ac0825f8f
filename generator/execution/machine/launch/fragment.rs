//! How the elements of a matrix are spread over the registers of a warp or a warpgroup.

use super::WARP_SIZE;
use super::cluster::{Member, malformed};
use crate::execution::machine::code::Operand;
use crate::execution::machine::multiplication::{Role, Shape};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::Word;

/// The layout of a matrix, as lines of elements. The lines of `b` are its columns, and those of the others their rows.
///
/// The matrix is cut into tiles of eight lines. In a tile, each quad of lanes holds a line, and each lane a `run` of it.
/// A lane's registers take the tiles band by band, and within a band down before across.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The elements that one register holds.
    packed: Type,
    /// The number of lines that each warp holds.
    lines: usize,
    length: usize,
    run: usize,
    /// The height of a band, in tiles.
    band: usize,
    /// Whether the registers hold the transpose of the matrix.
    is_transposed: bool,
}

impl Layout {
    pub fn new(role: Role, Shape { rows, columns, depth }: Shape, element: Type) -> Self {
        let packed = Type { lanes: (32 / element.bits).max(1), ..element };
        // Each warp of a warpgroup holds 16 rows.
        let rows = if rows == 64 { 16 } else { rows };
        // The GPU computes `wmma`'s m8n32 as the transpose of an m32n8.
        let is_turned = (rows, columns) == (8, 32);
        let (lines, length, run) = match role {
            Role::A => (rows, depth, packed.lanes as usize),
            Role::B => (columns, depth, packed.lanes as usize),
            Role::Sums if is_turned => (columns, rows, 2),
            Role::Sums => (rows, columns, 2),
        };
        let band = if role == Role::B && !is_turned { 1 } else { (lines / 8).min(2) };
        Self { packed, lines, length, run, band, is_transposed: role == Role::Sums && is_turned }
    }

    /// The number of registers in which a lane holds its elements once.
    pub fn registers(&self) -> usize {
        self.lines * self.length / WARP_SIZE / self.packed.lanes as usize
    }

    /// The index in the matrix of one element of a thread's register. Further registers repeat the first ones.
    fn index(&self, thread: usize, register: usize, part: u32) -> usize {
        let element = register % self.registers() * self.packed.lanes as usize + part as usize;
        let (warp, lane) = (thread / WARP_SIZE, thread % WARP_SIZE);
        let (tile, across) = (element / self.run, self.length / (4 * self.run));
        let line = warp * self.lines + (tile / (self.band * across) * self.band + tile % self.band) * 8 + lane / 4;
        let place = (tile / self.band % across * 4 + lane % 4) * self.run + element % self.run;
        if self.is_transposed { place * self.lines + line } else { line * self.length + place }
    }

    /// Collects the matrix from the threads' registers.
    pub fn read(&self, threads: &[Member], registers: &[Operand]) -> Result<Vec<Word>, Stop> {
        let registers = registers.get(..self.registers()).ok_or_else(malformed)?;
        let mut matrix = vec![Word::default(); threads.len() / WARP_SIZE * self.lines * self.length];
        for (thread, member) in threads.iter().enumerate() {
            for (register, operand) in registers.iter().enumerate() {
                let word = member.thread.read(*operand);
                for part in 0..self.packed.lanes {
                    matrix[self.index(thread, register, part)] = self.packed.lane(word, part);
                }
            }
        }
        Ok(matrix)
    }

    /// Spreads the matrix over the threads' registers.
    pub fn write(&self, matrix: &[Word], threads: &mut [Member], registers: &[Operand]) {
        for (thread, member) in threads.iter_mut().enumerate() {
            for (register, operand) in registers.iter().enumerate() {
                member.thread.write(*operand, self.packed.pack(|part| matrix[self.index(thread, register, part)]));
            }
        }
    }
}
