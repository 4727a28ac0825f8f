//! Writes an atomic access as inline PTX: scoped instructions from sm_70, and `membar` around relaxed ones before it.
//!
//! A sequentially consistent access is `fence.sc` and then an acquiring one, or a releasing store, as in LLVM and CUDA.

use super::access::{Access, Kind};
use crate::languages::IrType::{self, Int, Pointer, Vector, Void};
use crate::languages::consistency::Scope;
use crate::languages::{PtxVersion, Sm, Space};
use crate::rewriting::repair::support::operation::cast;
use crate::shims::emit::ir::atomic_update;
use crate::shims::emit::render;
use crate::shims::spec::{BodyWriter, Effects, Operand};
use serde_json::json;

pub struct Lowering<'a> {
    pub access: &'a Access,
    pub sm: Sm,
    pub ptx_limit: PtxVersion,
}

impl Lowering<'_> {
    /// Writes a helper's body, which takes the pointer `%a` of type `pointer` and the values `%b` and `%c`. Returns
    /// `None` for an unknown operation.
    pub fn body(&self, pointer: &IrType) -> Option<String> {
        let (access, ty) = (self.access, &self.access.ty);
        if access.kind == Kind::Fence {
            return Some(format!("{}\nret void", self.fence()));
        }
        let spaced = Pointer(access.space);
        let place = format!(
            "%place = {} {pointer} %a to {spaced}",
            if *pointer == spaced { "bitcast" } else { "addrspacecast" }
        );
        let core = match (&access.kind, self.native_opcode()) {
            (Kind::Load, _) => self.instruction("ld", &format!("b{}", access.bits()), "%old", ty, "%place", &[]),
            (Kind::Store, _) => self.instruction("st", &format!("b{}", access.bits()), "", ty, "%place", &["%b"]),
            (Kind::CompareExchange, Some(opcode)) => {
                self.instruction("atom", &opcode, "%old", ty, "%place", &["%b", "%c"])
            }
            (Kind::Update(verb), Some(opcode)) if verb == "sub" => {
                format!(
                    "%negated = sub {ty} 0, %b\n{}",
                    self.instruction("atom", &opcode, "%old", ty, "%place", &["%negated"])
                )
            }
            (_, Some(opcode)) => self.instruction("atom", &opcode, "%old", ty, "%place", &["%b"]),
            (_, None) => self.swap_loop()?,
        };
        let is_scoped = self.sm.number >= 70;
        let fence_if = |is_needed: bool| if is_needed { self.fence() } else { String::new() };
        let before = fence_if(access.is_sequential() || (access.releases() && !is_scoped));
        let after = fence_if(access.acquires() && !is_scoped);
        let ret = match access.kind {
            Kind::Store => "ret void".to_owned(),
            Kind::CompareExchange => format!(
                "%is.swapped = icmp eq {ty} %old, %b\n%partial = insertvalue {{ {ty}, i1 }} undef, {ty} %old, 0\n\
                 %pair = insertvalue {{ {ty}, i1 }} %partial, i1 %is.swapped, 1\nret {{ {ty}, i1 }} %pair"
            ),
            _ => format!("ret {ty} %old"),
        };
        let shortcut =
            if access.keeps_subnormals && *ty == IrType::FLOAT { self.large_addition(&after) } else { String::new() };
        Some([place, before, shortcut, core, after, ret].join("\n"))
    }

    /// Writes a fast path through `atom.add.f32` for an addend of at least 2^-101. Then no subnormal in memory can
    /// change the rounded sum, and the sum is never subnormal, so the instruction's flushing has no effect.
    fn large_addition(&self, fence_after: &str) -> String {
        let addition = self.instruction("atom", "add.f32", "%before", &IrType::FLOAT, "%place.large", &["%addend"]);
        let pointer = Pointer(self.access.space);
        format!(
            "%addend.bits = bitcast float %b to i32
             %magnitude = and i32 %addend.bits, 2147483647
             %is.large = icmp uge i32 %magnitude, {}
             br i1 %is.large, label %large, label %tiny
             large:
             %place.large = bitcast {pointer} %place to {pointer}
             %addend = bitcast float %b to float
             {addition}
             {fence_after}
             ret float %before
             tiny:",
            2_f32.powi(-101).to_bits()
        )
    }

    fn fence(&self) -> String {
        let code = match (self.access.scope, self.sm.number) {
            // Empty inline PTX still keeps the compiler from moving accesses across the fence.
            (Scope::Thread, _) => String::new(),
            (scope, 70..) => {
                format!("fence.{}.{};", if self.access.is_sequential() { "sc" } else { "acq_rel" }, scope.ptx())
            }
            (Scope::Device, _) => "membar.gl;".to_owned(),
            (scope, _) => format!("membar.{};", scope.ptx()),
        };
        assembly("", &Void, &code, &[])
    }

    fn has_16_bit_atomics(&self) -> bool {
        self.sm.number >= 70 && self.ptx_limit >= PtxVersion { major: 6, minor: 3 }
    }

    fn has_swap(&self, bits: u32) -> bool {
        bits >= 32 || (bits == 16 && self.has_16_bit_atomics())
    }

    /// Returns the operation and type suffixes of the `atom` that does the whole access, if the target has one.
    fn native_opcode(&self) -> Option<String> {
        let (ty, bits, sm) = (&self.access.ty, self.access.bits(), self.sm.number);
        let Kind::Update(verb) = &self.access.kind else { return self.has_swap(bits).then(|| format!("cas.b{bits}")) };
        Some(match (verb.as_str(), ty, bits) {
            ("xchg", _, 32..) => format!("exch.b{bits}"),
            ("add" | "sub", Int(32 | 64), _) => format!("add.u{bits}"),
            ("and" | "or" | "xor", Int(32 | 64), _) => format!("{verb}.b{bits}"),
            ("min" | "max", Int(32 | 64), _) => format!("{verb}.s{bits}"),
            ("umin" | "umax", Int(32 | 64), _) => format!("{}.u{bits}", &verb[1..]),
            ("uinc_wrap" | "udec_wrap", Int(32), _) => format!("{}.u32", &verb[1..4]),
            ("fadd", &IrType::FLOAT, _) if !self.access.keeps_subnormals => "add.f32".to_owned(),
            ("fadd", &IrType::DOUBLE, _) if sm >= 60 => "add.f64".to_owned(),
            ("fadd", &IrType::HALF, _) if self.has_16_bit_atomics() => "add.noftz.f16".to_owned(),
            ("fadd", &IrType::BFLOAT, _) if sm >= 90 => "add.noftz.bf16".to_owned(),
            ("fadd", Vector(2, element), _)
                if **element == IrType::HALF && sm >= 60 && self.ptx_limit >= (PtxVersion { major: 6, minor: 2 }) =>
            {
                "add.noftz.f16x2".to_owned()
            }
            ("fadd", Vector(2, element), _) if **element == IrType::BFLOAT && sm >= 90 => "add.noftz.bf16x2".to_owned(),
            _ => return None,
        })
    }

    /// The semantics, scope and state space of an instruction.
    fn qualifiers(&self, mnemonic: &str) -> String {
        let access = self.access;
        let space = Space::from_number(access.space).map_or("", Space::ptx);
        // The fence before a sequentially consistent update already releases.
        let releases = access.releases() && (mnemonic == "st" || !access.is_sequential());
        let semantics = match (access.acquires(), releases) {
            _ if mnemonic == "ld" && access.kind != Kind::Load => "relaxed",
            (true, true) => "acq_rel",
            (true, false) => "acquire",
            (false, true) => "release",
            (false, false) => "relaxed",
        };
        match (mnemonic, self.sm.number) {
            (_, 70..) => format!(".{semantics}.{}{space}", access.scope.ptx()),
            ("atom", 60..) => format!(".{}{space}", access.scope.ptx()),
            ("atom", _) => space.to_owned(),
            _ => format!(".volatile{space}"),
        }
    }

    /// Writes the lines of one instruction on `values` of type `ty`. They define `result` unless that is empty.
    fn instruction(
        &self,
        mnemonic: &str,
        suffix: &str,
        result: &str,
        ty: &IrType,
        address: &str,
        values: &[&str],
    ) -> String {
        let bits = ty.bits().unwrap_or(64) as u32;
        // A vector is passed as one integer, since the instruction takes one register.
        let carried = if matches!(ty, Vector(..)) { Int(bits) } else { ty.clone() };
        let mut lines: Vec<String> =
            values.iter().map(|value| format!("{value}.carried = bitcast {ty} {value} to {carried}")).collect();
        let address = Operand { ty: Pointer(self.access.space), value: address.to_owned() };
        let values = values.iter().map(|value| Operand { ty: carried.clone(), value: format!("{value}.carried") });
        let operands: Vec<Operand> = std::iter::once(address).chain(values).collect();
        let code = operand_list(
            &format!("{mnemonic}{}.{suffix}", self.qualifiers(mnemonic)),
            !result.is_empty(),
            operands.len() - 1,
            bits,
        );
        if result.is_empty() {
            lines.push(assembly("", &Void, &code, &operands));
        } else {
            lines.push(assembly(&format!("{result}.carried"), &carried, &code, &operands));
            lines.push(format!("{result} = bitcast {carried} {result}.carried to {ty}"));
        }
        lines.join("\n")
    }

    fn swap_loop(&self) -> Option<String> {
        let (ty, bits) = (&self.access.ty, Int(self.access.bits()));
        let word_bits = if self.has_swap(self.access.bits()) { self.access.bits() } else { 32 };
        let word = Int(word_bits);
        let update = match &self.access.kind {
            Kind::Update(verb) => atomic_update(verb, ty)?,
            _ => format!("%is.expected = icmp eq {ty} %old, %b\n%new = select i1 %is.expected, {ty} %c, {ty} %old"),
        };
        let data = json!({
            "pointer": Pointer(self.access.space).to_string(), "type": ty.to_string(), "bits": bits.to_string(), "word": word.to_string(),
            "is_part": word != bits, "narrow": cast(&word, &bits), "widen": cast(&bits, &word),
            "from_bits": cast(&bits, ty), "to_bits": cast(ty, &bits), "update": update,
            "guess": self.instruction("ld", &format!("b{word_bits}"), "%guess", &word, "%home", &[]),
            "swap": self.instruction("atom", &format!("cas.b{word_bits}"), "%found", &word, "%home.again", &["%seen", "%wanted"]),
        });
        Some(render("llvm/repairs/atomic-loop", &data))
    }
}

