//! The outcome of `ptxshim test` as JUnit XML: a suite for each toolchain, and a case for each cell.

use crate::commands::test::{CellResult, Status};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

/// The results must be sorted by toolchain.
pub fn xml(results: &[CellResult]) -> String {
    let mut report = Report::new("ptxshim");
    for cells in results.chunk_by(|a, b| a.toolchain == b.toolchain) {
        let mut suite = TestSuite::new(&cells[0].toolchain);
        suite.add_test_cases(cells.iter().map(case));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to memory cannot fail")
}

fn case(result: &CellResult) -> TestCase {
    let mut status = match result.status {
        Status::Passed | Status::Refused => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    if !result.problems.is_empty() {
        status.set_message(result.problems.join("; "));
    }
    if result.status == Status::Failed {
        status.set_description(&*result.text);
    }
    let mut case = TestCase::new(format!("{} on {}", result.shim, result.sm), status);
    case.set_classname(&result.toolchain);
    if result.status == Status::Refused {
        case.set_system_out(&*result.text);
    }
    case
}
