//! Imports point one way, up the list of modules in lib.rs, and what is particular to a host stays in its folder.

use crate::support::repository;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
    }
}

#[test]
fn no_part_imports_a_later_one() {
    let root = std::fs::read_to_string(repository("generator/lib.rs")).unwrap();
    let parts: Vec<&str> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut imports = 0;
    for (index, part) in parts.iter().enumerate() {
        for file in sources(&repository("generator").join(part)) {
            for path in std::fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let names =
                    path.strip_prefix('{').map_or(path.split([':', ';']).next(), |group| group.split('}').next());
                let later = names.unwrap().split(',').find(|name| parts[index + 1..].contains(&name.trim()));
                assert_eq!(later, None, "{}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 500);
}

/// Whether a line of code tells one host from another. `names` are the hosts' folders.
fn singles_out_a_host(line: &str, names: &[String]) -> bool {
    let code = line.split("//").next().unwrap().to_lowercase();
    let has = |pieces: &[&str]| pieces.iter().any(|piece| code.contains(piece));
    let is_named = names.iter().any(|name| has(&[&format!("{name}host"), &format!("hosts::{name}")]));
    let is_quoted = names.iter().any(|name| code.contains(&format!("\"{name}\"")));
    // The expression on each side of a comparison, and the one after `match`.
    let words: Vec<&str> = code.split_whitespace().collect();
    let operands = words.windows(2).filter_map(|pair| match pair {
        ["==" | "!=" | "match", operand] | [operand, "==" | "!="] => Some(*operand),
        [operand, _] if operand.contains("matches!(") => Some(*operand),
        _ => None,
    });
    let identities = [".host", ".host()", "profile().key", "profile().language", "profile().title", ".compiler_name()"];
    let is_identity = |operand: &str| identities.iter().any(|end| operand.trim_end_matches([',', ';']).ends_with(end));
    is_named || operands.clone().any(is_identity) || (is_quoted && has(&["==", "!=", "=>", "matches!"]))
}

#[test]
fn nothing_outside_the_hosts_folder_singles_out_a_host() {
    let (root, hosts) = (repository("generator"), repository("generator/hosts"));
    let folders = std::fs::read_dir(&hosts).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let names: Vec<String> = folders.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect();
    for branch in [
        "if toolchain.host == other {",
        "match context.toolchain.host {",
        "let is_rust = toolchain.host.profile().key != key;",
        "matches!(host.profile().language, LANGUAGE)",
        "\"julia\" => 3,",
        "use crate::hosts::rust::flags;",
    ] {
        assert!(singles_out_a_host(branch, &names), "{branch}");
    }
    for file in sources(&root).into_iter().filter(|file| !file.starts_with(&hosts)) {
        let text = std::fs::read_to_string(&file).unwrap();
        let found = text.lines().find(|line| singles_out_a_host(line, &names));
        assert_eq!(found, None, "{}: ask the host through its trait", file.display());
    }
    // One host does not reach into another, so that any can be removed.
    for (own, other) in names.iter().flat_map(|own| names.iter().map(move |other| (own, other))) {
        for file in sources(&hosts.join(own)).into_iter().filter(|_| own != other) {
            let text = std::fs::read_to_string(&file).unwrap();
            assert!(!text.contains(&format!("hosts::{other}")), "{} imports the host {other}", file.display());
        }
    }
}
