//! Shims whose plain instructions would meet a known fault of ptxas.

use crate::support::{Run, ptxshim, repository};

#[test]
fn their_machine_code_is_right_without_a_repair() {
    let mut command = ptxshim(&repository(""));
    command.args(["check", "tests/cases/shims-that-tempt-ptxas.ll", "--toolchain=llvm-22", "--sm=90,100a"]);
    command.args(["--validate=sass", "--without=packed-add,ptxas-condition,ptxas-float,ptxas-integer"]);
    Run::of(&mut command).passes().prints(&["0 repaired, 0 refused", "machine code ran for 8 of 8 kernels"]);
}
