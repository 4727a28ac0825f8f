//! Names in a function: registers, variables and labels, each within its braces.

use super::{Decoder, Tokens};
use crate::execution::machine::code::{KERNEL_PARAMETERS, Operand, Place};
use crate::execution::machine::declaration::{Declared, declared};
use crate::execution::machine::memory::Space;
use crate::execution::machine::program::{Header, Named, is_static};
use crate::execution::machine::value::Word;
use crate::languages::ptx::Statement;
use rustc_hash::FxHashMap;

const DEEPEST_SCOPE: usize = 256;
/// ptxas aligns a frame at least this well, so no code faults for assuming it.
const LEAST_ALIGN: u64 = 16;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// A register of at most 64 bits.
    Register { slot: u32, width: u32 },
    /// A vector register, with a slot for each element. A `b128` counts as a vector of its halves.
    Vector { slot: u32, width: u32, length: u32 },
    /// A variable or a function, whose slot holds its address in its own space.
    Symbol { address: Operand, space: Space, size: u64 },
}

#[derive(Clone, Copy)]
pub struct Label<'t> {
    pub index: usize,
    /// The label's targets, if it names a `.branchtargets` list.
    pub targets: Tokens<'t>,
}

#[derive(Default)]
pub struct Scope<'t> {
    names: FxHashMap<&'t str, Meaning>,
    /// The count, the width and the vector length of each register family such as `%r<4>`, by prefix. A member gets a
    /// slot when it is first named.
    families: FxHashMap<&'t str, (u64, u32, u32)>,
    labels: FxHashMap<&'t str, Label<'t>>,
    /// The end of the scope's own variables in the frame. Inner scopes share what follows.
    frame_end: u64,
    /// The end of the variables of this scope and of its inner scopes so far.
    frame_reach: u64,
}

