//! Files in this repository that must keep up with the binary.

use crate::support::{Project, repository, run};

#[test]
fn the_findings_page_lists_exactly_the_codes() {
    let unknown = Project::empty().file("empty.ll", ";").run(&["bisect", "empty.ll", "--code", "?"]).exits(2).stderr;
    let mut codes: Vec<&str> = unknown.split('`').skip(3).step_by(2).collect();
    let page = std::fs::read_to_string(repository("docs/findings.md")).unwrap();
    let mut listed: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    codes.sort_unstable();
    listed.sort_unstable();
    assert!(codes.contains(&"unknown-sm"), "{unknown}");
    assert_eq!(listed, codes);
}

#[test]
fn this_repositorys_workflow_is_current() {
    let committed = std::fs::read_to_string(repository(".github/workflows/ptxshim.yml")).unwrap();
    let command = committed.split('`').nth(1).unwrap();
    let printed = run(&command.split(' ').skip(1).collect::<Vec<_>>()).passes().stdout;
    assert!(printed == committed, "run `{command} > .github/workflows/ptxshim.yml`");
}
