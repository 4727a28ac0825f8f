//! Sizes, alignments and offsets by a module's `target datalayout`.

use crate::languages::ir::{StructType, Type};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

/// The LangRef's defaults for whatever a layout does not mention.
const DEFAULTS: &str = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128";

#[derive(Default)]
pub struct DataLayout {
    /// Alignments in bytes, by the letter of the kind of type and its width in bits.
    alignments: BTreeMap<(char, u64), u64>,
    /// Widths in bits and alignments in bytes, by address space.
    pointers: BTreeMap<u32, (u32, u64)>,
    structs: RefCell<FxHashMap<*const StructType, Rc<StructLayout>>>,
}

struct StructLayout {
    offsets: Vec<u64>,
    size: u64,
    align: u64,
    /// This reference keeps the address that serves as the cache key from being reused.
    _ty: Arc<StructType>,
}

impl DataLayout {
    /// Reads a layout string that LLVM has already accepted.
    pub fn new(text: &str) -> Self {
        let mut layout = Self::default();
        for entry in DEFAULTS.split('-').chain(text.split('-')) {
            let numbers =
                entry.split(':').map(|field| field.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0));
            match (entry.chars().next(), &Vec::<u64>::from_iter(numbers)[..]) {
                (Some('p'), [space, width, align, ..]) => {
                    layout.pointers.insert(*space as u32, (*width as u32, (align / 8).max(1)));
                }
                (Some(kind @ ('i' | 'f' | 'v')), [width, align, ..]) => {
                    layout.alignments.insert((kind, *width), (align / 8).max(1));
                }
                _ => {}
            }
        }
        layout
    }

    fn pointer(&self, space: u32) -> (u32, u64) {
        *self.pointers.get(&space).unwrap_or(&self.pointers[&0])
    }

    /// The width in bits of a scalar, or of a vector's lanes.
    pub fn width(&self, ty: &Type) -> u32 {
        match ty.scalar() {
            Type::Int(bits) => *bits,
            Type::Float(float) => float.bits(),
            Type::Pointer(space) => self.pointer(*space).0,
            _ => 0,
        }
    }

    /// How many bytes a store writes.
    pub fn store_size(&self, ty: &Type) -> u64 {
        match ty {
            Type::Array(length, element) => length.saturating_mul(self.size(element)),
            Type::Struct(body) => self.of_struct(body).size,
            _ => (u64::from(self.width(ty)) * u64::from(ty.lanes().unwrap_or(1))).div_ceil(8),
        }
    }

    /// The distance between the elements of an array.
    pub fn size(&self, ty: &Type) -> u64 {
        round_up(self.store_size(ty), self.align(ty))
    }

    pub fn align(&self, ty: &Type) -> u64 {
        let stated = |kind| {
            let stated = self.alignments.get(&(kind, self.store_size(ty) * 8)).copied();
            stated.unwrap_or_else(|| self.store_size(ty).next_power_of_two())
        };
        match ty {
            Type::Int(bits) => {
                let mut at_least = self.alignments.range(('i', u64::from(*bits))..=('i', u64::MAX));
                let widest = || self.alignments.range(..=('i', u64::MAX)).next_back();
                at_least.next().or_else(widest).map_or(1, |(_, align)| *align)
            }
            Type::Float(_) => stated('f'),
            Type::Vector(..) => stated('v'),
            Type::Pointer(space) => self.pointer(*space).1,
            Type::Array(_, element) => self.align(element),
            Type::Struct(body) => self.of_struct(body).align,
            _ => 1,
        }
    }

    /// The offset in bytes of a member of an array or a struct.
    pub fn offset(&self, ty: &Type, index: usize) -> u64 {
        match ty {
            Type::Struct(body) => self.of_struct(body).offsets.get(index).copied().unwrap_or(0),
            _ => ty.member(0).map_or(0, |element| self.size(element).saturating_mul(index as u64)),
        }
    }

    /// The scalar that holds a value's byte, and its offset. Padding, and lanes narrower than a byte, count as bytes.
    pub fn scalar_at(&self, ty: &Type, offset: u64) -> (Type, u64) {
        let index = match ty {
            Type::Struct(body) => {
                self.of_struct(body).offsets.partition_point(|start| *start <= offset).saturating_sub(1)
            }
            _ => ty.member(0).map_or(0, |element| (offset / self.size(element).max(1)) as usize),
        };
        match ty.member(index as u64) {
            Some(member) if ty.lanes().is_none() || u64::from(self.width(ty)) == self.size(member) * 8 => {
                let (scalar, first) = self.scalar_at(member, offset - self.offset(ty, index));
                (scalar, first + self.offset(ty, index))
            }
            None if ty.member_count().is_none() && offset < self.store_size(ty) => (ty.clone(), 0),
            _ => (Type::Int(8), offset),
        }
    }

    fn of_struct(&self, body: &Arc<StructType>) -> Rc<StructLayout> {
        if let Some(known) = self.structs.borrow().get(&Arc::as_ptr(body)) {
            return known.clone();
        }
        let (mut offsets, mut end, mut align) = (Vec::new(), 0, 1);
        for field in &body.fields {
            let own = if body.packed { 1 } else { self.align(field) };
            offsets.push(round_up(end, own));
            (end, align) = (round_up(end, own).saturating_add(self.size(field)), align.max(own));
        }
        let layout = Rc::new(StructLayout { offsets, size: round_up(end, align), align, _ty: body.clone() });
        self.structs.borrow_mut().insert(Arc::as_ptr(body), layout.clone());
        layout
    }
}

fn round_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
