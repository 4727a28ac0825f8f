//! Help and completions.

use crate::support::{Project, Run, run};

/// Checks a command's help, and that of the commands below it. Returns how many there are.
fn check_help(command: &[&str]) -> usize {
    let help = run(&[command, &["--help"]].concat()).passes().stdout;
    let example = help.split("Example").nth(1).and_then(|rest| rest.lines().nth(1));
    assert!(command.is_empty() || example.is_some_and(|line| line.contains(&command.join(" "))), "{command:?}");
    let listed = help.split("Commands:\n").nth(1).unwrap_or_default().lines().take_while(|line| !line.is_empty());
    let below = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    1 + below.map(|name| check_help(&[command, &[name]].concat())).sum::<usize>()
}

#[test]
fn every_command_has_an_example() {
    assert!(check_help(&[]) > 20);
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let project = Project::empty().file("completions.sh", run(&["completions", "bash"]).passes().stdout);
    let complete = |words: &str| {
        let script = format!(
            "source completions.sh; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _ptxshim ptxshim \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        Run::of(std::process::Command::new("bash").current_dir(project.path("")).args(["-c", &script])).passes().stdout
    };
    assert_eq!(complete("ptxshim gen"), "generate\n");
    assert_eq!(complete("ptxshim test --no-c"), "--no-cache\n");
}
