//! The kernels that `test` compiles for a shim.

use crate::languages::{IrType, SYMBOL_PREFIX};
use crate::shims::spec::{BodyWriter, Call, Callee, Effects, Invocation, Operand, Shim, Variant, register_types};

/// Past this many combinations of immediates, only the first and the last get a kernel.
const ALL_COMBINATIONS_LIMIT: usize = 4;
/// Past this many results, a branching kernel may be abridged.
const ALL_RESULTS_LIMIT: usize = 8;

const OUT_PARAM: &str = "ptr addrspace(1) %kernel.out";

/// A test kernel with the signature `(out: *global u8, side: u32, …)`, where the rest are the registers of the shim's
/// run-time parameters. A [`Shape::Plain`] kernel has no `side`. Result registers are stored to `out`, eight bytes
/// apart.
#[derive(Clone, Debug, Hash)]
pub struct Kernel<'a> {
    pub name: String,
    pub variant: &'a Variant,
    /// A position in the variant's combinations, or `None` to pass the immediates at run time.
    pub combination: Option<usize>,
    pub shape: Shape,
    /// Whether the kernel passes one value for all elements of an array, and stores only the first and the last result.
    /// A branching kernel is there to count the calls, and one with side effects stays whichever results are used.
    is_abridged: bool,
}

/// The control flow around the call. The branching shapes tempt an optimiser to merge or duplicate a convergent call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Plain,
    /// Both arms of a branch start with the call.
    Hoist,
    /// Both arms of a branch end with the call.
    Sink,
    /// The call stands between two branches on the same condition.
    Thread,
}

impl Shape {
    /// How many copies of the call the PTX must have.
    pub fn calls(self) -> usize {
        if matches!(self, Self::Hoist | Self::Sink) { 2 } else { 1 }
    }

    fn suffix(self) -> &'static str {
        ["", "_hoist", "_sink", "_thread"][self as usize]
    }
}

pub fn plan<'a>(shim: &Shim, variant: &'a Variant) -> Vec<Kernel<'a>> {
    let kernel = |combination, shape| Kernel::new(variant, combination, shape);
    let count = variant.combinations.len();
    let tested = (0..count).filter(|index| count <= ALL_COMBINATIONS_LIMIT || *index == 0 || index + 1 == count);
    let mut kernels: Vec<Kernel> = tested.map(|index| kernel(Some(index), Shape::Plain)).collect();
    if takes_run_time_values(variant) {
        kernels.push(kernel(None, Shape::Plain));
    }
    if shim.effects.convergent && !shim.effects.noreturn {
        let is_abridged = shim.effects.has_side_effects() && variant.results.len() > ALL_RESULTS_LIMIT;
        let branching = |shape| Kernel { is_abridged, ..kernel(Some(0), shape) };
        kernels.extend([Shape::Hoist, Shape::Sink, Shape::Thread].map(branching));
    }
    kernels
}

/// Returns the fewest plain kernels that together cover every allowed argument.
pub fn every_case(variant: &Variant) -> Vec<Kernel<'_>> {
    if takes_run_time_values(variant) {
        return vec![Kernel::new(variant, None, Shape::Plain)];
    }
    (0..variant.combinations.len()).map(|index| Kernel::new(variant, Some(index), Shape::Plain)).collect()
}

fn takes_run_time_values(variant: &Variant) -> bool {
    variant.combinations.len() > 1 && variant.immediates().all(|(_, rule)| rule.run_time)
}

impl<'a> Kernel<'a> {
    fn new(variant: &'a Variant, combination: Option<usize>, shape: Shape) -> Self {
        let stem = variant.symbol.replacen(SYMBOL_PREFIX, "test_", 1);
        let values = match combination {
            Some(index) => itertools::join(variant.combinations[index].iter().map(|value| format!("_{value}")), ""),
            None => "_run_time".to_owned(),
        };
        Self { name: format!("{stem}{values}{}", shape.suffix()), variant, combination, shape, is_abridged: false }
    }

    /// Whether the parameter at this index gets the same argument as the one before it.
    pub fn repeats_argument(&self, index: usize) -> bool {
        let params = &self.variant.params;
        self.is_abridged && index > 0 && params[index].array.is_some() && params[index].array == params[index - 1].array
    }

    /// The indices of the results that the kernel stores.
    pub fn stored_results(&self) -> Vec<usize> {
        let count = self.variant.results.len();
        if self.is_abridged { vec![0, count - 1] } else { (0..count).collect() }
    }

    /// The constant that the kernel passes for a parameter, if any.
    pub fn constant(&self, param: &str) -> Option<u32> {
        self.variant.value_of(param, &self.variant.combinations[self.combination?])
    }

    pub fn to_ir(&self) -> String {
        let mut writer = BodyWriter::default();
        let mut params = Vec::new();
        if self.shape != Shape::Plain {
            params.push("i32 %kernel.side".to_owned());
            writer.instruction("%kernel.left = icmp eq i32 %kernel.side, 0");
        }
        let mut operands = Vec::new();
        for (index, param) in self.variant.params.iter().enumerate() {
            if self.repeats_argument(index) {
                operands.extend_from_within(index - 1..);
                continue;
            }
            let ty = param.ty.ir();
            let constant = self.constant(&param.name).map(|constant| constant.to_string());
            let value = constant.unwrap_or_else(|| take_param(&mut writer, &mut params, &param.name, &ty));
            operands.push(Operand { ty, value });
        }
        self.write_calls(&mut writer, &operands);
        define_kernel(&self.name, &params, writer)
    }

