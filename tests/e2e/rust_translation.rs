//! A body means in Rust what it means in LLVM IR, or is refused.

use crate::rust_support::{VERSIONS, compile, project};
use crate::support::Run;

const SUBSET: &str = include_str!("../cases/rust-subset.toml");
const INPUTS: [(u64, u64); 6] = [
    (5, 5),
    (3, 0x4000_0000_0000_00f6),
    (0xc008_0000_8765_43a1, 0x3ff0_0000_0000_0002),
    (0x4010_0000_7fff_ff80, 0xbff0_0000_0000_0005),
    (u64::MAX - 1, 9),
    (0x8000_0000_0000_0000, 0),
];

fn stored_constants(run: Run) -> Vec<i64> {
    let stores = run.stdout.lines().filter_map(|line| line.trim().strip_prefix("store volatile i64 "));
    stores
        .map(|store| store.split(',').next().unwrap().parse().unwrap_or_else(|_| panic!("not folded: {store}")))
        .collect()
}

/// Both compilers fold each call to a constant, so LLVM's own reading of the body is the oracle.
#[test]
fn every_instruction_gives_what_llvm_gives() {
    let project = project(&["1.85", "1.96"], &["sm_80"]).file("shims/subset.toml", SUBSET);
    project.run(&["generate"]).passes();
    let listed = project.run(&["list", "--family", "subset", "--format", "json"]).passes().json();
    let names = listed.as_array().unwrap().iter().map(|shim| shim["name"].as_str().unwrap());
    let names: Vec<&str> = names.filter(|name| !matches!(*name, "signed_parts" | "scaled")).collect();

    let (mut ir, mut declarations, mut rust, mut calls) = (String::new(), String::new(), String::new(), Vec::new());
    for name in names {
        let takes_cells = name == "exchange_at";
        declarations += &format!("declare i64 @ptxshim_{name}({}, i64)\n", if takes_cells { "ptr" } else { "i64" });
        for (a, b) in INPUTS {
            let (n, [first, second]) = (calls.len(), [a, b].map(|bits| bits as i64));
            let mut operands = (format!("i64 {first}"), a.to_string());
            if takes_cells {
                ir += &format!("store [2 x i64] [i64 {first}, i64 {first}], ptr %cells\n");
                operands = ("ptr %cells".to_owned(), format!("[{a}_u64; 2].as_mut_ptr()"));
            }
            ir += &format!(
                "%r{n} = call i64 @ptxshim_{name}({}, i64 {second})\nstore volatile i64 %r{n}, ptr %out\n",
                operands.0
            );
            rust += &format!("out.write_volatile(ptxshim::{name}({}, {b}));\n", operands.1);
            calls.push(format!("{name}({a:#x}, {b:#x})"));
        }
    }
    let kernel = format!("define ptx_kernel void @all(ptr %out) {{\n%cells = alloca [2 x i64]\n{ir}ret void\n}}");
    project.write("all.ll", format!("target triple = \"nvptx64-nvidia-cuda\"\n{declarations}{kernel}"));
    let lowered = project.run(&["lower", "all.ll", "--toolchain", "llvm-23", "--sm", "sm_80", "--emit", "ll"]);
    let expected = stored_constants(lowered.passes());
    assert_eq!(expected.len(), calls.len());

    let kernel = format!("#[no_mangle] pub unsafe extern \"ptx-kernel\" fn all(out: *mut u64) {{\n{rust}}}");
    for version in ["1.85", "1.96"] {
        let flags = ["--emit=llvm-ir=-", "-Zverify-llvm-ir"];
        let found = stored_constants(compile(&project, "rustc", version, "sm_80", &kernel, &flags).passes());
        assert_eq!(found.len(), calls.len());
        for ((call, found), expected) in calls.iter().zip(found).zip(&expected) {
            assert_eq!(found, *expected, "{call} on Rust {version}");
        }
    }
}

const INLINE_PTX: &str = r#"
[[shim]]
name = "tied"
doc = "Has a tied, an immediate and an unused operand, a label and a dollar sign."
params = ["value: u32", "spare: f16"]
returns = "u32"
ir = """
  %result = call i32 asm "{ $$again: add.u32 $0, $1, ${2}; }", "=r,0,n,h"(i32 %value, i32 77, half %spare)
  ret i32 %result
"""
expect = ["add.u32 77"]
"#;

