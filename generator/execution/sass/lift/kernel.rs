//! What surrounds a kernel's instructions: its parameters, its stack, and the targets of its computed jumps.

use super::values::REGISTERS;
use super::{Lifter, Module, label};
use crate::execution::machine::Modifiers;
use crate::execution::sass::listing::{INSTRUCTION_SIZE, Section};
use crate::execution::sass::{Kernel, cubin};
use itertools::Itertools;
use std::fmt::Write;

/// The local copy of the parameters, laid out as in constant bank 0.
pub const PARAMETERS: &str = "$parameters";
pub const STACK: &str = "$stack";
pub const STACK_TOP: &str = "%stack_top";
/// The label that jumps on to the address in `%target`.
pub const DISPATCH: &str = "$dispatch";

/// What stops a kernel, in place of an opcode, if the offsets of its shared variables are not certain.
const UNKNOWN_LAYOUT: &str = "UNKNOWN_SHARED_LAYOUT";

/// The stack of a kernel whose calls may recur. A call needs this much room left, and is otherwise unsupported.
const OPEN_STACK_SIZE: u64 = 16 << 10;
pub const LARGEST_FRAME: u64 = 4 << 10;

/// The functions that the driver supplies, with the number of registers of the result and of each parameter.
pub const SYSTEM_CALLS: [(&str, usize, &[usize]); 4] =
    [("vprintf", 1, &[2, 2]), ("malloc", 2, &[2]), ("free", 0, &[2]), ("__assertfail", 0, &[2, 2, 1, 2, 2])];
/// Arguments and results start in this register, and a pair starts in an even one.
const FIRST_ARGUMENT: usize = 4;

impl<'a> Module<'a> {
    pub fn kernel(&'a self, kernel: &'a cubin::Kernel, ptx: &mut String) -> Option<Kernel> {
        let own = self.listing.sections.iter().find(|section| section.name == kernel.name)?;
        let is_function = |section: &&Section| self.cubin.kernels.iter().all(|kernel| kernel.name != section.name);
        let calls_others = own.instructions.iter().any(|instruction| instruction.opcode.starts_with("CALL.ABS"));
        let mut sections = vec![own];
        if calls_others {
            sections.extend(self.listing.sections.iter().filter(is_function));
        }
        prologue(kernel, ptx);
        let (modifiers, (operands, steps, gathered, unmodelled)) = (Modifiers::of("").1, Default::default());
        let mut lifter =
            Lifter { module: self, kernel, section: own, address: 0, modifiers, operands, steps, gathered, unmodelled };
        let shared =
            self.cubin.shared_size(kernel.name).and_then(|size| self.shared.layout(kernel.name, size, self.sm));
        if shared.is_none() {
            lifter.unmodelled.insert(UNKNOWN_LAYOUT.into());
            let _ = write!(ptx, "\nsass.{UNKNOWN_LAYOUT};");
        }
        for section in &sections {
            for (instruction, address) in
                section.instructions.iter().zip((section.start..).step_by(INSTRUCTION_SIZE as usize))
            {
                (lifter.section, lifter.address) = (section, address);
                lifter.lift(instruction, ptx);
            }
        }
        if calls_others {
            self.system_calls().for_each(|name| system_call(name, ptx));
        }
        let jumps = |section: &&Section| {
            section.instructions.iter().any(|it| ["CALL", "BRX"].iter().any(|name| it.opcode.starts_with(name)))
        };
        if sections.iter().any(jumps) {
            dispatch(&sections, ptx);
        }
        *ptx += "\n}\n";
        Some(Kernel { name: kernel.name.to_owned(), unmodelled: lifter.unmodelled, shared: shared.unwrap_or_default() })
    }
}

fn prologue(kernel: &cubin::Kernel, ptx: &mut String) {
    let declared =
        kernel.parameters.iter().enumerate().map(|(index, (_, size))| format!(".param .b8 $parameter{index}[{size}]"));
    let size = kernel.parameters.last().map_or(0, |(offset, size)| offset + size).next_multiple_of(16);
    let stack_size = kernel.stack_size.unwrap_or(OPEN_STACK_SIZE).next_multiple_of(16);
    let _ = write!(
        ptx,
        "\n.visible .entry {}({}) {{\n{REGISTERS}\n.reg .b32 {STACK_TOP};\n.local .align 16 .b8 {STACK}[{}], {PARAMETERS}[{}];\n\
         mov.u32 {STACK_TOP}, {STACK}+{stack_size};",
        kernel.name,
        declared.format(", "),
        stack_size.max(16),
        size.max(16),
    );
    for (index, &(offset, size)) in kernel.parameters.iter().enumerate() {
        let step = 1 << (offset | size | 8).trailing_zeros();
        for at in (0..size).step_by(step) {
            let bits = 8 * step;
            let _ = write!(
                ptx,
                "\nld.param.b{bits} %w0, [$parameter{index}+{at}]; st.local.b{bits} [{PARAMETERS}+{}], %w0;",
                offset + at
            );
        }
    }
}

/// Passes the registers that the calling convention names to one of the driver's functions.
fn system_call(name: &str, ptx: &mut String) {
    let Some((_, result, parameters)) = SYSTEM_CALLS.iter().find(|(known, ..)| *known == name) else { return };
    let registers =
        |first: usize, count: usize| format!("{{{}}}", (first..first + count).map(|it| format!("%R{it}")).join(", "));
    let (mut next, mut arguments) = (FIRST_ARGUMENT, Vec::new());
    let _ = write!(ptx, "\n$call_{name}:");
    for (index, &count) in parameters.iter().enumerate() {
        next = next.next_multiple_of(count) + count;
        arguments.push(format!("%{}{index}", if count == 2 { 'w' } else { 't' }));
        let _ = write!(ptx, " mov.b{} {}, {};", 32 * count, arguments[index], registers(next - count, count));
    }
    let _ = match result {
        0 => write!(ptx, " call {name}, ({});", arguments.join(", ")),
        _ => write!(
            ptx,
            " call (%w9), {name}, ({}); mov.b{} {}, %w9;",
            arguments.join(", "),
            32 * result,
            registers(FIRST_ARGUMENT, *result)
        ),
    };
    let _ = write!(ptx, " bra {DISPATCH};");
}

/// Any instruction may be the target of a computed jump. One that is outside every section faults.
fn dispatch(sections: &[&Section], ptx: &mut String) {
    let _ = write!(ptx, "\n{DISPATCH}:");
    for (index, section) in sections.iter().enumerate().rev() {
        let (start, end) = (section.start, section.end());
        let labels = (start..end).step_by(INSTRUCTION_SIZE as usize).map(label).format(",");
        let _ = write!(
            ptx,
            "\n$targets{index}: .branchtargets {labels};\nsub.u32 %t0, %target, {start}; shr.u32 %t0, %t0, 4;"
        );
        let _ = write!(
            ptx,
            " setp.lt.or.u32 %p0, %t0, {}, {}; @%p0 brx.idx %t0, $targets{index};",
            section.instructions.len(),
            u8::from(index == 0)
        );
    }
}
