//! Translates calls of intrinsics and of other shims.

use super::RustHost;
use super::boundary::{self, RUN_TIME_SUFFIX};
use super::code::Code;
use super::translator::Translator;
use super::value::{Result, Rust, RustValue, Ty, tuple};
use crate::shims::emit::names::{Keywords, camel_case};
use crate::shims::spec::{Callee, HostSpec, Invocation};
use std::collections::BTreeMap;

/// The intrinsics that a module must declare, by their names in LLVM.
pub type Intrinsics = BTreeMap<String, Declaration>;

pub struct Declaration {
    pub signature: String,
    /// The struct that holds several results. A tuple would not do, since its fields may be reordered.
    pub results: Option<String>,
}

impl Translator<'_> {
    pub fn call(&mut self, invocation: &Invocation, operands: &[RustValue], code: &mut Code) -> Result<()> {
        let is_convergent = invocation.effects.convergent;
        match &invocation.callee {
            Callee::Shim(symbol) => return self.shim(symbol, invocation, operands, code),
            Callee::Intrinsic(name) => {
                self.intrinsic(name, invocation, operands, code)?;
                if is_convergent {
                    code.push("convergence::end_jump_threading();");
                }
            }
            Callee::Asm { code: template, constraints } => {
                let pin = |code: &mut Code| is_convergent.then(|| code.push("convergence::pin();"));
                pin(code);
                self.asm(template, constraints, invocation, operands, code)?;
                pin(code);
            }
        }
        self.is_unsafe = true;
        Ok(())
    }

    fn intrinsic(
        &mut self,
        name: &str,
        invocation: &Invocation,
        operands: &[RustValue],
        code: &mut Code,
    ) -> Result<()> {
        let (function, returns) = (Rust::identifier(&name["llvm.".len()..]), Ty::of(&invocation.returns)?);
        if !invocation.call().is_some_and(|call| RustHost.can_call(&call)) {
            return Err(format!("Rust has no types for the signature of `{name}`"));
        }
        let call = format!("llvm::{function}({})", itertools::join(operands, ", "));
        self.emit(invocation.result.as_deref(), call, code);

        let (mut arrow, mut results) =
            (if returns == Ty::Void { String::new() } else { format!(" -> {returns}") }, None);
        if let Ty::Struct(fields) = &returns {
            let name = camel_case(&function);
            results =
                Some(format!("{name}({})", itertools::join(fields.iter().map(|field| format!("pub {field}")), ", ")));
            arrow = format!(" -> {name}");
            if let Some(result) = &invocation.result {
                let result = self.names.of(result);
                code.bind(&result, tuple((0..fields.len()).map(|index| format!("{result}.{index}"))));
            }
        }
        let params = itertools::join(operands.iter().map(|operand| format!("_: {}", operand.ty)), ", ");
        self.intrinsics
            .insert(name.to_owned(), Declaration { signature: format!("{function}({params}){arrow}"), results });
        Ok(())
    }

    fn shim(&mut self, symbol: &str, invocation: &Invocation, operands: &[RustValue], code: &mut Code) -> Result<()> {
        let (shim, variant) = self.catalogue.resolve(symbol).expect("the catalogue has checked its calls");
        let mut passed = variant.params.iter().zip(operands);
        let at_run_time = passed.any(|(param, operand)| param.immediate.is_some() && operand.integer().is_none());
        let (mut constants, mut arguments) = (Vec::new(), Vec::new());
        for (param, group) in variant.grouped(operands) {
            let (operand, scalars) = (&group[0], group.iter().map(|it| boundary::to_signature_type(&param.ty, it)));
            match (&param.immediate, operand.integer()) {
                (None, _) => arguments.push(boundary::argument(param, scalars)),
                (Some(immediate), _) if at_run_time && immediate.run_time => arguments.extend(scalars),
                (Some(_), Some(constant)) => constants.push(constant),
                (Some(_), None) => return Err(format!("`{}` of `{}` must be a constant", param.name, shim.name)),
            }
        }
        let name = boundary::function_name(variant, if at_run_time { RUN_TIME_SUFFIX } else { "" });
        let constants =
            if constants.is_empty() { String::new() } else { format!("::<{}>", itertools::join(constants, ", ")) };
        self.is_unsafe |= boundary::is_unsafe(shim, variant);
        // The path starts with `self::`, since a local value may have the shim's name.
        self.emit(
            invocation.result.as_deref(),
            format!("self::{name}{constants}({})", itertools::join(arguments, ", ")),
            code,
        );
        if let Some(result) = &invocation.result {
            let result = self.names.of(result);
            code.rebind(&result, boundary::all_to_body_types(variant, &result));
        }
        Ok(())
    }
}
