//! Kernels that read their operands from a buffer and write their result to it, and their comparison with the host.

use crate::repairs::float::{BFLOAT, DOUBLE, Format, HALF, SINGLE};
use crate::repairs::launch::Machine;
use std::collections::BTreeSet;

/// The bytes between one operand and the next.
const SLOT: usize = 64;

pub fn format_of(ty: &str) -> Option<Format> {
    [("half", HALF), ("bfloat", BFLOAT), ("float", SINGLE), ("double", DOUBLE)]
        .iter()
        .find(|(name, _)| *name == ty)
        .map(|found| found.1)
}

/// The number of lanes and the element type of a type. A scalar has one lane.
pub fn shape(ty: &str) -> (usize, &str) {
    let vector = ty.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')?.split_once(" x "));
    vector.map_or((1, ty), |(lanes, scalar)| (lanes.parse().unwrap(), scalar))
}

pub fn bits_of(scalar: &str) -> u32 {
    format_of(scalar).map_or_else(|| scalar.strip_prefix('i').map_or(64, |bits| bits.parse().unwrap()), Format::bits)
}

pub fn mangled(ty: &str) -> String {
    let (lanes, scalar) = shape(ty);
    let name = if scalar == "bfloat" {
        "bf16".to_owned()
    } else {
        format!("{}{}", if format_of(scalar).is_some() { 'f' } else { 'i' }, bits_of(scalar))
    };
    if lanes > 1 { format!("v{lanes}{name}") } else { name }
}

pub fn truncate(value: u128, bits: u32) -> u128 {
    value & (u128::MAX >> (128 - bits))
}

pub fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// Draws a value of a scalar type: an edge value, a value on or next to a tie of some rounding, or random bits.
pub fn sample(scalar: &str, random: &mut fastrand::Rng) -> u128 {
    let bits = bits_of(scalar);
    let tie = |random: &mut fastrand::Rng, places: u32| {
        ((random.u128(..) | 1) << places).wrapping_add_signed(random.i128(-1..=1))
    };
    let value = match (format_of(scalar), random.u8(..4)) {
        (Some(format), 0) => random.choice(format.edges()).unwrap(),
        (Some(format), 1) => format.encode((random.f64() - 0.5) * 2f64.powi(random.i32(-4..132))),
        (Some(DOUBLE), 2) => truncate(tie(random, 44), 52) | random.u128(880..1160) << 52,
        (Some(_), 2) => tie(random, bits / 2 - 1),
        (Some(_), _) => random.u128(..),
        (None, _) if bits == 1 => random.u128(..),
        (None, 0) => {
            (1u128 << random.choice([0, 1, bits / 2, bits - 1]).unwrap()).wrapping_add_signed(random.i128(-2..=1))
        }
        (None, 1) => {
            let precision = random.choice([8, 11, 24, 53]).unwrap().min(bits - 1);
            let places = random.u32(..bits - precision);
            truncate(tie(random, places), places + precision) | 1 << (places + precision)
        }
        (None, _) => truncate(random.u128(..), random.u32(1..=bits)),
    };
    truncate(if format_of(scalar).is_none() && random.u8(..3) == 0 { value.wrapping_neg() } else { value }, bits)
}

type Reference = Box<dyn Fn(&[u128]) -> Option<u128> + Sync>;

pub struct Kernel {
    /// The IR that defines `%r` from `%a`, `%b` and `%c`.
    code: String,
    declaration: String,
    operands: Vec<String>,
    result: String,
    /// Computes one lane of the result on the host. It returns `None` where the result is undefined.
    reference: Reference,
}

impl Kernel {
    pub fn new(
        code: String,
        operands: &[&str],
        result: &str,
        reference: impl Fn(&[u128]) -> Option<u128> + Sync + 'static,
    ) -> Self {
        let operands = operands.iter().map(|ty| ty.to_string()).collect();
        Self { code, declaration: String::new(), operands, result: result.to_owned(), reference: Box::new(reference) }
    }

