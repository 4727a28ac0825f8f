//! The directives in a file test's comments. An error starts with the number of the line that it is about.

use itertools::Itertools;
use libtest_mimic::Trial;

/// A `RUN` line, and the directives between it and the next.
pub struct Step {
    pub command: String,
    line: usize,
    status: i32,
    expectations: Vec<Expectation>,
}

struct Expectation {
    line: usize,
    stream: Stream,
    is_forbidden: bool,
    text: String,
}

#[derive(Clone, Copy)]
enum Stream {
    Output,
    Error,
}

/// Splits a line into a directive and its text. Any word in capitals is taken for a directive, so that a misspelt one
/// is an error and not a comment.
fn directive(line: &str) -> Option<(&str, &str)> {
    let (name, text) = line.trim().strip_prefix(';')?.trim_start_matches([';', ' ', '\t']).split_once(':')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '-' || c == '_');
    is_name.then(|| (name, text.trim()))
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().join(" ")
}

pub fn parse(file: &str) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    for (line, content) in (1..).zip(file.trim_start_matches('\u{feff}').lines()) {
        let Some((name, text)) = directive(content) else { continue };
        if text.is_empty() {
            return Err(format!("{line}: `{name}` is empty"));
        }
        if name == "RUN" {
            steps.push(Step { command: text.to_owned(), line, status: 0, expectations: Vec::new() });
            continue;
        }
        let step = steps.last_mut().ok_or_else(|| format!("{line}: `{name}` comes before any `RUN`"))?;
        let expect = |stream, is_forbidden| Expectation { line, stream, is_forbidden, text: single_spaced(text) };
        match name {
            "EXIT" => step.status = text.parse().map_err(|_| format!("{line}: `{text}` is not an exit status"))?,
            "STDOUT" => step.expectations.push(expect(Stream::Output, false)),
            "STDOUT-NOT" => step.expectations.push(expect(Stream::Output, true)),
            "STDERR" => step.expectations.push(expect(Stream::Error, false)),
            "STDERR-NOT" => step.expectations.push(expect(Stream::Error, true)),
            _ => return Err(format!("{line}: `{name}` is not a directive")),
        }
    }
    // An exit status alone would accept any error, and forbidden text alone would accept no output.
    match steps.iter().find(|step| step.expectations.iter().all(|expectation| expectation.is_forbidden)) {
        Some(step) => Err(format!("{}: this `RUN` needs a `STDOUT` or a `STDERR`", step.line)),
        None if steps.is_empty() => Err("1: the file has no `RUN`".to_owned()),
        None => Ok(steps),
    }
}

impl Step {
    pub fn check(&self, status: Option<i32>, stdout: &str, stderr: &str) -> Result<(), String> {
        if status != Some(self.status) {
            let found = status.map_or("a signal".to_owned(), |status| status.to_string());
            return Err(format!("{}: expected exit status {}, not {found}", self.line, self.status));
        }
        let streams = [stdout, stderr].map(single_spaced);
        let mut unread = streams.each_ref().map(String::as_str);
        for Expectation { line, stream, is_forbidden, text } in &self.expectations {
            let rest = &mut unread[*stream as usize];
            match (rest.split_once(text), is_forbidden) {
                (Some((_, after)), false) => *rest = after,
                (None, true) => {}
                (None, false) => return Err(format!("{line}: `{text}` is missing after the previous match")),
                (Some(_), true) => return Err(format!("{line}: `{text}` appears after the previous match")),
            }
        }
        Ok(())
    }
}

/// Tests that each directive can fail, and that a file which expects nothing is an error.
pub fn self_test() -> Trial {
    let cases = [
        ("; RUN: x\n; STDOUT: one two\n; STDERR: note\n; STDOUT-NOT: one\n; STDOUT: three", None),
        ("; RUN: x\n; STDOUT: two\n; STDOUT: one", Some("3: `one` is missing")),
        ("; RUN: x\n; STDOUT: note", Some("2: `note` is missing")),
        ("; RUN: x\n; STDOUT: one\n; STDOUT-NOT: three", Some("3: `three` appears")),
        ("; RUN: x\n; STDOUT: one\n; STDERR-NOT: note", Some("3: `note` appears")),
        ("; RUN: x\n; EXIT: 1\n; STDOUT: one", Some("1: expected exit status 1, not 0")),
        ("; RUN: x\n; EXIT: 1\n; STDOUT-NOT: four", Some("1: this `RUN` needs")),
        ("; RUN: x\n; CHECK: one", Some("2: `CHECK` is not a directive")),
        ("; RUN: x\n; STDOUT:", Some("2: `STDOUT` is empty")),
        ("; STDOUT: one", Some("1: `STDOUT` comes before")),
        ("; Run: x", Some("1: the file has no `RUN`")),
    ];
    Trial::test("directives", move || {
        for (file, expected) in cases {
            let error = parse(file).and_then(|steps| steps[0].check(Some(0), "one\t two\nthree", "note")).err();
            let start = error.as_deref().map(|error| expected.filter(|it| error.starts_with(it)).unwrap_or(error));
            assert_eq!(start, expected, "{file}");
        }
        Ok(())
    })
}
