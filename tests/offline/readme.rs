//! The commands of the README work as they are printed, on a machine with no toolchain and no network.

use crate::support::{Project, Run, repository, shell};

fn block(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository("README.md")).unwrap();
    let fence = format!("```{language}\n");
    let blocks = page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(str::to_owned).collect()
}

#[test]
fn the_first_command_prints_what_the_page_shows_and_ci_runs_the_second() {
    let [first, second] = &block("sh")[..] else { panic!("the README promises two commands") };
    let home = Project::empty();
    let script = format!("ptxshim {}", first.strip_prefix("cargo run -- ").unwrap());
    let shown = block("text");
    assert!(!shown.is_empty());
    Run::of(shell(&repository(""), &script).env("PTXSHIM_HOME", home.path("")).env_remove("PTXSHIM_VALIDATE"))
        .exits(1)
        .prints(&Vec::from_iter(shown.iter().map(String::as_str)));
    assert!(!home.path("tools").exists() && !home.path("downloads").exists());

    let test = second.split('#').next().unwrap().trim();
    assert!(
        std::fs::read_to_string(repository(".ci/run"))
            .unwrap()
            .contains(&format!("step {test} --locked --workspace\n"))
    );
}
