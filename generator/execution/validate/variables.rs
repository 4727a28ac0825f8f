//! Gives variables and functions their addresses and first contents on both sides, and compares those contents.

use super::names::{Names, is_exported};
use super::{Miscompilation, calls, describe, private, regions};
use crate::base::finding::{Counterexample, Place};
use crate::execution::eval::{self, Placement, space_of};
use crate::execution::machine::{self, Byte, Fill, Object, Objects, Space, Symbol, mix};
use crate::languages::ir::{self, Linkage, Name, Type};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

/// The size of an array whose length is set elsewhere, such as dynamic shared memory.
pub const OPEN_SIZE: u64 = 1 << 18;

/// This gap keeps an access that is out of bounds from landing in the next object.
const GAP: u64 = 4096;

/// The IR runs in this many other layouts to detect a result that depends on where private objects lie.
const OTHER_LAYOUTS: u64 = 4;

pub fn space(variable: &ir::Variable) -> Option<Space> {
    space_of(&Type::Pointer(variable.address_space)).ok().map(|space| space.unwrap_or(Space::Global))
}

fn size(program: &eval::IrProgram, variable: &ir::Variable) -> u64 {
    match program.layout.size(&variable.ty) {
        0 if variable.initializer.is_none() => OPEN_SIZE,
        size => size,
    }
}

/// LLVM widens an aligned load past the end of a variable, and the GPU does not mind.
pub fn padded_size(start: u64, size: u64) -> u64 {
    (start + size).next_multiple_of(16) - start
}

fn is_dynamic_shared(program: &eval::IrProgram, variable: &ir::Variable) -> bool {
    space(variable) == Some(Space::Shared) && variable.initializer.is_none() && program.layout.size(&variable.ty) == 0
}

/// The alignment that the IR's own accesses may rely on.
fn least_align(program: &eval::IrProgram, variable: &ir::Variable) -> u64 {
    variable.align.unwrap_or_else(|| program.layout.align(&variable.ty))
}

/// The alignment to give a shared variable. One that is declared with 16 bytes or more gets at least 256, because CUB's
/// accesses claim more alignment than its storage has. No access of shared memory really needs more than 16.
fn shared_align(declared: u64) -> u64 {
    if declared < 16 { declared } else { declared.max(256) }
}

/// The alignment that the optimiser may assume the variable to have.
fn align(program: &eval::IrProgram, variable: &ir::Variable) -> u64 {
    variable.align.unwrap_or_else(|| program.layout.align(&variable.ty).max(16))
}

/// Hands out the addresses of one kind of zone.
struct Allocator {
    zone: fn(Space) -> Range<u64>,
    used: FxHashMap<Space, u64>,
}

impl Allocator {
    /// Allocates an address that is no better aligned than is asked, so that the PTX cannot be right by luck.
    fn take(&mut self, space: Space, size: u64, align: u64, skew: u64) -> Option<u64> {
        let (zone, used) = ((self.zone)(space), self.used.entry(space).or_default());
        let start = (zone.start + *used).checked_next_multiple_of(2 * align)?.checked_add(align * (1 + skew))?;
        let end = start.checked_add(size)?.checked_add(GAP).filter(|end| *end < zone.end)?;
        *used = end - zone.start;
        Some(start)
    }
}

/// Chooses one address for each global that both sides have.
pub struct Placer<'a> {
    program: &'a eval::IrProgram<'a>,
    names: &'a Names,
    allocator: Allocator,
    common: FxHashMap<Name, u64>,
    dynamic_shared: Option<u64>,
}

impl<'a> Placer<'a> {
    pub fn new(program: &'a eval::IrProgram<'a>, names: &'a Names) -> Self {
        Self {
            program,
            names,
            allocator: Allocator { zone: regions::common, used: Default::default() },
            common: Default::default(),
            dynamic_shared: None,
        }
    }

    /// All the external shared arrays with no length start at one address.
    fn place_dynamic_shared(&mut self, align: u64) -> Option<u64> {
        if self.dynamic_shared.is_none() {
            let arrays = self.program.module.variables.values().filter(|it| is_dynamic_shared(self.program, it));
            let align = arrays.clone().map(|array| least_align(self.program, array)).max()?.max(align);
            let address = self.allocator.take(Space::Shared, OPEN_SIZE, shared_align(align), 0)?;
            self.common.extend(arrays.map(|array| (array.name.clone(), address)));
            self.dynamic_shared = Some(address);
        }
        self.dynamic_shared
    }

