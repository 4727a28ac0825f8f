//! Lets other cores work on private copies of a memory, and brings their writes back.

use super::{Fill, LINE, Line, Memory, Objects, pieces};
use crate::execution::machine::value::Byte;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

type Lines = FxHashMap<u64, Box<Line>>;

/// The contents of a memory at one time. Its copies share the bytes until they write them.
pub struct Snapshot {
    objects: Objects,
    byte_limit: u64,
}

/// The bytes that have been written in copies of a snapshot.
#[derive(Default)]
pub struct Writes(Lines);

impl Snapshot {
    pub fn copy(&self) -> Memory {
        Memory::new(Rc::new(self.objects.clone()), self.byte_limit, Rc::new(|_| 0))
    }
}

impl Writes {
    /// Adds later writes.
    pub fn extend(&mut self, later: Self) {
        overwrite(&mut self.0, later.0);
    }
}

impl Memory {
    /// Returns `None` if the memory has made-up input, or if its objects could outgrow its limit.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let byte_limit = self.line_limit as u64 * LINE;
        let mut objects = Vec::from_iter(self.variables.iter().chain(self.allocated.iter()).cloned());
        let size = objects.iter().fold(0, |size: u64, object| size.saturating_add(object.size));
        if size > byte_limit || objects.iter().any(|object| matches!(object.fill, Fill::Input)) {
            return None;
        }
        for object in &mut objects {
            if pieces(object.start, object.size).any(|(line, _, _)| self.lines.contains_key(&line)) {
                let mut bytes = vec![Byte::default(); object.size as usize];
                self.copy_out(object, object.start, &mut bytes);
                object.fill = Fill::Data(bytes.into());
            }
        }
        Some(Snapshot { objects: Objects::from_iter(objects), byte_limit })
    }

    /// What has been written in this copy of a snapshot.
    pub fn into_writes(self) -> Writes {
        Writes(self.lines)
    }

    pub fn apply(&mut self, writes: Writes) {
        overwrite(&mut self.lines, writes.0);
    }
}

fn overwrite(lines: &mut Lines, later: Lines) {
    for (number, new) in later {
        match lines.entry(number) {
            Entry::Vacant(place) => _ = place.insert(new),
            Entry::Occupied(mut old) => {
                let old = old.get_mut();
                for index in (0..LINE as usize).filter(|index| new.written >> index & 1 == 1) {
                    old.bytes[index] = new.bytes[index];
                }
                old.present |= new.written;
                old.written |= new.written;
            }
        }
    }
}
