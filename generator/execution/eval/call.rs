//! Calls: of the module's functions, of external ones, through pointers, and with variadic arguments.

use super::float_operations::FloatMode;
use super::instruction::passed_on;
use super::pointer::generic_address;
use super::promises::Promises;
use super::thread::{Flow, Frame};
use super::{RuntimeValue, Scalar, Stop, Thread};
use crate::execution::machine::{Byte, Fill, Opacity, Word};
use crate::languages::ir::{self, Attributes, Call, Function, Instruction, Op, Operand, Type};

const GENERIC_POINTER: Type = Type::Pointer(0);

/// Two `noalias` arguments that are nearer than this may reach the same bytes.
const NEAR: u64 = 1 << 20;

/// Whether the call has the type and the convention of its callee.
pub fn suits(call: &Call, callee: &Function) -> bool {
    callee.result == call.ty.result
        && callee.variadic == call.ty.variadic
        && callee.parameters.iter().map(|parameter| &parameter.ty).eq(&call.ty.parameters)
        && callee.convention == call.convention
        && callee.convention.as_deref() != Some("ptx_kernel")
}

impl<'a> Thread<'_, 'a> {
    pub(super) fn call(&mut self, instruction: &'a Instruction, call: &'a Call) -> Result<Flow, Stop> {
        let mut arguments = self.scope().values(&call.arguments)?;
        for ((value, operand), attributes) in arguments.iter_mut().zip(&call.arguments).zip(&call.argument_attributes) {
            *value = self.hold_to_attributes(attributes, &operand.ty, value.clone())?;
        }
        let result = match call.asm() {
            Some(_) => self.run_native(instruction, call, None, &arguments)?,
            None => {
                let index = self.callee(call)?;
                let callee = &self.program.module.functions[index];
                if callee.body.is_some() {
                    return self.call_defined(index, call, arguments).map(Flow::Call);
                }
                let result = self.call_declared(instruction, call, callee, &arguments)?;
                self.hold_to_attributes(&callee.result_attributes, &instruction.ty, result)?
            }
        };
        self.finish_call(instruction, result).map(|()| Flow::Next)
    }

    /// Checks the result against the call's attributes and metadata, and assigns it.
    pub(super) fn finish_call(&mut self, instruction: &Instruction, mut result: RuntimeValue) -> Result<(), Stop> {
        let ty = &instruction.ty;
        if let Op::Call(call) = &instruction.op {
            result = self.hold_to_attributes(&call.result_attributes, ty, result)?;
        }
        if !instruction.metadata.0.is_empty() {
            result = self.hold_to(&Promises::of_metadata(self.program, &instruction.metadata), ty, result)?;
        }
        self.assign(instruction.result, passed_on(FloatMode::default().with(instruction.flags), ty, result));
        Ok(())
    }

    fn callee(&mut self, call: &Call) -> Result<usize, Stop> {
        let module = self.program.module;
        let index = match call.name().and_then(|name| module.functions.get_index_of(name)) {
            Some(index) => index,
            None => {
                let address = self.decide(self.value(&call.callee)?.scalar())?.word();
                *self.placement.functions.get(&address).ok_or(Stop::Undefined("a call of what is no function"))?
            }
        };
        match suits(call, &module.functions[index]) {
            true => Ok(index),
            false => Err(Stop::Undefined("a call with the wrong type or convention")),
        }
    }

    fn call_defined(&mut self, index: usize, call: &Call, arguments: Vec<RuntimeValue>) -> Result<Frame, Stop> {
        let mut frame = self.new_frame(index);
        if call.ty.variadic {
            frame.variadic = self.pack_variadic(call, &arguments)?;
        }
        self.bind(index, arguments).map(|()| frame)
    }

    /// Binds the arguments to the function's parameters, as new locals.
    pub(super) fn bind(&mut self, function: usize, arguments: Vec<RuntimeValue>) -> Result<(), Stop> {
        let function = &self.program.module.functions[function];
        if self.log.is_some() && self.may_break_noalias(function, &arguments) {
            self.world.guessed();
        }
        for (parameter, mut value) in function.parameters.iter().zip(arguments) {
            let promises = Promises::of_attributes(&parameter.attributes);
            if let Some(ty) = parameter.attributes.ty("byval") {
                let bytes = self.pointee(&parameter.ty, &value, &parameter.attributes, ty)?;
                let copy =
                    self.allocate(bytes.len() as u64, promises.align.unwrap_or(self.program.layout.align(ty)))?;
                self.write(copy, &bytes)?;
                value = Scalar::exact(copy).into();
            }
            let value = self.hold_to(&promises, &parameter.ty, value)?;
            self.locals.push(value);
        }
        Ok(())
    }

    /// Whether the arguments may break a `noalias` promise. Made-up indices can bring two pointers into the input
    /// together that the real caller keeps apart.
    fn may_break_noalias(&self, function: &Function, arguments: &[RuntimeValue]) -> bool {
        let pointers = function.parameters.iter().zip(arguments).filter_map(|(parameter, value)| {
            let address =
                generic_address(&parameter.ty, value.scalar()).ok()?.filter(|address| self.is_input(*address))?;
            Some((address, parameter.attributes.has("noalias")))
        });
        let pointers = Vec::from_iter(pointers);
        let mut pairs = pointers.iter().enumerate().flat_map(|(i, a)| pointers[..i].iter().map(move |b| (a, b)));
        pairs.any(|(a, b)| (a.1 || b.1) && a.0.abs_diff(b.0) < NEAR)
    }

    /// The bytes of a `byval` argument. Without an `align` attribute, the back end assumes the alignment of its type.
    fn pointee(
        &mut self,
        pointer_type: &Type,
        pointer: &RuntimeValue,
        attributes: &Attributes,
        ty: &Type,
    ) -> Result<Vec<Byte>, Stop> {
        let align = attributes.int("align").unwrap_or_else(|| self.program.layout.align(ty));
        let address = self.address(pointer_type, pointer.scalar(), align)?;
        Ok(self.read(address, self.program.layout.size(ty))?.into_vec())
    }

    /// What an argument passes, with its alignment.
    fn passed(&mut self, ty: &Type, attributes: &Attributes, value: &RuntimeValue) -> Result<(Vec<Byte>, u64), Stop> {
        let layout = &self.program.layout;
        Ok(match attributes.ty("byval") {
            Some(pointee) => (self.pointee(ty, value, attributes, pointee)?, layout.align(pointee)),
            None => (layout.encode(ty, value).into_vec(), layout.align(ty)),
        })
    }

    /// Packs the variadic arguments as NVPTX does: in one buffer, each at its own alignment. Clang's `va_arg` reads
    /// that buffer itself.
    fn pack_variadic(&mut self, call: &Call, arguments: &[RuntimeValue]) -> Result<u64, Stop> {
        let mut buffer = Vec::new();
        for (index, value) in arguments.iter().enumerate().skip(call.ty.parameters.len()) {
            let (ty, attributes) = (&call.arguments[index].ty, &call.argument_attributes[index]);
            let (bytes, align) = self.passed(ty, attributes, value)?;
            buffer.resize(buffer.len().next_multiple_of(align as usize), super::bytes::UNDEF);
            buffer.extend(bytes);
        }
        let address = self.allocate(buffer.len() as u64, 16)?;
        self.write(address, &buffer).map(|()| address)
    }

    pub(super) fn next_variadic(&mut self, ty: &Type, list: &Operand) -> Result<RuntimeValue, Stop> {
        let (layout, none) = (&self.program.layout, &Promises::default());
        let list = self.address(&list.ty, self.value(list)?.scalar(), 1)?;
        let next = self.load(list, &GENERIC_POINTER, none)?;
        let address = self.decide(next.scalar())?.word().checked_next_multiple_of(layout.align(ty)).unwrap_or(0);
        self.store(list, &GENERIC_POINTER, &Scalar::exact(address.wrapping_add(layout.size(ty))).into())?;
        self.load(address, ty, none)
    }

    fn call_declared(
        &mut self,
        instruction: &'a Instruction,
        call: &'a Call,
        callee: &'a Function,
        arguments: &[RuntimeValue],
    ) -> Result<RuntimeValue, Stop> {
        let name = callee.name.strip_prefix(crate::languages::HIDING_PREFIX).unwrap_or(&callee.name);
        match name.strip_prefix("llvm.") {
            // `lower` has already folded every reflection query whose answer is not 0.
            _ if matches!(name, "__nvvm_reflect" | "__nvvm_reflect_ocl" | "llvm.nvvm.reflect") => {
                Ok(Scalar::exact(0).into())
            }
            Some(intrinsic) if intrinsic.starts_with("nvvm.") => {
                self.run_native(instruction, call, Some(callee), arguments)
            }
            Some(intrinsic) => match self.intrinsic(intrinsic, instruction, call, arguments) {
                // The evaluator does not model this intrinsic. Running its compiled code lets the thread go on, but
                // does not tell which results are right.
                Err(Stop::Unsupported(_)) => {
                    let result = self.run_native(instruction, call, Some(callee), arguments)?;
                    Ok(self.program.map_scalars(&instruction.ty, &result, &Scalar::anything))
                }
                result => result,
            },
            None if name.starts_with(crate::languages::SYMBOL_PREFIX) => {
                Err(Stop::Undefined("a call of a shim against its contract"))
            }
            None => self.call_external(instruction, call, callee, arguments),
        }
    }

    fn call_external(
        &mut self,
        instruction: &Instruction,
        call: &Call,
        callee: &Function,
        arguments: &[RuntimeValue],
    ) -> Result<RuntimeValue, Stop> {
        let mut operands = Vec::new();
        for (index, value) in arguments.iter().enumerate().take(call.ty.parameters.len()) {
            let (mut bytes, _) = self.passed(&call.arguments[index].ty, &call.argument_attributes[index], value)?;
            bytes.resize(bytes.len().next_multiple_of(8), super::bytes::UNDEF);
            operands.extend(bytes.chunks(8).map(Word::from_bytes));
        }
        let buffer = operands.last().and_then(|last| Some((last.bits, self.memory.object(last.bits)?)));
        if let Some((start, object)) =
            buffer.filter(|(_, it)| &*callee.name == "vprintf" && matches!(it.fill, Fill::Undefined))
        {
            let values = self.read(start, object.end() - start)?;
            self.world.attach_buffer(values.len());
            operands.extend(values.chunks(8).map(Word::from_bytes));
        }
        let mut results = vec![Word::default(); self.program.size_of_value(&instruction.ty)?.div_ceil(8)];
        self.enter(is_removable(call, Some(callee)))?;
        self.world.opaque(&callee.name, Opacity::Call, &operands, &mut results);
        let next = self.program.instruction(super::Location { index: self.frame.at.index + 1, ..self.frame.at });
        if callee.attributes.has("noreturn") || next.is_some_and(|next| next.op == Op::Unreachable) {
            return Err(Stop::Abort);
        }
        let bytes = Vec::from_iter(results.iter().flat_map(|word| (0..8).map(|index| word.byte(index))));
        // A real callee extends a narrow result, but a made-up result is not extended.
        let is_extended = |attributes: &Attributes| attributes.has("signext") || attributes.has("zeroext");
        if is_extended(&call.result_attributes) || is_extended(&callee.result_attributes) {
            self.world.guessed();
        }
        Ok(match instruction.ty {
            Type::Int(width @ ..64) => Scalar::exact(Word::from_bytes(&bytes).truncated(width).bits).into(),
            _ => self.program.layout.decode(&instruction.ty, &bytes),
        })
    }
}

/// Whether the call may be removed if its result is unused: it writes no memory, and is not `asm sideeffect`.
pub fn is_removable(call: &Call, callee: Option<&Function>) -> bool {
    let only_reads = |attributes: &Attributes| {
        attributes.has("readnone")
            || attributes.has("readonly")
            || attributes.text("memory").is_some_and(|it| !it.contains("write"))
    };
    match &call.callee.value {
        ir::Value::Asm(asm) => !asm.side_effects,
        _ => only_reads(&call.attributes) || callee.is_some_and(|callee| only_reads(&callee.attributes)),
    }
}