    pub fn place(&mut self, symbol: &Symbol) -> Option<u64> {
        if symbol.space == Some(Space::Shared)
            && symbol.size == 0
            && let Some(address) = self.place_dynamic_shared(symbol.align)
        {
            return Some(address);
        }
        let name = self.names.in_ir(symbol.name)?;
        if let Some(known) = self.common.get(name) {
            return Some(*known);
        }
        let address = match (self.program.module.variables.get(name), symbol.space) {
            (None, None) => self.allocator.take(Space::Global, 1, 256, 0),
            (Some(variable), Some(its_space)) if space(variable) == Some(its_space) => {
                // The optimiser may shrink an internal variable and keep its name.
                if !is_exported(variable.linkage) && symbol.size < self.program.layout.store_size(&variable.ty) {
                    return None;
                }
                let (size, align) =
                    (size(self.program, variable), least_align(self.program, variable).max(symbol.align));
                let align = if its_space == Space::Shared { shared_align(align) } else { align };
                self.allocator.take(its_space, size.max(symbol.size), align, 0)
            }
            _ => None,
        }?;
        self.common.insert(name.clone(), address);
        Some(address)
    }
}

/// The IR's globals, placed in one way.
pub struct Layout {
    pub placement: Placement,
    pub objects: Rc<Objects>,
    /// A variable that has no object, since its initial value is too large or cannot be evaluated.
    pub missing: Option<Name>,
}

pub struct Variables<'a> {
    pub program: &'a eval::IrProgram<'a>,
    pub names: &'a Names,
    pub private: FxHashSet<&'a str>,
    common: FxHashMap<Name, u64>,
    /// The variables that both sides have, by address.
    by_address: std::collections::BTreeMap<u64, &'a ir::Variable>,
    first_layout: OnceCell<Layout>,
    other_layouts: OnceCell<Vec<Layout>>,
    pub compiled_objects: Rc<Objects>,
    /// Why the machine could not read a variable's initial value, if it could not.
    pub problem: Option<String>,
    /// The size of the shared variables that have an initial value.
    pub bytes_set_by_kernels: u64,
}

/// Whether the variable's first contents are whatever another thread or the host put there.
fn is_input(variable: &ir::Variable) -> bool {
    variable.initializer.as_ref().is_none_or(|initializer| {
        space(variable) == Some(Space::Shared) && matches!(initializer.value, ir::Value::Undef | ir::Value::Poison)
    })
}

/// Whether the variable is shared and has an initial value. PTX cannot state one, so a kernel has to store it and then
/// wait for the other threads.
fn is_set_by_kernels(variable: &ir::Variable) -> bool {
    space(variable) == Some(Space::Shared) && !is_input(variable)
}

impl<'a> Variables<'a> {
    pub fn new(program: &'a eval::IrProgram<'a>, compiled: &machine::PtxProgram, placer: Placer<'a>) -> Self {
        let located =
            placer.common.iter().filter_map(|(name, address)| Some((*address, program.module.variables.get(name)?)));
        let by_address: std::collections::BTreeMap<_, _> = located.collect();
        let compiled_objects = compiled.variables().iter().map(|machine::Variable { object, .. }| {
            let input = by_address.get(&object.start).filter(|variable| is_input(variable));
            let padded = |size| padded_size(object.start, size);
            match input {
                Some(variable) => Object { size: padded(size(program, variable)), fill: Fill::Input, ..object.clone() },
                None => Object { size: padded(object.size), ..object.clone() },
            }
        });
        Self {
            program,
            names: placer.names,
            private: private::all(program.module),
            compiled_objects: Rc::new(compiled_objects.chain(regions::input_objects()).collect()),
            problem: compiled
                .variables()
                .iter()
                .find_map(|it| Some(format!("`{}`: {}", it.name, it.problem.as_ref()?))),
            bytes_set_by_kernels: (program.module.variables.values().filter(|it| is_set_by_kernels(it)))
                .fold(0, |sum, it| sum.saturating_add(size(program, it))),
            common: placer.common,
            by_address,
            first_layout: OnceCell::new(),
            other_layouts: OnceCell::new(),
        }
    }

    pub fn first_layout(&self) -> &Layout {
        self.first_layout.get_or_init(|| self.layout(0))
    }

    pub fn other_layouts(&self) -> &[Layout] {
        self.other_layouts.get_or_init(|| (1..=OTHER_LAYOUTS).map(|seed| self.layout(seed)).collect())
    }

