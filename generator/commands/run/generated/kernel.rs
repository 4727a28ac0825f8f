//! Builds one kernel and its launch. Each operand and each result has a buffer, with one value for each thread.

use super::super::bundle::{Buffer, Launch, Role, Rule};
use super::super::format::Format;
use super::form::{Form, Hole, Type};
use super::operand;
use crate::languages::Geometry;
use fastrand::Rng;
use itertools::Itertools;
use std::fmt::Write;

const GEOMETRY: Geometry = Geometry { threads: [128, 1, 1], blocks: [4, 1, 1], cluster: None, dynamic_shared: 0 };
const THREADS: usize = (GEOMETRY.threads[0] * GEOMETRY.blocks[0]) as usize;
/// A kernel whose operands are parameters is launched this many times, with one thread.
const UNIFORM_LAUNCHES: usize = 8;
/// The number of bytes that each thread has in each state space.
const OWN_BYTES: usize = 32;

/// This PTX points `%shared`, `%local` and `%tile` at copies of the bytes at `%global`.
const COPIES: &str = "    .shared .align 16 .b8 in_shared[4096];
    .local .align 16 .b8 in_local[32];
    .reg .b64 %shared, %local, %tile, %word<4>;
    mov.u64 %tile, in_shared;
    mad.wide.u32 %shared, %in_block, 32, %tile;
    mov.u64 %tile, %shared;
    mov.u64 %local, in_local;
    ld.global.v2.b64 {%word0, %word1}, [%global];
    st.shared.v2.b64 [%shared], {%word0, %word1};
    st.local.v2.b64 [%local], {%word0, %word1};
";

pub struct Register {
    register: String,
    ty: Type,
    /// Each thread's bits, if this is an operand that is loaded from a buffer.
    numbers: Vec<u64>,
    is_used: bool,
}

pub struct Builder<'a> {
    rng: &'a mut Rng,
    values: Vec<Register>,
    /// The instructions under test.
    body: Vec<String>,
}

impl<'a> Builder<'a> {
    pub fn new(rng: &'a mut Rng) -> Self {
        Self { rng, values: Vec::new(), body: Vec::new() }
    }

    /// Appends an instruction of this form. In a chain, an operand may be an earlier value or a constant.
    pub fn add(&mut self, form: &Form, is_chained: bool) {
        let (mut text, earlier) = (String::new(), self.values.len());
        for (before, hole, ty) in &form.holes {
            let operand = match (hole, is_chained.then(|| self.rng.u8(..8))) {
                (Hole::Result, _) => Some(self.value(*ty, Vec::new())),
                (Hole::Random, Some(0..6)) => self.reuse(*ty, earlier),
                (_, Some(6..)) => self.constant(form, *hole, *ty),
                _ => None,
            };
            text += before;
            text += &operand.unwrap_or_else(|| self.load(*hole, *ty));
        }
        self.body.push(text + &form.tail);
    }

    /// Picks an earlier register of the type's width, preferring the latest result that nothing has used.
    fn reuse(&mut self, ty: Type, earlier: usize) -> Option<String> {
        let fitting = self.values[..earlier].iter().positions(|value| value.ty.width() == ty.width()).collect_vec();
        let unused = fitting.iter().rfind(|index| !self.values[**index].is_used);
        let value = &mut self.values[*unused.or(self.rng.choice(&fitting))?];
        value.is_used = true;
        Some(value.register.clone())
    }

    fn constant(&mut self, form: &Form, hole: Hole, ty: Type) -> Option<String> {
        let bits = operand::draw(hole, ty, None, self.rng);
        match ty.format {
            // These instructions take only registers.
            _ if ty.lanes > 1 || ["cvt", "set.", "mov", "v"].iter().any(|name| form.text.starts_with(name)) => None,
            Format::F32 => Some(format!("0f{bits:08X}")),
            Format::F64 => Some(format!("0d{bits:016X}")),
            Format::Signed(_) | Format::Unsigned(_) if hole != Hole::Amount => Some(format!("{bits:#x}")),
            // ptxas miscompiles these with a constant beyond the width, as tests/cases/ptxas shows.
            Format::Unsigned(_) if ["bfe.s", "bfi", "szext.clamp"].iter().any(|name| form.text.starts_with(name)) => {
                Some((bits % u64::from(form.holes[0].2.width())).to_string())
            }
            Format::Unsigned(_) => Some((bits % 70).to_string()),
            _ => None,
        }
    }

    fn load(&mut self, hole: Hole, ty: Type) -> String {
        let previous = self.values.iter().rfind(|value| value.ty == ty && !value.numbers.is_empty());
        let draw = |thread: usize| operand::draw(hole, ty, previous.map(|value| value.numbers[thread]), self.rng);
        let numbers = (0..THREADS).map(draw).collect();
        self.value(ty, numbers)
    }

