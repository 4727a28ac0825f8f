//! Launches PTX and its machine code on one input, which compares them with no IR.

use crate::commands::run::{Launch, Role};
use crate::execution::machine::{Byte, Fill, Object, PtxProgram, Settings};
use crate::languages::Geometry;

const STEPS: u64 = 200_000;
/// Each buffer starts at a multiple of this, far from any other.
const BUFFER_SPACING: u64 = 1 << 36;

/// What a kernel is launched with. Its first two parameters point to `input` and `output`.
#[derive(Clone)]
pub struct Arguments {
    pub geometry: Geometry,
    pub input: Vec<u8>,
    /// What the output buffer holds at the start.
    pub output: Vec<u8>,
    /// The parameters after the two pointers.
    pub values: Vec<Vec<u8>>,
}

/// The first word of the output that the machine code gets wrong.
#[derive(Clone, Copy)]
pub struct Difference {
    pub offset: usize,
    pub expected: u32,
    pub actual: u32,
}

impl Arguments {
    pub fn of(launch: &Launch) -> Option<Self> {
        let [input, output, values @ ..] = &launch.buffers[..] else { return None };
        let values = values.iter().map(|buffer| (buffer.role == Role::Value).then(|| buffer.before.to_vec()));
        Some(Self {
            geometry: launch.geometry,
            input: input.before.to_vec(),
            output: output.before.to_vec(),
            values: values.collect::<Option<_>>()?,
        })
    }

    /// What PTX leaves in the output buffer. There is no answer if it races, faults or leaves the order of its atomics
    /// open, since ptxas may then do otherwise.
    pub fn expected(&self, ptx: &PtxProgram, kernel: &str) -> Option<Vec<Byte>> {
        self.output_of(ptx, kernel, true)
    }

    /// Runs machine code, and compares the bits that both sides specify.
    pub fn difference(&self, expected: &[Byte], machine_code: &PtxProgram, kernel: &str) -> Option<Difference> {
        let actual = self.output_of(machine_code, kernel, false)?;
        let open = |byte: &Byte| byte.undefined | byte.uncertain;
        let differs = |(right, found): (&Byte, &Byte)| (right.bits ^ found.bits) & !open(right) & !open(found) != 0;
        let offset = expected.iter().zip(&actual).position(differs)? / 4 * 4;
        let word =
            |bytes: &[Byte]| bytes[offset..].iter().take(4).rev().fold(0, |high, it| high << 8 | u32::from(it.bits));
        Some(Difference { offset, expected: word(expected), actual: word(&actual) })
    }

    fn output_of(&self, program: &PtxProgram, kernel: &str, sanitizes: bool) -> Option<Vec<Byte>> {
        let exact = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().map(Byte::exact));
        let (mut memory, mut arguments) = (program.device_memory(), Vec::new());
        for (bytes, start) in [(&self.input, BUFFER_SPACING), (&self.output, 2 * BUFFER_SPACING)] {
            let fill = Fill::Data(exact(bytes).into());
            memory.allocate(Object { start, size: bytes.len() as u64, fill, is_read_only: false });
            arguments.push(exact(&start.to_le_bytes()));
        }
        arguments.extend(self.values.iter().map(|value| exact(value)));
        let settings = Settings { steps: STEPS, sanitizes, lockstep: false, ..Settings::default() };
        let outcome = program.launch_with(kernel, &self.geometry, &arguments, &mut memory, &settings);
        if outcome.end.ok()?.was_contended || !outcome.reports.is_empty() {
            return None;
        }
        let mut output = vec![Byte::default(); self.output.len()];
        memory.read(2 * BUFFER_SPACING, &mut output).ok()?;
        Some(output)
    }
}
