//! Lays a test's evaluated rows out in buffers.

use indexmap::IndexMap;

use super::bundle::{Buffer, Launch, Role, Want};
use super::format::Format;
use super::rows::{Draw, Element, Input, Memory};
use super::shared_memory::Placement;
use crate::languages::{Geometry, Space};
use crate::shims::spec::{BehaviourTest, Param, Type};

/// The number of guard bytes before each list, which is also the list's alignment.
const GUARD: usize = 128;
const MIN_GUARD_AFTER: usize = 16;
const GUARD_BYTE: u8 = 0xa5;

/// What a test calls: a shim's variant, a driver or a reproducer's kernel.
#[derive(Clone, Copy)]
pub struct Callee<'a> {
    pub test: &'a BehaviourTest,
    pub params: &'a [Param],
    pub results: &'a [Type],
    pub returns_array: bool,
}

/// The element type of a value, or of a pointer's pointee.
pub fn element(ty: &Type) -> Element {
    let format = match ty {
        Type::Pointer { pointee, .. } => return element(pointee),
        Type::Bool => Format::Bool,
        Type::Int { bits, signed: true } => Format::Signed(*bits),
        Type::Int { bits, signed: false } => Format::Unsigned(*bits),
        Type::F16 | Type::F16x2 => Format::F16,
        Type::Bf16 | Type::Bf16x2 => Format::BF16,
        Type::F32 => Format::F32,
        Type::F64 => Format::F64,
    };
    Element { format, pair: matches!(ty, Type::F16x2 | Type::Bf16x2) }
}

