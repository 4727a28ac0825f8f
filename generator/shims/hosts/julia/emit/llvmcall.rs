//! Writes one lowered body as a Julia expression: a `ccall` where that is enough, and otherwise a whole LLVM module.

use super::syntax;
use crate::base::error::Result;
use crate::languages::ir::{Instruction, Kind, Op, replace_tokens};
use crate::languages::{IrType, SYMBOL_PREFIX};
use crate::shims::dispatch::{Choice, Context, Dispatcher, Route};
use crate::shims::emit::{ir, llvm::Definitions};
use crate::shims::spec::{Body, BodyWriter, Callee, Invocation, Param, Shim, Type, Variant};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// This placeholder ends the name of every called shim, until the caller replaces it with its target. Julia merges
/// functions of one name when it joins modules, even private ones, and a kernel holds the code for all targets.
pub const TARGET_MARK: &str = ".\0";

/// A longer result becomes a tuple by way of the stack, which the optimiser removes. Each `extractvalue` would spell the
/// type of every field.
const FIELDWISE_LIMIT: usize = 16;

/// The expression for each of the variant's combinations.
pub fn expressions(
    dispatcher: Dispatcher,
    shim: &Shim,
    variant: &Variant,
    choice: &Choice,
    context: &Context,
) -> Result<Vec<String>> {
    let is_direct = choice.calls.iter().all(|call| call.route == Route::Direct);
    let expression = |body: &Body| {
        let direct_call = if is_direct { ccall(variant, body) } else { None };
        if let Some(call) = direct_call {
            return Ok(call);
        }
        let mut module =
            EmbeddedModule { dispatcher, context, functions: IndexMap::new(), declarations: BTreeSet::new() };
        let entry = module.entry(shim, variant, body)?;
        let declarations = ir::distinct(&module.declarations);
        let parts =
            declarations.into_iter().chain(module.functions.values().map(String::as_str)).chain([entry.as_str()]);
        Ok(llvmcall(shim, variant, &itertools::join(parts, "\n")))
    };
    choice.bodies(variant).iter().map(expression).collect()
}

fn run_time_params(variant: &Variant) -> impl Iterator<Item = &[Param]> {
    variant.declared_params().filter(|group| group[0].immediate.is_none())
}

/// Writes the body as a `ccall`, if it can be one. A convergent call cannot, since `ccall` cannot add `nomerge`.
fn ccall(variant: &Variant, body: &Body) -> Option<String> {
    let [block] = &body.code().blocks[..] else { return None };
    let [first, Instruction { op: Op::Ret(returned), .. }] = &block.instructions[..] else { return None };
    let call = body.invocation(first)?;
    let Callee::Intrinsic(intrinsic) = &call.callee else { return None };
    let is_plain = |ty: &IrType| matches!(*ty, IrType::Void | IrType::Int(16..=64) | IrType::FLOAT | IrType::DOUBLE);
    let returns_result = returned.as_ref().map(|value| value.local()) == first.result.map(Some);
    if call.effects.convergent || call.effects.noreturn || !returns_result || !is_plain(&call.returns) {
        return None;
    }
    if variant.returns_array || variant.params.iter().any(|param| param.array.is_some()) {
        return None;
    }
    let (mut types, mut arguments) = (Vec::new(), String::new());
    for operand in call.operands.iter() {
        let (ty, value) = match (operand.constant(), &operand.ty) {
            (_, ty) if !is_plain(ty) => return None,
            (Some(value), IrType::Int(bits)) => (Type::Int { bits: *bits, signed: value < 0 }, value.to_string()),
            _ => {
                let param = run_time_params(variant)
                    .flatten()
                    .find(|param| operand.value.strip_prefix('%') == Some(&param.name))?;
                (param.ty.clone(), syntax::name(&param.name))
            }
        };
        types.push(syntax::type_name(&ty));
        arguments += &format!(", {value}");
    }
    let returns = syntax::result_type(variant);
    Some(format!("ccall(\"{intrinsic}\", llvmcall, {returns}, {}{arguments})", syntax::tuple(&types)))
}

