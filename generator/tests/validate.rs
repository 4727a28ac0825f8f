//! Validation finds faults that are planted in real PTX. docs/validation.md quotes the share.

use super::rustc_llvm::with_module;
use crate::execution::sass::MachineCode;
use crate::execution::validate::{Effort, Validation, validate_machine_code, validate_some};
use crate::languages::ir::Module;
use crate::languages::ptx::Listing;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

const EFFORT: Effort = Effort { depth: 1, earlier: &[] };

/// A module and the PTX that rustc's LLVM makes of it.
pub struct Compiled {
    module: Module,
    pub ptx: String,
    calls: Mutex<HashMap<String, Option<String>>>,
}

impl Compiled {
    pub fn new(source: impl AsRef<[u8]>) -> Self {
        let compiled = with_module(source, |module| {
            let reference = Module::parse(&module.to_text()).unwrap();
            module.run_passes("default<O2>").unwrap();
            Self { module: reference, ptx: module.emit_ptx().unwrap(), calls: Mutex::default() }
        });
        compiled.unwrap()
    }

    fn compile(&self, text: &str) -> Option<String> {
        let emit = |text: &String| with_module(text, |module| module.emit_ptx()).ok()?.ok();
        self.calls.lock().unwrap().entry(text.to_owned()).or_insert_with_key(emit).clone()
    }

