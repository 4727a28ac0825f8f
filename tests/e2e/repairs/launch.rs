//! Launches one block of a kernel on the PTX machine, so that tests check what the emitted code computes.

use ptxshim::execution::machine::{Byte, Fill, Geometry, Object, PtxProgram};

const BUFFER: u64 = 1 << 32;

pub struct Machine(PtxProgram);

impl Machine {
    pub fn new(ptx: &str) -> Self {
        Self(PtxProgram::load(ptx, |_| None))
    }

    /// The kernel's first parameter points to `buffer`. A second parameter is read from the start of `argument`.
    pub fn launch(&self, kernel: &str, buffer: &mut [u8], argument: &[u8]) {
        self.launch_with(kernel, 1, buffer, &[argument]).unwrap();
    }

    /// Launches `k(out, in, argument)`, and returns what `out` then holds.
    pub fn launch_case(&self, threads: u32, input: &[u8], argument: &[u8]) -> Result<Vec<u8>, String> {
        const OUT_BYTES: usize = 256;
        let mut buffer = [&[0; OUT_BYTES], input, &[0; 16]].concat();
        self.launch_with("k", threads, &mut buffer, &[&(BUFFER + OUT_BYTES as u64).to_le_bytes(), argument])?;
        buffer.truncate(OUT_BYTES);
        Ok(buffer)
    }

    fn launch_with(&self, kernel: &str, threads: u32, buffer: &mut [u8], others: &[&[u8]]) -> Result<(), String> {
        let geometry = Geometry { threads: [threads, 1, 1], blocks: [1; 3], cluster: None, dynamic_shared: 16 };
        let exact = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().map(Byte::exact));
        let (mut memory, mut bytes) = (self.0.device_memory(), exact(buffer));
        let fill = Fill::Data(bytes[..].into());
        memory.allocate(Object { start: BUFFER, size: buffer.len() as u64, fill, is_read_only: false });
        let arguments = Vec::from_iter([&BUFFER.to_le_bytes()[..]].iter().chain(others).map(|bytes| exact(bytes)));
        let outcome = self.0.launch(kernel, &geometry, &arguments, &mut memory, &mut 1_000_000);
        outcome.map_err(|stop| format!("{kernel}: {stop:?}"))?;
        memory.read(BUFFER, &mut bytes).unwrap();
        buffer.iter_mut().zip(bytes).for_each(|(to, from)| *to = from.bits);
        Ok(())
    }
}