    pub fn intrinsic(
        name: &str,
        operands: &[&str],
        result: &str,
        reference: impl Fn(&[u128]) -> Option<u128> + Sync + 'static,
    ) -> Self {
        let arguments: Vec<String> = operands.iter().zip('a'..).map(|(ty, name)| format!("{ty} %{name}")).collect();
        let kernel = Self::new(
            format!("%r = call {result} @llvm.{name}({})", arguments.join(", ")),
            operands,
            result,
            reference,
        );
        kernel.declaring(format!("declare {result} @llvm.{name}({})", operands.join(", ")))
    }

    pub fn declaring(self, declaration: String) -> Self {
        Self { declaration, ..self }
    }

    fn text(&self, number: usize) -> String {
        let load = |(index, (ty, name)): (usize, (&String, char))| {
            format!(
                "%{name}.at = getelementptr i8, ptr %io, i32 {}\n%{name} = load {ty}, ptr %{name}.at\n",
                SLOT * (index + 1)
            )
        };
        let loads: String = self.operands.iter().zip('a'..).enumerate().map(load).collect();
        format!(
            "define ptx_kernel void @k{number}(ptr %io) {{\n{loads}{}\nstore {} %r, ptr %io\nret void\n}}\n",
            self.code, self.result
        )
    }

    /// Checks the kernel on one random input. Returns false, having checked nothing, if that input has no defined result.
    fn compare(&self, machine: &Machine, name: &str, random: &mut fastrand::Rng, context: &str) -> bool {
        let (lanes, result) = shape(&self.result);
        let lane_inputs = |_| self.operands.iter().map(|ty| sample(shape(ty).1, random)).collect();
        let inputs: Vec<Vec<u128>> = (0..lanes).map(lane_inputs).collect();
        let Some(expected) = inputs.iter().map(|lane| (self.reference)(lane)).collect::<Option<Vec<u128>>>() else {
            return false;
        };
        let mut buffer = vec![0; SLOT * 4];
        for (lane, values) in inputs.iter().enumerate() {
            for (index, (ty, value)) in self.operands.iter().zip(values).enumerate() {
                let bytes = bits_of(shape(ty).1).div_ceil(8) as usize;
                buffer[SLOT * (index + 1) + lane * bytes..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
            }
        }
        machine.launch(name, &mut buffer, &[]);
        for ((found, expected), inputs) in buffer.chunks(bits_of(result).div_ceil(8) as usize).zip(expected).zip(inputs)
        {
            let found = found.iter().rev().fold(0, |value, byte| value << 8 | u128::from(*byte));
            let [found, expected] = [found, expected].map(|value| truncate(value, bits_of(result)));
            let are_nan = format_of(result).is_some_and(|format| format.is_nan(found) && format.is_nan(expected));
            assert!(
                found == expected || are_nan,
                "{context}: `{}` of {inputs:x?} gives {found:x}, not {expected:x}",
                self.code
            );
        }
        true
    }
}

pub fn module(kernels: &[Kernel]) -> String {
    let declarations: BTreeSet<String> = kernels.iter().map(|kernel| format!("{}\n", kernel.declaration)).collect();
    declarations.into_iter().chain(kernels.iter().enumerate().map(|(number, kernel)| kernel.text(number))).collect()
}

/// Runs each kernel of the PTX on `count` inputs, which differ from one context to the next.
pub fn compare(kernels: &[Kernel], ptx: &str, count: usize, context: &str) {
    let machine = Machine::new(ptx);
    let mut random =
        fastrand::Rng::with_seed(context.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31) ^ u64::from(byte)));
    for (number, kernel) in kernels.iter().enumerate() {
        let (mut compared, mut drawn) = (0, 0);
        while compared < count {
            assert!(drawn < count * 50, "too few inputs of `{}` have a result", kernel.code);
            compared += usize::from(kernel.compare(&machine, &format!("k{number}"), &mut random, context));
            drawn += 1;
        }
    }
}
