//! The LangRef's instructions and target-independent intrinsics on numbers and vectors of them.

use super::operation::{Guard, Operation};
use crate::languages::ir::{FloatType, Type};
use itertools::{Itertools, iproduct};

/// An operation's weight in random programs. Plain instructions are common, since instruction selection combines them
/// most.
const COMMON: u32 = 8;
const RARE: u32 = 2;
/// The weight of an operation that calls a library or is newer than LLVM 15, and so would have a whole random program
/// refused.
const GRID_ONLY: u32 = 0;

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split_whitespace()
}

/// All the operations whose first operand or result has this type, except [`casts`].
pub fn operations(ty: &Type) -> Vec<Operation> {
    let mut all = if matches!(ty.scalar(), Type::Float(_)) { of_floats(ty) } else { of_integers(ty) };
    let conditions = ty.with_scalar(Type::BOOL);
    let select =
        |name, condition| Operation::of_values(name, ty, &[ty, ty, condition], "$r = select $t2 $2, $T $0, $T $1", &[]);
    all.push(select("select", &conditions).lanewise().weighing(COMMON));
    all.push(Operation::of_values("freeze", ty, &[ty], "$r = freeze $T $0", &[]).lanewise().weighing(1));
    if let Some(lanes) = ty.lanes() {
        all.push(select("select of whole vectors", &Type::BOOL).weighing(RARE));
        all.extend(of_vectors(ty, lanes));
    }
    all
}

fn comparison(opcode: &str, predicate: &str, ty: &Type) -> Operation {
    let (name, result) = (format!("{opcode} {predicate}"), ty.with_scalar(Type::BOOL));
    Operation::of_values(&name, &result, &[ty, ty], &format!("$r = {name} $t0 $0, $1"), &[]).lanewise()
}

pub fn comparisons(ty: &Type) -> Vec<Operation> {
    let (opcode, predicates) = match ty.scalar() {
        Type::Float(_) => ("fcmp", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"),
        _ => ("icmp", "eq ne ugt uge ult ule sgt sge slt sle"),
    };
    words(predicates).map(|predicate| comparison(opcode, predicate, ty).weighing(1)).collect()
}

/// The named intrinsics whose operands all have the result's type.
fn uniform<'a>(names: &'a str, ty: &'a Type, arity: usize, immediate: &'a str) -> impl Iterator<Item = Operation> {
    words(names).map(move |name| Operation::intrinsic(name, "$M", ty, &vec![ty; arity], immediate).lanewise())
}

/// An operation that extracts one field from an intrinsic that returns a pair.
fn field(name: &str, callee: &str, pair: &str, index: usize, result: &Type, operands: &[&Type]) -> Operation {
    let arguments = (0..operands.len()).map(|at| format!("$t{at} ${at}")).join(", ");
    let text = format!("$r.pair = call {pair} @llvm.{callee}({arguments})\n$r = extractvalue {pair} $r.pair, {index}");
    let declaration = format!("declare {pair} @llvm.{callee}({})", vec!["$t0"; operands.len()].join(", "));
    Operation::of_values(name, result, operands, &text, &[&declaration])
}