    pub fn validate(&self, ptx: &str, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Validation {
        validate_some(&self.module, ptx, &|text| self.compile(text), EFFORT, is_wanted)
    }

    pub fn validate_machine_code(
        &self,
        ptx: &str,
        code: &MachineCode,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Validation {
        validate_machine_code(&self.module, ptx, code, &|text| self.compile(text), EFFORT, is_wanted)
    }
}

/// Checks that the kernel validates as it is, and that the fault which `edit` plants in its PTX is reported with these
/// phrases.
fn assert_reported(others: &str, body: &str, edit: impl Fn(&str) -> String, phrases: &[&str]) {
    let compiled = Compiled::new(format!(
        "{others}\ndefine ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {{\n{body}\nret void\n}}"
    ));
    let clean = compiled.validate(&compiled.ptx, &|_| true);
    assert!(clean.miscompilations.is_empty() && clean.coverage.inconclusive().count() == 0, "{:?}", clean.coverage);
    let found = compiled.validate(&edit(&compiled.ptx), &|_| true).miscompilations;
    let report = found.iter().map(|found| format!("{}\n{}", found.symptom, found.counterexample)).join("\n");
    assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report}\n{}", edit(&compiled.ptx));
}

fn replacing(old: &'static str, new: &'static str) -> impl Fn(&str) -> String {
    move |ptx| ptx.replacen(old, new, 1)
}

#[test]
fn a_wrong_value_is_named_by_its_place_its_type_and_a_simple_input() {
    let body = "%p = load ptr, ptr addrspace(1) %in, align 8
        %a = load i32, ptr %p
        %b = lshr i32 %a, 31
        %q = getelementptr i32, ptr addrspace(1) %out, i64 3
        store i32 %b, ptr addrspace(1) %q";
    let phrases = [
        "another value in memory",
        "[[%in]] = i32 -",
        "%n = i32 0",
        "[%out+12]",
        "expected: i32 1",
        "actual:   i32 -1",
    ];
    assert_reported("", body, replacing("shr.u32", "shr.s32"), &phrases);
}

#[test]
fn an_access_that_states_no_alignment_has_that_of_its_type() {
    let text = "define ptx_kernel void @k(ptr %out) {\n%slot = alloca i32\nstore i32 7, ptr %slot\nstore i32 7, ptr %out\nret void\n}";
    let compiled = Compiled { module: Module::parse(text).unwrap(), ..Compiled::new(text) };
    let validation = compiled.validate(&compiled.ptx, &|_| true);
    let coverage = &validation.coverage.functions[0];
    assert!(validation.miscompilations.is_empty() && coverage.inputs > 0 && coverage.discarded > 0, "{coverage:?}");
}

#[test]
fn a_branch_that_no_random_input_takes_is_solved() {
    let registers = "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\ndeclare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()";
    let conditions = [
        "%x = load i32, ptr addrspace(1) %in\n%y = mul i32 %x, 7\n%a = add i32 %y, 100\n%b = add i32 0, 8642069",
        "%x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()\n%a = mul i32 %x, 3\n%b = add i32 0, 111",
        "%x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n%a = add i32 %x, 1234567\n%b = add i32 %n, 7654321",
    ];
    for condition in conditions {
        let body = format!(
            "{condition}
            %is = icmp eq i32 %a, %b
            br i1 %is, label %rare, label %end
            rare:
            store i32 4242, ptr addrspace(1) %out
            br label %end
            end:"
        );
        assert_reported(registers, &body, replacing("4242", "4243"), &["expected: i32 4242"]);
    }
}

/// Instructions that leave `%x` and `%y` uncertain: the first follows an approximation, and the second a contraction.
const INEXACT: &str = "%a = load float, ptr addrspace(1) %in
    %b = call float @llvm.fabs.f32(float %a)
    %c = fadd float %b, 1.0
    %x = call float @llvm.nvvm.rsqrt.approx.f(float %c)
    %d = fmul contract float %c, 0x3FF19999A0000000
    %e = fmul contract float %d, %d
    %y = fadd contract float %e, 1.0";
const INEXACT_CALLEES: &str = "declare float @llvm.fabs.f32(float)
    declare float @llvm.nvvm.rsqrt.approx.f(float)
    declare float @llvm.nvvm.shfl.sync.down.f32(i32, float, i32, i32)";

#[test]
fn a_result_that_rounding_leaves_open_is_compared_in_its_leading_bits() {
    let store = "store float %z, ptr addrspace(1) %out";
    let shuffle = "call float @llvm.nvvm.shfl.sync.down.f32(i32 -1, float %z, i32 1, i32 31)";
    for (value, (rest, phrase)) in ["%x", "%y"].into_iter().cartesian_product([(store, "[%out]"), (shuffle, "shfl")]) {
        let body = format!("{INEXACT}\n%z = fmul float {value}, 3.0\n{rest}");
        assert_reported(INEXACT_CALLEES, &body, replacing("0f40400000", "0f40410000"), &[phrase]);
    }
}

#[test]
fn a_fault_behind_a_branch_on_an_approximation_is_reported() {
    let body = format!(
        "{INEXACT}
        %is = fcmp olt float %x, 0.875
        br i1 %is, label %then, label %end
        then:
        store i32 4242, ptr addrspace(1) %out
        br label %end
        end:"
    );
    assert_reported(INEXACT_CALLEES, &body, replacing("4242", "4243"), &["expected: i32 4242"]);
}

#[test]
fn a_fused_product_is_no_fault_however_much_it_changes_a_result() {
    let uses = [
        "%z = fmul float %error, 0x4270000000000000",
        "%z = fdiv float 1.0, %error",
        "%is = fcmp oeq float %error, 0.0\n%z = select i1 %is, float 5.0, float -7.0",
        "%is = fcmp ogt float %error, 0x3D70000000000000\n%i = zext i1 %is to i64
        %at = getelementptr float, ptr addrspace(1) %in, i64 %i
        %z = load float, ptr addrspace(1) %at",
        "%is = fcmp oeq float %sum, %rounded\n%z = select i1 %is, float 5.0, float -7.0",
    ];
    for (index, rest) in uses.iter().enumerate() {
        let compiled = Compiled::new(format!(
            "define ptx_kernel void @k{index}(ptr addrspace(1) %out, ptr addrspace(1) %in, float %a, float %b, float %c) {{
            %product = fmul contract float %a, %b
            %same = call float asm \"mul.rn.f32 $0, $1, $2;\", \"=f,f,f\"(float %a, float %b)
            %error = fsub contract float %product, %same
            %sum = fadd contract float %product, %c
            %rounded = fadd float %same, %c
            {rest}
            store float %z, ptr addrspace(1) %out
            ret void
            }}"
        ));
        let validation = compiled.validate(&compiled.ptx, &|_| true);
        assert!(compiled.ptx.contains("fma.rn") && validation.coverage.tested() == 1, "{}", compiled.ptx);
        assert!(validation.miscompilations.is_empty(), "{:?}", validation.miscompilations);
    }
}

