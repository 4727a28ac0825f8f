//! Asks a toolchain's host compiler and its back end how they lay a type out.

use super::measure_tool;
use super::probe::Prober;
use crate::base::error::{Error, Result};
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::Type;
use crate::shims::spec::Tool;
use crate::shims::spec::layout::{Extent, parts};
use indexmap::IndexSet;
use serde::Serialize;

/// The type itself, with an empty path, or something inside it. An array is shown by its first element.
#[derive(PartialEq, Eq, Hash, Serialize)]
pub struct Field {
    /// The way from the whole type to the field, such as `.1[0].2`.
    pub path: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub host: Place,
    pub device: Place,
}

/// Where a field lies, in bytes from the start of the whole type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    pub offset: u64,
    pub size: u64,
    pub align: u64,
}

impl Field {
    /// Whether the host and the device agree. Alignment is ignored, since by itself it moves no byte.
    pub fn matches(&self) -> bool {
        (self.host.offset, self.host.size) == (self.device.offset, self.device.size)
    }
}

/// The type, then its fields, depth first. `ask_host` gives the extent of each type that it is given.
pub fn layout(
    toolbox: &Toolbox,
    backend: &Tool,
    ty: &Type,
    ask_host: impl FnOnce(&[Type]) -> Result<Vec<Extent>>,
) -> Result<Vec<Field>> {
    let mut types = IndexSet::from([ty.clone()]);
    let mut next = 0;
    while let Some(parts) = types.get_index(next).map(|ty| parts(ty).to_vec()) {
        types.extend(parts);
        next += 1;
    }
    let asked = Vec::from_iter(types.iter().cloned());
    let answers = Answers { types, sides: [ask_host(&asked)?, llvm_layouts(toolbox, backend, &asked, false)?] };
    let mut fields = Vec::new();
    answers.walk(ty, String::new(), [0, 0], &mut fields);
    Ok(fields)
}

/// How an LLVM lays the types out, for this machine's CPU or for the GPU.
pub fn llvm_layouts(toolbox: &Toolbox, tool: &Tool, types: &[Type], on_cpu: bool) -> Result<Vec<Extent>> {
    let facts = measure_tool(toolbox, tool)?.llvm.ok_or_else(|| Error::new(format!("{tool} has no LLVM")))?;
    let prober = Prober { llvm: toolbox.llvm(tool)?, facts, has_typed_pointers: false };
    let values = itertools::join(types.iter().map(|ty| format!("{ty} undef")), ", ");
    let source = format!("declare void @ask(...)\ndefine void @f() {{\n call void (...) @ask({values})\n ret void\n}}");
    // A back end has one layout for all its targets.
    let loaded = prober.llvm.load("layout", source.as_bytes(), prober.any_cpu()?);
    loaded
        .and_then(|mut module| module.layouts(on_cpu))
        .map_err(|failure| Error::new(format!("{tool} cannot lay the type out: {failure}")))
}

struct Answers {
    types: IndexSet<Type>,
    /// The extent of each type on the host, and then on the device.
    sides: [Vec<Extent>; 2],
}

impl Answers {
    fn walk(&self, ty: &Type, path: String, offsets: [u64; 2], fields: &mut Vec<Field>) {
        let position = self.types.get_index_of(ty).expect("every part was asked for");
        let extents = [0, 1].map(|side| &self.sides[side][position]);
        let [host, device] =
            [0, 1].map(|side| Place { offset: offsets[side], size: extents[side].size, align: extents[side].align });
        fields.push(Field { path: path.clone(), type_name: ty.to_string(), host, device });
        match ty {
            Type::Array(1.., element) => self.walk(element, format!("{path}[0]"), offsets, fields),
            Type::Struct(body) => {
                for (index, part) in body.fields.iter().enumerate() {
                    let offsets = [0, 1].map(|side| offsets[side] + extents[side].offsets[index]);
                    self.walk(part, format!("{path}.{index}"), offsets, fields);
                }
            }
            _ => {}
        }
    }
}
