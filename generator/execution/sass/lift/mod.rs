//! Restates each SASS instruction as PTX. NVIDIA does not document SASS, so each meaning here is measured: against the
//! GPU for sm_90, and against the PTX that it was compiled from for the other targets.

mod banks;
mod bits;
mod control;
mod convert;
mod copies;
mod float;
mod half;
mod integer;
mod kernel;
mod matrix;
mod mbarrier;
mod memory;
mod predicates;
mod texture;
mod uniform;
mod values;
mod variables;
mod warp;
mod warpgroup;

use super::MachineCode;
use super::cubin::{self, Cubin};
use super::listing::{INSTRUCTION_SIZE, Instruction, Listing, Section};
use super::mentions::functions_reaching;
use super::operand::Operand;
use super::shared::SharedVariables;
use crate::execution::machine::Modifiers;
use crate::languages::Sm;
use std::collections::VecDeque;
use std::fmt::Write;
use values::{Step, Value};

/// What precedes the offset and the text of each SASS instruction in the PTX.
pub const COMMENT: &str = "\n// SASS ";

/// What all kernels of a module share.
struct Module<'a> {
    cubin: &'a Cubin<'a>,
    listing: &'a Listing<'a>,
    shared: &'a SharedVariables<'a>,
    has_alloca: bool,
    /// The functions that edit or publish a tensor map, themselves or through a callee.
    map_builders: Vec<&'a str>,
    sm: Sm,
}

/// Restates one instruction after another of a kernel. A method returns `None` for a form whose meaning is not known.
struct Lifter<'a> {
    module: &'a Module<'a>,
    kernel: &'a cubin::Kernel<'a>,
    section: &'a Section<'a>,
    /// The address of the current instruction.
    address: u64,
    /// The modifiers and the operands that have not been taken. Any that remain make the instruction unmodelled.
    modifiers: Modifiers<'a>,
    operands: VecDeque<Operand<'a>>,
    steps: Vec<Step>,
    /// The guard, unless the instruction has taken it over.
    guard: Option<Operand<'a>>,
    flow: kernel::Flow<'a>,
    /// The lanes that are known to execute the rest of this basic block together.
    gathered: Option<Value>,
}

pub fn module(cubin: &Cubin, listing: &Listing, source: &str, sm: Sm) -> MachineCode {
    let (shared, map_builders) = (&SharedVariables::of(source), functions_reaching(source, "tensormap"));
    let module = Module { cubin, listing, shared, has_alloca: source.contains("alloca."), map_builders, sm };
    let mut ptx = format!(".target {sm}\n");
    module.declare_variables(&mut ptx);
    let kernels = cubin.kernels.iter().filter_map(|kernel| module.kernel(kernel, &mut ptx)).collect();
    let constants = cubin.constants.iter().map(|variable| (variable.name.to_owned(), variable.offset)).collect();
    MachineCode { ptx, kernels, constants }
}

/// The PTX label of the instruction at an address.
fn label(address: u64) -> String {
    format!("$L{}", address / INSTRUCTION_SIZE)
}

impl<'a> Lifter<'a> {
    fn lift(&mut self, instruction: &'a Instruction<'a>, ptx: &mut String) {
        let _ = write!(
            ptx,
            "{COMMENT}/*{:04x}*/ {}\n{}:",
            self.address - self.section.start,
            instruction.text,
            label(self.address)
        );
        if instruction.is_labelled {
            self.start_block(ptx);
        }
        let mnemonic;
        (mnemonic, self.modifiers) = Modifiers::of(instruction.opcode);
        self.operands = Operand::list(instruction.operands).into();
        self.guard = instruction.guard.map(Operand::parse);
        if self.guard.as_ref().is_some_and(|guard| guard.is_sink() && guard.is_inverted) {
            return;
        }
        self.steps.clear();
        let is_modelled = self.meaning(mnemonic).is_some() && self.modifiers.is_empty() && self.operands.is_empty();
        if !is_modelled {
            self.steps.clear();
            self.unsupported(None, instruction.opcode);
        }
        let guard = self.guard.take();
        self.write_steps(guard, ptx);
    }

