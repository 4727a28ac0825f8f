//! Atomics compute the right value, keep their ordering and scope, and are refused where the GPU has none.

use super::kernel::{Kernel, bits_of, compare, format_of, module, signed, truncate};
use super::{cells, front_end, function, lower, opcodes};
use crate::support::lower_case;

/// A kernel that accesses the value at byte `offset` of a 16-byte word, and returns that word with the old value mixed in.
fn on_word(
    ty: &'static str,
    offset: u32,
    access: String,
    compute: impl Fn(u128, u128, u128) -> Option<u128> + Sync + 'static,
) -> Kernel {
    let bits = bits_of(ty);
    let code = format!(
        "%at = getelementptr i8, ptr %a.at, i32 {offset}\n{access}\n%word = load volatile i128, ptr %a.at\n\
         %bits = bitcast {ty} %old to i{bits}\n%wide = {} i{bits} %bits to i128\n%mixed = mul i128 %wide, 6\n%r = add i128 %word, %mixed",
        if bits == 128 { "bitcast" } else { "zext" }
    );
    Kernel::new(code, &["i128", ty, ty], "i128", move |inputs| {
        let old = truncate(inputs[0] >> (8 * offset), bits);
        let new = truncate(compute(old, inputs[1], inputs[2])?, bits);
        Some((inputs[0] ^ (old ^ new) << (8 * offset)).wrapping_add(old.wrapping_mul(6)))
    })
}

fn update(verb: &'static str, ty: &'static str, offset: u32) -> Kernel {
    ordered_update(verb, ty, offset, "acq_rel")
}

fn ordered_update(verb: &'static str, ty: &'static str, offset: u32, ordering: &str) -> Kernel {
    let bits = bits_of(ty);
    on_word(ty, offset, format!("%old = atomicrmw {verb} ptr %at, {ty} %b {ordering}"), move |old, b, _| {
        let float = |compute: fn(f64, f64) -> f64| {
            let format = format_of(ty).unwrap();
            let new = compute(format.decode(old), format.decode(b));
            // `atom.add.f32` flushes subnormals in global memory, and a compare-and-swap loop does not.
            let values = [format.decode(old), format.decode(b), new];
            let may_flush = ty == "float" && verb != "fmax" && values.iter().any(|it| (*it as f32).is_subnormal());
            (!new.is_nan() && new != 0.0 && !may_flush).then(|| format.encode(new))
        };
        Some(match verb {
            "xchg" => b,
            "add" => old.wrapping_add(b),
            "sub" => old.wrapping_sub(b),
            "and" => old & b,
            "nand" => !(old & b),
            "or" => old | b,
            "xor" => old ^ b,
            "min" => signed(old, bits).min(signed(b, bits)) as u128,
            "max" => signed(old, bits).max(signed(b, bits)) as u128,
            "umin" => old.min(b),
            "umax" => old.max(b),
            "uinc_wrap" => {
                if old >= b {
                    0
                } else {
                    old + 1
                }
            }
            "udec_wrap" => {
                if old == 0 || old > b {
                    b
                } else {
                    old - 1
                }
            }
            "usub_cond" => old.checked_sub(b).unwrap_or(old),
            "usub_sat" => old.saturating_sub(b),
            "fadd" => float(|old, b| old + b)?,
            "fsub" => float(|old, b| old - b)?,
            _ => float(f64::max)?,
        })
    })
}

/// A kernel whose `cmpxchg` succeeds if `%b` is even, and fails if it is odd.
fn exchange(ty: &'static str, offset: u32) -> Kernel {
    let access = format!(
        "%seen = load volatile {ty}, ptr %at\n%noise = and {ty} %b, 1\n%expected = xor {ty} %seen, %noise\n\
         %pair = cmpxchg ptr %at, {ty} %expected, {ty} %c acq_rel acquire\n%found = extractvalue {{ {ty}, i1 }} %pair, 0\n\
         %swapped = extractvalue {{ {ty}, i1 }} %pair, 1\n%old = select i1 %swapped, {ty} %expected, {ty} %found"
    );
    on_word(ty, offset, access, |old, b, c| Some(if b % 2 == 0 { c } else { old }))
}

fn load_and_store(ty: &'static str, offset: u32) -> Kernel {
    let align = bits_of(ty) / 8;
    let access = format!(
        "%old = load atomic {ty}, ptr %at acquire, align {align}\nstore atomic {ty} %b, ptr %at seq_cst, align {align}"
    );
    on_word(ty, offset, access, |_, b, _| Some(b))
}