#[test]
fn inline_ptx_keeps_its_operands() {
    let project = project(&VERSIONS, &["sm_80"]).file("shims/own.toml", INLINE_PTX);
    project.run(&["test", "--shim", "tied"]).passes().prints(&["4 passed"]);
}

const OUTSIDE: &str = r#"
[[shim]]
name = "bump"
doc = "Has an instruction outside the subset, and a doc with {braces} and \"quotes\"."
params = ["counter: *u32"]
returns = "u32"
effects = ["memory"]
ir = """
  %old = atomicrmw add ptr %counter, i32 1 monotonic
  ret i32 %old
"""
expect = ["atom.add"]

[[shim]]
name = "bump_twice"
doc = "Calls such a shim."
params = ["counter: *u32"]
effects = ["memory"]
ir = """
  %first = call i32 @ptxshim_bump(ptr %counter)
  %second = call i32 @ptxshim_bump(ptr %counter)
  ret void
"""
expect = ["atom.add"]

[[shim]]
name = "lanewise"
doc = "Computes on a vector, whose lanes would carry into each other as an integer."
params = ["packed: u32"]
returns = "u32"
ir = """
  %lanes = bitcast i32 %packed to <2 x i16>
  %doubled = add <2 x i16> %lanes, %lanes
  %result = bitcast <2 x i16> %doubled to i32
  ret i32 %result
"""
expect = ["ret"]

[[shim]]
name = "tangle"
doc = "Has a loop with two entrances."
params = ["which: bool"]
returns = "u32"
ir = """
  br i1 %which, label %left, label %right
left:
  br label %right
right:
  br i1 %which, label %done, label %left
done:
  ret i32 1
"""
expect = ["ret"]
"#;

#[test]
fn a_body_outside_the_subset_is_refused_with_the_reason() {
    let project = project(&["1.96"], &["sm_80"]).file("shims/own.toml", OUTSIDE);
    project.run(&["generate", "--toolchain", "rust-1.96"]).passes();
    let uses =
        "pub unsafe fn uses(p: *mut u32) { ptxshim::bump_twice(p); ptxshim::lanewise(1); ptxshim::tangle(true); }";
    compile(&project, "rustc", "1.96", "sm_80", uses, &["--emit=metadata"]).exits(1).complains(&[
        "`bump_twice` calls `bump`, which cannot be written in Rust: Rust cannot express `atomicrmw add",
        "`lanewise` cannot be written in Rust: Rust cannot express `add <2 x i16>",
        "`tangle` cannot be written in Rust: the control flow is irreducible",
        "due to 3 previous errors",
    ]);
    let tested = project.run(&["test", "--toolchain", "rust-1.96", "--shim", "bump,nanosleep"]);
    tested.exits(1).prints(&["1 passed", "1 failed", "when = { rust = \"*\" }"]);
}

#[test]
fn a_shims_words_stay_text() {
    let shims = r#"
        [[shim]]
        name = "worded"
        doc = "*/ \"] \r compile_error!(\"doc\");\n} compile_error!(\"doc\"); \u202e"
        refuse = "\")] compile_error!(\"message\"); {Self} \\""#;
    let indexed = r#"
        [[shim]]
        name = "indexed"
        doc = ""
        params = ["x: u32"]
        returns = "u32"
        expect = ["ret"]
        ir = """
          %pair = insertvalue { i32, i32 } poison, i32 %x, 0
          %first = extractvalue { i32, i32 } %pair, 0+compile_error!()
          ret i32 %first""""#;
    let refused = project(&["1.96"], &["sm_80"]).file("shims/own.toml", indexed);
    refused.run(&["generate", "--toolchain", "rust-1.96"]).exits(2).complains(&["own.toml:10", "+compile_error"]);
    let project = project(&["1.96"], &["sm_80"]).file("shims/own.toml", shims);
    project.run(&["generate", "--toolchain", "rust-1.96"]).passes();
    let check = |code| compile(&project, "rustc", "1.96", "sm_80", code, &["--emit=metadata"]);
    check("").passes();
    check("pub unsafe fn uses() { ptxshim::worded() }").exits(1).complains(&["compile_error!(\"message\"); {Self} \\"]);
}
