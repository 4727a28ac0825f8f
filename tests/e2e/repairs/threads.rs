//! With the repair of a fault among threads switched off, validation reports exactly the cells that have the fault.

use super::{lower, opcodes};
use crate::support::{is_exhaustive, repository};

struct Case {
    file: &'static str,
    repair: &'static str,
    targets: &'static [u32],
    /// The LLVMs of a run that is not exhaustive.
    sample: &'static [u32],
    /// Reads the fault off the text of the PTX.
    is_wrong: fn(&str) -> bool,
}

fn count(ptx: &str, prefix: &str) -> usize {
    opcodes(ptx, &[prefix]).len()
}

fn lacks_ordering(ptx: &str) -> bool {
    let atom = opcodes(ptx, &["atom."])[0];
    !atom.contains(".sys") || !(atom.contains(".acq_rel") || opcodes(ptx, &["fence.", "membar."]).len() == 2)
}

fn lacks_fences(ptx: &str) -> bool {
    opcodes(ptx, &["fence.sc.sys", "membar.sys", "ld.acquire.sys"]).len() < 2
}

const ORDERING: &str = "atomic-ordering";
const CONVERGENT: &str = "convergent-moved";
const UNREACHABLE: &str = "unreachable-falls-through";

#[rustfmt::skip]
const CASES: [Case; 11] = [
    Case { file: "tests/cases/rmw-order-dropped.ll", repair: ORDERING, targets: &[60, 80], sample: &[23], is_wrong: lacks_ordering },
    Case { file: "shims/repairs/atomic-ordering.ll", repair: ORDERING, targets: &[60, 80], sample: &[18], is_wrong: lacks_ordering },
    Case { file: "tests/cases/fence-acquire-load.ll", repair: ORDERING, targets: &[60, 80], sample: &[22], is_wrong: lacks_fences },
    Case { file: "tests/cases/barrier-duplicated.ll", repair: CONVERGENT, targets: &[80], sample: &[15], is_wrong: |ptx| count(ptx, "bar.sync") > 1 },
    Case { file: "tests/cases/activemask-merged.ll", repair: CONVERGENT, targets: &[80], sample: &[23], is_wrong: |ptx| count(ptx, "activemask") < 2 },
    Case { file: "tests/cases/wrong/peeled-barrier.ll", repair: CONVERGENT, targets: &[80], sample: &[15, 16], is_wrong: |ptx| count(ptx, "bar.sync") > 2 },
    Case { file: "tests/cases/wrong/mma-sunk.ll", repair: CONVERGENT, targets: &[80], sample: &[18, 19], is_wrong: |ptx| opcodes(ptx, &["bra", "mma"])[0] == "bra" },
    Case { file: "tests/cases/cluster-barrier-branches.ll", repair: CONVERGENT, targets: &[90], sample: &[17, 18], is_wrong: |ptx| count(ptx, "barrier.cluster.arrive") < 2 },
    Case { file: "shims/repairs/convergent-moved.ll", repair: CONVERGENT, targets: &[80], sample: &[20], is_wrong: |ptx| count(ptx, "bar.sync") > 1 },
    Case { file: "tests/cases/unreachable-fallthrough.ll", repair: UNREACHABLE, targets: &[60], sample: &[15, 18, 23], is_wrong: |ptx| count(ptx, "exit") == 0 },
    Case { file: "shims/repairs/unreachable-falls-through.ll", repair: UNREACHABLE, targets: &[60], sample: &[22], is_wrong: |ptx| count(ptx, "exit") == 0 },
];

#[test]
fn validation_reports_exactly_the_cells_that_have_the_fault() {
    let (mut wrong, mut right, mut uncompiled, mut mistakes) = (0, 0, 0, Vec::new());
    for Case { file, repair, targets, sample, is_wrong } in CASES {
        let ir = std::fs::read_to_string(repository(file)).unwrap();
        let versions = (15..=23).filter(|version| is_exhaustive() || sample.contains(version));
        for (version, &sm) in itertools::iproduct!(versions, targets) {
            let (toolchain, cell) = (format!("llvm-{version}"), format!("{file} on LLVM {version}, sm_{sm}"));
            let plain = lower(&ir, &toolchain, sm, &["--without", repair, "--no-validate"]);
            if plain.status != Some(0) {
                plain.refuses(&[]);
                uncompiled += 1;
                continue;
            }
            let validated = lower(&ir, &toolchain, sm, &["--without", repair, "--explain"]);
            let is_wrong = is_wrong(&plain.stdout);
            *if is_wrong { &mut wrong } else { &mut right } += 1;
            if validated.stderr.contains("[miscompiled]") != is_wrong {
                mistakes.push(format!("{cell} is {}", if is_wrong { "missed" } else { "a false alarm" }));
            } else if is_wrong && repair != ORDERING && !validated.stderr.contains("kept in its place") {
                mistakes.push(format!("{cell} is not mended by the cheapest form"));
            }
        }
    }
    println!("{wrong} wrong cells, {right} right ones, and {uncompiled} that give no PTX");
    assert!(wrong > 0 && right > 0 && mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn an_update_that_the_optimiser_would_make_a_load_or_a_store_stays_one() {
    let ir = "define ptx_kernel void @k(ptr %out, ptr %word, ptr %other) {
          %old = atomicrmw or ptr %word, i32 0 monotonic
          store i32 %old, ptr %out
          %unused = atomicrmw xchg ptr %other, i32 1 monotonic
          ret void
        }";
    for toolchain in ["llvm-15", "llvm-22"] {
        assert_eq!(count(&lower(ir, toolchain, 80, &[]).passes().stdout, "atom."), 2, "{toolchain}");
    }
}
