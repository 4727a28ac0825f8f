use super::program::Program;
use super::reduce::reduce;
use super::{expected, grid, random};
use fastrand::Rng;
use itertools::Itertools;

fn has(program: &Program, operation: &str) -> bool {
    program.steps.iter().any(|step| step.template.name == operation)
}

#[test]
fn the_grids_programs_have_distinct_names_and_one_of_each_operation_can_be_read() {
    let programs = grid::programs();
    assert_eq!(programs.iter().map(Program::symbol).duplicates().next(), None);
    for program in programs.iter().unique_by(|program| program.steps.last().map(|step| &step.template.name)) {
        let module = program.parse().unwrap_or_else(|why| panic!("{}: {why}", program.name));
        assert!(module.functions.values().flat_map(|function| &function.body).all(Result::is_ok), "{}", program.text());
    }
}

#[test]
fn most_inputs_of_random_programs_have_a_certain_result() {
    let rng = &mut Rng::with_seed(0);
    let kept: usize = random::programs(0, 50).iter().map(|program| expected::launches(program, rng, 8).len()).sum();
    assert!(kept > 50 * 8 * 3 / 4, "{kept}");
}

#[test]
fn reduction_leaves_only_the_operations_that_the_failure_needs() {
    let fails = |program: &Program| has(program, "mul") && has(program, "xor");
    let programs = random::programs(0, 300).into_iter().filter(fails).collect_vec();
    assert!(programs.iter().any(|program| program.steps.len() > 4));
    for program in programs {
        let (reduced, _) = reduce(program, |it| Ok(fails(it).then_some(()))).unwrap();
        // A step between the two stays if it changes the type.
        let roots = reduced.roots();
        assert!(roots.len() == 1 && ["mul", "xor"].contains(&&*reduced.steps[roots[0]].template.name));
        assert!(fails(&reduced) && reduced.steps.iter().all(|step| step.control.is_none()), "{}", reduced.text());
        assert!(reduced.parse().is_ok(), "{}", reduced.text());
    }
}
