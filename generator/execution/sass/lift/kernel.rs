//! What surrounds a kernel's instructions: its parameters, its stack, and the targets of its computed jumps.

use super::uniform::{Waterfall, waterfalls};
use super::values::REGISTERS;
use super::{Lifter, Module, label};
use crate::execution::machine::Modifiers;
use crate::execution::sass::listing::{INSTRUCTION_SIZE, Listing, Section};
use crate::execution::sass::operand::{File, Kind, Operand};
use crate::execution::sass::{Kernel, cubin};
use itertools::Itertools;
use std::fmt::Write;
use std::ops::Range;

/// The local copy of constant bank 0, from just before the parameters on.
const PARAMETERS: &str = "$parameters";
/// The copy keeps the alignment that parameters have in the bank, up to this.
const PARAMETER_ALIGN: u64 = 128;
const STACK: &str = "$stack";
pub const STACK_TOP: &str = "%stack_top";
/// The label that jumps on to the address in `%target`.
pub const DISPATCH: &str = "$dispatch";

/// The reason, given in place of an opcode, why a kernel is not run if the offsets of its shared variables are not
/// certain.
const UNKNOWN_LAYOUT: &str = "UNKNOWN_SHARED_LAYOUT";
/// The reason, given in place of an opcode, why a kernel that builds a tensor map is not run. ptxas edits a map with
/// plain stores, in another encoding than the machine's.
const UNKNOWN_ENCODING: &str = "TENSOR_MAP_ENCODING";

/// The room for recursion and `alloca`. A thread that needs more stops as unsupported.
const OPEN_STACK_SIZE: u64 = 16 << 10;

/// A kernel sets its stack pointer, and then moves it past its own frame.
const OWN_STACK_MOVES: usize = 2;

/// The functions that the driver supplies, with the number of registers of the result and of each parameter.
const SYSTEM_CALLS: [(&str, usize, &[usize]); 4] =
    [("vprintf", 1, &[2, 2]), ("malloc", 2, &[2]), ("free", 0, &[2]), ("__assertfail", 0, &[2, 2, 1, 2, 2])];
/// Arguments and results start in this register, and a pair starts in an even one.
const FIRST_ARGUMENT: usize = 4;

/// The facts about the whole kernel on which the meaning of a single instruction depends.
pub struct Flow<'a> {
    pub waterfalls: Vec<Waterfall<'a>>,
    /// The numbers of the convergence barriers in use.
    pub barriers: Vec<u32>,
    /// Whether the kernel has a `BREAK` or a `YIELD`.
    pub lanes_leave_barriers: bool,
}

impl<'a> Flow<'a> {
    fn of(sections: &[&'a Section<'a>], listing: &'a Listing) -> Self {
        let with = |mnemonic| {
            sections.iter().flat_map(|section| &section.instructions).filter(move |it| it.opcode.starts_with(mnemonic))
        };
        let barriers =
            with("BSSY").flat_map(|it| Operand::list(it.operands)).filter_map(|operand| match operand.kind {
                Kind::Register(File::Barrier, number) => number,
                _ => None,
            });
        Self {
            waterfalls: sections.iter().flat_map(|section| waterfalls(section, listing)).collect(),
            barriers: barriers.unique().collect(),
            lanes_leave_barriers: with("BREAK").chain(with("YIELD")).next().is_some(),
        }
    }
}

impl cubin::Kernel<'_> {
    /// The range of constant bank 0 that [`PARAMETERS`] holds.
    pub fn copied_range(&self) -> Range<u64> {
        let end = self.first_parameter + self.parameters.last().map_or(1, |(offset, size)| offset + size);
        self.first_parameter / PARAMETER_ALIGN * PARAMETER_ALIGN..end.next_multiple_of(16)
    }

    /// The local address that stands for this offset in constant bank 0.
    pub fn copy_of(&self, offset: u64) -> String {
        format!("{PARAMETERS}+{}", offset.wrapping_sub(self.copied_range().start) as i64)
    }
}

