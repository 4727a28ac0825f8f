//! Holds the instructions that only Blackwell has, and that no GPU has run, to those of CCCL and LLVM.
//!
//! A lowering that calls an intrinsic gets its PTX from LLVM, so only inline PTX is compared. Its opcode must match in
//! full, and its operands in number, order and brackets. `ptxshim test` has ptxas judge the types of the operands.

use crate::support::{Project, install, lower_text};
use std::collections::{BTreeMap, BTreeSet};

/// The intrinsics that are compiled for their instructions, beyond those that the shims call.
const INTRINSICS: &[&str] = &[
    "llvm.nvvm.tcgen05.mma.shared",
    "llvm.nvvm.tcgen05.mma.tensor",
    "llvm.nvvm.tcgen05.mma.sp.shared",
    "llvm.nvvm.tcgen05.mma.sp.tensor",
    "llvm.nvvm.tcgen05.mma.ws.sp.*.zero_col_mask",
    "llvm.nvvm.tcgen05.mma.*.block_scale.block*",
    "llvm.nvvm.cp.async.bulk.tensor.prefetch.tile.gather4.2d",
    "llvm.nvvm.mma.*kind.f8f6f4.*",
    "llvm.nvvm.mma.*block.scale.*.scale.*",
];

/// Plain IR from which LLVM selects what has no intrinsic: packed arithmetic, extremes of three, and 256-bit accesses.
const PLAIN_IR: &str = r#"target triple = "nvptx64-nvidia-cuda"
define <2 x float> @pairs(<2 x float> %a, <2 x float> %b, <2 x float> %c) "denormal-fp-math-f32"="SUBNORMALS" {
  %sum = fadd <2 x float> %a, %b
  %difference = fsub <2 x float> %sum, %c
  %fused = call <2 x float> @llvm.fma.v2f32(<2 x float> %difference, <2 x float> %a, <2 x float> %b)
  ret <2 x float> %fused
}
define float @extreme(float %a, float %b, float %c) "denormal-fp-math-f32"="SUBNORMALS" {
  %of_two = call float @llvm.EXTREME.f32(float %a, float %b)
  %of_three = call float @llvm.EXTREME.f32(float %of_two, float %c)
  ret float %of_three
}
define void @wide(ptr addrspace(1) %first, ptr addrspace(1) %second, ptr addrspace(1) %third) {
  %words = load <8 x i32>, ptr addrspace(1) %first, align 32
  %squares = mul <8 x i32> %words, %words
  %doubles = load <4 x double>, ptr addrspace(1) %second, align 32
  store <8 x i32> %squares, ptr addrspace(1) %third, align 32
  store <4 x double> %doubles, ptr addrspace(1) %first, align 32
  ret void
}"#;

/// The forms that have no reference. Each entry is a part of the form, a modifier, and what replaces that modifier in
/// a form that must have a reference.
const UNREFERENCED: [(&str, &str, &str); 4] = [
    // LLVM has packed arithmetic only from plain IR, which rounds to nearest.
    (".f32x2 ", ".rz.", ".rn."),
    (".f32x2 ", ".rm.", ".rn."),
    (".f32x2 ", ".rp.", ".rn."),
    // LLVM does not fold absolute values into an extreme of three.
    (".abs.f32 _,_,_,_", ".abs.", "."),
];

/// Each of these shims is wrong in one way: a modifier, the order of the operands, their number, and a bracket.
const PLANTED: [(&str, &str); 4] = [
    ("wrong_modifier", "tcgen05.st.sync.aligned.32x32b.x1.pack::16b.b32 [$a], {$b};"),
    ("wrong_order", "tcgen05.st.sync.aligned.32x32b.x1.b32 {$b}, [$a];"),
    ("wrong_count", "tcgen05.st.sync.aligned.32x32b.x1.b32 [$a], {$b, $b};"),
    ("wrong_bracket", "tcgen05.dealloc.cta_group::1.sync.aligned.b32 [$a], $b;"),
];

/// The instructions of some PTX, each with `_` for every register and number: `st.b32 [_],{_,_}`.
fn forms(ptx: &str) -> Vec<String> {
    let form = |statement: &str| {
        let statement = statement.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c));
        let mut words = statement.split_whitespace().skip_while(|word| word.starts_with('@') || word.ends_with(':'));
        let opcode = words.next().filter(|opcode| !opcode.starts_with('.'))?;
        let mut shape: Vec<char> =
            words.flat_map(str::chars).map(|c| if "[]{},|".contains(c) { c } else { '_' }).collect();
        shape.dedup_by(|next, last| (*next, *last) == ('_', '_'));
        Some(format!("{opcode} {}", String::from_iter(shape)))
    };
    ptx.split(';').filter_map(form).collect()
}

