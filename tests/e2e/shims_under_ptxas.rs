//! Shims and intrinsics whose plain instructions would meet a known fault of ptxas.

use crate::support::run;

const WITHOUT_REPAIRS: &str = "--without=packed-add,ptxas-condition,ptxas-float,ptxas-integer";

#[test]
fn the_machine_code_of_the_shims_is_right_without_a_repair() {
    let file = "tests/cases/shims-that-tempt-ptxas.ll";
    let checked = run(&["check", file, "--toolchain=llvm-22", "--sm=90,100a", "--validate=sass", WITHOUT_REPAIRS]);
    checked.passes().prints(&["0 repaired, 0 refused", "machine code ran for 10 of 10 kernels"]);
}

/// A value that validation hides from ptxas is combined with `ptxshim_zeros`.
#[test]
fn blackwells_float_intrinsics_are_validated_and_a_rule_repairs_the_widening_of_e2m1() {
    let line = ["lower", "tests/cases/blackwell-floats.ll", "--toolchain=llvm-22", "--sm=100a", "--validate=sass"];
    run(&line).passes().has(2, "0x3210;").has(0, "ptxshim_zeros").complains(&["3 of 3 kernels"]);
    run(&[&line[..], &[WITHOUT_REPAIRS]].concat()).passes().complains(&["miscompiles `widen`"]);
}
