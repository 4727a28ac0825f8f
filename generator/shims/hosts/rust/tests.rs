//! Compiles translated control flow with rustc for the CPU, and runs it.

use super::function;
use crate::languages::ir::tests::programs::Program;
use crate::shims::spec::{Choice, Form, ShimFiles};
use itertools::Itertools;
use std::process::Command;

/// Translates each body to a function `body_N(seed: u32) -> u32`, or says why it has no translation.
fn translate(bodies: impl IntoIterator<Item = String>) -> Vec<Result<String, String>> {
    let entry = |(number, body)| {
        let signature = "params = ['seed: u32']\nreturns = 'u32'\nexpect = ['ret']";
        format!("[[shim]]\nname = 'body_{number}'\ndoc = 'A test.'\n{signature}\nir = '''{body}'''\n")
    };
    let catalogue =
        ShimFiles::alone("own.toml", &bodies.into_iter().enumerate().map(entry).join("")).catalogue().unwrap();
    let choice = Choice { lowering: 0, calls: Vec::new(), least_ptx: None, form: Form::Direct };
    let translate = |(shim, variant)| function::lowered(&catalogue, shim, variant, &choice).map(|it| it.text.clone());
    catalogue.variants().map(translate).collect()
}

#[test]
fn any_reducible_body_compiles_without_a_warning_and_computes_the_same() {
    let programs = (0..200).map(Program::new).collect_vec();
    let functions: String = translate(programs.iter().map(Program::text)).into_iter().map(Result::unwrap).join("\n");
    let calls = (0..programs.len()).map(|n| format!("for seed in 0..30 {{ println!(\"{{}}\", body_{n}(seed)) }}"));
    let source =
        format!("#![deny(warnings)]\n#![allow(unused_variables)]\n{functions}\nfn main() {{ {} }}", calls.format("\n"));
    for shape in ["} else {", "match ", "continue '", "continue;", "break '", "break (", ": {\n", "return "] {
        assert!(source.contains(shape), "no program has `{shape}`");
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("bodies.rs"), source).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    let compiled = rustc.arg("--edition=2021").arg(folder.path().join("bodies.rs")).arg("--out-dir").arg(folder.path());
    let compiled = compiled.output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    let printed = String::from_utf8(Command::new(folder.path().join("bodies")).output().unwrap().stdout).unwrap();
    for ((program, seed), found) in programs.iter().cartesian_product(0..30).zip_eq(printed.lines()) {
        assert_eq!(found, program.run(seed).to_string(), "for {seed}:\n{}", program.text());
    }
}

#[test]
fn a_search_with_two_exits_reads_as_a_person_would_write_it() {
    let body = "br label %scan
        scan:
          %bit = phi i32 [ 0, %entry ], [ %next, %miss ]
          %shifted = lshr i32 %seed, %bit
          %is_set = trunc i32 %shifted to i1
          br i1 %is_set, label %done, label %miss
        miss:
          %next = add i32 %bit, 1
          %is_last = icmp eq i32 %next, 32
          br i1 %is_last, label %done, label %scan
        done:
          %found = phi i32 [ %bit, %scan ], [ -1, %miss ]
          switch i32 %found, label %other [ i32 0, label %low i32 1, label %low ]
        low:
          ret i32 0
        other:
          ret i32 %found";
    let expected = "
    let mut bit = 0_u32;
    let found = loop {
        let shifted = seed.wrapping_shr(bit);
        let is_set = shifted & 1 != 0;
        if is_set {
            break bit;
        }
        let next = bit.wrapping_add(1);
        let is_last = next == 32;
        if is_last {
            break 0xffffffff_u32;
        }
        bit = next;
    };
    match found {
        0 | 1 => 0,
        _ => found,
    }
}";
    let function = translate([body.to_owned()]).remove(0).unwrap();
    assert_eq!(function.split_once('{').unwrap().1, expected);
}

#[test]
fn what_rust_cannot_express_is_named() {
    let bodies = [
        "%c = trunc i32 %seed to i1\nbr i1 %c, label %a, label %b\na:\nbr label %b\nb:\nbr label %a",
        "%cell = alloca i32\nret i32 0",
        "%odd = trunc i32 %seed to i24\nret i32 0",
    ];
    let errors = translate(bodies.map(str::to_owned)).into_iter().map(Result::unwrap_err).collect_vec();
    let reasons = errors.iter().filter_map(|error| error.strip_prefix("cannot be written in Rust: ")).collect_vec();
    assert!(reasons[0].starts_with("the control flow is irreducible"), "{}", reasons[0]);
    assert_eq!(reasons[1..], ["Rust cannot express `alloca i32`", "Rust has no type for `i24`"]);
}
