//! Convergent operations stay where they were written, and a block that never returns does not run on.

use super::{cells, function, lower, opcodes};
use crate::support::lower_case;

#[test]
fn the_reproducers_have_their_stated_outcome() {
    for (toolchain, sm) in cells(&[60, 80]) {
        let sm = sm.to_string();
        lower_case("activemask-merged", toolchain, &sm).passes().has(2, "activemask.b32");
        lower_case("barrier-duplicated", toolchain, &sm).passes().has(1, "bar.sync");
        let ptx = lower_case("unreachable-fallthrough", toolchain, &sm).passes().stdout;
        let ends = opcodes(function(&ptx, "checked_fill"), &["call", "exit"]);
        assert_eq!(ends, ["call.uni", "exit", "call.uni", "exit"], "{toolchain}");
        assert_eq!(opcodes(function(&ptx, "fail"), &["trap", "exit"])[..2], ["trap", "exit"], "{toolchain}");
    }
}

/// One kernel with `call` in both arms of a branch, and one with it between two tests of the same condition.
fn kernels(name: &str, call: &str) -> String {
    format!(
        "define ptx_kernel void @{name}_arms(ptr %out, ptr %other, i1 %side) {{
          br i1 %side, label %left, label %right
        left:
          %a = {call}
          store volatile i32 %a, ptr %out
          ret void
        right:
          %b = {call}
          %c = zext i32 %b to i64
          store volatile i64 %c, ptr %other
          ret void
        }}
        define ptx_kernel void @{name}_between(ptr %out, i1 %side) {{
          br i1 %side, label %before, label %meet
        before:
          store volatile i32 1, ptr %out
          br label %meet
        meet:
          %a = {call}
          br i1 %side, label %after, label %done
        after:
          store volatile i32 2, ptr %out
          br label %done
        done:
          store volatile i32 %a, ptr %out
          ret void
        }}\n"
    )
}

#[test]
fn convergence_holds_at_any_call_depth() {
    let calls = [
        (
            "vote",
            r#"call i32 asm sideeffect "{ .reg .pred p; setp.eq.u32 p, 1, 1;\0A\09vote.sync.ballot.b32 $0, p, -1; }", "=r"()"#,
            "vote.",
        ),
        ("pure", r#"call i32 asm "activemask.b32 $0;", "=r"() readnone nounwind"#, "activemask."),
        ("intrinsic", "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 7, i32 0, i32 31)", "shfl."),
        ("inlined", "call i32 @inlined_outer()", "activemask."),
        ("called", "call i32 @outer()", "call."),
    ];
    let functions = r#"declare i32 @llvm.nvvm.shfl.sync.idx.i32(i32, i32, i32, i32)
        define internal i32 @inner() readnone nounwind willreturn {
          %mask = call i32 asm "activemask.b32 $0;", "=r"() readnone
          ret i32 %mask
        }
        define internal i32 @inlined_outer() {
          %mask = call i32 @inner()
          ret i32 %mask
        }
        define internal i32 @outer() noinline readnone nounwind willreturn {
          %mask = call i32 @inlined_outer()
          ret i32 %mask
        }
        define ptx_kernel void @again(ptr %out, i1 %side) {
          %all = call i32 @outer()
          store volatile i32 %all, ptr %out
          br i1 %side, label %some, label %done
        some:
          %fewer = call i32 @outer()
          store volatile i32 %fewer, ptr %out
          br label %done
        done:
          ret void
        }
        "#;
    let ir = functions.to_owned() + &calls.map(|(name, call, _)| kernels(name, call)).concat();
    for (toolchain, sm) in cells(&[70]) {
        let ptx = lower(&ir, toolchain, sm, &[]).passes().stdout;
        let count = |kernel: &str, opcode| opcodes(function(&ptx, kernel), &[opcode]).len();
        for (name, _, opcode) in calls {
            assert_eq!(
                [count(&format!("{name}_arms"), opcode), count(&format!("{name}_between"), opcode)],
                [2, 1],
                "{toolchain}: {name}"
            );
        }
        assert_eq!(count("again", "call."), 2, "{toolchain}");
    }
}

#[test]
fn a_mark_that_changes_nothing_is_only_a_precaution() {
    let straight = "define ptx_kernel void @k() {\ncall void asm sideeffect \"bar.sync 0;\", \"\"()\nret void\n}";
    lower(straight, "llvm-22", 80, &["--explain"]).passes().complains(&["precaution: in function `k`"]);
    let branching = kernels("k", r#"call i32 asm "activemask.b32 $0;", "=r"()"#);
    lower(&branching, "llvm-22", 80, &["--explain"])
        .passes()
        .complains(&["repaired: in function `k_arms`", "[convergent-moved]"]);
}

#[test]
fn every_kind_of_dead_end_exits_once_and_an_impossible_default_costs_nothing() {
    let ir = "declare void @llvm.trap()
        define void @fail() noreturn noinline {
          call void @llvm.trap()
          unreachable
        }
        define ptx_kernel void @k(ptr %out, i32 %way) {
          switch i32 %way, label %impossible [ i32 0, label %bare  i32 1, label %trapped  i32 2, label %onward  i32 3, label %done ]
        impossible:
          unreachable
        bare:
          store volatile i32 1, ptr %out
          unreachable
        trapped:
          call void @llvm.trap()
          unreachable
        onward:
          call void @fail()
          br label %done
        done:
          store volatile i32 2, ptr %out
          ret void
        }";
    for (toolchain, sm) in cells(&[61]) {
        let ptx = lower(ir, toolchain, sm, &["--passes", ""]).passes().stdout;
        let ends = opcodes(function(&ptx, "k"), &["exit", "trap", "call.", "st.volatile", "ret"]).join(" ");
        for end in ["trap exit", "call.uni exit", "32 exit"] {
            assert!(ends.contains(end), "{toolchain}: {ends}");
        }
        // These releases add exits of their own.
        if !["llvm-17", "llvm-18", "llvm-19"].contains(&toolchain) {
            assert_eq!(ends.matches("exit").count(), 3, "{toolchain}: {ends}");
        }
    }
}

#[test]
fn a_huge_function_is_compiled_without_the_pass_that_is_quadratic_in_it() {
    let store = |n| format!("%p{n} = getelementptr i32, ptr %out, i64 {n}\nstore volatile i32 0, ptr %p{n}\n");
    let ir =
        format!("define ptx_kernel void @k(ptr %out) {{\n{}ret void\n}}", String::from_iter((1..=3100).map(store)));
    lower(&ir, "llvm-22", 80, &["--no-validate"]).passes().has(3100, "st.volatile").complains(&["`-opt-disable=slsr`"]);
}