fn of_integers(ty: &Type) -> Vec<Operation> {
    let width = ty.scalar().bits().unwrap_or_default() as u32;
    let mut all = comparisons(ty);
    let mut add = |weight, more: &mut dyn Iterator<Item = Operation>| all.extend(more.map(|it| it.weighing(weight)));
    let binary = |list: &'static str| list.split(", ").map(|opcode| Operation::binary(opcode, ty));
    add(COMMON, &mut binary("add, sub, mul, and, or, xor"));
    add(1, &mut binary("add nsw, add nuw, sub nsw, sub nuw, mul nsw, mul nuw"));
    add(COMMON, &mut binary("shl, lshr, ashr").map(|it| it.guarded(Guard::Below(width))));
    add(1, &mut binary("shl nsw, shl nuw, lshr exact, ashr exact").map(|it| it.guarded(Guard::Below(width))));
    add(
        if width > 64 { GRID_ONLY } else { RARE },
        &mut binary("udiv, sdiv, urem, srem").map(|it| it.guarded(Guard::NonZero)),
    );

    add(RARE, &mut uniform("ctpop bitreverse", ty, 1, ""));
    add(RARE, &mut uniform(if width.is_multiple_of(16) { "bswap" } else { "" }, ty, 1, ""));
    add(RARE, &mut uniform("abs ctlz cttz", ty, 1, "i1 false"));
    add(RARE, &mut uniform("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", ty, 2, ""));
    add(1, &mut uniform("sshl.sat ushl.sat", ty, 2, "").map(|it| it.guarded(Guard::Below(width))));
    add(RARE, &mut uniform("fshl fshr", ty, 3, ""));
    add(GRID_ONLY, &mut uniform(if width <= 64 && ty.lanes() <= Some(4) { "clmul" } else { "" }, ty, 2, ""));
    let scale = format!("i32 {}", width / 2);
    add(GRID_ONLY, &mut uniform("smul.fix umul.fix smul.fix.sat umul.fix.sat", ty, 2, &scale));
    let divisions = uniform("sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat", ty, 2, &scale);
    add(GRID_ONLY, &mut divisions.map(|it| it.guarded(Guard::NonZero)));
    add(GRID_ONLY, &mut uniform(if ty.lanes().is_none() { "expect" } else { "" }, ty, 2, ""));
    let rotate = |(name, shift)| {
        let text = format!("$r = call $T @llvm.{shift}.$M($T $0, $T $0, $T $1)");
        Operation::of_values(name, ty, &[ty, ty], &text, &[&format!("declare $T @llvm.{shift}.$M($T, $T, $T)")])
            .lanewise()
    };
    add(RARE, &mut [("rotate left", "fshl"), ("rotate right", "fshr")].into_iter().map(rotate));
    let results = [ty.clone(), ty.with_scalar(Type::BOOL)];
    let overflowing = |(name, index): (&str, usize)| {
        let name = format!("{name}.with.overflow");
        field(&name, &format!("{name}.$m0"), "{ $t0, $b0 }", index, &results[index], &[ty, ty]).lanewise()
    };
    add(1, &mut iproduct!(words("sadd uadd ssub usub smul umul").collect_vec(), 0..2).map(overflowing));
    let order = ty.with_scalar(Type::Int(8));
    let three_way = |name| Operation::intrinsic(name, "$M.$m0", &order, &[ty, ty], "").lanewise();
    add(GRID_ONLY, &mut words("scmp ucmp").map(three_way));
    all
}

fn of_floats(ty: &Type) -> Vec<Operation> {
    let mut all = comparisons(ty);
    let mut add = |weight, more: &mut dyn Iterator<Item = Operation>| all.extend(more.map(|it| it.weighing(weight)));
    let binary = |list: &'static str| list.split(", ").map(|opcode| Operation::binary(opcode, ty));
    add(COMMON, &mut binary("fadd, fsub, fmul, fdiv"));
    add(1, &mut binary("frem, fadd contract, fmul contract, fsub nsz, fdiv arcp, fmul fast"));
    add(COMMON, &mut [Operation::of_values("fneg", ty, &[ty], "$r = fneg $T $0", &[]).lanewise()].into_iter());
    add(RARE, &mut uniform("fabs sqrt floor ceil trunc rint nearbyint round roundeven", ty, 1, ""));
    add(RARE, &mut uniform("copysign minnum maxnum minimum maximum", ty, 2, ""));
    add(RARE, &mut uniform("fma fmuladd", ty, 3, ""));
    let library = "sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10";
    add(GRID_ONLY, &mut uniform(library, ty, 1, "").chain(uniform("canonicalize arithmetic.fence", ty, 1, "")));
    add(GRID_ONLY, &mut uniform("pow atan2 minimumnum maximumnum", ty, 2, ""));

    let [flags, words_32, words_64] = [1, 32, 64].map(|bits| ty.with_scalar(Type::Int(bits)));
    let class = |mask| Operation::intrinsic("is.fpclass", "$m0", &flags, &[ty], &format!("i32 {mask}")).lanewise();
    add(1, &mut [0x003, 0x204, 0x090, 0x068].into_iter().map(class));
    let pair = format!("{{ $t0, {words_32} }}");
    let callee = format!("frexp.$m0.{}i32", ty.lanes().map_or(String::new(), |lanes| format!("v{lanes}")));
    let scaling = [
        Operation::intrinsic("ldexp", "$M.$m1", ty, &[ty, &words_32], "").lanewise(),
        Operation::intrinsic("powi", "$M.$m1", ty, &[ty, &Type::Int(32)], "").guarded(Guard::Below(8)),
        field("frexp", &callee, &pair, 0, ty, &[ty]),
        field("frexp", &callee, &pair, 1, &words_32, &[ty]),
    ];
    add(GRID_ONLY, &mut scaling.into_iter());
    let part = |(name, index)| field(name, &format!("{name}.$m0"), "{ $t0, $t0 }", index, ty, &[ty]);
    add(GRID_ONLY, &mut iproduct!(["sincos", "modf"], 0..2).map(part));
    // LLVM 15 has no vector forms of these intrinsics.
    let rounding = words(if ty.lanes().is_none() { "lround llround lrint llrint" } else { "" });
    add(GRID_ONLY, &mut rounding.map(|name| Operation::intrinsic(name, "$M.$m0", &words_64, &[ty], "")));
    all
}