/// Writes an instruction with its operand placeholders. A 128-bit operand is put together from two registers.
fn operand_list(opcode: &str, has_result: bool, values: usize, bits: u32) -> String {
    let results = usize::from(has_result);
    if bits < 128 {
        let operand = |number: usize| if number == results { format!("[${number}]") } else { format!("${number}") };
        return format!("{opcode} {};", itertools::join((0..=results + values).map(operand), ", "));
    }
    let (address, names) = (2 * results, &["value", "other"][..values]);
    let pack = |(n, name): (usize, &&str)| {
        format!("mov.b128 {name}, {{${}, ${}}}; ", address + 2 * n + 1, address + 2 * n + 2)
    };
    let packs: String = names.iter().enumerate().map(pack).collect();
    let (result, unpack) = if has_result { ("old, ", " mov.b128 {$0, $1}, old;") } else { ("", "") };
    let inputs: String = names.iter().map(|name| format!(", {name}")).collect();
    format!("{{ .reg .b128 old, value, other; {packs}{opcode} {result}[${address}]{inputs};{unpack} }}")
}

fn assembly(result: &str, ty: &IrType, code: &str, operands: &[Operand]) -> String {
    let mut writer = BodyWriter::default();
    writer.asm(result, ty, code, operands, Effects { memory: true, ..Effects::default() });
    writer.finish()
}
