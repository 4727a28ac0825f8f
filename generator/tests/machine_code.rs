//! Validation finds faults that are planted in the listing of real machine code. docs/validation.md quotes the share.

use super::sass_structure::assemble;
use super::validate::Compiled;
use crate::execution::sass::MachineCode;
use crate::execution::validate::Validation;
use crate::languages::Sm;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::path::PathBuf;

const PTXAS: &str = "12.9";

const DECLARATIONS: &str = r#"declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    declare i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32)
    declare void @llvm.nvvm.barrier0()
    @first = internal addrspace(3) global [64 x i32] undef
    @second = internal addrspace(3) global [64 x i32] undef
    !0 = !{!"root"}
    !1 = !{!"int", !0, i64 0}
    !2 = !{!"short", !0, i64 0}
    @table = addrspace(4) global [4 x i32] [i32 3, i32 5, i32 7, i32 11]"#;

struct Assembled {
    compiled: Compiled,
    cubin: Vec<u8>,
    listing: String,
    sm: Sm,
}

impl Assembled {
    fn new(source: impl AsRef<[u8]>) -> Self {
        let (compiled, sm) = (Compiled::new(source), "90".parse().unwrap());
        let (cubin, listing) = assemble(PTXAS, &compiled.ptx, sm);
        Self { compiled, cubin, listing, sm }
    }

    /// A kernel that is right as ptxas made it.
    fn of_body(body: &str) -> Self {
        let parameters = "ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n";
        let assembled =
            Self::new(format!("{DECLARATIONS}\ndefine ptx_kernel void @k({parameters}) {{\n{body}\nret void\n}}"));
        let clean = assembled.validate(&assembled.listing, &|_| true);
        assert!(clean.miscompilations.is_empty(), "{}\n{}", report(&clean), assembled.listing);
        assert_eq!(clean.coverage.tested(), 1, "{:?}\n{}", clean.coverage, assembled.listing);
        assembled
    }

    fn validate(&self, listing: &str, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Validation {
        let code = MachineCode::read(&self.compiled.ptx, &self.cubin, listing, self.sm).unwrap();
        self.compiled.validate_machine_code(&self.compiled.ptx, &code, is_wanted)
    }

    /// Checks that replacing a part of the listing is reported with these phrases.
    fn assert_reported(&self, old: &str, new: &str, phrases: &[&str]) {
        let report = report(&self.validate(&self.listing.replacen(old, new, 1), &|_| true));
        assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report}\n{}", self.listing);
    }
}

fn report(validation: &Validation) -> String {
    let described = validation.miscompilations.iter();
    described.map(|found| format!("{}: {}\n{}", found.global, found.symptom, found.counterexample)).join("\n")
}

