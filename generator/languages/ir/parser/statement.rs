//! Parses the instructions that are never constants: memory accesses, calls, phis and terminators.

use std::sync::Arc;

use super::instruction::Opcode;
use super::{Parser, Result};
use crate::languages::ir::{Access, Atomic, BlockId, Call, FunctionType, InlineAsm, Op, Operand, Type, Value};

impl Parser<'_> {
    /// Parses the operands that follow the opcode and its flags.
    pub(super) fn statement(&mut self, opcode: Opcode, is_atomic: bool) -> Result<(Op, Type)> {
        let op = match opcode {
            Opcode::Call => return self.call(),
            Opcode::Phi => return self.phi(),
            Opcode::Alloca => return self.alloca(),
            Opcode::Load => {
                let (ty, address) = (self.value_type()?, self.next_typed()?);
                return Ok((Op::Load { address, access: self.access(is_atomic)? }, ty));
            }
            Opcode::AtomicRmw => {
                let op = self.parsed("an operation, such as `add` or `xchg`")?;
                let (address, value) = (self.typed()?, self.next_typed()?);
                let ty = value.ty.clone();
                return Ok((Op::AtomicRmw { op, address, value, access: self.access(true)? }, ty));
            }
            Opcode::CmpXchg => {
                let (address, expected, new) = (self.typed()?, self.next_typed()?, self.next_typed()?);
                let (atomic, failure) = (Some(self.atomic()?), self.parsed("the ordering on failure")?);
                let ty = Type::tuple(vec![expected.ty.clone(), Type::BOOL]);
                let access = Access { atomic, align: self.align()? };
                return Ok((Op::CmpXchg { address, expected, new, access, failure }, ty));
            }
            Opcode::VaArg => {
                let list = self.typed()?;
                self.expect(",")?;
                return Ok((Op::VaArg(list), self.value_type()?));
            }
            Opcode::Store => {
                Op::Store { value: self.typed()?, address: self.next_typed()?, access: self.access(is_atomic)? }
            }
            Opcode::Fence => Op::Fence(self.atomic()?),
            Opcode::Ret if self.at("void") && self.peek_second().text != "(" => {
                self.expect("void").map(|()| Op::Ret(None))?
            }
            Opcode::Ret => Op::Ret(Some(self.typed()?)),
            Opcode::Br if self.eat("label") => Op::Br(self.use_block()?),
            Opcode::Br => Op::CondBr { condition: self.typed()?, then: self.target()?, otherwise: self.target()? },
            Opcode::Switch => {
                let (value, default, mut cases) = (self.typed()?, self.target()?, Vec::new());
                self.expect("[")?;
                while !self.eat("]") {
                    cases.push((self.typed()?, self.target()?));
                }
                Op::Switch { value, default, cases }
            }
            _ => Op::Unreachable,
        };
        Ok((op, Type::Void))
    }

    /// Parses `, label %block`.
    fn target(&mut self) -> Result<BlockId> {
        self.expect(",")?;
        self.expect("label")?;
        self.use_block()
    }

    fn phi(&mut self) -> Result<(Op, Type)> {
        let (ty, mut incoming) = (self.value_type()?, Vec::new());
        while self.eat("[") {
            let value = self.operand(ty.clone())?;
            self.expect(",")?;
            incoming.push((value, self.use_block()?));
            self.expect("]")?;
            if !(self.at(",") && self.peek_second().text == "[" && self.eat(",")) {
                break;
            }
        }
        Ok((Op::Phi(incoming), ty))
    }

    fn alloca(&mut self) -> Result<(Op, Type)> {
        let element = self.value_type()?;
        let has_count = !matches!(self.peek_second().text, "align" | "addrspace") && self.eat_comma();
        let (count, align) = (has_count.then(|| self.typed()).transpose()?, self.align()?);
        let space = if self.peek_second().text == "addrspace" && self.eat(",") { self.address_space()? } else { 0 };
        Ok((Op::Alloca { element, count, align }, Type::Pointer(space)))
    }

    fn align(&mut self) -> Result<Option<u64>> {
        self.eat_option("align").then(|| self.parsed("an alignment")).transpose()
    }

    fn atomic(&mut self) -> Result<Atomic> {
        let scope = self.eat("syncscope").then(|| self.parenthesised(Self::string)).transpose()?;
        let scope = scope.filter(|scope| !scope.is_empty()).map(Into::into);
        Ok(Atomic { scope, ordering: self.parsed("an ordering, such as `monotonic`")? })
    }

    fn access(&mut self, is_atomic: bool) -> Result<Access> {
        Ok(Access { atomic: is_atomic.then(|| self.atomic()).transpose()?, align: self.align()? })
    }

    fn call(&mut self) -> Result<(Op, Type)> {
        let (convention, result_attributes) = (self.convention()?, self.attributes()?);
        let pointer = Type::Pointer(self.address_space()?);
        let written = self.ty()?;
        let callee = if self.at("asm") { self.asm()? } else { self.operand(pointer)? };
        let (arguments, _) = self.parameter_list(|parser| {
            let (ty, attributes) = (parser.value_type()?, parser.attributes()?);
            Ok((parser.operand(ty)?, attributes))
        })?;
        let (arguments, argument_attributes): (Vec<_>, _) = arguments.into_iter().unzip();
        let ty = match written {
            Type::Function(ty) => ty,
            result => {
                let parameters = arguments.iter().map(|argument| argument.ty.clone()).collect();
                Arc::new(FunctionType { result, parameters, variadic: false })
            }
        };
        let attributes = self.function_attributes()?;
        let bundle = |parser: &mut Self| Ok((parser.string()?.into(), parser.list("(", ")", Self::typed)?));
        let bundles = if self.at("[") { self.list("[", "]", bundle)? } else { Vec::new() };
        let result = ty.result.clone();
        let call =
            Call { callee, ty, arguments, argument_attributes, result_attributes, attributes, convention, bundles };
        Ok((Op::Call(Box::new(call)), result))
    }

    fn asm(&mut self) -> Result<Operand> {
        let start = self.advance().span;
        let side_effects = self.eat("sideeffect");
        for word in ["alignstack", "inteldialect", "unwind"] {
            self.eat(word);
        }
        let template = self.string()?;
        self.expect(",")?;
        let value = Value::Asm(Box::new(InlineAsm { template, constraints: self.string()?, side_effects }));
        Ok(Operand { ty: Type::Pointer(0), value, span: start.to(self.previous) })
    }
}