#[test]
fn every_operation_and_width_computes_what_the_host_does() {
    for (toolchain, sm) in cells(&[90, 60, 70]) {
        let mut verbs = vec!["xchg", "add", "sub", "and", "nand", "or", "xor", "min", "max", "umin", "umax"];
        if front_end(toolchain) >= 16 {
            verbs.extend(["uinc_wrap", "udec_wrap"]);
        }
        if front_end(toolchain) >= 20 {
            verbs.extend(["usub_cond", "usub_sat"]);
        }
        let mut places = vec![("i8", 5), ("i16", 2), ("i32", 4), ("i64", 8)];
        places.extend((sm >= 90).then_some(("i128", 0)));
        let mut kernels: Vec<Kernel> =
            places.iter().flat_map(|(ty, offset)| [exchange(ty, *offset), load_and_store(ty, *offset)]).collect();
        for (turn, verb) in verbs.into_iter().enumerate() {
            let (ty, offset) = places[(turn + sm as usize / 10) % places.len()];
            kernels.extend([update(verb, "i32", 0), update(verb, ty, offset)]);
        }
        kernels.extend(
            [("half", 6), ("bfloat", 2), ("float", 0), ("double", 0)].map(|(ty, offset)| update("fadd", ty, offset)),
        );
        kernels.extend([
            update("fsub", "half", 0),
            update("fmax", "float", 4),
            update("xchg", "double", 0),
            load_and_store("half", 2),
        ]);
        // Back ends keep this ordering and scope, so their own loops are tried.
        let native = [("fadd", "bfloat"), ("fmax", "bfloat"), ("fadd", "half"), ("min", "i8")];
        kernels.extend(native.map(|(verb, ty)| ordered_update(verb, ty, 2, "syncscope(\"device\") monotonic")));
        let ptx = lower(&module(&kernels), toolchain, sm, &[]).passes().stdout;
        compare(&kernels, &ptx, 30, &format!("{toolchain} on sm_{sm}"));
    }
}

/// Each row is an access, its allowed PTX for sm_60, and its allowed PTX for later GPUs, without state space and type.
const ORDERED: [(&str, &str, &str); 14] = [
    ("atomicrmw add ptr %p, i32 %v monotonic", "atom.sys", "atom.relaxed.sys"),
    ("atomicrmw or ptr %p, i32 %v syncscope(\"device\") monotonic", "atom|atom.gpu", "atom|atom.relaxed.gpu"),
    ("atomicrmw add ptr %p, i32 %v syncscope(\"block\") acquire", "atom.cta membar.cta", "atom.acquire.cta"),
    ("atomicrmw xchg ptr %p, i32 %v syncscope(\"device\") release", "membar.gl atom.gpu", "atom.release.gpu"),
    ("atomicrmw max ptr %p, i32 %v seq_cst", "membar.sys atom.sys membar.sys", "fence.sc.sys atom.acquire.sys"),
    ("atomicrmw add ptr %p, i32 %v syncscope(\"agent\") acq_rel", "membar.sys atom.sys membar.sys", "atom.acq_rel.sys"),
    ("cmpxchg ptr %p, i32 0, i32 %v release acquire", "membar.sys atom.sys membar.sys", "atom.acq_rel.sys"),
    (
        "cmpxchg weak ptr %p, i32 0, i32 %v seq_cst monotonic",
        "membar.sys atom.sys membar.sys",
        "fence.sc.sys atom.acquire.sys",
    ),
    ("load atomic i32, ptr %p syncscope(\"device\") acquire, align 4", "ld.volatile membar.gl", "ld.acquire.gpu"),
    ("load atomic ptr, ptr %p seq_cst, align 8", "membar.sys ld.volatile membar.sys", "fence.sc.sys ld.acquire.sys"),
    ("store atomic i32 %v, ptr %p release, align 4", "membar.sys st.volatile", "st.release.sys"),
    ("fence syncscope(\"block\") seq_cst", "membar.cta", "fence.sc.cta"),
    ("fence syncscope(\"device\") acquire", "membar.gl", "fence.acq_rel.gpu|fence.acquire.gpu"),
    ("fence syncscope(\"singlethread\") seq_cst", "", ""),
];

fn orderings(ptx: &str, kernel: &str) -> String {
    let found = opcodes(function(ptx, kernel), &["atom", "fence", "membar", "ld.", "st."]);
    let shorten = |opcode: &str| opcode.split(".global").next().unwrap().to_owned();
    found.into_iter().filter(|opcode| !opcode.contains(".param")).map(shorten).collect::<Vec<_>>().join(" ")
}

