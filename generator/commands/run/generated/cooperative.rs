//! Builds a kernel whose threads work together on one instruction, from registers and memory with given contents.

use super::super::bundle::{Buffer, Launch, Role};
use super::super::format::Format;
use super::kernel::buffer;
use crate::languages::Geometry;
use itertools::Itertools;

pub struct Cooperative {
    threads: usize,
    buffers: Vec<Buffer>,
    /// The PTX that comes before the instructions under test, and that which comes after them.
    head: String,
    tail: String,
}

impl Cooperative {
    pub fn new(threads: usize) -> Self {
        Self { threads, buffers: Vec::new(), head: String::new(), tail: String::new() }
    }

    /// Adds a buffer whose address is in `%{name}`.
    pub fn global(&mut self, name: &str, role: Role, bits: u32, words: &[u64]) {
        self.head += &format!("    .reg .b64 %{name};\n    ld.param.u64 %{name}, [in_{name}];\n");
        let buffer = buffer(name, role, Format::Unsigned(bits), words);
        // A result here is not one value for each thread, so a report names a place in it by its index.
        let role = if role == Role::Result { Role::Memory { stride: words.len(), guard: 0 } } else { role };
        self.buffers.push(Buffer { role, ..buffer });
    }

    /// Adds `count` registers for each thread, which start with what `draw` gives. Returns them as a vector operand.
    pub fn registers(&mut self, name: &str, role: Role, bits: u32, count: usize, draw: impl FnMut() -> u64) -> String {
        let words = Vec::from_iter(std::iter::repeat_with(draw).take(count * self.threads));
        self.global(name, role, bits, &words);
        let size = bits as usize / 8;
        self.head += &format!(
            "    .reg .b{bits} %{name}_<{count}>;\n    mad.wide.u32 %{name}, %thread, {}, %{name};\n",
            count * size
        );
        for index in 0..count {
            let (register, place) = (format!("%{name}_{index}"), format!("[%{name}+{}]", index * size));
            self.head += &format!("    ld.global.b{bits} {register}, {place};\n");
            if role == Role::Result {
                self.tail += &format!("    st.global.b{bits} {place}, {register};\n");
            }
        }
        format!("{{{}}}", (0..count).map(|index| format!("%{name}_{index}")).join(", "))
    }

    /// Adds the shared variable `tile`, which starts with these 32-bit words. Each thread moves an equal number of
    /// its 16-byte chunks.
    pub fn tile(&mut self, role: Role, words: &[u64]) {
        self.global("words", role, 32, words);
        let (size, step) = (4 * words.len(), 16 * self.threads);
        let each_chunk = |label: &str, moves: &str| {
            format!(
                "    mul.wide.u32 %offset, %thread, 16;\n{label}:\n    add.u64 %far, %words, %offset;\n    \
                 mov.u64 %near, tile;\n    add.u64 %near, %near, %offset;\n    {moves};\n    \
                 add.u64 %offset, %offset, {step};\n    setp.lt.u64 %more, %offset, {size};\n    @%more bra {label};\n"
            )
        };
        self.head += &format!(
            "    .shared .align 1024 .b8 tile[{size}];\n    .reg .b64 %offset, %near, %far, %low, %high;\n    \
             .reg .pred %more;\n{}    fence.proxy.async;\n    bar.sync 0;\n",
            each_chunk("fill", "ld.global.v2.b64 {%low, %high}, [%far];\n    st.shared.v2.b64 [%near], {%low, %high}")
        );
        if role == Role::Result {
            self.tail += "    bar.sync 0;\n";
            self.tail += &each_chunk(
                "drain",
                "ld.shared.v2.b64 {%low, %high}, [%near];\n    st.global.v2.b64 [%far], {%low, %high}",
            );
        }
    }

    /// Returns the kernel and its launch. A report of a difference shows the `summary`.
    pub fn finish(self, symbol: &str, summary: String, body: &[String]) -> (String, Launch) {
        let Self { threads, buffers, head, tail } = self;
        let parameters = buffers.iter().map(|buffer| format!(".param .u64 in_{}", buffer.name)).join(", ");
        let body = body.iter().map(|line| format!("    {line};\n")).join("");
        let ptx = format!(
            ".visible .entry {symbol}({parameters})\n{{\n    .reg .b32 %thread;\n    mov.u32 %thread, %tid.x;\n\
             {head}\n{body}\n{tail}    ret;\n}}\n"
        );
        let geometry = Geometry { threads: [threads as u32, 1, 1], blocks: [1; 3], cluster: None, dynamic_shared: 0 };
        (ptx, Launch { geometry, rows: vec![summary], buffers })
    }
}