impl Callee<'_> {
    /// The address space that a pointer's memory is allocated in, even if the pointer is generic.
    pub fn actual_space(&self, param: &Param) -> Option<Space> {
        let space = param.ty.space().map(|space| if space == Space::Generic { self.test.generic } else { space });
        space.map(|space| if space == Space::Cluster { Space::Shared } else { space })
    }

    pub fn inputs(&self) -> Vec<Input> {
        let input = |param: &Param| Input {
            name: param.name.clone(),
            array: param.array.clone(),
            element: element(&param.ty),
            memory_per_block: self.actual_space(param).map(|space| space != Space::Global),
        };
        self.params.iter().map(input).collect()
    }

    /// Groups the rows by the values of their immediates, since each combination is a kernel.
    pub fn by_immediates(&self, draws: Vec<Draw>) -> Result<IndexMap<Vec<u64>, Vec<Draw>>, String> {
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for draw in draws {
            let mut constants = Vec::new();
            for (param, values) in
                self.params.iter().zip(&draw.arguments).filter(|(param, _)| param.immediate.is_some())
            {
                if values.iter().any(|value| *value != values[0]) {
                    return Err(format!("in `{}`, the immediate `{}` differs between threads", draw.text, param.name));
                }
                constants.push(values[0]);
            }
            groups.entry(constants).or_default().push(draw);
        }
        Ok(groups)
    }

    /// For each parameter, the size in bytes of one copy of its memory, guards included.
    pub fn strides(&self, draws: &[Draw]) -> Vec<usize> {
        let stride = |(index, param): (usize, &Param)| {
            let longest = draws.iter().map(|draw| draw.memories[index].before.len()).max().unwrap_or(0);
            GUARD + (longest * element(&param.ty).format.bytes() + MIN_GUARD_AFTER).next_multiple_of(GUARD)
        };
        self.params.iter().enumerate().map(stride).collect()
    }

    /// The launches of a harness kernel. Unless the test names a grid, there is one, with a block for each row.
    pub fn launches(&self, draws: &[Draw]) -> Vec<Launch> {
        let strides = self.strides(draws);
        let together = if self.test.has_grid { 1 } else { draws.len() };
        draws.chunks(together).map(|draws| self.launch(draws, &strides)).collect()
    }

    /// Builds one launch, with its buffers in the order of the harness's parameters.
    fn launch(&self, draws: &[Draw], strides: &[usize]) -> Launch {
        let mut buffers = Vec::new();
        for (index, param) in self.params.iter().enumerate().filter(|(_, param)| param.immediate.is_none()) {
            let (element, numbers) =
                (element(&param.ty), draws.iter().flat_map(|draw| &draw.arguments[index]).copied());
            if param.ty.space().is_some() {
                let memories = draws.iter().map(|draw| &draw.memories[index]);
                buffers.push(memory(&param.name, element, memories, GUARD, strides[index]));
                buffers.push(filled(&format!("{}'s index", param.name), Role::Argument, Element::COUNT, numbers));
            } else {
                buffers.push(filled(&param.name, Role::Argument, element, numbers));
            }
        }
        if self.test.active.is_some() {
            let flags = draws.iter().flat_map(|draw| &draw.active).map(|active| u64::from(*active));
            buffers.push(filled("active", Role::Argument, element(&Type::Bool), flags));
        }
        for (index, ty) in self.results.iter().enumerate() {
            let name = if self.results.len() == 1 { "result".into() } else { format!("result {index}") };
            let mut buffer = filled(&name, Role::Result, element(ty), []);
            draws.iter().flat_map(|draw| &draw.results[index]).for_each(|want| buffer.expect(*want));
            buffer.before.resize(buffer.after.len(), 0);
            buffers.push(buffer);
        }
        let blocks = if self.test.has_grid { self.test.geometry.blocks } else { [draws.len() as u32, 1, 1] };
        let dynamic_shared = Placement::new(*self, strides).dynamic_bytes as u32;
        Launch {
            geometry: Geometry { blocks, dynamic_shared, ..self.test.geometry },
            rows: draws.iter().map(|draw| draw.text.clone()).collect(),
            buffers,
        }
    }

    /// The launch of a kernel that takes the first thread's arguments itself. The lists in `records` are passed by value.
    pub fn direct_launch(&self, draw: &Draw, records: &[String]) -> Launch {
        let strides = self.strides(std::slice::from_ref(draw));
        let buffer = |(index, param): (usize, &Param)| {
            let (element, contents) = (element(&param.ty), &draw.memories[index]);
            match param.ty.space() {
                None => filled(
                    &param.name,
                    Role::Value,
                    element,
                    draw.arguments[index][..element.numbers()].iter().copied(),
                ),
                Some(_) if records.contains(&param.name) => {
                    filled(&param.name, Role::Value, element, contents.before.iter().copied())
                }
                Some(_) => memory(&param.name, element, [contents], 0, strides[index]),
            }
        };
        Launch {
            geometry: self.test.geometry,
            rows: vec![draw.text.clone()],
            buffers: self.params.iter().enumerate().map(buffer).collect(),
        }
    }
}

/// The byte at which a pointer's list starts within its copy.
pub const LIST_START: usize = GUARD;

fn filled(name: &str, role: Role, Element { format, pair }: Element, numbers: impl IntoIterator<Item = u64>) -> Buffer {
    let mut before = Vec::new();
    numbers.into_iter().for_each(|bits| format.append(&mut before, bits));
    Buffer {
        name: name.to_owned(),
        role,
        format,
        pair,
        before: before.into(),
        after: Vec::new().into(),
        rules: Vec::new(),
    }
}

fn memory<'a>(
    name: &str,
    element: Element,
    rows: impl IntoIterator<Item = &'a Memory>,
    guard: usize,
    stride: usize,
) -> Buffer {
    let mut buffer =
        filled(name, Role::Memory { stride: stride / element.bytes(), guard: guard / element.bytes() }, element, []);
    let pad = |buffer: &mut Buffer, length| {
        buffer.before.resize(length, GUARD_BYTE);
        buffer.after.resize(length, GUARD_BYTE);
    };
    for (before, after) in rows.into_iter().flat_map(|row| row.after.iter().map(|after| (&row.before, after))) {
        let start = buffer.before.len();
        pad(&mut buffer, start + guard);
        before.iter().for_each(|bits| element.format.append(&mut buffer.before, *bits));
        after.iter().for_each(|want: &Want| buffer.expect(*want));
        pad(&mut buffer, start + stride);
    }
    buffer
}
