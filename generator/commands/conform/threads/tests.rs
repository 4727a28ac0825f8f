use super::programs;
use crate::commands::conform::Program;
use crate::commands::conform::reduce::reduce;
use itertools::Itertools;

fn is_readable(program: &Program) -> bool {
    program.parse().is_ok_and(|module| module.functions.values().flat_map(|it| &it.body).all(Result::is_ok))
}

#[test]
fn a_default_run_has_every_kind_of_statement_and_can_be_read() {
    let programs = programs(0, 100);
    let kinds = programs.iter().flat_map(|program| program.operations()).sorted().dedup().join(", ");
    assert_eq!(
        kinds,
        "activemask, arithmetic, atomic, barrier, branch, call, early exit, fence, irreducible cycle, loop, \
         loop with two back edges, match, redux, shuffle, store, switch, unreachable, vote, warp barrier"
    );
    for program in programs.into_iter().map(Program::Threaded) {
        assert!(is_readable(&program), "{}", program.text());
    }
}

#[test]
fn reduction_leaves_only_the_statements_that_the_failure_needs() {
    let fails = |program: &Program| ["loop", "shuffle"].iter().all(|it| program.operations().split(", ").contains(it));
    let programs = programs(0, 30).into_iter().map(Program::Threaded).filter(fails).collect_vec();
    assert!(programs.len() > 3);
    for program in programs {
        let (reduced, _) = reduce(program, |it| Ok(fails(it).then_some(()))).unwrap();
        assert!(is_readable(&reduced), "{}", reduced.text());
        // A branch with a shuffle in one arm and a loop in the other is the least that holds both.
        assert!(reduced.text().matches("call i32 @llvm.nvvm.shfl").count() == 1, "{}", reduced.text());
        assert!(reduced.operations().split(", ").count() <= 3, "{}", reduced.text());
    }
}
