//! The outcome of `ptxshim launch`, for the terminal, as JSON and as JUnit XML.

use super::style::{BAD, BOLD, GOOD, WARNING};
use crate::api::{Buffer, Launched};
use crate::base::text;
use crate::commands::launch::{Run, Status, Suite};
use indexmap::IndexMap;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};
use strum::VariantArray;

/// The number of a buffer's elements that the terminal shows.
const SHOWN: usize = 8;
const NO_CONTEXT: &str = "no chosen toolchain and target can compile it";

/// Each reason for which the run did not pass.
fn reasons(run: &Run) -> Vec<String> {
    let defects = run.launched.iter().flat_map(|launched| &launched.defects);
    defects.map(|defect| format!("{}: {defect}", defect.kind)).chain(run.problems.iter().cloned()).collect()
}

fn preview((name, buffer): (&str, &Buffer)) -> String {
    let more = if buffer.numbers().len() > SHOWN { ", …" } else { "" };
    format!("{name}: {} = {}{more}", buffer.type_name(), buffer.numbers().take(SHOWN).join(", "))
}

fn details(run: &Run, shows_buffers: bool) -> String {
    let mut lines = Vec::new();
    if let Some(launched) = &run.launched {
        lines.extend(launched.printed.lines().map(|line| format!("| {line}")));
        if shows_buffers {
            lines.extend(launched.buffers().map(preview));
        }
        lines.extend(launched.notes.iter().map(|note| format!("note: {note}")));
    }
    lines.into_iter().chain(reasons(run)).map(|line| text::indent(&line, "  ").trim_end().to_owned() + "\n").collect()
}

/// The number of runs with a status. A launch with no context counts as one that is skipped.
pub fn count(suites: &[Suite], status: Status) -> usize {
    let empty = suites.iter().filter(|suite| suite.runs.is_empty() && status == Status::Skipped).count();
    empty + suites.iter().flat_map(|suite| &suite.runs).filter(|run| run.status == status).count()
}

/// Contexts with the same outcome share one entry.
pub fn terminal(suites: &[Suite], shows_buffers: bool) -> String {
    let mut report = String::new();
    for suite in suites {
        let mut groups = IndexMap::<_, Vec<&Run>>::new();
        for run in &suite.runs {
            let style = match run.status {
                Status::Passed => GOOD,
                Status::Failed => BAD,
                Status::Unsupported | Status::Skipped => WARNING,
            };
            let outcome = format!("{style}{}{style:#}\n{}", run.status, details(run, shows_buffers));
            groups.entry(outcome).or_default().push(run);
        }
        let toolchains = suite.runs.iter().filter_map(|run| run.toolchain.clone()).unique().collect_vec();
        let targets = suite.runs.iter().map(|run| run.sm).sorted().dedup().collect_vec();
        for (outcome, runs) in groups {
            let contexts = match &runs[..] {
                [only] => only.context(),
                _ => text::contexts(
                    &toolchains,
                    &targets,
                    runs.iter().filter_map(|it| Some((it.toolchain.as_deref()?, it.sm))),
                ),
            };
            report += &format!("{BOLD}{}{BOLD:#}, {contexts}: {outcome}", suite.name);
        }
        if suite.runs.is_empty() {
            report += &format!("{BOLD}{}{BOLD:#}: {WARNING}skipped{WARNING:#}\n  {NO_CONTEXT}\n", suite.name);
        }
    }
    let counts = Status::VARIANTS.iter().map(|status| (count(suites, *status), status)).filter(|(count, _)| *count > 0);
    report + &counts.map(|(count, status)| format!("{count} {status}")).join(", ") + "\n"
}

pub fn json(suites: &[Suite]) -> Value {
    let buffer =
        |(name, it): (&str, &Buffer)| json!({ "name": name, "type": it.element().to_string(), "shape": it.shape() });
    let run = |run: &Run| {
        let launched = run.launched.as_ref();
        json!({
            "toolchain": run.toolchain,
            "sm": run.sm,
            "status": run.status,
            "defects": launched.map_or(&[][..], |it| &it.defects),
            "problems": run.problems,
            "notes": launched.map_or(&[][..], |it| &it.notes),
            "printed": launched.map_or("", |it| &it.printed),
            "steps": launched.map_or(0, |it| it.steps),
            "buffers": launched.into_iter().flat_map(Launched::buffers).map(buffer).collect_vec(),
        })
    };
    let launches = suites.iter().map(|it| json!({ "name": it.name, "runs": it.runs.iter().map(run).collect_vec() }));
    let counts = Status::VARIANTS.iter().map(|status| (status.to_string(), count(suites, *status).into()));
    json!({ "launches": launches.collect_vec(), "counts": serde_json::Map::from_iter(counts) })
}

/// A suite for each launch, and a case for each context. What the machine cannot run is an error.
pub fn junit(suites: &[Suite]) -> String {
    let mut report = Report::new("ptxshim launch");
    for suite in suites {
        let mut cases = Vec::from_iter(suite.runs.iter().map(junit_case));
        if cases.is_empty() {
            cases.push(TestCase::new(NO_CONTEXT, TestCaseStatus::skipped()));
        }
        cases.iter_mut().for_each(|case| _ = case.set_classname(&suite.name));
        let mut own = TestSuite::new(&suite.name);
        own.add_test_cases(cases);
        report.add_test_suite(own);
    }
    report.to_string().expect("writing to memory cannot fail")
}

fn junit_case(run: &Run) -> TestCase {
    let mut status = match run.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Unsupported => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let reasons = reasons(run);
    if let Some(headline) = reasons.first().and_then(|reason| reason.lines().next()) {
        status.set_message(headline).set_description(reasons.join("\n"));
    }
    let mut case = TestCase::new(run.context(), status);
    if let Some(launched) = run.launched.as_ref().filter(|launched| !launched.printed.is_empty()) {
        case.set_system_out(&launched.printed);
    }
    case
}
