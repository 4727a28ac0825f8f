use super::chain::Chain;
use super::program::Program;
use super::reduce::reduce;
use super::{grid, idioms, random};
use itertools::Itertools;

fn has(program: &Chain, operation: &str) -> bool {
    program.steps.iter().any(|step| step.template.name == operation)
}

#[test]
fn the_grids_programs_have_distinct_names_and_one_of_each_operation_can_be_read() {
    let programs = grid::programs();
    assert_eq!(programs.iter().map(|chain| Program::Chain(chain.clone()).symbol()).duplicates().next(), None);
    for chain in programs.iter().unique_by(|chain| chain.steps.last().map(|step| &step.template.name)) {
        let program = Program::Chain(chain.clone());
        let module = program.parse().unwrap_or_else(|why| panic!("{}: {why}", program.name()));
        assert!(module.functions.values().flat_map(|function| &function.body).all(Result::is_ok), "{}", program.text());
    }
}

#[test]
fn most_inputs_of_random_programs_have_a_certain_result() {
    let programs = random::programs(0, 50).into_iter().map(Program::Chain);
    let kept: usize = programs.map(|program| program.test(0, 8, &|_| None).launches.len()).sum();
    assert!(kept > 50 * 8 * 3 / 4, "{kept}");
}

#[test]
fn reduction_leaves_only_the_operations_that_the_failure_needs() {
    let fails = |program: &Chain| has(program, "mul") && has(program, "xor");
    let programs = random::programs(0, 300).into_iter().filter(fails).collect_vec();
    assert!(programs.iter().any(|program| program.steps.len() > 4));
    for program in programs {
        let failure = |program: &Program| Ok(matches!(program, Program::Chain(chain) if fails(chain)).then_some(()));
        let (program, _) = reduce(Program::Chain(program), failure).unwrap();
        let Program::Chain(reduced) = &program else { unreachable!() };
        // A step between the two stays if it changes the type.
        let roots = reduced.roots();
        assert!(roots.len() == 1 && ["mul", "xor"].contains(&&*reduced.steps[roots[0]].template.name));
        assert!(fails(reduced) && reduced.steps.iter().all(|step| step.control.is_none()), "{}", program.text());
        assert!(program.parse().is_ok(), "{}", program.text());
    }
}

#[test]
fn idioms_can_be_read_and_many_run_under_a_comparison() {
    let programs = idioms::programs(0, 200);
    let guarded =
        programs.iter().filter(|chain| chain.arguments().any(|it| idioms::compared_with(chain, it).is_some()));
    assert!(guarded.count() > 40);
    for program in programs.into_iter().map(Program::Chain) {
        let module = program.parse().unwrap_or_else(|why| panic!("{}: {why}", program.name()));
        assert!(module.functions.values().flat_map(|function| &function.body).all(Result::is_ok), "{}", program.text());
    }
}
