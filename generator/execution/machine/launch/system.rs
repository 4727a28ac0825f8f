//! The functions that the driver gives every kernel: `vprintf`, `malloc`, `free` and `__assertfail`.

use super::cluster::{Member, View};
use super::heap::Heap;
use super::printf::{self, Arguments};
use super::report::ReportKind;
use crate::execution::machine::code::Call;
use crate::execution::machine::thread::{Stop, Thread, World};
use crate::execution::machine::value::{Byte, Word};

/// The limit on what a launch prints, in bytes.
pub const MOST_PRINTED: usize = 16 << 20;

/// The state behind the services that a GPU's driver gives a kernel, such as `printf` and `malloc`.
#[derive(Default)]
pub struct Services {
    pub printed: String,
    /// Only a launch that runs all of its blocks in one memory has a heap.
    pub heap: Option<Heap>,
    /// The address of the words with which cooperative groups synchronise the grid. Like the heap, they exist only in a
    /// launch that runs all of its blocks in one memory.
    pub grid_workspace: Option<u64>,
}

/// Reads what a call's pointers point to.
struct Reader<'a, 'p> {
    thread: &'a Thread<'p>,
    world: &'a mut dyn World,
    /// The address of the next variadic argument.
    next: u64,
}

impl Reader<'_, '_> {
    fn read(&mut self, address: u64, size: usize) -> Result<u64, Stop> {
        let bytes = &mut [Byte::default(); 8][..size];
        self.thread.read_bytes(address, bytes, self.world)?;
        let word = Word::from_bytes(bytes);
        self.world.relies_on(word).map(|()| word.bits)
    }

    fn text(&mut self, address: u64) -> Result<String, Stop> {
        Ok(String::from_utf8_lossy(&self.string(address, usize::MAX)?).into_owned())
    }
}

impl Arguments for Reader<'_, '_> {
    fn next(&mut self, size: usize) -> Result<u64, Stop> {
        let address = self.next.wrapping_add(self.next.wrapping_neg() % size as u64);
        self.next = address.wrapping_add(size as u64);
        self.read(address, size)
    }

    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Stop> {
        let bytes = (0..limit as u64).map(|offset| Ok(self.read(address.wrapping_add(offset), 1)? as u8));
        bytes.take_while(|byte| *byte != Ok(0)).collect()
    }
}

impl Member<'_> {
    /// Carries out a call of a function that the module only declares.
    pub fn call_system(
        &mut self,
        name: &str,
        call: &Call,
        view: &mut View,
        services: &mut Services,
    ) -> Result<(), Stop> {
        let Services { printed, heap, .. } = services;
        let (mut operands, mut bytes) = (Vec::new(), Vec::new());
        for place in &call.arguments {
            self.thread.send(*place, &mut bytes);
            operands.push(Word::from_bytes(&bytes[..bytes.len().min(8)]).bits);
        }
        let mut reader = Reader { thread: &self.thread, world: view, next: 0 };
        match (name, &operands[..], heap) {
            ("vprintf", &[format, list], _) => {
                reader.next = list;
                let (text, count) = printf::format(&reader.string(format, usize::MAX)?, &mut reader)?;
                printed.push_str(&String::from_utf8_lossy(&text));
                if printed.len() > MOST_PRINTED {
                    return Err(Stop::Unsupported(format!("the kernel prints more than {} MiB", MOST_PRINTED >> 20)));
                }
                let result = count.to_le_bytes().map(Byte::exact);
                call.results.first().map_or(Ok(()), |place| self.thread.receive(*place, &result))
            }
            ("malloc", &[size], Some(heap)) => {
                let result = heap.allocate(size, view.global).to_le_bytes().map(Byte::exact);
                call.results.first().map_or(Ok(()), |place| self.thread.receive(*place, &result))
            }
            ("free", &[address], Some(heap)) => heap.free(address, self.thread.actor(), view),
            ("__assertfail", &[message, file, line, _, _], _) => {
                let explanation =
                    format!("fails the assertion `{}` of {}:{line}", reader.text(message)?, reader.text(file)?);
                view.sanitizer.explain(ReportKind::Assertion, explanation);
                Err(Stop::Trap)
            }
            _ => Err(Stop::Unsupported(format!("the machine has no `{name}` to call"))),
        }
    }
}
