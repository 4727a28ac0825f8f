//! Loads, stores, copies and atomics by size, alignment, space and overlap, and arithmetic on addresses.

use super::chain::Operand;
use super::kernel::layout;
use super::operation::{Guard, Operation};
use crate::languages::ir::Type;
use itertools::iproduct;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    Global,
    Shared,
    Local,
    /// A generic pointer to global or shared memory, as the input decides.
    Generic,
}

pub const COPY: &str = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)";

fn copy(to: &str, from: &str, size: u64) -> String {
    format!("call void @llvm.memcpy.p0.p0.i64(ptr align 16 {to}, ptr align 16 {from}, i64 {size}, i1 false)")
}

/// An operation on `size` bytes at `$r.base`, which start as a copy of a buffer and are copied back. `text` may use
/// the `values` as `$0` and on.
fn in_space(
    name: &str,
    space: Space,
    size: u64,
    result: &Type,
    values: &[&Type],
    text: &str,
    globals: &[&str],
) -> Operation {
    let (buffer, choice) = (format!("${}", values.len()), format!("${}", values.len() + 1));
    let mut operands = Vec::from_iter(values.iter().copied().map(Operand::loaded).chain([Operand::buffer(size)]));
    let variable = format!("@$g = internal addrspace(3) global [{size} x i8] undef, align 16");
    let shared = "addrspacecast ptr addrspace(3) @$g to ptr";
    let mut globals = globals.to_vec();
    globals.extend(matches!(space, Space::Shared | Space::Generic).then_some(&*variable));
    globals.extend((space != Space::Global).then_some(COPY));
    operands.extend((space == Space::Generic).then(|| Operand::loaded(&Type::BOOL)));
    let base = match space {
        Space::Global => return Operation::new(name, result, operands, &text.replace("$r.base", &buffer), &globals),
        Space::Shared => format!("$r.base = {shared}"),
        Space::Local => format!("$r.base = alloca [{size} x i8], align 16"),
        Space::Generic => {
            let spare = format!("${}", operands.len());
            operands.push(Operand::buffer(size));
            format!("$r.shared = {shared}\n$r.base = select i1 {choice}, ptr $r.shared, ptr {spare}")
        }
    };
    let text = [base, copy("$r.base", &buffer, size), text.to_owned(), copy(&buffer, "$r.base", size)].join("\n");
    Operation::new(name, result, operands, &text, &globals)
}

/// A store and a load, each at one of two places as the input decides, so that the optimiser keeps both.
pub fn access(ty: &Type, align: u64, space: Space, is_volatile: bool) -> Operation {
    // Both places have the promised alignment, and one of them has no more than that.
    let stride = layout().store_size(ty).next_multiple_of(2 * align) + align;
    let (name, volatile) = if is_volatile { ("volatile load and store", "volatile ") } else { ("load and store", "") };
    let place = |name, flag| {
        format!(
            "$r.{name}.offset = select i1 {flag}, i64 {stride}, i64 0\n$r.{name} = getelementptr i8, ptr $r.base, i64 $r.{name}.offset"
        )
    };
    let text = format!(
        "{}\n{}\nstore {volatile}$T $0, ptr $r.to, align {align}\n$r = load {volatile}$T, ptr $r.from, align {align}",
        place("to", "$1"),
        place("from", "$2")
    );
    in_space(name, space, 2 * stride, ty, &[ty, &Type::BOOL, &Type::BOOL], &text, &[])
}

/// Swaps two values in memory, which goes wrong if a large load is put off until its store.
pub fn swap(ty: &Type, align: u64) -> Operation {
    let text = format!(
        "$r.first = load {ty}, ptr $0, align {align}\n$r.second = load {ty}, ptr $1, align {align}\n\
         store {ty} $r.second, ptr $0, align {align}\nstore {ty} $r.first, ptr $1, align {align}"
    );
    Operation::new("swap", &Type::Void, vec![Operand::buffer(layout().size(ty)); 2], &text, &[])
}

