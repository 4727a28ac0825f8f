//! The arithmetic of the tensor cores, on whole matrices.

use super::WARP_SIZE;
use crate::execution::machine::convert::BELOW_TF32;
use crate::execution::machine::float::Clamp;
use crate::execution::machine::format::{Format, NEAREST};
use crate::execution::machine::multiplication::{Multiplication, Shape};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::types::Type;
use crate::execution::machine::value::{Word, mask};
use itertools::iproduct;

/// An element as a number. Every element that is an integer is exact in a double, and so are their sums.
#[derive(Clone, Copy)]
struct Number {
    value: f64,
    /// The exponent of the lowest bit that is set. It is very large for zero, and very small for a subnormal.
    lowest_bit: i32,
    /// The exponent with which the element's format holds it. It is very small for zero.
    exponent: i32,
}

/// The exponent of the format's least normal number.
fn least_exponent(format: Format) -> i32 {
    1 - (format.one() >> format.fraction().count_ones()) as i32
}

impl Number {
    fn new(ty: Type, bits: u64) -> Self {
        let Some(format) = ty.format() else {
            return Self { value: ty.integer(bits) as f64, lowest_bit: 0, exponent: 0 };
        };
        let value = format.to_f64(bits);
        let lowest_bit = match value == 0.0 {
            true => 1 << 20,
            false if !value.is_normal() => -(1 << 16),
            false => libm::ilogb(value) - 52 + (value.to_bits() | 1 << 52).trailing_zeros() as i32,
        };
        let exponent =
            if value == 0.0 { -(1 << 16) } else { libm::ilogb(value).clamp(least_exponent(format), 1 << 16) };
        Self { value, lowest_bit, exponent }
    }
}

/// Clears the uncertainty about the sign of a zero element. That sign makes no difference to a sum, since the sign of a
/// zero sum is uncertain anyway.
fn settled(ty: Type, element: Word) -> Word {
    match ty.format() {
        Some(format) if format.magnitude(element.bits | element.unknown()) == 0 => Word { uncertain: 0, ..element },
        _ => element,
    }
}

/// A row of `a` or a column of `b`.
struct Line {
    numbers: Vec<Number>,
    /// A word that is marked if any of the line's elements is.
    marks: Word,
}

impl Multiplication {
    /// Computes the rows of `d` from the rows of a dense `a`, the columns of `b` and the rows of `c`.
    pub fn apply(&self, a: &[Word], b: &[Word], c: &[Word]) -> Vec<Word> {
        let lines = |matrix: &[Word], ty: Type| {
            let kept = if ty.format() == Some(Format::F32) { !BELOW_TF32 } else { u64::MAX };
            let line = |words: &[Word]| Line {
                numbers: words.iter().map(|word| Number::new(ty, word.bits & kept)).collect(),
                marks: words.iter().fold(Word::default(), |marks, word| marks.depending_on(&[settled(ty, *word)])),
            };
            Vec::from_iter(matrix.chunks(self.shape.depth).map(line))
        };
        let (rows, columns) = (lines(a, self.a), lines(b, self.b));
        let element = |((row, column), addend): ((&Line, &Line), &Word)| {
            let sum = self.sum(&row.numbers, &column.numbers, Number::new(self.c, addend.bits));
            sum.depending_on(&[row.marks, column.marks, settled(self.c, *addend)])
        };
        iproduct!(&rows, &columns).zip(c).map(element).collect()
    }