    fn write_calls(&self, writer: &mut BodyWriter, operands: &[Operand]) {
        let returns = self.variant.returns();
        let call = |writer: &mut BodyWriter, result: &str| call_shim(writer, self.variant, result, operands.to_vec());
        let label = |writer: &mut BodyWriter, name: &str| writer.label(&format!("kernel.{name}"));
        let branch = |writer: &mut BodyWriter, taken: &str, other: &str| {
            writer.instruction(format!("br i1 %kernel.left, label %kernel.{taken}, label %kernel.{other}"));
        };
        // The stores have different widths, so that the optimiser cannot merge the arms of a branch.
        let work = |writer: &mut BodyWriter, bits: u32| {
            writer.instruction(format!("store volatile i{bits} 1, ptr addrspace(1) %kernel.out, align 8"));
        };
        match self.shape {
            Shape::Plain => call(writer, "%result"),
            Shape::Hoist | Shape::Sink => {
                branch(writer, "a", "b");
                for (arm, bits) in [("a", 32), ("b", 64)] {
                    label(writer, arm);
                    if self.shape == Shape::Sink {
                        work(writer, bits);
                    }
                    call(writer, &format!("%result.{arm}"));
                    if self.shape == Shape::Hoist {
                        work(writer, bits);
                    }
                    writer.instruction("br label %kernel.join");
                }
                label(writer, "join");
                if returns != IrType::Void {
                    writer.instruction(format!(
                        "%result = phi {returns} [ %result.a, %kernel.a ], [ %result.b, %kernel.b ]"
                    ));
                }
            }
            Shape::Thread => {
                for (arm, next, bits) in [("before", "meet", 32), ("after", "done", 64)] {
                    branch(writer, arm, next);
                    label(writer, arm);
                    work(writer, bits);
                    writer.instruction(format!("br label %kernel.{next}"));
                    label(writer, next);
                    if next == "meet" {
                        call(writer, "%result");
                    }
                }
            }
        }
        if !self.is_abridged {
            return store_result(writer, &returns, "%result", usize::from(self.shape != Shape::Plain));
        }
        for index in self.stored_results() {
            let value = writer.define("%result", "end", format!("extractvalue {returns} %result, {index}"));
            store_result(writer, &self.variant.results[index].ir(), &value, 1 + index);
        }
    }
}

/// Writes a call of the shim with no attributes, since a front end cannot be relied on to add any.
pub fn call_shim(writer: &mut BodyWriter, variant: &Variant, result: &str, operands: Vec<Operand>) {
    let returns = variant.returns();
    writer.call(Invocation {
        result: (returns != IrType::Void).then(|| result.to_owned()),
        returns,
        callee: Callee::Shim(variant.symbol.clone()),
        operands,
        effects: Effects::default(),
    });
}

/// Stores each register of `result` to `out`, eight bytes apart.
pub fn store_result(writer: &mut BodyWriter, returns: &IrType, result: &str, first_slot: usize) {
    for (index, register) in writer.split(returns, result).into_iter().enumerate() {
        let offset = 8 * (first_slot + index);
        let slot =
            writer.define(result, "slot", format!("getelementptr i8, ptr addrspace(1) %kernel.out, i64 {offset}"));
        let align = register.ty.bits().unwrap_or(64) / 8;
        writer.instruction(format!("store {} {}, ptr addrspace(1) {slot}, align {align}", register.ty, register.value));
    }
}

/// Adds the kernel parameters that carry a value of this type, and returns the value.
fn take_param(writer: &mut BodyWriter, params: &mut Vec<String>, name: &str, ty: &IrType) -> String {
    let mut registers = Vec::new();
    for (index, register) in register_types(ty).into_iter().enumerate() {
        let param = if index == 0 { format!("%{name}") } else { format!("%{name}.{index}") };
        params.push(format!("{register} {param}"));
        registers.push(match ty {
            // Without the `freeze`, the back end assumes that a kernel's pointer is global.
            IrType::Pointer(0) => writer.define(&param, "opaque", format!("freeze i64 {param}")),
            _ => param,
        });
    }
    writer.join(ty, &mut registers.into_iter(), &format!("%{name}"))
}

fn define_kernel(name: &str, params: &[String], mut writer: BodyWriter) -> String {
    writer.instruction("ret void");
    let params = itertools::join([OUT_PARAM].into_iter().chain(params.iter().map(String::as_str)), ", ");
    format!("define ptx_kernel void @{name}({params}) {{\nentry:\n{}\n}}\n", writer.finish())
}

/// Writes a plain kernel around a raw intrinsic, with the intrinsic's declaration.
pub fn for_intrinsic(name: &str, call: &Call) -> String {
    let (mut writer, mut params) = (BodyWriter::default(), Vec::new());
    let argument = |index: usize, ty: &IrType| take_param(&mut writer, &mut params, &format!("argument{index}"), ty);
    let invocation = call.invocation(argument, Effects::default());
    writer.call(invocation);
    store_result(&mut writer, &call.returns, "%result", 0);
    format!("{}\n{}", call.declaration(), define_kernel(name, &params, writer))
}
