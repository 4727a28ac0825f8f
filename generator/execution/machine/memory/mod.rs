//! Sparse memory under generic addresses, which the PTX machine and the IR evaluator share.

mod snapshot;

pub use snapshot::{Snapshot, Writes};

use super::value::{Byte, Word};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    Global,
    Shared,
    Const,
    Local,
    Param,
}

const WINDOW: u64 = 1 << 32;

impl Space {
    /// The generic address of the space's address 0. Global addresses are generic ones.
    #[inline]
    pub const fn window(self) -> u64 {
        match self {
            Self::Global => 0,
            Self::Shared => 0x7f31 * WINDOW,
            Self::Const => 0x7f47 * WINDOW,
            Self::Local => 0x7f59 * WINDOW,
            Self::Param => 0x7f6d * WINDOW,
        }
    }

    #[inline]
    pub fn of(generic: u64) -> Self {
        let windowed = [Self::Shared, Self::Const, Self::Local, Self::Param];
        windowed.into_iter().find(|space| space.window() == generic & !(WINDOW - 1)).unwrap_or(Self::Global)
    }

    /// The generic form of an address in this space, or `None` if the address lies outside the space.
    #[inline]
    pub fn generic(self, address: u64) -> Option<u64> {
        let generic = address.wrapping_add(self.window());
        (Self::of(generic) == self).then_some(generic)
    }
}

/// What an object holds before anything is stored in it.
#[derive(Clone, Debug)]
pub enum Fill {
    Undefined,
    /// The object holds these bytes, followed by zeros.
    Data(Arc<[Byte]>),
    /// The object is part of a run's input, which is made up when it is first read.
    Input,
}

#[derive(Clone, Debug)]
pub struct Object {
    /// The generic address of the first byte.
    pub start: u64,
    pub size: u64,
    pub fill: Fill,
    pub is_read_only: bool,
}

impl Object {
    #[inline]
    pub fn end(&self) -> u64 {
        self.start + self.size
    }
}

/// Objects that do not overlap, by address.
#[derive(Clone, Debug, Default)]
pub struct Objects(Vec<Object>);

impl Objects {
    pub fn insert(&mut self, object: Object) {
        self.0.insert(self.0.partition_point(|other| other.start < object.start), object);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.iter()
    }

    /// The object that the address is in, or just past.
    #[inline]
    pub fn around(&self, address: u64) -> Option<&Object> {
        self.position(address).map(|index| &self.0[index])
    }

    #[inline]
    fn position(&self, address: u64) -> Option<usize> {
        if address < self.0.first()?.start {
            return None;
        }
        let index = self.0.partition_point(|object| object.start <= address) - 1;
        (address <= self.0[index].end()).then_some(index)
    }
}

impl FromIterator<Object> for Objects {
    fn from_iter<T: IntoIterator<Item = Object>>(objects: T) -> Self {
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|object| object.start);
        Self(objects)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessError {
    OutOfBounds,
    ReadOnly,
    /// The run has touched more memory than its budget allows.
    OverBudget,
}

/// The number of bytes that are kept together.
pub const LINE: u64 = 64;

#[derive(Clone)]
struct Line {
    bytes: [Byte; LINE as usize],
    /// A mask of the bytes that have been supplied or written.
    present: u64,
    written: u64,
}

#[derive(Clone)]
pub struct Memory {
    /// A module's variables, which all runs share.
    variables: Rc<Objects>,
    /// For each variable, whether it has been [read](Self::read).
    are_read: Box<[Cell<bool>]>,
    allocated: Objects,
    lines: FxHashMap<u64, Box<Line>>,
    line_limit: usize,
    /// The eight bytes of input at an address that is a multiple of eight, unless others were [supplied](Self::supply).
    input: Rc<dyn Fn(u64) -> u64>,
}

impl Memory {
    pub fn new(variables: Rc<Objects>, byte_limit: u64, input: Rc<dyn Fn(u64) -> u64>) -> Self {
        let (allocated, lines) = Default::default();
        let are_read = vec![Cell::new(false); variables.0.len()].into();
        Self { variables, are_read, allocated, lines, line_limit: (byte_limit / LINE) as usize, input }
    }

    pub fn allocate(&mut self, object: Object) {
        self.allocated.insert(object);
    }