    fn sum(&self, row: &[Number], column: &[Number], addend: Number) -> Word {
        let (mut sum, mut size, mut lowest_bit) = (addend.value, addend.value.abs(), addend.lowest_bit);
        for (a, b) in row.iter().zip(column) {
            let product = if self.is_xor { (a.value - b.value).abs() } else { a.value * b.value };
            (sum, size) = (sum + product, size + product.abs());
            lowest_bit = lowest_bit.min(a.lowest_bit + b.lowest_bit);
        }
        let Some(format) = self.d.format() else {
            return Word::exact(if self.saturates { self.d.saturate(sum as i128) } else { sum as i64 as u64 });
        };
        // The ISA fixes neither the order nor the rounding, so a sum is certain only if every partial sum is exact. Tensor
        // cores keep fewer bits of the products of 8-bit floats.
        let precision = format.fraction().count_ones().min(if self.a.bits == 8 { 12 } else { 52 });
        let least_normal = least_exponent(format);
        let is_exact =
            size.is_finite() && lowest_bit >= libm::ilogb(size).saturating_sub(precision as i32).max(least_normal);
        let is_in_range = size.is_finite() && libm::ilogb(size) <= 1 - least_normal;
        let result = Clamp::None.apply(format, format.round(sum, NEAREST));
        match is_exact && is_in_range {
            true if sum == 0.0 => Word { uncertain: format.sign(), ..result },
            true => result,
            false if size.is_finite() && format != Format::F64 => {
                Word { uncertain: u64::MAX, ..Word::exact(self.sum_as_hopper(format, row, column, addend)) }
            }
            false => Word { uncertain: u64::MAX, ..result },
        }
    }

    /// Sums finite terms as the tensor cores of sm_90 do, which cut each term to a fixed number of bits below the largest
    /// exponent. Other GPUs keep other numbers of bits.
    fn sum_as_hopper(&self, format: Format, row: &[Number], column: &[Number], addend: Number) -> u64 {
        let kept = if self.a.bits == 8 { 13 } else { 25 };
        let largest = row.iter().zip(column).map(|(a, b)| a.exponent + b.exponent).fold(addend.exponent, i32::max);
        let scale = libm::scalbn(1.0, kept - largest);
        let terms = row.iter().zip(column).map(|(a, b)| a.value * b.value).chain([addend.value]);
        let sum = terms.map(|term| (term * scale).trunc()).fold(0.0, |sum, term| sum + term) / scale;
        if format != Format::F32 || sum.abs() > f32::MAX.into() {
            return format.round(sum, NEAREST);
        }
        let dropped = mask(52 - kept.min(23) as u32);
        format.round(f64::from_bits(sum.to_bits() & !dropped), NEAREST)
    }

    /// The shape in which `a` is given.
    pub fn stored_shape(&self) -> Shape {
        Shape { depth: self.shape.depth >> u32::from(self.is_sparse), ..self.shape }
    }

    /// Puts the given elements of a sparse `a` in their places. `metadata` has a register of each thread, and the
    /// `selector` says which lanes of each quad count.
    ///
    /// A row is cut into chunks of four units, of which two are given. A unit is an element, or a byte of smaller ones,
    /// or half of a `tf32`. Each chunk has four bits of metadata, which are the places of its two units.
    pub fn expand(&self, given: &[Word], metadata: &[Word], selector: usize) -> Result<Vec<Word>, Stop> {
        let (depth, bits) = (self.shape.depth, self.a.bits as usize);
        let unit = bits.clamp(8, 16);
        let chunks = depth * bits / (4 * unit);
        let lanes = chunks / 4;
        if selector >= 4 / lanes {
            return Err(Stop::Fault(format!("has the sparsity selector {selector}, which is out of range")));
        }
        let mut dense = vec![Word::default(); 2 * given.len()];
        for (index, element) in given.iter().enumerate() {
            let (row, bit) = (index / (depth / 2), index % (depth / 2) * bits);
            let (chunk, half) = (bit / (2 * unit), row / 8 % 2);
            let (lane, nibble) = match unit {
                16 => (chunk / 4, half * 4 + chunk % 4),
                _ => (chunk / 8 * 2 + half, chunk % 8),
            };
            let word = metadata[row / 16 * WARP_SIZE + row % 8 * 4 + selector * lanes + lane];
            let places = word.map(|bits| bits >> (4 * nibble) & 15);
            let [first, second] = [places.bits as usize & 3, places.bits as usize >> 2];
            let is_valid = if bits == 32 { first % 2 == 0 && second == first + 1 } else { first != second };
            let place = if (bit / unit).is_multiple_of(2) { first } else { second };
            dense[row * depth + ((chunk * 4 + place) * unit + bit % unit) / bits] =
                if is_valid { element.depending_on(&[places]) } else { Word::garbage(index as u64) };
        }
        Ok(dense)
    }
}