/// Each way to copy or fill that many bytes, with each overlap that it allows.
pub fn copies(size: u64, align: u64, space: Space) -> Vec<(String, Operation)> {
    let apart = align + size.next_multiple_of(2 * align);
    let places = [("apart", apart, 0), ("upwards", align, 0), ("downwards", 0, align)];
    let ways = iproduct!(["memcpy", "memcpy.inline", "memmove", "memset", "copy of an array"], places, [false, true]);
    let ways = ways.filter(|(way, (overlap, ..), is_variable)| {
        (*overlap == "apart" || matches!(*way, "memmove" | "copy of an array"))
            && (!is_variable || way.starts_with("mem") && !way.ends_with("inline"))
    });
    let build = |(way, (overlap, to, from), is_variable): (&str, (&str, u64, u64), bool)| {
        let length = if is_variable { "$1".to_owned() } else { size.to_string() };
        let (overloads, source_type, source) = match way {
            "memset" => ("p0.i64", "i8", "$0".to_owned()),
            _ => ("p0.p0.i64", "ptr", format!("align {align} $r.from")),
        };
        let (callee, array) = (format!("void @llvm.{way}.{overloads}"), format!("[{size} x i8]"));
        let declaration = format!("declare {callee}(ptr, {source_type}, i64, i1)");
        let (work, globals) = match way.starts_with("mem") {
            true => (
                format!("call {callee}(ptr align {align} $r.to, {source_type} {source}, i64 {length}, i1 false)"),
                vec![&*declaration],
            ),
            false => (
                format!("$r = load {array}, ptr $r.from, align {align}\nstore {array} $r, ptr $r.to, align {align}"),
                Vec::new(),
            ),
        };
        let bound = if is_variable { format!("$r.length = urem i64 $1, {}\n", size + 1) } else { String::new() };
        let text = format!(
            "{bound}$r.to = getelementptr i8, ptr $r.base, i64 {to}\n$r.from = getelementptr i8, ptr $r.base, i64 {from}\n{}",
            work.replace("$1", "$r.length")
        );
        let values = &[&Type::Int(8), &Type::Int(64)][..if is_variable { 2 } else { usize::from(way == "memset") }];
        let detail =
            format!("{}{size} bytes, align {align}, {space}, {overlap}", if is_variable { "up to " } else { "" });
        (detail, in_space(way, space, apart + size, &Type::Void, values, &text, &globals))
    };
    ways.map(build).collect()
}

/// The atomic operations on `ty`, which is a scalar of 8 to 64 bits.
pub fn atomics(ty: &Type, space: Space) -> Vec<Operation> {
    let align = layout().store_size(ty);
    let atomic = |name: &str, values: &[&Type], text: String| {
        // The value does not start a word, since a narrow atomic would need no shift there.
        let text = format!("$r.at = getelementptr i8, ptr $r.base, i64 {align}\n{text}");
        in_space(name, space, 16, ty, values, &text, &[])
    };
    let is_float = matches!(ty, Type::Float(_));
    let updates = if is_float { "xchg fadd fsub fmax fmin" } else { "xchg add sub and nand or xor max min umax umin" };
    let mut all = Vec::from_iter(updates.split(' ').map(|update| {
        let text = format!("$r = atomicrmw {update} ptr $r.at, $T $0 monotonic, align {align}");
        atomic(&format!("atomicrmw {update}"), &[ty], text)
    }));
    for (load, store) in [("monotonic", "monotonic"), ("acquire", "release"), ("seq_cst", "seq_cst")] {
        let text = format!(
            "$r = load atomic $T, ptr $r.at {load}, align {align}\nstore atomic $T $0, ptr $r.at {store}, align {align}"
        );
        all.push(atomic(&format!("{load} load and {store} store"), &[ty], text));
    }
    all.push(atomic("fence", &[ty], "$r = load $T, ptr $r.at\nfence seq_cst\nstore $T $0, ptr $r.at".to_owned()));
    let exchange =
        "$r.pair = cmpxchg ptr $r.at, $T $0, $T $1 acq_rel monotonic\n$r = extractvalue { $T, i1 } $r.pair, 0";
    all.extend((!is_float).then(|| atomic("cmpxchg", &[ty, ty], exchange.to_owned())));
    all
}

