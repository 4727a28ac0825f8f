//! Behaviour tests that need more than the 48 KB of shared memory that a kernel may declare.

use crate::support::{Project, Run};

/// Runs a shim that swaps the last words of two shared lists, each of `words` words.
fn swap(targets: &[&str], words: usize, dynamic_shared: usize) -> Run {
    let last = words - 1;
    let shim = format!(
        "[[shim]]\nname = 'swap'\ndoc = ''\nparams = ['a: *shared u32', 'b: *shared u32']\neffects = ['memory']
        ptx = '{{ .reg .b32 x, y; ld.shared.u32 x, [$a]; ld.shared.u32 y, [$b]; st.shared.u32 [$a], y; st.shared.u32 [$b], x; }}'
        expect = ['ld.shared']\ntest.dynamic_shared = {dynamic_shared}
        test.define = ['list(all, last) = [i < {last} ? all : last for i in 0..{words}]']
        test.rows = ['list(1, 2) + {last}, list(3, 4) + {last} -> list(1, 4), list(3, 2)']"
    );
    Project::with_llvm(&[22], targets).file("shims/own.toml", shim).run(&["run", "--emulate", "--shim=swap"])
}

#[test]
fn large_lists_run_on_the_targets_that_have_the_memory() {
    swap(&["sm_75", "sm_80"], 10_000, 100)
        .passes()
        .prints(&["1 of 1 shim passed", "needs 80512 bytes of shared memory, and sm_75 gives a block 65536"]);
}

#[test]
fn lists_and_dynamic_memory_count_together() {
    swap(&["sm_60"], 64, 48 << 10).exits(2).prints(&["needs 50176 bytes", "sm_60 gives a block 49152"]);
}

#[test]
fn more_than_any_gpu_has_is_an_error() {
    swap(&["sm_90"], 1, 227 << 10).exits(2).complains(&["the largest GPU gives a block 232448", "own.toml"]);
}