impl<'t> Decoder<'t> {
    /// Collects the labels of each scope, in the order in which the scopes open, since a branch may precede its label.
    pub(super) fn scopes_with_labels(&mut self, body: &'t [Statement<'t>]) -> Option<Vec<Scope<'t>>> {
        let (mut scopes, mut open) = (vec![Scope::default()], vec![0]);
        for (position, statement) in body.iter().enumerate() {
            match statement {
                Statement::Open if open.len() == DEEPEST_SCOPE => return None,
                Statement::Open => {
                    open.push(scopes.len());
                    scopes.push(Scope::default());
                }
                Statement::Close if open.len() == 1 => return None,
                Statement::Close => _ = open.pop(),
                Statement::Label(name) => {
                    let targets = match body.get(position + 1) {
                        Some(Statement::Directive(tokens)) => tokens.strip_prefix(&[".branchtargets"]),
                        _ => None,
                    };
                    let label = Label { index: self.code.labels.len(), targets: targets.unwrap_or_default() };
                    scopes[*open.last()?].labels.insert(name, label);
                    self.code.labels.push(0);
                }
                _ => {}
            }
        }
        Some(scopes)
    }

    fn innermost(&mut self) -> &mut Scope<'t> {
        self.scopes.last_mut().expect("the parameters' scope stays open")
    }

    pub(super) fn open(&mut self, scope: Scope<'t>) {
        let frame_end = self.innermost().frame_end;
        self.scopes.push(Scope { frame_end, frame_reach: frame_end, ..scope });
    }

    pub(super) fn close(&mut self) {
        let reach = self.scopes.pop().map_or(0, |scope| scope.frame_reach);
        self.innermost().frame_reach = self.innermost().frame_reach.max(reach);
    }

    pub(super) fn label(&self, name: &str) -> Option<Label<'t>> {
        self.scopes.iter().rev().find_map(|scope| scope.labels.get(name).copied())
    }

    pub(super) fn declare_header(&mut self, header: &Header<'t, 't>) -> Option<()> {
        let mut offset = KERNEL_PARAMETERS;
        for parameter in Header::declared(header.parameters)? {
            if header.is_kernel {
                offset = offset.next_multiple_of(parameter.align.max(LEAST_ALIGN));
                let (address, size) = (self.constant(offset, 64), parameter.size());
                self.innermost().names.insert(parameter.name, Meaning::Symbol { address, space: Space::Param, size });
                offset += size;
            } else {
                self.declare_one(&parameter);
            }
            let places = self.places_of(parameter.name)?;
            self.code.parameters.extend(places);
        }
        for result in Header::declared(header.results)? {
            self.declare_one(&result);
            let places = self.places_of(result.name)?;
            self.code.results.extend(places);
        }
        Some(())
    }

    /// Declares the names in a directive. Other directives change nothing, and a name that cannot be read stays
    /// undeclared.
    pub(super) fn declare(&mut self, tokens: Tokens<'t>) {
        declared(tokens).iter().flatten().for_each(|one| self.declare_one(one));
    }

    fn declare_one(&mut self, declared: &Declared<'t, 't>) {
        let length = declared.dimensions.first().map_or(1, |length| *length as u32);
        let meaning = match (declared.space, declared.family) {
            (None, _) if declared.dimensions.len() > 1 || !(1..=8).contains(&length) => return,
            (None, Some(count)) => {
                self.innermost().families.insert(declared.name, (count, declared.ty.width(), length));
                return;
            }
            (None, None) => self.new_register(declared.ty.width(), length),
            _ if is_static(declared) => {
                self.next_variable += 1;
                let Some(meaning) = self.symbol(Named::Variable(self.next_variable - 1)) else { return };
                meaning
            }
            (Some(space), _) => {
                let (align, size) = (declared.align.max(LEAST_ALIGN), declared.size());
                let scope = self.innermost();
                let offset = scope.frame_reach.next_multiple_of(align);
                (scope.frame_end, scope.frame_reach) = (offset + size, offset + size);
                self.code.frame_size = self.code.frame_size.max(offset + size);
                self.code.frame_align = self.code.frame_align.max(align);
                self.code.frame_addresses.push(self.code.slots.len());
                Meaning::Symbol { address: self.slot(Word::exact(offset), 64), space, size }
            }
        };
        self.innermost().names.insert(declared.name, meaning);
    }

    fn new_register(&mut self, width: u32, length: u32) -> Meaning {
        let (slot, length) = (self.code.slots.len() as u32, length * width.div_ceil(64));
        (0..length).for_each(|_| _ = self.temporary(64));
        if length == 1 {
            Meaning::Register { slot, width }
        } else {
            Meaning::Vector { slot, width: width.min(64), length }
        }
    }

    fn symbol(&mut self, named: Named) -> Option<Meaning> {
        if let Named::Variable(index) = named {
            self.program.variables().get(index)?;
        }
        let (space, generic) = self.program.address(named);
        if space == Space::Shared {
            self.code.shared_addresses.push(self.code.slots.len());
        }
        Some(Meaning::Symbol { address: self.slot(Word::exact(generic - space.window()), 64), space, size: 0 })
    }

    pub(super) fn meaning(&mut self, name: &'t str) -> Option<Meaning> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(meaning) = scope.names.get(name) {
                return Some(*meaning);
            }
            if let Some(&(count, width, length)) = scope.families.get(prefix)
                && name[prefix.len()..].parse().is_ok_and(|number: u64| number < count)
            {
                let register = self.new_register(width, length);
                self.scopes[depth].names.insert(name, register);
                return Some(register);
            }
        }
        if let Some((vector, element)) = name.split_once('.') {
            let Meaning::Vector { slot, width, length } = self.meaning(vector)? else { return None };
            let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|it| *it == element)? as u32 % 4;
            return (index < length).then_some(Meaning::Register { slot: slot + index, width });
        }
        let symbol = self.symbol(*self.program.names.get(name)?)?;
        self.scopes[0].names.insert(name, symbol);
        Some(symbol)
    }

    /// The place of a call's argument or result, or one for each element of a vector register.
    pub(super) fn places_of(&mut self, name: &'t str) -> Option<Vec<Place>> {
        match self.meaning(name)? {
            Meaning::Symbol { address, space: Space::Param, size } => Some(vec![Place::Parameter { address, size }]),
            _ => Some(self.registers(name)?.into_iter().map(Place::Register).collect()),
        }
    }
}
