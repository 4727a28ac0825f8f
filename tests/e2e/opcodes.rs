//! `ptxshim run --ptxas`, which measures the meaning of each SASS opcode against the PTX that it was compiled from.

use crate::support::{Project, is_exhaustive};
use serde_json::Value;

const TARGETS: [&str; 7] = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"];

/// The grid's kernels whose machine code does not mean what their PTX does, by a part of their text and the last target
/// on which that is so. docs/sass.md explains each.
const DEPARTURES: [(&str, u16); 4] =
    [(".satfinite.f16.f32", 75), ("cvt.ftz.f32.bf16", 89), (".s16 t, %v0; min.s16", 90), ("m8n32k16", 75)];

fn is_known_departure(finding: &Value) -> bool {
    let sm: u16 = finding["contexts"].as_str().unwrap().trim_start_matches("sm_").parse().unwrap();
    DEPARTURES.iter().any(|(text, last)| sm <= *last && finding["message"].as_str().unwrap().contains(text))
}

#[test]
fn the_machine_code_of_the_grid_agrees_with_its_ptx() {
    let versions: &[&str] = if is_exhaustive() { &["12.0", "12.9", "13"] } else { &["12.9"] };
    for &ptxas in versions {
        let targets = if ptxas == "12.0" { &TARGETS[..5] } else { &TARGETS };
        for (seed, sm) in targets.iter().enumerate() {
            let seed = format!("--seed={seed}");
            let mut args = vec!["run", "--generated=0", "--emulate", "--format=json", "--ptxas", ptxas, "--sm", sm];
            if !is_exhaustive() {
                args.extend(["--sample=24", &seed]);
            }
            let report = Project::empty().run(&args).json();
            assert!(report["findings"].as_array().unwrap().iter().all(is_known_departure), "{report}");
            let [passed, kernels] = ["passed", "kernels"].map(|key| report["passes"][1][key].as_u64().unwrap());
            assert!(kernels >= 5 && 10 * passed >= 9 * kernels, "{report}");
        }
    }
}

#[test]
fn every_random_kernel_is_ptx_that_ptxas_accepts() {
    let project = Project::empty();
    project.run(&["run", "--generated=1000000", "--sample=40", "--export=bundle"]).passes();
    let report = project.run(&["run", "--emulate", "--bundle=bundle", "--ptxas=12.9", "--format=json"]).passes().json();
    assert_eq!(report["passes"][1]["passed"], 40, "{report}");
}

#[test]
fn a_behaviour_test_is_judged_on_its_machine_code() {
    let shim = "[[shim]]\nname = 'narrow'\ndoc = ''\nparams = ['x: f32']\nreturns = 'u16'\nexpect = ['cvt']
        ptx = 'cvt.rn.satfinite.f16.f32 $result, $x;'\ntest.rows = ['3.0 -> 0x4200']";
    let project = Project::with_llvm(&[22], &["sm_75", "sm_90"]).file("shims/own.toml", shim);
    let run = |flags: &[&str]| project.run(&[&["run", "--emulate", "--shim=narrow"], flags].concat());
    run(&["--sm=75", "--ptxas=12.9"]).passes();
    run(&["--sm=90", "--ptxas=12.9"]).passes().prints(&["machine code of ptxas 12.9", "differ in 0;"]);

    // ptxas 12.9 drops the conversion for sm_75 once its repair is undone.
    project.run(&["run", "--shim=narrow", "--sm=75", "--export=bundle"]).passes();
    let ptx = project.read("bundle/module-0.ptx").replace("cvt.rn.f16.f32", "cvt.rn.satfinite.f16.f32");
    project.write("bundle/module-0.ptx", ptx);
    project.run(&["run", "--emulate", "--bundle=bundle"]).has(0, "failed narrow");
    project
        .run(&["run", "--emulate", "--bundle=bundle", "--ptxas=12.9"])
        .exits(1)
        .prints(&["failed narrow", "machine code"]);
}