const CHAIN: &str = "%x = load i32, ptr addrspace(1) %in
    %a = xor i32 %x, 4660
    %b = mul i32 %a, %n
    %c = lshr i32 %b, 3
    store i32 %c, ptr addrspace(1) %out";

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_wrong_value_is_traced_from_its_store_to_the_instruction_that_made_it() {
    let assembled = Assembled::of_body(CHAIN);
    assembled.assert_reported("0x1234", "0x91234", &["another value in memory than the IR, at `/*", "0x91234", "STG"]);
    assembled.assert_reported("STG.E ", "STG.E.U8 ", &["ends without a store"]);
    assembled.assert_reported("LDG.E ", "LDG.E.128 ", &["faults, at `", "LDG.E.128"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn an_unmodelled_opcode_makes_its_kernel_inconclusive() {
    let assembled = Assembled::of_body(CHAIN);
    let validation = assembled.validate(&assembled.listing.replace("LOP3.LUT", "LOP4.LUT"), &|_| true);
    let reasons = validation.coverage.inconclusive().collect_vec();
    assert_eq!(reasons, [("k", "the machine code reaches `LOP4.LUT`, which is not modelled")]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_fault_of_the_ptx_is_not_blamed_on_ptxas() {
    let Assembled { compiled, cubin, listing, sm } = Assembled::of_body(CHAIN);
    let ptx = compiled.ptx.replace("4660", "4916");
    for constant in ["0x1334", "0x1434"] {
        let code = MachineCode::read(&ptx, &cubin, &listing.replace("0x1234", constant), sm).unwrap();
        assert_eq!(report(&compiled.validate_machine_code(&ptx, &code, &|_| true)), "");
    }
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_broken_promise_about_types_is_no_excuse_for_ptxas() {
    let assembled = Assembled::of_body(
        "%x = load i16, ptr addrspace(1) %out, !tbaa !{!2, !2, i64 0}
        %wide = zext i16 %x to i32
        %y = xor i32 %wide, 4660
        store i32 %y, ptr addrspace(1) %out, !tbaa !{!1, !1, i64 0}",
    );
    assembled.assert_reported("0x1234", "0x1235", &["another value in memory"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn shared_variables_are_compared_at_the_addresses_that_ptxas_chose() {
    let assembled = Assembled::of_body(
        "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %own = getelementptr i32, ptr addrspace(3) @first, i32 %t
        %also = getelementptr i32, ptr addrspace(3) @second, i32 %t
        %low = and i32 %t, 3
        %entry = getelementptr i32, ptr addrspace(4) @table, i32 %low
        %factor = load i32, ptr addrspace(4) %entry
        %product = mul i32 %factor, %t
        store i32 %product, ptr addrspace(3) %own
        %address = ptrtoint ptr addrspace(3) %own to i32
        store i32 %address, ptr addrspace(3) %also
        call void @llvm.nvvm.barrier0()
        %u = xor i32 %t, 37
        %theirs = getelementptr i32, ptr addrspace(3) @first, i32 %u
        %x = load i32, ptr addrspace(3) %theirs
        %theirs.also = getelementptr i32, ptr addrspace(3) @second, i32 %u
        %y = load i32, ptr addrspace(3) %theirs.also
        %to = getelementptr [4 x i32], ptr addrspace(1) %out, i32 %t
        store i32 %x, ptr addrspace(1) %to
        %far = getelementptr i32, ptr addrspace(1) %to, i32 1024
        store i32 %y, ptr addrspace(1) %far",
    );
    assembled.assert_reported("0x25,", "0x24,", &["another value in memory", "[%out", "STG"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_wrong_lane_of_a_shuffle_shows_in_a_block() {
    let assembled = Assembled::of_body(
        "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %x = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 13, i32 31)
        %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
        store i32 %x, ptr addrspace(1) %to",
    );
    assembled.assert_reported("0xd,", "0xc,", &["a block of 64 threads", "STG"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn an_atomic_that_ptxas_aggregates_over_the_warp_is_compared() {
    let assembled = Assembled::of_body(
        "%old = atomicrmw add ptr addrspace(1) %out, i32 77 monotonic
        store i32 %old, ptr addrspace(1) %in",
    );
    assert!(assembled.listing.contains("VOTE"), "{}", assembled.listing);
    assembled.assert_reported("0x4d", "0x4e", &["another value in memory"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_fault_that_needs_one_exact_value_is_found_without_a_branch_too() {
    let assembled = Assembled::of_body(
        "%x = load i32, ptr addrspace(1) %in
        %y = mul i32 %x, 7
        %z = add i32 %y, %n
        %is = icmp eq i32 %z, 8642069
        %chosen = select i1 %is, i32 4660, i32 %x
        store i32 %chosen, ptr addrspace(1) %out",
    );
    assembled.assert_reported("0x1234", "0x1235", &["expected: i32 4660"]);
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_fault_that_needs_one_exact_word_of_packed_lanes_is_found() {
    for ty in ["<4 x i8>", "<2 x i16>", "<2 x half>", "float"] {
        let assembled = Assembled::of_body(&format!(
            "%lanes = load {ty}, ptr addrspace(1) %in, align 4
            %word = bitcast {ty} %lanes to i32
            %is = icmp eq i32 %word, 876543210
            %chosen = select i1 %is, i32 4660, i32 %n
            store i32 %chosen, ptr addrspace(1) %out"
        ));
        assembled.assert_reported("0x1234", "0x1235", &["expected: i32 4660"]);
    }
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn a_fault_that_needs_a_constant_of_inline_ptx_is_found() {
    let assembled = Assembled::of_body(
        r#"%x = call i32 asm "{ .reg .pred p; setp.eq.u32 p, $1, 0x7654321; selp.b32 $0, 4660, $1, p; }", "=r,r"(i32 %n)
        store i32 %x, ptr addrspace(1) %out"#,
    );
    assembled.assert_reported("0x1234", "0x1235", &["expected: i32 4660"]);
}

/// The changes of one line of a listing, each with its kind.
fn mutants(line: &str) -> Vec<(&'static str, String)> {
    let Some((offset, text)) = line.split_once("*/").filter(|(_, text)| text.contains(',')) else { return Vec::new() };
    let after = |mark: &str, radix| {
        let (before, rest) = text.rsplit_once(mark)?;
        let (digits, rest) = rest.split_at(rest.find(|it: char| !it.is_digit(radix))?);
        Some((before, u64::from_str_radix(digits, radix).ok()? ^ 1, rest))
    };
    let constant = after(" 0x", 16).map(|(before, it, rest)| ("constant", format!("{offset}*/{before} {it:#x}{rest}")));
    let register = after(", R", 10).map(|(before, it, rest)| ("register", format!("{offset}*/{before}, R{it}{rest}")));
    // The stack pointer and the descriptor for caches mean nothing to most kernels.
    let is_idle = ["c[0x0][0x28]", "c[0x0][0x208]"].iter().any(|field| text.contains(field));
    let dropped = (!is_idle).then(|| ("dropped", format!("{offset}*/ NOP ;")));
    [constant, register, dropped].into_iter().flatten().collect()
}

#[test]
#[ignore = "needs ptxas and nvdisasm"]
fn most_changes_of_right_machine_code_are_caught() {
    let own = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/cases/kernels");
    let other = std::env::var_os("PTXSHIM_MUTATE").map(PathBuf::from);
    let (folder, each, least_percent) = other.map_or((own, 40, 60), |folder| (folder, 10, 1));
    let mut counts = BTreeMap::<&str, (usize, usize)>::new();
    for path in crate::base::files::entries(&folder).unwrap() {
        let assembled = Assembled::new(std::fs::read(&path).unwrap());
        let clean = assembled.validate(&assembled.listing, &|_| true);
        assert_eq!(report(&clean), "", "{}", path.display());
        let (lines, mut kernel, mut candidates) = (assembled.listing.lines().collect_vec(), None, Vec::new());
        for (number, line) in lines.iter().enumerate() {
            if let Some(name) = line.strip_prefix(".text.").and_then(|rest| rest.strip_suffix(':')) {
                kernel = clean.coverage.functions.iter().find(|it| it.name == name && it.inconclusive.is_none());
            }
            candidates
                .extend(kernel.iter().cartesian_product(mutants(line)).map(|(it, mutant)| (&it.name, number, mutant)));
        }
        for (kernel, number, (kind, text)) in fastrand::Rng::with_seed(1).choose_multiple(candidates, each) {
            let listing = [&lines[..number], &[&text], &lines[number + 1..]].concat().join("\n");
            let is_caught = !assembled.validate(&listing, &|name| name == kernel).miscompilations.is_empty();
            if !is_caught {
                println!("missed in {kernel}: `{}` as `{}`", lines[number].trim(), text.trim());
            }
            let (caught, all) = counts.entry(kind).or_default();
            (*caught, *all) = (*caught + usize::from(is_caught), *all + 1);
        }
    }
    println!("caught, of all: {counts:?}");
    let (caught, all) = counts.values().fold((0, 0), |(a, b), (caught, all)| (a + caught, b + all));
    assert!(counts.len() == 3 && caught * 100 >= all * least_percent, "{counts:?}");
}