fn of_vectors(ty: &Type, lanes: u32) -> Vec<Operation> {
    let (lane, index) = (ty.scalar(), &Type::Int(32));
    let mut all = vec![
        Operation::of_values("extractelement", lane, &[ty, index], "$r = extractelement $t0 $0, i32 $1", &[]),
        Operation::of_values("insertelement", ty, &[ty, lane, index], "$r = insertelement $T $0, $t1 $1, i32 $2", &[]),
    ];
    all = all.into_iter().map(|it| it.guarded(Guard::Below(lanes)).weighing(RARE)).collect();
    let masks: [Vec<u32>; 6] = [
        (0..lanes).rev().collect(),
        (0..lanes).map(|at| at / 2 + at % 2 * lanes).collect(),
        (0..lanes).map(|at| at + at % 2 * lanes).collect(),
        (1..=lanes).collect(),
        vec![lanes - 1; lanes as usize],
        (0..lanes.div_ceil(2)).map(|at| 4 * at % (2 * lanes) + 1).collect(),
    ];
    all.extend(masks.into_iter().unique().map(|mask| {
        let (length, list) = (mask.len() as u32, mask.iter().map(|at| format!("i32 {at}")).join(", "));
        let text = format!("$r = shufflevector $t0 $0, $t1 $1, <{length} x i32> <{list}>");
        Operation::of_values("shufflevector", &Type::Vector(length, lane.clone().into()), &[ty, ty], &text, &[])
            .weighing(RARE)
    }));
    let reduce = |name: &str, operands: &[&Type]| {
        let overload = format!("$m{}", operands.len() - 1);
        Operation::intrinsic(&format!("vector.reduce.{name}"), &overload, lane, operands, "")
    };
    if matches!(lane, Type::Float(_)) {
        all.extend(words("fadd fmul").map(|name| reduce(name, &[lane, ty])));
        all.extend(words("fmin fmax fminimum fmaximum").map(|name| reduce(name, &[ty])));
    } else {
        all.extend(words("add mul and or xor smin smax umin umax").map(|name| reduce(name, &[ty]).weighing(1)));
    }
    all
}

/// The conversions from one type to another.
pub fn casts(from: &Type, to: &Type) -> Vec<Operation> {
    let cast = |opcode| Operation::of_values(opcode, to, &[from], &format!("$r = {opcode} $t0 $0 to $T"), &[]);
    let mut all = Vec::from_iter((from.bits() == to.bits() && from != to).then(|| cast("bitcast")));
    if from.lanes() != to.lanes() {
        return all;
    }
    let is_float = |ty: &Type| matches!(ty.scalar(), Type::Float(_));
    let opcodes = match (is_float(from), is_float(to), from.bits().cmp(&to.bits())) {
        (false, true, _) => "sitofp uitofp",
        (true, false, _) => "fptosi fptoui",
        (_, _, std::cmp::Ordering::Equal) => "",
        (false, _, std::cmp::Ordering::Less) => "zext sext",
        (false, ..) => "trunc",
        (true, _, std::cmp::Ordering::Less) => "fpext",
        (true, ..) => "fptrunc",
    };
    all = all.into_iter().chain(words(opcodes).map(cast)).map(Operation::lanewise).collect();
    let saturating = words(if is_float(from) && !is_float(to) { "fptosi.sat fptoui.sat" } else { "" });
    all.extend(saturating.map(|name| Operation::intrinsic(name, "$M.$m0", to, &[from], "").lanewise()));
    all
}

pub const FLOATS: [Type; 4] = [
    Type::Float(FloatType::Half),
    Type::Float(FloatType::BFloat),
    Type::Float(FloatType::Float),
    Type::Float(FloatType::Double),
];