    fn meaning(&mut self, mnemonic: &str) -> Option<()> {
        match mnemonic {
            "ERRBAR" | "CGAERRBAR" | "PREEXIT" | "ACQBULK" | "UTMACMDFLUSH" => Some(()),
            "UBLKPF" | "UTMAPF" | "UTMACCTL" | "CCTL" | "PMTRIG" => self.hint(),
            "NOP" => self.keep_in_step(),
            "YIELD" => self.give_way(),
            "MOV" => self.copy(),
            "R2UR" => self.copy_to_uniform(),
            "SEL" | "FSEL" => self.select(mnemonic),
            "IADD" | "IADD3" => self.add(),
            "VIADD" => self.add_lanes(),
            "IMAD" => self.multiply_add(),
            "LEA" => self.shift_add(),
            "IABS" => self.unary("abs.s32"),
            "IMNMX" | "VIMNMX" | "VIMNMX3" | "VIADDMNMX" => self.integer_extreme(mnemonic),
            "VABSDIFF" | "VABSDIFF4" => self.absolute_difference(mnemonic),
            "IDP" => self.dot_product(),
            "LOP3" => self.logic(),
            "SHF" => self.funnel_shift(),
            "PRMT" => self.permute(),
            "POPC" => self.unary("popc.b32"),
            "BREV" => self.unary("brev.b32"),
            "FLO" => self.find_leading_one(),
            "SGXT" | "BMSK" => self.field(mnemonic),
            "ISETP" => self.compare_integers(),
            "PLOP3" => self.predicate_logic(),
            "P2R" | "UP2UR" => self.pack_predicates(),
            "R2P" | "UR2UP" => self.unpack_predicates(),
            "FADD" | "FMUL" | "FFMA" | "DADD" | "DMUL" | "DFMA" => self.float_arithmetic(mnemonic),
            "FADD2" | "FMUL2" | "FFMA2" => self.paired_arithmetic(mnemonic),
            "FMNMX" | "FMNMX3" => self.float_extreme(),
            "FSETP" | "DSETP" | "FSET" => self.compare_floats(mnemonic),
            "MUFU" => self.special_function(),
            "FCHK" => self.check_division(),
            "HADD2" | "HMUL2" | "HFMA2" => self.half_arithmetic(mnemonic),
            "HMNMX2" | "VHMNMX" => self.half_extreme(),
            "HSETP2" | "HSET2" => self.compare_halves(mnemonic),
            "I2F" | "I2FP" | "F2I" | "F2F" | "FRND" | "I2I" => self.convert(mnemonic),
            "F2FP" => self.pack_floats(),
            "I2IP" | "F2IP" => self.pack_integers(mnemonic),
            "S2R" | "S2UR" | "CS2R" | "CS2UR" => self.special_register(mnemonic),
            "LDC" | "LDCU" => self.load_constant(),
            "LD" | "LDG" | "LDS" | "LDL" => self.load(mnemonic),
            "ST" | "STG" | "STS" | "STL" => self.store(mnemonic),
            "ATOMS" if self.modifiers.flag("ARRIVE") => self.arrive_in_memory(),
            "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" => self.atomic(mnemonic),
            "QSPC" => self.query_space(),
            "MEMBAR" | "FENCE" => self.fence(mnemonic),
            "LDGSTS" => self.copy_to_shared(),
            "LDGDEPBAR" => self.plain("cp.async.commit_group"),
            "DEPBAR" => self.wait_for_scoreboard(),
            "UBLKCP" | "UBLKRED" => self.bulk_copy(mnemonic),
            "UTMALDG" | "UTMASTG" | "UTMAREDG" => self.tensor_copy(mnemonic),
            "STAS" | "REDAS" => self.store_to_mbarrier(mnemonic),
            "SYNCS" => self.mbarrier(),
            "ARRIVES" => self.arrive_after_copies(),
            "RPCMOV" => self.move_return_address(),
            "UCGABAR_ARV" => self.plain("barrier.cluster.arrive"),
            "UCGABAR_WAIT" => self.plain("barrier.cluster.wait"),
            "WARPGROUP" => self.warpgroup_barrier(),
            "HGMMA" | "IGMMA" | "QGMMA" => self.warpgroup_product(mnemonic),
            "USETMAXREG" => self.set_register_count(),
            "TEX" | "TLD" | "TLD4" | "TXD" => self.read_texture(),
            "BRA" => self.branch(),
            "BRX" | "BRXU" | "RET" | "CALL" | "LEPC" => self.jump(mnemonic),
            "EXIT" | "BPT" => self.end(mnemonic),
            "BSSY" | "BSYNC" | "BREAK" | "BMOV" => self.convergence_barrier(mnemonic),
            "WARPSYNC" | "ENDCOLLECTIVE" => self.gather(mnemonic),
            "BAR" | "B2R" => self.barrier(mnemonic),
            "SHFL" | "VOTE" | "VOTEU" | "MATCH" | "REDUX" | "CREDUX" | "ELECT" => self.warp_operation(mnemonic),
            "NANOSLEEP" => self.sleep(),
            "HMMA" | "IMMA" | "DMMA" | "QMMA" | "BMMA" => self.matrix_product(mnemonic),
            "LDSM" | "STSM" | "MOVM" => self.matrix_transfer(mnemonic),
            // The uniform datapath has the same operations. Each lane computes them for itself here.
            _ => self.meaning(mnemonic.strip_prefix('U')?),
        }
    }
}
