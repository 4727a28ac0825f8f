//! Matrix products of a warp, and the transfers of their fragments.

use super::Lifter;
use super::memory::following;
use super::values::{Value, Width, braces};
use crate::execution::sass::operand::Operand;

const SHAPES: [(&str, [u32; 3]); 15] = [
    ("884", [8, 8, 4]),
    ("8x8x4", [8, 8, 4]),
    ("8816", [8, 8, 16]),
    ("8832", [8, 8, 32]),
    ("1684", [16, 8, 4]),
    ("16x8x4", [16, 8, 4]),
    ("1688", [16, 8, 8]),
    ("16x8x8", [16, 8, 8]),
    ("16816", [16, 8, 16]),
    ("16x8x16", [16, 8, 16]),
    ("16832", [16, 8, 32]),
    ("16864", [16, 8, 64]),
    ("88128", [8, 8, 128]),
    ("168128", [16, 8, 128]),
    ("168256", [16, 8, 256]),
];

/// A type of elements, as PTX spells it and with its width.
type Element = (&'static str, u32);

const INTEGERS: [(&str, Element); 4] = [("S8", ("s8", 8)), ("U8", ("u8", 8)), ("S4", ("s4", 4)), ("U4", ("u4", 4))];
const MINIFLOATS: [(&str, Element); 2] = [("E4M3", ("e4m3", 8)), ("E5M2", ("e5m2", 8))];

impl Lifter<'_> {
    /// Reads a lane's share of a matrix with this many elements.
    fn fragment(&mut self, first: &Operand, elements: u32, (_, bits): Element) -> Option<Vec<Value>> {
        let width = Width::of(bits);
        let registers = (0..elements * bits / 32 / 32).step_by(width.bits() as usize / 32);
        let values = registers.map(|index| self.bits(&following(first, index), width)).collect::<Option<Vec<_>>>()?;
        let is_plain = !first.is_negated && !first.is_absolute;
        is_plain.then(|| values.into_iter().map(|value| self.with_signs(value, first, width, 0)).collect())
    }

    /// `HMMA d, a, b, c` and its like. With `.SP`, `a` has half its elements, and the metadata and its selector follow.
    pub fn matrix_product(&mut self, mnemonic: &str) -> Option<()> {
        let [m, n, k] = self.choose(&SHAPES)?;
        let (sum, a, b): (Element, Element, Element) = match mnemonic {
            "DMMA" => (("f64", 64), ("f64", 64), ("f64", 64)),
            "IMMA" => (("s32", 32), self.choose(&INTEGERS)?, self.choose(&INTEGERS)?),
            "BMMA" => (("s32", 32), ("b1", 1), ("b1", 1)),
            "QMMA" => (self.choose(&[("F32", ("f32", 32))])?, self.choose(&MINIFLOATS)?, self.choose(&MINIFLOATS)?),
            _ => {
                let sum = self.choose(&[("F16", ("f16", 16)), ("F32", ("f32", 32))])?;
                let factor = self.choose(&[("BF16", ("bf16", 16)), ("TF32", ("tf32", 32))]).unwrap_or(("f16", 16));
                (sum, factor, factor)
            }
        };
        let logic = [self.spell("AND", ".and"), self.spell("XOR", ".xor"), self.spell("POPC", ".popc")].concat();
        let (sparse, saturation) = (self.spell("SP", ".sp"), self.spell("SAT", ".satfinite"));
        let [destination, x, y, z] = [self.take()?, self.take()?, self.take()?, self.take()?];
        let (kept, metadata) =
            if sparse.is_empty() { (k, vec![]) } else { (k / 2, vec![self.take_word()?, self.take_word()?]) };
        let inputs = [self.fragment(&x, m * kept, a)?, self.fragment(&y, k * n, b)?, self.fragment(&z, m * n, sum)?];
        let width = Width::of(sum.1);
        let results = &self.temporaries::<4>(width)[..inputs[2].len()];
        let opcode = format!(
            "mma{sparse}.sync.aligned.m{m}n{n}k{k}.row.col{saturation}.{0}.{1}.{2}.{0}{logic}",
            sum.0, a.0, b.0
        );
        let operands = [[results, &inputs[0], &inputs[1], &inputs[2]].map(braces).into(), metadata].concat();
        self.emit(&opcode, &Vec::from_iter(operands.iter().map(String::as_str)));
        let mut results = results.iter().zip(0..);
        results.try_for_each(|(result, index)| {
            self.set(&following(&destination, index * width.bits() / 32), width, result)
        })
    }

    pub fn matrix_transfer(&mut self, mnemonic: &str) -> Option<()> {
        self.modifiers.one_of(&["16"])?;
        let (transposition, count) =
            (self.choose(&[("M88", ""), ("MT88", ".trans")])?, self.choose(&[("2", 2), ("4", 4)]).unwrap_or(1));
        if mnemonic == "MOVM" {
            return self.unary(&format!("movmatrix.sync.aligned.m8n8{transposition}.b16"));
        }
        let opcode =
            format!("{}matrix.sync.aligned.m8n8.x{count}{transposition}.shared.b16", mnemonic[..2].to_lowercase());
        let [first, second] = self.take_all()?;
        let operands = match mnemonic {
            "LDSM" => [braces(&self.registers(&first, count, "_")?), self.address_in(".shared", &second)?],
            _ => [self.address_in(".shared", &first)?, braces(&self.registers(&second, count, "0")?)],
        };
        self.emit(&opcode, &[&operands[0], &operands[1]]);
        Some(())
    }
}
