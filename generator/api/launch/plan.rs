//! Checks a launch against a module's PTX, and lays its arguments out. The machine and a GPU both run the result.

use super::tiling::Tiling;
use super::{Argument, Buffer, Launch, names, shape};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::execution::machine::{Parameter, ParameterKind, PtxProgram, Space, TensorMap, Variable};
use crate::languages::{Geometry, Sm};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const POINTER_SIZE: usize = 8;
const MAP_SIZE: usize = 128;
const MAP_ALIGN: usize = 64;

/// The bytes of a parameter or a variable. Its pointers are filled in once the buffers have addresses.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Value {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    align: usize,
    pointers: Vec<Pointer>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pointer {
    /// The pointer's position in its value.
    position: usize,
    /// The index of the buffer that it points into.
    buffer: usize,
    offset: u64,
    /// The tensor map that holds the pointer, if it does not stand alone.
    tiling: Option<Tiling>,
}

impl Value {
    /// The bytes, given the address of each buffer. The machine and a GPU each encode a tensor map in their own way.
    pub fn resolved<E>(
        &self,
        addresses: &[u64],
        encode: impl Fn(&TensorMap) -> Result<[u8; MAP_SIZE], E>,
    ) -> Result<Vec<u8>, E> {
        let mut bytes = self.bytes.clone();
        for Pointer { position, buffer, offset, tiling } in &self.pointers {
            let (place, address) = (&mut bytes[*position..], addresses[*buffer] + offset);
            match tiling {
                Some(tiling) => place[..MAP_SIZE].copy_from_slice(&encode(&tiling.at(address))?),
                None => place[..POINTER_SIZE].copy_from_slice(&address.to_le_bytes()),
            }
        }
        Ok(bytes)
    }

    fn pad_to(&mut self, align: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
    }
}

/// A launch that suits its kernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub symbol: String,
    pub geometry: Geometry,
    pub parameters: Vec<Value>,
    /// The variables to set, by symbol.
    pub variables: Vec<(String, Value)>,
    /// The symbols of the variables to read back.
    pub read_variables: Vec<String>,
}

/// The memory that a launch gives as its results, by name.
#[derive(Default)]
pub struct Arrays {
    pub buffers: IndexMap<String, Buffer>,
    /// One zeroed buffer for each variable that is read back.
    pub variables: IndexMap<String, Buffer>,
}

impl Plan {
    pub fn new(launch: &Launch, program: &PtxProgram, target: Sm) -> Result<(Self, Arrays)> {
        let symbol = kernel(launch.kernel.as_deref(), program)?;
        let interface = program.interface(symbol);
        let interface = interface.ok_or_else(|| Error::new(format!("cannot read the parameters of `{symbol}`")))?;
        let geometry = shape::geometry(launch, &interface, target)?;
        let name = names::list(&[symbol]);
        if launch.arguments.len() != interface.parameters.len() {
            let (wanted, given) = (text::count(interface.parameters.len(), "argument"), launch.arguments.len());
            let each =
                interface.parameters.iter().enumerate().map(|(index, it)| format!("\n  arg{index}: {}", wanted_by(it)));
            return Err(Error::new(format!("{name} takes {wanted}, not {given}{}", String::from_iter(each))));
        }

        let mut arrays = Arrays::default();
        for (name, contents) in &launch.buffers {
            arrays.add(name, contents)?;
        }
        let mut parameters = Vec::new();
        for (index, (argument, parameter)) in launch.arguments.iter().zip(&interface.parameters).enumerate() {
            let mut value = arrays.lay_out(argument, &format!("arg{index}"))?;
            if matches!(argument, Argument::Struct(_)) && parameter.kind == ParameterKind::Untyped {
                // The struct may be declared with more alignment than its fields have.
                value.pad_to(parameter.align);
            }
            if !suits(argument, &value, parameter) {
                let (wanted, given) = (wanted_by(parameter), described(argument, &value));
                return Err(Error::new(format!("arg{index} of {name} is {wanted}, but {given} is given")));
            }
            parameters.push(value);
        }
        let variables =
            launch.variables.iter().map(|(name, value)| arrays.setting(name, value, program)).try_collect()?;

        let mut read_variables = Vec::new();
        for (name, element) in launch.read_variables.iter().unique_by(|(name, _)| name) {
            let variable = variable(name, program).map_err(|error| {
                let buffers = text::either(arrays.buffers.keys().map(|name| format!("`{name}`")));
                if buffers.is_empty() {
                    error
                } else {
                    Error::new(format!("`{name}` is not the buffer {buffers}, and {error}"))
                }
            })?;
            let size = variable.object.size as usize;
            if arrays.buffers.contains_key(name) {
                return Err(Error::new(format!("a buffer and a variable are both named `{name}`")));
            }
            if !size.is_multiple_of(element.size()) {
                return Err(Error::new(format!(
                    "`{name}` has {}, so it holds no {element}",
                    text::count(size, "byte")
                )));
            }
            arrays.variables.insert(name.clone(), Buffer::zeroed(*element, &[size / element.size()])?);
            read_variables.push(variable.name.clone());
        }
        Ok((Self { symbol: symbol.to_owned(), geometry, parameters, variables, read_variables }, arrays))
    }
}

impl Arrays {
    /// Adds a buffer, and returns its index.
    fn add(&mut self, name: &str, contents: &Buffer) -> Result<usize> {
        match self.buffers.insert_full(name.to_owned(), contents.clone()) {
            (index, None) => Ok(index),
            _ => Err(Error::new(format!("two buffers are named `{name}`"))),
        }
    }