    pub fn allocated(&self) -> &Objects {
        &self.allocated
    }

    /// Removes the allocated object that starts there, with its contents.
    pub fn free(&mut self, start: u64) {
        if let Ok(index) = self.allocated.0.binary_search_by_key(&start, |object| object.start) {
            let object = self.allocated.0.remove(index);
            self.forget(object.start, object.size);
        }
    }

    /// Resets the bytes to their object's fill.
    pub fn forget(&mut self, start: u64, size: u64) {
        for (line, offset, length) in pieces(start, size) {
            if let Some(line) = self.lines.get_mut(&line) {
                line.present &= !byte_mask(offset, length);
                line.written &= !byte_mask(offset, length);
            }
        }
    }

    /// The object that the address is in, or just past.
    #[inline]
    pub fn object(&self, address: u64) -> Option<&Object> {
        self.allocated.around(address).or_else(|| self.variables.around(address))
    }

    #[inline]
    fn holder(&self, address: u64, size: usize) -> Result<&Object, AccessError> {
        holding(self.object(address), address, size)
    }

    pub fn read(&self, address: u64, bytes: &mut [Byte]) -> Result<(), AccessError> {
        let variable = || {
            let index = self.variables.position(address)?;
            self.are_read[index].set(true);
            Some(&self.variables.0[index])
        };
        let object = holding(self.allocated.around(address).or_else(variable), address, bytes.len())?;
        self.copy_out(object, address, bytes);
        Ok(())
    }

    #[inline]
    fn copy_out(&self, object: &Object, address: u64, bytes: &mut [Byte]) {
        let mut done = 0;
        for (number, offset, length) in pieces(address, bytes.len() as u64) {
            let (line, piece) = (self.lines.get(&number), &mut bytes[done..done + length]);
            let start = number * LINE + offset as u64;
            match line.filter(|line| line.present & byte_mask(offset, length) != 0) {
                None => self.initial(object, start, piece),
                Some(line) => {
                    piece.copy_from_slice(&line.bytes[offset..offset + length]);
                    for index in (0..length).filter(|index| line.present >> (offset + index) & 1 == 0) {
                        self.initial(object, start + index as u64, &mut piece[index..=index]);
                    }
                }
            }
            done += length;
        }
    }