#[test]
fn a_wrong_result_a_wrong_initial_value_and_a_fault_are_told_apart() {
    let function = "define signext i8 @f(i8 signext %x) {\n%y = add i8 %x, 3\nret i8 %y\n}";
    assert_reported(function, "", replacing(", 3;", ", 4;"), &["returns another value", "the result"]);
    let table = "@table = addrspace(1) global [2 x i16] [i16 7, i16 9]";
    assert_reported(
        table,
        "",
        replacing(", 9", ", 8"),
        &["`table` another initial value", "[@table+2]", "expected: i16 9"],
    );
    let store = "store i32 %n, ptr addrspace(1) %out";
    assert_reported("", store, replacing("st.global", "st.shared"), &["faults", "expected: returns"]);
    assert_reported("", store, replacing("ret;", "trap;"), &["ends in another way", "actual:   traps"]);
}

#[test]
fn what_other_threads_see_must_happen_and_in_order() {
    let declarations = "declare void @llvm.nvvm.bar.warp.sync(i32)";
    let body = "store volatile i32 %n, ptr addrspace(1) %out
        fence seq_cst
        call void @llvm.nvvm.bar.warp.sync(i32 5)
        %old = atomicrmw add ptr addrspace(1) %in, i32 1 syncscope(\"device\") monotonic";
    let changed =
        |old, new, phrase| assert_reported(declarations, body, replacing(old, new), &["other threads", phrase]);
    changed("st.volatile", "st", "expected: a volatile or atomic store to [%out]");
    changed("fence.", "// ", "expected: a fence");
    changed("bar.warp.sync", "// ", "expected: `bar.warp.sync 0x5`");
    changed("5;", "6;", "actual:   `bar.warp.sync 0x6`");
    changed("ret;", "bar.warp.sync 5; ret;", "expected: no more");
}

#[test]
fn an_atomic_must_keep_its_ordering_and_its_scope() {
    let update = |keywords: &str, code: &'static str| {
        let body = format!("%old = atomicrmw add ptr addrspace(1) %in, i32 1 {keywords}");
        let compiled =
            Compiled::new(format!("define ptx_kernel void @k(ptr addrspace(1) %in) {{\n{body}\nret void\n}}"));
        let ptx = format!(
            ".visible .entry k(.param .u64 in) {{ .reg .b64 %p; .reg .b32 %r; ld.param.u64 %p, [in]; {} ret; }}",
            code.replace('@', ".add.u32 %r, [%p], 1;")
        );
        let validation = compiled.validate(&ptx, &|_| true);
        assert_eq!(validation.coverage.tested(), 1, "{ptx}");
        validation.miscompilations.is_empty()
    };
    for (keywords, code, is_right) in [
        ("acq_rel", "atom.acq_rel.sys@", true),
        ("acq_rel", "membar.sys; atom.sys@ membar.sys;", true),
        ("acq_rel", "fence.release.sys; atom.acquire.sys@", true),
        ("acq_rel", "atom.acq_rel.gpu@", false),
        ("acq_rel", "atom.release.sys@", false),
        ("acq_rel", "atom.acquire.sys@ membar.sys;", false),
        ("acq_rel", "membar.sys; atom.sys@ membar.gl;", false),
        ("seq_cst", "fence.sc.sys; atom.acquire.sys@", true),
        ("seq_cst", "fence.acq_rel.sys; atom.acq_rel.sys@", false),
        ("monotonic", "atom@", false),
        ("syncscope(\"device\") monotonic", "atom@", true),
        ("monotonic", "ld.volatile.u32 %r, [%p]; add.u32 %r, %r, 1; st.u32 [%p], %r;", false),
    ] {
        assert_eq!(update(keywords, code), is_right, "{keywords}: {code}");
    }
    let phrases =
        ["weakens", "expected: a fence, seq_cst at the scope sys", "actual:   a fence, seq_cst at the scope cta"];
    assert_reported("", "fence seq_cst", replacing(".sys", ".cta"), &phrases);
}

const OF_BLOCKS: &str = "@tile = addrspace(3) global [1024 x i32] undef
    declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    declare i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32)
    declare void @llvm.nvvm.barrier0()";

/// Replaces the first instruction that starts with `opcode` by the code that `edit` makes of it.
fn rewriting(opcode: &'static str, edit: impl Fn(&str) -> String) -> impl Fn(&str) -> String {
    move |ptx| {
        let line = ptx.lines().find(|line| line.trim_start().starts_with(opcode)).unwrap();
        ptx.replacen(line, &edit(line), 1)
    }
}