/// The masked loads, stores, gathers and scatters of `ty`, which is a vector of whole bytes.
pub fn masked(ty: &Type) -> Vec<Operation> {
    let (lanes, lane) = (ty.lanes().unwrap_or(1), ty.scalar());
    let (align, pointers) = (layout().store_size(lane), ty.with_scalar(Type::Pointer(0)));
    let indices = ty.with_scalar(Type::Int(32));
    let reversed = itertools::join((0..lanes).rev().map(|at| format!("i32 {at}")), ", ");
    let spread = format!("$r.at = getelementptr {lane}, ptr $2, {indices} <{reversed}>\n");
    let ways = [
        ("load", "store", "ptr".to_owned(), "p0".to_owned(), "$2", ""),
        ("gather", "scatter", pointers.to_string(), format!("v{lanes}p0"), "$r.at", &*spread),
    ];
    let operands =
        vec![Operand::loaded(ty), Operand::loaded(&ty.with_scalar(Type::BOOL)), Operand::buffer(layout().size(ty))];
    let both = ways.into_iter().flat_map(|(read, write, address, overload, at, setup)| {
        let [reader, writer] = [read, write].map(|name| format!("@llvm.masked.{name}.$m0.{overload}"));
        [
            Operation::new(
                &format!("masked.{read}"),
                ty,
                operands.clone(),
                &format!("{setup}$r = call $T {reader}({address} {at}, i32 {align}, $t1 $1, $T $0)"),
                &[&format!("declare $T {reader}({address}, i32, $t1, $T)")],
            ),
            Operation::new(
                &format!("masked.{write}"),
                &Type::Void,
                operands.clone(),
                &format!("{setup}call void {writer}($t0 $0, {address} {at}, i32 {align}, $t1 $1)"),
                &[&format!("declare void {writer}($t0, {address}, i32, $t1)")],
            ),
        ]
    });
    both.collect()
}

/// The operations that use a scalar integer as an index, an address or a size.
pub fn addressing(ty: &Type) -> Vec<Operation> {
    let word = &Type::Int(64);
    let distance = "$r.at = getelementptr { i8, i32, i16 }, ptr $1, $t0 $0, i32 2\n$r.end = ptrtoint ptr $r.at to i64\n\
        $r.start = ptrtoint ptr $1 to i64\n$r = sub i64 $r.end, $r.start";
    let masked = "$r.at = inttoptr $T $0 to ptr\n$r.masked = call ptr @llvm.ptrmask.p0.i64(ptr $r.at, i64 $1)\n\
        $r = ptrtoint ptr $r.masked to $T";
    let dynamic = "$r.saved = call ptr @llvm.stacksave()\n$r.count = add i64 $1, 1\n$r.list = alloca $T, i64 $r.count\n\
        $r.last = getelementptr $T, ptr $r.list, i64 $1\nstore volatile $T $0, ptr $r.last\n\
        $r = load volatile $T, ptr $r.last\ncall void @llvm.stackrestore(ptr $r.saved)";
    let stack = ["declare ptr @llvm.stacksave()", "declare void @llvm.stackrestore(ptr)"];
    vec![
        Operation::new("getelementptr", word, vec![Operand::loaded(ty), Operand::buffer(16)], distance, &[]),
        Operation::of_values("ptrmask", ty, &[ty, word], masked, &["declare ptr @llvm.ptrmask.p0.i64(ptr, i64)"]),
        Operation::of_values("dynamic alloca", ty, &[ty, word], dynamic, &stack).guarded(Guard::Below(8)),
    ]
}
