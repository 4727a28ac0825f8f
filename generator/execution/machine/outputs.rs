//! Runs a function that only computes, and reads what it stores.

use super::{Byte, Fill, Isolated, Object, PtxProgram, Word};

const OUT: u64 = 1 << 32;
const MOST_STEPS: u64 = 100_000;

impl PtxProgram {
    /// Runs `function(out, arguments…)`, and gives the first `words` 64-bit words of `out`, which start as zeros.
    /// `None` if it does not return, or if its path depends on more than its arguments.
    pub fn outputs(&self, function: &str, arguments: &[&[u8]], words: usize) -> Option<Vec<Word>> {
        let mut memory = self.device_memory();
        memory.allocate(Object {
            start: OUT,
            size: 8 * words as u64,
            fill: Fill::Data([].into()),
            is_read_only: false,
        });
        let exact = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().map(Byte::exact));
        let arguments = Vec::from_iter([&OUT.to_le_bytes()[..]].iter().chain(arguments).map(|bytes| exact(bytes)));
        let mut surroundings = Isolated::default();
        self.run_alone(function, &arguments, &mut memory, &mut surroundings, &mut { MOST_STEPS }).ok()?;
        let stored = (0..words as u64).map(|word| memory.load(OUT + 8 * word, 8).ok());
        (!surroundings.is_indeterminate).then(|| stored.collect())?
    }
}