    fn value(&mut self, ty: Type, numbers: Vec<u64>) -> String {
        let register = format!("%v{}", self.values.len());
        self.values.push(Register { register: register.clone(), ty, is_used: !numbers.is_empty(), numbers });
        register
    }

    /// Returns the kernel and its launches. Only unused results are stored, which leaves ptxas free to combine
    /// instructions. If `is_uniform`, the operands are parameters, on which ptxas computes with other opcodes.
    pub fn finish(self, symbol: &str, is_uniform: bool) -> (String, Vec<Launch>) {
        let (mut head, mut tail, mut buffers) = (String::new(), String::new(), Vec::new());
        let row = self.body.join("; ");
        if ["%global", "%shared", "%local", "%tile"].iter().any(|pointer| row.contains(pointer)) {
            let words = Vec::from_iter((0..THREADS * OWN_BYTES / 8).map(|_| self.rng.u64(..)));
            buffers.push(buffer("memory", Role::Argument, Format::Unsigned(64), &words));
            head += &(address(0, OWN_BYTES) + "    mov.u64 %global, %at;\n" + COPIES);
        }
        for Register { register, ty, numbers, is_used } in &self.values {
            let (width, bits) = (ty.width(), ty.width().max(8));
            let _ = writeln!(
                head,
                "    .reg .{} {register};",
                if width == 1 { "pred".into() } else { format!("b{width}") }
            );
            let (at, format) = (address(buffers.len(), bits as usize / 8), Format::Unsigned(bits));
            if !numbers.is_empty() {
                let (role, load, source) = match is_uniform {
                    true => (Role::Value, "    ld.param".into(), format!("[buffer{}]", buffers.len())),
                    false => (Role::Argument, at + "    ld.global", "[%at]".into()),
                };
                buffers.push(buffer(register, role, format, numbers));
                let _ = match width {
                    1 => writeln!(head, "{load}.u8 %truth, {source};\n    setp.ne.b16 {register}, %truth, 0;"),
                    _ => writeln!(head, "{load}.b{bits} {register}, {source};"),
                };
            } else if !is_used {
                buffers.push(buffer(register, Role::Result, format, &[0; THREADS]));
                let _ = match width {
                    1 => writeln!(tail, "{at}    selp.b16 %truth, 1, 0, {register};\n    st.global.u8 [%at], %truth;"),
                    _ => writeln!(tail, "{at}    st.global.b{bits} [%at], {register};"),
                };
            }
        }
        let parameters = buffers.iter().enumerate().map(|(index, buffer)| {
            format!(".param .u{} buffer{index}", if buffer.role == Role::Value { buffer.format.bits() } else { 64 })
        });
        let parameters = parameters.format(", ");
        let body = self
            .body
            .iter()
            .map(|line| format!("    {line}{}\n", if line.ends_with('}') && line.starts_with('{') { "" } else { ";" }))
            .join("");
        let ptx = format!(
            ".visible .entry {symbol}({parameters})\n{{\n    .reg .b16 %truth;\n    .reg .b32 %in_block, %thread;\n    \
             .reg .b64 %at, %global;\n    mov.u32 %in_block, %tid.x;\n    mov.u32 %thread, %ctaid.x;\n    \
             mad.lo.u32 %thread, %thread, {}, %in_block;\n{head}\n{body}\n{tail}    ret;\n}}\n",
            GEOMETRY.threads[0]
        );
        if !is_uniform {
            return (ptx, vec![Launch { geometry: GEOMETRY, rows: vec![row], buffers }]);
        }
        let launch = |index: usize| {
            let share = |all: &Buffer| buffer(&all.name, all.role, all.format, &[all.format.read(&all.before, index)]);
            let geometry = Geometry { threads: [1; 3], blocks: [1; 3], ..GEOMETRY };
            Launch { geometry, rows: vec![row.clone()], buffers: buffers.iter().map(share).collect() }
        };
        (ptx, (0..UNIFORM_LAUNCHES).map(launch).collect())
    }
}

/// PTX that leaves the address of the thread's share of a buffer in `%at`.
fn address(buffer: usize, bytes: usize) -> String {
    format!("    ld.param.u64 %at, [buffer{buffer}];\n    mad.wide.u32 %at, %thread, {bytes}, %at;\n")
}

/// Builds a buffer. A result may hold anything, since only another executor can judge it.
pub fn buffer(name: &str, role: Role, format: Format, numbers: &[u64]) -> Buffer {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|bits| format.append(&mut bytes, *bits));
    let (after, rules) =
        if role == Role::Result { (bytes.clone(), vec![(0..numbers.len(), Rule::Any)]) } else { Default::default() };
    Buffer { name: name.into(), role, format, pair: false, before: bytes.into(), after: after.into(), rules }
}