/// The forms in the inline PTX of a generated module, each with a function that holds it.
fn inline_forms(module: &str) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for function in module.split("\ndefine ").skip(1) {
        let name = function.split(['@', '(']).find(|part| part.starts_with("ptxshim_")).unwrap();
        let calls = function.lines().filter(|line| !line.starts_with(';')).filter_map(|line| line.split_once(" asm "));
        for (_, call) in calls {
            let ptx = call.split('"').nth(1).unwrap().replace("\\0A", " ").replace("\\09", " ");
            found.extend(forms(&ptx).into_iter().map(|form| (form, name.to_owned())));
        }
    }
    found
}

/// The forms in the `asm` statements of CCCL's `cuda::ptx` wrappers.
fn cccl_forms() -> BTreeSet<String> {
    let folder = install("nvcc-12.9").join("targets/x86_64-linux/include/cuda/__ptx/instructions/generated");
    let mut found = BTreeSet::new();
    for header in std::fs::read_dir(folder).unwrap() {
        let source = std::fs::read_to_string(header.unwrap().path()).unwrap().replace("asm volatile(", "asm(");
        for statement in source.split("asm(").skip(1) {
            // The text is a run of string literals, with nothing but white space between them.
            let pieces = Vec::from_iter(statement.split('"'));
            let literals = pieces.chunks_exact(2).take_while(|pair| pair[0].trim().is_empty()).map(|pair| pair[1]);
            found.extend(forms(&String::from_iter(literals).replace("\\n", " ").replace("\\t", " ")));
        }
    }
    found
}

/// The forms in the PTX that a lock holds, which LLVM made from intrinsics.
fn llvm_forms(lock: &str) -> BTreeSet<String> {
    let lock: toml::Table = lock.parse().unwrap();
    let calls = lock["intrinsic"].as_table().unwrap().values();
    let derived = calls.filter_map(|call| call.get("derived")?.as_array()).flatten();
    derived.filter_map(|derived| derived.get("code")?.as_str()).flat_map(forms).collect()
}

fn plain_ir_forms() -> BTreeSet<String> {
    let modules = itertools::iproduct!(["ieee", "preserve-sign"], ["minnum", "maxnum", "minimum", "maximum"])
        .map(|(subnormals, extreme)| PLAIN_IR.replace("SUBNORMALS", subnormals).replace("EXTREME", extreme));
    modules.flat_map(|module| forms(&lower_text(&module, "llvm-23", "100a").passes().stdout)).collect()
}

#[test]
fn each_inline_form_for_blackwell_is_one_that_cccl_or_llvm_gives() {
    let planted = PLANTED.map(|(name, ptx)| {
        format!(
            "[[shim]]\nname = '{name}'\ndoc = ''\nparams = ['a: u32', 'b: u32']\neffects = ['memory']
            requires = {{ sm = '100f', ptx = '>=8.6' }}\nptx = '{ptx}'\nexpect = ['tcgen05']\n"
        )
    });
    let project =
        Project::with_llvm(&[23], &["sm_90a", "sm_100a", "sm_120a"]).file("shims/planted.toml", planted.concat());
    project.write("matrix.toml", format!("intrinsics = {INTRINSICS:?}\n{}", project.read("matrix.toml")));
    project.run(&["generate", "--language=llvm"]).passes();
    let on = |sm: &str| inline_forms(&project.read(&format!("generated/llvm/llvm-23/{sm}.ll")));

    let (hopper, mut blackwell) = (on("sm_90a"), on("sm_100a"));
    blackwell.extend(on("sm_120a"));
    // A `mov` only packs the operands of another instruction.
    blackwell.retain(|form, _| !hopper.contains_key(form) && !form.starts_with("mov."));
    assert!(blackwell.len() > 600, "only {} forms were found", blackwell.len());

    let references = [cccl_forms(), llvm_forms(&project.read("ptxshim.lock")), plain_ir_forms()];
    let has_reference = |form: &str| references.iter().any(|forms| forms.contains(form));
    blackwell.retain(|form, _| !has_reference(form));
    for (part, modifier, stand_in) in UNREFERENCED {
        let before = blackwell.len();
        blackwell.retain(|form, _| !(form.contains(part) && has_reference(&form.replace(modifier, stand_in))));
        assert!(blackwell.len() < before, "no form needs the exception for `{modifier}`");
    }
    let unmatched = BTreeSet::from_iter(blackwell.values().map(|name| name.trim_start_matches("ptxshim_")));
    assert_eq!(unmatched, BTreeSet::from(PLANTED.map(|(name, _)| name)), "{blackwell:#?}");
}