#[test]
fn orderings_and_scopes_reach_the_ptx() {
    let kernel = |(number, (access, ..)): (usize, &(&str, &str, &str))| {
        format!("define ptx_kernel void @k{number}(ptr %p, i32 %v) {{\n{access}\nret void\n}}\n")
    };
    let ir: String = ORDERED.iter().enumerate().map(kernel).collect();
    for (toolchain, sm) in [cells(&[60]), cells(&[70, 90])].concat() {
        // The optimiser would turn an update whose result is unused into a store.
        let ptx = lower(&ir, toolchain, sm, &["--passes", ""]).passes().stdout;
        for (number, (access, old, new)) in ORDERED.into_iter().enumerate() {
            let (found, allowed) = (orderings(&ptx, &format!("k{number}")), if sm < 70 { old } else { new });
            assert!(allowed.split('|').any(|form| form == found), "{toolchain} on sm_{sm}: `{access}` is `{found}`");
        }
    }
}

#[test]
fn the_reproducers_keep_their_order() {
    for (toolchain, sm) in cells(&[80, 60]) {
        let [update, flag] = ["rmw-order-dropped", "fence-acquire-load"]
            .map(|case| lower_case(case, toolchain, &sm.to_string()).passes().stdout);
        let found = [
            orderings(&update, "publish"),
            orderings(&flag, "signal").replace("relaxed.sys", "volatile"),
            orderings(&flag, "observe"),
        ];
        let expected = match sm {
            60 => ["st membar.sys atom.sys membar.sys", "st membar.sys st.volatile", "ld.volatile membar.sys st"],
            _ => ["st atom.acq_rel.sys", "st fence.sc.sys st.volatile", "ld.acquire.sys st"],
        };
        assert_eq!(found, expected, "{toolchain}");
    }
}

#[test]
fn a_pointer_keeps_its_space_and_a_cluster_its_scope() {
    let ir = "@tile = internal addrspace(3) global [8 x i32] undef
        define ptx_kernel void @k(ptr %out, i32 %i, i1 %near) {
          %shared = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %i
          %a = atomicrmw add ptr %shared, i32 1 syncscope(\"cluster\") acquire
          %either = select i1 %near, ptr %shared, ptr %out
          %b = atomicrmw or ptr %either, i32 %a release
          %c = atomicrmw add ptr %shared, i32 %b monotonic
          ret void
        }";
    let always = ["atom.release.sys.or.b32", "atom.shared.add.u32"];
    lower(ir, "llvm-15", 90, &[]).passes().prints(&always).has(1, "atom.acquire.cluster.shared.add.u32");
    lower(ir, "llvm-22", 80, &[]).passes().prints(&always).has(1, "atom.acquire.cta.shared.add.u32");
}

#[test]
fn an_impossible_atomic_is_refused_with_its_function_and_line() {
    let ir = r#"@table = addrspace(4) global i32 0
        define internal void @bump(ptr %counter) !dbg !3 {
          %old = atomicrmw add ptr %counter, i32 1 monotonic, !dbg !4
          ret void
        }
        define internal i32 @claim(ptr %slot) noinline {
          %pair = cmpxchg ptr %slot, i32 0, i32 1 monotonic monotonic
          %old = extractvalue { i32, i1 } %pair, 0
          ret i32 %old
        }
        define ptx_kernel void @k(ptr %out) {
          %own = alloca i32
          store i32 5, ptr %own
          call void @bump(ptr addrspacecast (ptr addrspace(4) @table to ptr))
          %old = call i32 @claim(ptr %own)
          %loose = atomicrmw add ptr %out, i32 %old monotonic, align 2
          %wide = atomicrmw xchg ptr %out, i128 1 acquire
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !llvm.module.flags = !{!2}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
        !1 = !DIFile(filename: "count.cu", directory: "")
        !2 = !{i32 2, !"Debug Info Version", i32 3}
        !3 = distinct !DISubprogram(name: "bump", file: !1, unit: !0, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 12, scope: !3)"#;
    for (toolchain, sm) in cells(&[60, 80]) {
        lower(ir, toolchain, sm, &[]).refuses(&[
            "`bump` at count.cu:12: `atomicrmw add i32 monotonic` is on constant memory",
            "`claim`: `cmpxchg i32 monotonic monotonic` is on local memory",
            "is aligned to 2",
            "needs sm_90",
            "[atomic-impossible]",
        ]);
    }
}