fn llvmcall(shim: &Shim, variant: &Variant, module: &str) -> String {
    let returns = if shim.effects.noreturn { "Union{}".to_owned() } else { syntax::result_type(variant) };
    let types = syntax::tuple_type(run_time_params(variant).map(syntax::declared_type));
    let arguments =
        run_time_params(variant).map(|group| &group[0]).map(|param| match syntax::name(param.declared_name()) {
            name if syntax::is_untyped_pointer(&param.ty) => {
                format!(", Base.reinterpret({}, {name})", syntax::type_name(&param.ty))
            }
            name => format!(", {name}"),
        });
    // In a raw string only a backslash before a quote is special, and LLVM's strings spell both in hexadecimal.
    let rest = format!("{module}\n\"\"\", {returns}, {types}{})", itertools::join(arguments, ""));
    format!("Base.llvmcall(ir\"\"\"\n{}", syntax::indent(&rest))
}

/// The IR type in which Julia passes a value of this type.
fn passed(ty: &Type) -> IrType {
    if *ty == Type::Bool { IrType::Int(8) } else { ty.ir() }
}

/// The IR type in which Julia returns these results. A tuple is an array if its elements have the same IR type.
fn passed_result(variant: &Variant) -> IrType {
    let types: Vec<IrType> = variant.results.iter().map(passed).collect();
    match &types[..] {
        [first, rest @ ..] if (variant.returns_array || !rest.is_empty()) && rest.iter().all(|ty| ty == first) => {
            IrType::Array(types.len() as u64, first.clone().into())
        }
        _ => IrType::of_results(types),
    }
}

/// The functions and declarations that an entry function needs.
struct EmbeddedModule<'a> {
    dispatcher: Dispatcher<'a>,
    context: &'a Context,
    functions: IndexMap<String, String>,
    declarations: BTreeSet<String>,
}

impl EmbeddedModule<'_> {
    /// Writes the entry function: the body, with Julia's conventions for `Bool` and tuples.
    fn entry(&mut self, shim: &Shim, variant: &Variant, body: &Body) -> Result<String> {
        let (mut writer, mut params) = (body.writer(), Vec::new());
        for group in run_time_params(variant) {
            params.push(receive(&mut writer, group));
        }
        let (returns, passed) = (variant.returns(), passed_result(variant));
        // The typed pointers are valid on every LLVM, but `ir"…"` would take `i8*` for one of its own.
        let is_long = variant.results.len() > FIELDWISE_LIMIT
            && matches!(&passed, IrType::Array(_, element) if **element != IrType::Int(8));
        let slot = is_long.then(|| writer.define("%result", "slot", format!("alloca {passed}")));
        let header = format!("{passed} @entry({})", params.join(", "));
        self.function(&header, shim, body, writer, |writer, instruction| match &instruction.op {
            Op::Ret(Some(value)) if passed != returns => {
                let value = body.code().value(value);
                let converted = match &slot {
                    Some(slot) => {
                        let fields = writer.define(slot, "fields", format!("bitcast {passed}* {slot} to {returns}*"));
                        writer.instruction(format!("store {returns} {value}, {returns}* {fields}"));
                        writer.define(&value, "tuple", format!("load {passed}, {passed}* {slot}"))
                    }
                    None => convert_result(writer, variant, &value, &passed),
                };
                writer.instruction(format!("ret {passed} {converted}"));
            }
            _ => body.copy(writer, instruction),
        })
    }

    /// Writes a body as a function. `write` writes each instruction other than a call.
    fn function(
        &mut self,
        header: &str,
        shim: &Shim,
        body: &Body,
        mut writer: BodyWriter,
        write: impl Fn(&mut BodyWriter, &Instruction),
    ) -> Result<String> {
        self.declarations.extend(ir::declarations([body]));
        body.write_with(&mut writer, |writer, instruction| -> Result<()> {
            match body.invocation(instruction).cloned() {
                Some(mut call) => self.define_callee(&mut call).map(|()| writer.call(call))?,
                None => write(writer, instruction),
            }
            Ok(())
        })?;
        Ok(format!("define {header} {} {{\nentry:\n{}\n}}", ir::function_attributes(shim), writer.finish()))
    }

    /// Defines the shim that `call` calls, for its constant immediates alone, and renames the callee to match.
    fn define_callee(&mut self, call: &mut Invocation) -> Result<()> {
        let Callee::Shim(symbol) = &call.callee else { return Ok(()) };
        let (shim, variant) = self.dispatcher.catalogue.resolve(symbol).expect("the catalogue checks callees");
        let accepted = variant.params.iter().zip(&call.operands).filter_map(|(param, operand)| {
            let rule = param.immediate.as_ref()?;
            Some(operand.constant().and_then(|value| rule.accept(value as u64)))
        });
        let values: Option<Vec<u32>> = accepted.collect();
        let case = values.and_then(|values| variant.combinations.iter().position(|combination| *combination == values));
        let outcome = self.dispatcher.decide(shim, variant, self.context)?.outcome;
        let (Some(case), Some(choice)) = (case, outcome.choice()) else {
            call.callee = Callee::Shim(format!("{symbol}{TARGET_MARK}"));
            return self.define_for_any_immediates(shim, variant);
        };
        let values = itertools::join(variant.combinations[case].iter().map(|value| format!(".is{value}")), "");
        let name = format!("{symbol}{values}{TARGET_MARK}");
        if !self.functions.contains_key(&name) {
            let header = format!("internal {} @{name}({})", variant.returns(), ir::params(variant));
            let body = &choice.bodies(variant)[case];
            let function = self.function(&header, shim, body, body.writer(), |writer, it| body.copy(writer, it))?;
            self.functions.insert(name.clone(), function);
        }
        call.callee = Callee::Shim(name);
        Ok(())
    }

    /// Defines a shim for run-time immediates, with the LLVM library's definitions, which branch to each case.
    fn define_for_any_immediates(&mut self, shim: &Shim, variant: &Variant) -> Result<()> {
        for (shim, variant, outcome) in self.dispatcher.closure([(shim, variant)], self.context)? {
            let definition = Definitions::default().get(shim, variant, &outcome);
            let code = itertools::join(
                definition.text.lines().filter(|line| !line.is_empty() && !line.starts_with(';')),
                "\n",
            );
            let code = replace_tokens(&code, |token| match token.kind {
                Kind::Global if token.name().starts_with(SYMBOL_PREFIX) => Some(format!("{}{TARGET_MARK}", token.text)),
                _ => (token.text == "linkonce_odr").then(|| "internal".to_owned()),
            });
            self.functions.entry(format!("{}{TARGET_MARK}", variant.symbol)).or_insert(code);
            self.declarations.extend(definition.declarations.iter().cloned());
        }
        Ok(())
    }
}