/// Gives the first thread a copy of the instruction, which no thread can tell on its own.
fn copied_for_one_thread(instruction: &str) -> String {
    format!(
        "{{ .reg .pred %first; .reg .b32 %who; mov.u32 %who, %tid.x; setp.eq.u32 %first, %who, 0;
         @%first {instruction} @!%first {instruction} }}"
    )
}

#[test]
fn threads_that_meet_at_one_operation_meet_at_one_instruction() {
    let body = "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        call void @llvm.nvvm.barrier0()
        %other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 1, i32 31)
        %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
        store i32 %other, ptr addrspace(1) %to";
    let phrases = ["do not reach together", "a block of 64 threads"];
    assert_reported(OF_BLOCKS, body, rewriting("bar", copied_for_one_thread), &phrases);
    let phrases = ["copies an operation", "`shfl.sync.bfly.b32` in the lanes 0xffffffff of warp 0"];
    assert_reported(OF_BLOCKS, body, rewriting("shfl", copied_for_one_thread), &phrases);
}

#[test]
fn a_store_that_is_moved_past_a_barrier_shows_in_a_block() {
    let body = "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
        store i32 %t, ptr addrspace(3) %own
        call void @llvm.nvvm.barrier0()
        %u = xor i32 %t, 33
        %from = getelementptr i32, ptr addrspace(3) @tile, i32 %u
        %value = load i32, ptr addrspace(3) %from
        %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
        store i32 %value, ptr addrspace(1) %to";
    let sink = |ptx: &str| {
        let store = ptx.lines().find(|line| line.contains("st.shared")).unwrap();
        ptx.replacen(store, "", 1).replacen("ret;", &format!("{store} ret;"), 1)
    };
    assert_reported(OF_BLOCKS, body, sink, &["has a data race", "a block of 64 threads"]);
}

#[test]
fn pointer_parameters_overlap() {
    let body = "store i32 %n, ptr addrspace(1) %out
        %value = load i32, ptr addrspace(1) %in
        %to = getelementptr i32, ptr addrspace(1) %out, i32 100
        store i32 %value, ptr addrspace(1) %to";
    let sink = |ptx: &str| {
        let store = ptx.lines().find(|line| line.contains("st.global")).unwrap();
        ptx.replacen(store, "", 1).replacen("ret;", &format!("{store} ret;"), 1)
    };
    assert_reported("", body, sink, &["%in points to [%out]", "[%out+400]"]);
}

#[test]
fn the_values_that_printf_is_given_are_compared() {
    let declarations = "@format = private constant [3 x i8] c\"%d\\00\"\ndeclare i32 @vprintf(ptr, ptr)";
    let body = "%values = alloca i32\n%m = add i32 %n, 77\nstore i32 %m, ptr %values\n%r = call i32 @vprintf(ptr @format, ptr %values)";
    assert_reported(declarations, body, replacing(", 77;", ", 78;"), &["`vprintf"]);
}

#[test]
fn a_branch_on_a_constant_that_the_code_mentions_is_reached() {
    let body = "%a = load i32, ptr addrspace(1) %in
        %first = icmp eq i32 %n, 123456789
        br i1 %first, label %next, label %done
        next:
        store volatile i32 1, ptr addrspace(1) %out
        %second = icmp eq i32 %a, 987654321
        br i1 %second, label %rare, label %done
        rare:
        store volatile i32 4242, ptr addrspace(1) %out
        br label %done
        done:";
    assert_reported("", body, replacing("4242", "4243"), &["i32 123456789", "i32 987654321", "actual:   i32 4243"]);
}

/// Words of an opcode, each with another that changes what it does.
const OPCODES: [(&str, &str); 22] = [
    ("add", "sub"),
    ("sub", "add"),
    ("mul", "add"),
    ("and", "or"),
    ("or", "and"),
    ("xor", "or"),
    ("min", "max"),
    ("max", "min"),
    ("div", "mul"),
    ("rem", "div"),
    ("neg", "abs"),
    ("abs", "neg"),
    ("lo", "hi"),
    ("hi", "lo"),
    ("lt", "ge"),
    ("gt", "le"),
    ("le", "gt"),
    ("ge", "lt"),
    ("eq", "ne"),
    ("ne", "eq"),
    ("rzi", "rni"),
    ("down", "up"),
];