    /// Gives an argument's bytes, and adds the buffers that it brings. `place` names a buffer that has no name.
    fn lay_out(&mut self, argument: &Argument, place: &str) -> Result<Value> {
        let pointer = |buffer, offset| Value {
            bytes: vec![0; POINTER_SIZE],
            align: POINTER_SIZE,
            pointers: vec![Pointer { position: 0, buffer, offset, tiling: None }],
        };
        match argument {
            Argument::Buffer { name, contents } => {
                Ok(pointer(self.add(name.as_deref().unwrap_or(place), contents)?, 0))
            }
            Argument::Pointer { buffer, offset } => match self.buffers.get_full(buffer) {
                Some((index, _, contents)) if *offset <= contents.numbers().len() => {
                    Ok(pointer(index, (offset * contents.element().size()) as u64))
                }
                Some(_) => Err(Error::new(format!("{place} points past the end of `{buffer}`"))),
                None => Err(Error::new(format!("{place} points into `{buffer}`, but no earlier buffer has that name"))),
            },
            Argument::Value(numbers) => {
                Ok(Value { bytes: numbers.bytes().to_vec(), align: numbers.element().size(), pointers: Vec::new() })
            }
            Argument::TensorMap { tensor, box_shape, swizzle } => {
                let invalid = |why: &str| Error::new(format!("the tensor map of {place} {why}"));
                let [Pointer { position: 0, buffer, offset: 0, tiling: None }] =
                    self.lay_out(tensor, place)?.pointers[..]
                else {
                    return Err(invalid("must describe a whole buffer"));
                };
                let tiling = Tiling::new(&self.buffers[buffer], box_shape, *swizzle).map_err(|why| invalid(&why))?;
                let pointers = vec![Pointer { position: 0, buffer, offset: 0, tiling: Some(tiling) }];
                Ok(Value { bytes: vec![0; MAP_SIZE], align: MAP_ALIGN, pointers })
            }
            Argument::Struct(fields) => {
                let mut whole = Value { align: 1, ..Value::default() };
                for (index, field) in fields.iter().enumerate() {
                    let field = self.lay_out(field, &format!("{place}.{index}"))?;
                    whole.pad_to(field.align);
                    let start = whole.bytes.len();
                    whole.pointers.extend(
                        field.pointers.iter().map(|it| Pointer { position: start + it.position, ..it.clone() }),
                    );
                    whole.bytes.extend(field.bytes);
                    whole.align = whole.align.max(field.align);
                }
                whole.pad_to(whole.align);
                Ok(whole)
            }
        }
    }

    /// A variable's symbol, with the value that it is set to.
    fn setting(&mut self, name: &str, argument: &Argument, program: &PtxProgram) -> Result<(String, Value)> {
        let (variable, value) = (variable(name, program)?, self.lay_out(argument, name)?);
        if value.bytes.len() as u64 > variable.object.size {
            let (size, given) = (text::count(variable.object.size as usize, "byte"), described(argument, &value));
            return Err(Error::new(format!("the variable `{name}` has {size}, but {given} is given")));
        }
        Ok((variable.name.clone(), value))
    }
}

fn kernel<'a>(name: Option<&str>, program: &'a PtxProgram) -> Result<&'a str> {
    match (name, &program.kernels().collect_vec()[..]) {
        (_, []) => Err(Error::new("the module has no kernel")),
        (Some(name), symbols) => names::find("kernel", name, symbols),
        (None, [only]) => Ok(only),
        (None, several) => Err(Error::new(format!("choose a kernel among {}", names::list(several)))),
    }
}

fn variable<'a>(name: &str, program: &'a PtxProgram) -> Result<&'a Variable> {
    let outlives_blocks = |it: &&Variable| it.object.size > 0 && Space::of(it.object.start) != Space::Shared;
    let mut variables = program.variables().iter().filter(outlives_blocks);
    let symbol = names::find("variable", name, &variables.clone().map(|it| it.name.as_str()).collect_vec())?;
    Ok(variables.find(|it| it.name == symbol).expect("the symbol is one of these"))
}

fn suits(argument: &Argument, value: &Value, parameter: &Parameter) -> bool {
    let is_right_kind = match (argument, parameter.kind) {
        (Argument::Struct(_), _) | (_, ParameterKind::Untyped) => true,
        (Argument::Value(_), ParameterKind::Pointer) => value.bytes.iter().all(|byte| *byte == 0),
        (Argument::Value(numbers), kind) => numbers.element().is_float() == (kind == ParameterKind::Float),
        (_, kind) => kind != ParameterKind::Float,
    };
    is_right_kind && value.bytes.len() == parameter.size
}

fn wanted_by(parameter: &Parameter) -> String {
    match (parameter.kind, parameter.size) {
        (ParameterKind::Pointer, _) => "a pointer".to_owned(),
        (ParameterKind::Integer, POINTER_SIZE) => "a pointer or an integer of 64 bits".to_owned(),
        (ParameterKind::Integer, size) => format!("an integer of {} bits", 8 * size),
        (ParameterKind::Float, size) => format!("a float of {} bits", 8 * size),
        (ParameterKind::Untyped, size) => format!("a value of {}", text::count(size, "byte")),
    }
}

fn described(argument: &Argument, value: &Value) -> String {
    let size = text::count(value.bytes.len(), "byte");
    match argument {
        Argument::Buffer { .. } | Argument::Pointer { .. } => "a pointer to a buffer".to_owned(),
        Argument::Value(numbers) if numbers.numbers().len() == 1 => format!("a scalar of type {}", numbers.element()),
        Argument::Value(_) => format!("an array of {size}"),
        Argument::Struct(_) => format!("a struct of {size}"),
        Argument::TensorMap { .. } => format!("a tensor map of {size}"),
    }
}