/// Defines the body's values for a declared parameter from what Julia passes, and returns the entry's parameter.
fn receive(writer: &mut BodyWriter, group: &[Param]) -> String {
    let scalar = passed(&group[0].ty);
    let array = group[0]
        .array
        .as_ref()
        .map(|name| format!("[{} x {scalar}] {}", group.len(), writer.claim(&format!("%{name}"))));
    let mut received = String::new();
    for (index, Param { name, ty, .. }) in group.iter().enumerate() {
        received = if *ty == Type::Bool { writer.claim(&format!("%{name}.byte")) } else { format!("%{name}") };
        if let Some(array) = &array {
            writer.instruction(format!("{received} = extractvalue {array}, {index}"));
        }
        if *ty == Type::Bool {
            writer.instruction(format!("%{name} = trunc i8 {received} to i1"));
        }
    }
    array.unwrap_or_else(|| format!("{scalar} {received}"))
}

/// Turns the value that a body returns into what Julia expects.
fn convert_result(writer: &mut BodyWriter, variant: &Variant, value: &str, tuple: &IrType) -> String {
    let widen = |writer: &mut BodyWriter, ty: &Type, value: &str| match ty {
        Type::Bool => writer.define(value, "byte", format!("zext i1 {value} to i8")),
        _ => value.to_owned(),
    };
    if let ([only], false) = (&variant.results[..], variant.returns_array) {
        return widen(writer, only, value);
    }
    let mut whole = "undef".to_owned();
    for (index, ty) in variant.results.iter().enumerate() {
        let part = match variant.results.len() {
            1 => value.to_owned(),
            _ => {
                writer.define(value, &index.to_string(), format!("extractvalue {} {value}, {index}", variant.returns()))
            }
        };
        let part = widen(writer, ty, &part);
        whole = writer.define(value, "tuple", format!("insertvalue {tuple} {whole}, {} {part}, {index}", passed(ty)));
    }
    whole
}