/// Each way to get one instruction wrong, with its kind.
fn mutants(line: &str) -> Vec<(&'static str, String)> {
    let Some((opcode, operands)) = line.trim().split_once(char::is_whitespace) else { return Vec::new() };
    let words = opcode.split('.').collect_vec();
    let swapped = |pairs: &[(&str, &str)]| {
        let (at, new) = words
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, word)| Some((at, pairs.iter().find(|it| it.0 == *word)?.1)))?;
        Some(format!(
            "{} {operands}",
            words.iter().enumerate().map(|(i, word)| if i == at { new } else { word }).format(".")
        ))
    };
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let signs = [("s16", "u16"), ("u16", "s16"), ("s32", "u32"), ("u32", "s32"), ("s64", "u64"), ("u64", "s64")];
    let retyped = match words[0] {
        "ld" | "st" => swapped(&[("b32", "b16"), ("u32", "u16"), ("b16", "b8"), ("b64", "b32"), ("u64", "u32")]),
        _ if has(&["shr", "div", "rem", "min", "max", "hi", "lt", "gt", "le", "ge", "rn", "rzi"]) => swapped(&signs),
        _ => None,
    };
    let constant = operands.strip_suffix(';').and_then(|it| it.rsplit_once(", ")).and_then(|(before, last)| {
        let changed = match last.split_at_checked(2) {
            Some((prefix @ ("0f" | "0d"), bits)) => {
                format!(
                    "{prefix}{:01$X}",
                    u64::from_str_radix(bits, 16).ok()? ^ (1 << (4 * bits.len() - 10)),
                    bits.len()
                )
            }
            _ => (last.parse::<i64>().ok()? ^ 1).to_string(),
        };
        Some(format!("{opcode} {before}, {changed};"))
    });
    let all = [
        ("opcode", if has(&["wide"]) { None } else { swapped(&OPCODES) }),
        ("type", retyped),
        ("constant", constant),
        ("dropped", Some(String::new())),
    ];
    all.into_iter().filter_map(|(kind, mutant)| Some((kind, mutant?))).collect()
}

/// `PTXSHIM_MUTATE` names a folder of other modules, which must need no library.
#[test]
fn most_mutations_of_correct_ptx_are_caught() {
    let own = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/cases/kernels");
    let other = std::env::var_os("PTXSHIM_MUTATE").map(PathBuf::from);
    let (folder, each, least_percent) = other.map_or((own, 40, 85), |folder| (folder, 250, 1));
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    for path in crate::base::files::entries(&folder).unwrap() {
        let compiled = Compiled::new(std::fs::read(&path).unwrap());
        let clean = compiled.validate(&compiled.ptx, &|_| true);
        let right = clean
            .coverage
            .functions
            .iter()
            .filter(|it| clean.miscompilations.iter().all(|found| found.global != it.name));
        let (lines, listing) = (compiled.ptx.lines().collect_vec(), Listing::parse(&compiled.ptx));
        let line_of = |token: &str| lines.partition_point(|line| line.as_ptr() <= token.as_ptr()) - 1;
        let mut candidates = Vec::new();
        for function in right.filter_map(|it| listing.function(&it.name)) {
            let numbers = function.instructions().map(|instruction| line_of(instruction.opcode)).dedup();
            for number in numbers.filter(|number| lines[*number].ends_with(';') && !lines[*number].contains('}')) {
                candidates
                    .extend(mutants(lines[number]).into_iter().map(|(kind, text)| (function.name, number, kind, text)));
            }
        }
        for (function, number, kind, text) in fastrand::Rng::with_seed(1).choose_multiple(candidates, each) {
            let ptx = [&lines[..number], &[&text], &lines[number + 1..]].concat().join("\n");
            let is_caught = !compiled.validate(&ptx, &|name| name == function).miscompilations.is_empty();
            if !is_caught {
                println!("missed in {function}: `{}` as `{text}`", lines[number].trim());
            }
            let (caught, all) = counts.entry(kind).or_default();
            (*caught, *all) = (*caught + usize::from(is_caught), *all + 1);
        }
    }
    println!("caught, of all: {counts:?}");
    let (caught, all) = counts.values().fold((0, 0), |(a, b), (caught, all)| (a + caught, b + all));
    assert!(counts.len() == 4 && caught * 100 >= all * least_percent, "{counts:?}");
}