    fn layout(&self, seed: u64) -> Layout {
        let (program, module) = (self.program, self.program.module);
        let mut allocator = Allocator { zone: regions::private, used: Default::default() };
        let variables = module.variables.values().filter(|variable| variable.linkage != Linkage::Appending);
        let mut wanted: Vec<_> = (variables.clone())
            .filter_map(|it| Some((&it.name, space(it)?, size(program, it), align(program, it))))
            .chain(module.functions.keys().map(|name| (name, Space::Global, 1, 1)))
            .filter(|(name, ..)| !self.common.contains_key(*name))
            .collect();
        if seed % 2 == 1 {
            wanted.reverse();
        }
        let mut addresses = self.common.clone();
        for ((name, space, size, align), index) in wanted.into_iter().zip(0..) {
            addresses.extend(allocator.take(space, size, align, mix(seed, index) % 64).map(|it| (name.clone(), it)));
        }
        let placement = Placement::new(module, addresses, seed);
        let object = |variable: &ir::Variable| {
            let fill = match &variable.initializer {
                Some(ir::Operand { value: ir::Value::Undef | ir::Value::Poison, .. }) if !is_input(variable) => {
                    Fill::Undefined
                }
                Some(initializer) if !is_input(variable) => {
                    Fill::Data(program.initial_bytes(initializer, &placement).ok()?.into())
                }
                _ if self.common.contains_key(&variable.name) => Fill::Input,
                _ => Fill::Undefined,
            };
            let start = *placement.addresses.get(&variable.name)?;
            let is_read_only = variable.constant || space(variable) == Some(Space::Const);
            Some(Object { start, size: size(program, variable), fill, is_read_only })
        };
        let (objects, missing): (Vec<_>, Vec<_>) = variables.map(|it| object(it).ok_or(&it.name)).partition_result();
        let missing = missing.into_iter().find(|name| placement.addresses.contains_key(*name)).cloned();
        Layout { objects: Rc::new(objects.into_iter().chain(regions::input_objects()).collect()), placement, missing }
    }

    /// The variable that holds the address, if both sides have it, and the offset within it.
    pub fn at(&self, address: u64) -> Option<(&'a ir::Variable, u64)> {
        let (start, variable) = self.by_address.range(..=address).next_back()?;
        (address - start < size(self.program, variable)).then_some((variable, address - start))
    }

    /// Whether the address is in an internal scalar. The optimiser works out which values that can ever hold, and a
    /// made-up one may be none of them.
    pub fn may_have_known_range(&self, address: u64) -> bool {
        self.at(address)
            .is_some_and(|(variable, _)| !is_exported(variable.linkage) && variable.ty.member_count().is_none())
    }

    /// Compares the variables' initial values. Those that a constructor uses are compared after each run instead, since
    /// the optimiser may fold a constructor into them.
    pub fn wrong_initial_values(&self) -> Vec<Miscompilation> {
        let mut constructed = FxHashSet::default();
        calls::walk(self.program, calls::constructors(self.program.module), |_, operand| {
            if let ir::Value::Global(name) = &operand.value {
                constructed.insert(name);
            }
            true
        });
        let is_stated = |start: u64, variable: &ir::Variable| {
            !is_set_by_kernels(variable) && !constructed.contains(&variable.name) && !self.may_be_flag(variable, start)
        };
        let stated = self.by_address.iter().filter(|(start, it)| self.problem.is_none() && is_stated(**start, it));
        stated.filter_map(|(start, variable)| self.wrong_initial_value(*start, variable)).collect()
    }

    fn wrong_initial_value(&self, start: u64, variable: &ir::Variable) -> Option<Miscompilation> {
        let (expected, actual) = (self.first_layout().objects.around(start)?, self.compiled_objects.around(start)?);
        let Fill::Data(stated) = &expected.fill else { return None };
        let byte = |object: &Object, offset: u64| match &object.fill {
            Fill::Data(data) if offset < object.size => data.get(offset as usize).copied().unwrap_or_default(),
            _ => Byte::garbage(offset),
        };
        let is_private_address = |offset: u64| {
            let others = self.other_layouts().iter().filter_map(|layout| layout.objects.around(start));
            let mut pairs = others.flat_map(|other| (offset & !7..(offset | 7) + 1).map(move |at| (other, at)));
            pairs.any(|(other, at)| byte(other, at) != byte(expected, at))
        };
        let is_wrong = |offset: &u64| {
            let (ours, theirs) = (byte(expected, *offset), byte(actual, *offset));
            ((ours.bits ^ theirs.bits) | theirs.undefined) & !(ours.undefined | ours.uncertain) != 0
                && !is_private_address(*offset)
        };
        // Both sides hold zeros beyond their data.
        let written = if let Fill::Data(data) = &actual.fill { data.len().max(stated.len()) } else { stated.len() };
        let offset = (0..self.program.layout.store_size(&variable.ty).min(written as u64 + 1)).find(is_wrong)?;

        let (ty, first) = self.program.layout.scalar_at(&variable.ty, offset);
        let show = |object| {
            let bytes = Vec::from_iter((first..first + self.program.layout.store_size(&ty)).map(|at| byte(object, at)));
            describe::bytes(&ty, &bytes)
        };
        let line = self.program.module.metadata.source_line(&variable.metadata);
        Some(Miscompilation {
            global: variable.name.to_string(),
            round: 0,
            is_of_block: false,
            is_about_threads: false,
            reserve: 0,
            symptom: format!("gives `{}` another initial value", variable.name),
            place: Place { function: String::new(), line: line.map(|(file, line)| format!("{file}:{line}")) },
            counterexample: Counterexample {
                input: Vec::new(),
                subject: describe::offset_from(&format!("@{}", variable.name), first as i64),
                expected: show(expected),
                actual: show(actual),
            },
        })
    }
}
