//! Makes launches for `ptxshim run` from a chain's inputs and the results that the evaluator gives for them.

use super::chain::{Argument, Chain, Passing};
use super::constant::{Constant, members};
use super::idioms;
use super::kernel::{Interface, container, layout};
use super::program::Program;
use crate::commands::run::{Buffer, Format, Launch, Role, Rule, Want};
use crate::execution::eval::{self, Compile, Placement, RuntimeValue, Scalar, Thread};
use crate::execution::machine::{Byte, Fill, Isolated, Memory, Object, Space};
use crate::languages::Geometry;
use crate::languages::ir::{self, Type};
use fastrand::Rng;
use num_bigint::BigInt;
use std::rc::Rc;

const STEP_LIMIT: u64 = 100_000;
const MEMORY_LIMIT: u64 = 1 << 20;

/// The distance between the addresses of consecutive buffers, variables and functions.
const STRIDE: u64 = 1 << 20;
const FIRST_ADDRESS: u64 = 1 << 40;

fn value<'a>(ty: &Type, scalars: &mut impl Iterator<Item = &'a BigInt>) -> RuntimeValue {
    match ty.member_count() {
        Some(_) => members(ty).map(|member| value(member, scalars)).collect(),
        None => Scalar::exact(scalars.next().cloned().unwrap_or_default()).into(),
    }
}

fn buffer(name: &str, role: Role, before: Vec<u8>) -> Buffer {
    let (after, rules) = Default::default();
    Buffer {
        name: name.to_owned(),
        role,
        format: Format::Unsigned(8),
        pair: false,
        before: before.into(),
        after,
        rules,
    }
}

fn object(start: u64, size: usize, fill: Fill) -> Object {
    Object { start, size: size as u64, fill, is_read_only: false }
}

struct Evaluation<'a> {
    program: &'a eval::IrProgram<'a>,
    chain: &'a Chain,
    kernel: usize,
    interface: Interface<'a>,
    placement: Placement,
    variables: Vec<Object>,
}

/// Makes at most `count` launches. An input is left out if it reaches undefined behaviour, or if the IR leaves all its
/// results open.
pub fn launches(program: &Program, chain: &Chain, rng: &mut Rng, count: usize, compile: &Compile) -> Vec<Launch> {
    let Ok(module) = program.parse() else { return Vec::new() };
    let reference = eval::IrProgram::new(&module, compile);
    let Some(evaluation) = Evaluation::new(&reference, &program.symbol(), chain) else { return Vec::new() };
    let count = if evaluation.interface.arguments.is_empty() { 1 } else { count };
    (0..count).filter_map(|_| evaluation.launch(rng)).collect()
}

impl<'a> Evaluation<'a> {
    fn new(reference: &'a eval::IrProgram<'a>, symbol: &str, chain: &'a Chain) -> Option<Self> {
        let module = reference.module;
        let window = |it: &ir::Variable| {
            eval::space_of(&Type::Pointer(it.address_space)).ok().flatten().map_or(0, Space::window)
        };
        let variables = module.variables.values().map(|variable| (&variable.name, window(variable)));
        let globals = variables.chain(module.functions.keys().map(|name| (name, 0)));
        let addresses = globals.zip(1..).map(|((name, window), at)| (name.clone(), window + at * STRIDE));
        let placement = Placement::new(module, addresses.collect(), 0);
        let variable = |it: &ir::Variable| {
            let bytes = reference.initial_bytes(it.initializer.as_ref()?, &placement).ok()?;
            Some(object(
                placement.addresses[&it.name],
                reference.layout.size(&it.ty) as usize,
                Fill::Data(bytes.into()),
            ))
        };
        Some(Self {
            program: reference,
            chain,
            kernel: module.functions.get_index_of(symbol)?,
            interface: Interface::of(chain),
            variables: module.variables.values().map(variable).collect::<Option<_>>()?,
            placement,
        })
    }

    fn launch(&self, rng: &mut Rng) -> Option<Launch> {
        // A GPU has no empty buffers.
        let zeros = |size: u64| vec![0; size.max(1) as usize];
        let memory = Role::Memory { stride: self.interface.out_size.max(1) as usize, guard: 0 };
        let mut buffers = vec![
            buffer("in", Role::Argument, zeros(self.interface.in_size)),
            buffer("out", memory, zeros(self.interface.out_size)),
        ];
        let address = |index: usize| FIRST_ADDRESS + index as u64 * STRIDE;
        let pointer = |index: usize| RuntimeValue::from(Scalar::exact(address(index)));
        let (layout, mut arguments, mut row) = (layout(), vec![pointer(0), pointer(1)], Vec::new());
        for ((argument @ Argument { passing, ty, .. }, offset), number) in self.interface.arguments.iter().zip(0..) {
            let drawn = match idioms::compared_with(self.chain, argument) {
                Some(constant) if rng.bool() => constant.clone(),
                _ => Constant::draw(rng, ty),
            };
            let value = value(ty, &mut drawn.scalars.iter());
            let held = if *passing == Passing::Loaded { container(ty) } else { ty.clone() };
            let mut bytes = Vec::from_iter(layout.encode(&held, &value).iter().map(|byte| byte.bits));
            row.extend((*passing != Passing::Buffer).then(|| format!("%x{number} = {drawn}")));
            if matches!(passing, Passing::Loaded | Passing::Buffer) {
                let holder = &mut buffers[usize::from(*passing == Passing::Buffer)];
                holder.before[*offset as usize..][..bytes.len()].copy_from_slice(&bytes);
            } else {
                arguments.push(if *passing == Passing::Byval { pointer(buffers.len()) } else { value });
                bytes.resize(layout.size(ty) as usize, 0);
                buffers.push(buffer(&format!("x{number}"), Role::Value, bytes));
            }
        }

        let objects = buffers.iter().enumerate().map(|(index, buffer)| {
            let bytes = buffer.before.iter().map(|bits| Byte { bits: *bits, ..Byte::default() });
            object(address(index), buffer.before.len(), Fill::Data(bytes.collect()))
        });
        let objects = objects.chain(self.variables.iter().cloned()).collect();
        let (mut memory, mut world) =
            (Memory::new(Rc::new(objects), MEMORY_LIMIT, Rc::new(|_| 0)), Isolated::default());
        Thread::new(self.program, &self.placement, &mut memory, &mut world, STEP_LIMIT)
            .run(self.kernel, arguments)
            .ok()?;

        let mut after = vec![Byte::default(); buffers[1].before.len()];
        memory.read(address(1), &mut after).ok()?;
        let is_exact = |byte: &Byte| byte.undefined | byte.uncertain == 0;
        for byte in &after {
            buffers[1].expect(if is_exact(byte) { Want::Exactly(byte.bits.into()) } else { Want::Loosely(Rule::Any) });
        }
        let shows_something =
            memory.written().any(|at| after.get(at.wrapping_sub(address(1)) as usize).is_some_and(is_exact));
        let geometry = Geometry { threads: [1; 3], blocks: [1; 3], cluster: None, dynamic_shared: 0 };
        (shows_something && !world.is_indeterminate).then(|| Launch { geometry, rows: vec![row.join(", ")], buffers })
    }
}