impl<'a> Module<'a> {
    pub fn kernel(&'a self, kernel: &'a cubin::Kernel, ptx: &mut String) -> Option<Kernel> {
        let own = self.listing.sections.iter().find(|section| section.name == kernel.name)?;
        let is_function = |section: &&Section| self.cubin.kernels.iter().all(|kernel| kernel.name != section.name);
        let calls_others = own.instructions.iter().any(|instruction| instruction.opcode.starts_with("CALL.ABS"));
        let mut sections = vec![own];
        if calls_others {
            sections.extend(self.listing.sections.iter().filter(is_function));
        }
        // The size that ptxas states leaves out `alloca`, and may leave out the frames of indirect callees.
        let stack_moves = own.instructions.iter().filter(|instruction| instruction.operands.starts_with("R1,")).count();
        let is_stack_open = kernel.stack_size.is_none() || self.has_alloca || stack_moves > OWN_STACK_MOVES;
        let stack_size =
            kernel.stack_size.unwrap_or(kernel.frame_size) + if is_stack_open { OPEN_STACK_SIZE } else { 0 };
        let (stack_size, flow) = (stack_size.max(1).next_multiple_of(16), Flow::of(&sections, self.listing));
        prologue(kernel, stack_size, ptx);
        let (modifiers, (operands, steps, guard, gathered)) = (Modifiers::of("").1, Default::default());
        let (module, section, address) = (self, own, 0);
        let mut lifter = Lifter { module, kernel, section, address, modifiers, operands, steps, guard, flow, gathered };
        let shared =
            self.cubin.shared_size(kernel.name).and_then(|size| self.shared.layout(kernel.name, size, self.sm));
        if shared.is_none() {
            let _ = write!(ptx, "\nsass.{UNKNOWN_LAYOUT};");
        }
        if self.map_builders.contains(&kernel.name) {
            let _ = write!(ptx, "\nsass.{UNKNOWN_ENCODING};");
        }
        for section in &sections {
            for (instruction, address) in
                section.instructions.iter().zip((section.start..).step_by(INSTRUCTION_SIZE as usize))
            {
                (lifter.section, lifter.address) = (section, address);
                lifter.lift(instruction, ptx);
                if is_stack_open && instruction.operands.starts_with("R1,") {
                    let _ = write!(
                        ptx,
                        " sub.u32 %t0, %R1, {STACK}; setp.gt.u32 %p0, %t0, {stack_size}; @%p0 sass.STACK_OVERFLOW;"
                    );
                }
            }
        }
        if calls_others {
            self.cubin.imports.iter().for_each(|name| system_call(name, ptx));
        }
        let jumps = |section: &&Section| {
            section.instructions.iter().any(|it| ["CALL", "BRX"].iter().any(|name| it.opcode.starts_with(name)))
        };
        if sections.iter().any(jumps) {
            dispatch(&sections, ptx);
        }
        *ptx += "\n}\n";
        Some(Kernel { name: kernel.name.to_owned(), shared: shared.unwrap_or_default() })
    }
}

fn prologue(kernel: &cubin::Kernel, stack_size: u64, ptx: &mut String) {
    let declared =
        kernel.parameters.iter().enumerate().map(|(index, (_, size))| format!(".param .b8 $parameter{index}[{size}]"));
    let _ = write!(
        ptx,
        "\n.visible .entry {}({}) {{\n{REGISTERS}\n.reg .b32 {STACK_TOP}, %Rpc<2>;\n\
         .local .align {PARAMETER_ALIGN} .b8 {PARAMETERS}[{}];\n.local .align 16 .b8 {STACK}[{stack_size}];\n\
         mov.u32 {STACK_TOP}, {STACK}+{stack_size};",
        kernel.name,
        declared.format(", "),
        kernel.copied_range().count(),
    );
    for (index, &(offset, size)) in kernel.parameters.iter().enumerate() {
        let step = 1 << (offset | size | 8).trailing_zeros();
        for at in (0..size).step_by(step) {
            let bits = 8 * step;
            let _ = write!(
                ptx,
                "\nld.param.b{bits} %w0, [$parameter{index}+{at}]; st.local.b{bits} [{}], %w0;",
                kernel.copy_of(kernel.first_parameter + offset + at)
            );
        }
    }
}

/// Passes the registers that the calling convention names to one of the driver's functions.
fn system_call(name: &str, ptx: &mut String) {
    let _ = write!(ptx, "\n$call_{name}:");
    let Some((_, result, parameters)) = SYSTEM_CALLS.iter().find(|(known, ..)| *known == name) else {
        return *ptx += &format!(" sass.CALL.{name};");
    };
    let registers =
        |first: usize, count: usize| format!("{{{}}}", (first..first + count).map(|it| format!("%R{it}")).join(", "));
    let (mut next, mut arguments) = (FIRST_ARGUMENT, Vec::new());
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