    fn initial(&self, object: &Object, address: u64, bytes: &mut [Byte]) {
        match &object.fill {
            Fill::Undefined => (address..).zip(bytes).for_each(|(address, byte)| *byte = Byte::garbage(address)),
            Fill::Data(data) => {
                let data = data.get((address - object.start) as usize..).unwrap_or_default();
                let (given, zeros) = bytes.split_at_mut(data.len().min(bytes.len()));
                given.copy_from_slice(&data[..given.len()]);
                zeros.fill(Byte::default());
            }
            Fill::Input => {
                let input = |address: u64| Word::exact((self.input)(address & !7)).byte(address as usize % 8);
                (address..).zip(bytes).for_each(|(address, byte)| *byte = input(address));
            }
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[Byte]) -> Result<(), AccessError> {
        match self.holder(address, bytes.len())?.is_read_only {
            true => Err(AccessError::ReadOnly),
            false => self.put(address, bytes, true),
        }
    }

    /// Sets what the bytes hold at the start of a run. They do not count as written.
    pub fn supply(&mut self, address: u64, bytes: &[Byte]) -> Result<(), AccessError> {
        self.put(address, bytes, false)
    }

    fn put(&mut self, address: u64, mut bytes: &[Byte], is_write: bool) -> Result<(), AccessError> {
        for (number, offset, length) in pieces(address, bytes.len() as u64) {
            let empty = || Box::new(Line { bytes: [Byte::default(); LINE as usize], present: 0, written: 0 });
            let line = self.lines.entry(number).or_insert_with(empty);
            line.bytes[offset..offset + length].copy_from_slice(&bytes[..length]);
            line.present |= byte_mask(offset, length);
            line.written |= if is_write { byte_mask(offset, length) } else { 0 };
            bytes = &bytes[length..];
        }
        if self.lines.len() > self.line_limit { Err(AccessError::OverBudget) } else { Ok(()) }
    }

    /// Whether the byte was supplied or written.
    pub fn is_set(&self, address: u64) -> bool {
        self.lines.get(&(address / LINE)).is_some_and(|line| line.present >> (address % LINE) & 1 == 1)
    }

    pub fn is_written(&self, address: u64) -> bool {
        self.lines.get(&(address / LINE)).is_some_and(|line| line.written >> (address % LINE) & 1 == 1)
    }

    /// The addresses of the written bytes, in no particular order.
    pub fn written(&self) -> impl Iterator<Item = u64> {
        self.lines.iter().filter(|(_, line)| line.written != 0).flat_map(|(number, line)| {
            (0..LINE).filter(|index| line.written >> index & 1 == 1).map(move |index| number * LINE + index)
        })
    }

    /// Looks at one to eight bytes, which does not count as a read.
    pub fn load(&self, address: u64, size: usize) -> Result<Word, AccessError> {
        let mut bytes = [Byte::default(); 8];
        self.copy_out(self.holder(address, size)?, address, &mut bytes[..size]);
        Ok(Word::from_bytes(&bytes[..size]))
    }

    /// The fast path of [`Self::load`], for bytes that need not be made up.
    #[inline]
    pub fn load_settled(&self, address: u64, size: usize) -> Option<Word> {
        let offset = (address % LINE) as usize;
        let bytes = match self.lines.get(&(address / LINE)) {
            _ if offset + size > LINE as usize => return None,
            // Only bytes within a live object are present.
            Some(line) if line.present & byte_mask(offset, size) != 0 => {
                (!line.present & byte_mask(offset, size) == 0).then(|| &line.bytes[offset..offset + size])?
            }
            _ => {
                let Object { start, fill: Fill::Data(data), .. } = self.holder(address, size).ok()? else {
                    return None;
                };
                let rest = data.get((address - start) as usize..).unwrap_or_default();
                &rest[..size.min(rest.len())]
            }
        };
        Some(Word::from_bytes(bytes))
    }

    /// Whether any byte of the variable at that address has been read.
    pub fn has_read_variable(&self, address: u64) -> bool {
        self.variables.position(address).is_some_and(|index| self.are_read[index].get())
    }

    /// Whether both memories have the same bytes set, to the same values.
    pub fn holds_the_same_as(&self, other: &Self) -> bool {
        let is_in = |part: &Self, whole: &Self| {
            part.lines.iter().filter(|(_, line)| line.present != 0).all(|(number, line)| {
                whole.lines.get(number).is_some_and(|twin| {
                    let mut present = (0..LINE as usize).filter(|index| line.present >> index & 1 == 1);
                    line.present == twin.present && present.all(|index| line.bytes[index] == twin.bytes[index])
                })
            })
        };
        is_in(self, other) && is_in(other, self)
    }

    #[inline]
    pub fn store(&mut self, address: u64, size: usize, word: Word) -> Result<(), AccessError> {
        let offset = (address % LINE) as usize;
        // Bytes that have been written before are known to lie in a writable object, so they need no checks.
        if offset + size <= LINE as usize
            && self.lines.len() <= self.line_limit
            && let Some(line) = self.lines.get_mut(&(address / LINE))
            && !line.written & byte_mask(offset, size) == 0
        {
            word.to_bytes(&mut line.bytes[offset..offset + size]);
            return Ok(());
        }
        self.write(address, &std::array::from_fn::<_, 8, _>(|index| word.byte(index))[..size])
    }
}

/// The object, if there is one and the access ends within it.
#[inline]
fn holding(object: Option<&Object>, address: u64, size: usize) -> Result<&Object, AccessError> {
    object.filter(|object| size as u64 <= object.end() - address).ok_or(AccessError::OutOfBounds)
}

/// Cuts a range at the ends of lines: each line's number, with the offset and length in it.
pub fn pieces(mut address: u64, mut size: u64) -> impl Iterator<Item = (u64, usize, usize)> {
    std::iter::from_fn(move || {
        let length = size.min(LINE - address % LINE);
        let piece = (address / LINE, (address % LINE) as usize, length as usize);
        (address, size) = (address.wrapping_add(length), size - length);
        (length > 0).then_some(piece)
    })
}

#[inline]
pub fn byte_mask(offset: usize, length: usize) -> u64 {
    super::value::mask(length as u32) << offset
}
