//! A random variable with an initial value, and a kernel that reads all its bytes.

use super::super::bundle::{Launch, Role};
use super::super::format::Format;
use super::kernel::buffer;
use crate::languages::Geometry;
use fastrand::Rng;
use itertools::Itertools;

pub fn kernel(symbol: &str, rng: &mut Rng) -> (String, Launch) {
    let space = if rng.bool() { "global" } else { "const" };
    let (declaration, size, read) = if rng.u8(..4) == 0 { pointer(symbol, rng) } else { numbers(symbol, rng) };
    let declaration = declaration.replace("SPACE", space);
    let ptx = format!(
        "{declaration};\n.visible .entry {symbol}(.param .u64 bytes)\n{{\n    .reg .b16 %byte;\n    .reg .b32 %index;\n    \
         .reg .b64 %at;\n    mov.u32 %index, %tid.x;\n    mov.u64 %at, {symbol}_data;\n    cvta.{space}.u64 %at, %at;\n{read}    \
         mad.wide.u32 %at, %index, 1, %at;\n    ld.u8 %byte, [%at];\n    ld.param.u64 %at, [bytes];\n    \
         mad.wide.u32 %at, %index, 1, %at;\n    st.global.u8 [%at], %byte;\n    ret;\n}}\n"
    );
    let geometry = Geometry { threads: [size as u32, 1, 1], blocks: [1; 3], cluster: None, dynamic_shared: 0 };
    let buffers = vec![buffer("byte", Role::Result, Format::Unsigned(8), &vec![0; size])];
    (ptx, Launch { geometry, rows: vec![declaration.replace('\n', " ")], buffers })
}

/// A variable's declaration, its size, and the PTX that leads from its address to the bytes to read.
type Variable = (String, usize, String);

fn numbers(symbol: &str, rng: &mut Rng) -> Variable {
    let class = ['b', 'u', 's', 'f'][rng.usize(..4)];
    let bytes: usize = 1 << rng.u32(if class == 'f' { 2..4 } else { 0..4 });
    let dimensions = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(1..5)));
    let (value, brackets) =
        (initializer(class, &dimensions, rng), dimensions.iter().map(|it| format!("[{it}]")).join(""));
    let declaration = format!(".SPACE .{class}{} {symbol}_data{brackets} = {value}", 8 * bytes);
    (declaration, bytes * dimensions.iter().product::<usize>(), String::new())
}

/// Writes a random initialiser. Lists may be short, and untyped bits take a float of any size.
fn initializer(class: char, dimensions: &[usize], rng: &mut Rng) -> String {
    if let [length, inner @ ..] = dimensions {
        return format!("{{{}}}", (0..rng.usize(1..=*length)).map(|_| initializer(class, inner, rng)).join(", "));
    }
    let kinds = match class {
        'b' => 0..6,
        'f' => 3..6,
        _ => 0..3,
    };
    match rng.u8(kinds) {
        0 => rng.i16(..).to_string(),
        1 => format!("{:#x}", Format::Unsigned(64).random(rng)),
        2 => format!("0{:o}", rng.u8(..)),
        3 => format!("0f{:08X}", rng.u32(..)),
        4 => format!("0d{:016X}", ((rng.f64() - 0.5) * 2f64.powi(rng.i32(-100..100))).to_bits()),
        _ => format!("{:.3e}", (rng.f64() - 0.5) * 100.0),
    }
}

/// A variable that holds an address within another variable, whole or byte by byte.
fn pointer(symbol: &str, rng: &mut Rng) -> Variable {
    const SIZE: usize = 16;
    let (space, offset, is_generic) = (if rng.bool() { "global" } else { "const" }, rng.usize(..SIZE), rng.bool());
    let target = format!(".{space} .b8 {symbol}_target[{SIZE}] = {{{}}}", (0..SIZE).map(|_| rng.u8(..)).join(", "));
    let address =
        if is_generic { format!("generic({symbol}_target)+{offset}") } else { format!("{symbol}_target+{offset}") };
    let holder = match rng.bool() {
        true => format!(".u64 {symbol}_data = {address}"),
        false => format!(
            ".u8 {symbol}_data[8] = {{{}}}",
            (0..8).map(|byte| format!("{:#X}({address})", 0xffu64 << (8 * byte))).join(", ")
        ),
    };
    let to_generic = if is_generic { String::new() } else { format!("    cvta.{space}.u64 %at, %at;\n") };
    (format!("{target};\n.SPACE .align 8 {holder}"), SIZE - offset, format!("    ld.u64 %at, [%at];\n{to_generic}"))
}
