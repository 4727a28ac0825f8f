//! Imports point one way, between the parts and within each, and what is particular to a host stays in its folders.

use crate::support::repository;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
    }
}

/// The modules that a file declares, in order.
fn declared_modules(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let name = |line: &str| Some(line.split_once("mod ")?.1.strip_suffix(';')?.to_owned());
    text.lines().filter(|line| !line.starts_with("//")).filter_map(name).collect()
}

/// The names that follow `prefix` in a file's code, such as `a` and `c` in `crate::{a::b, c}`.
fn names_after(prefix: &str, file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code = String::from_iter(text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")));
    let first_word =
        |path: &str| String::from_iter(path.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_'));
    let mut names = Vec::new();
    for path in code.split(prefix).skip(1) {
        match path.strip_prefix('{') {
            Some(group) => names.extend(group.split(';').next().unwrap().split(',').map(first_word)),
            None => names.push(first_word(path)),
        }
    }
    names
}

#[test]
fn no_part_imports_a_later_one() {
    let parts = declared_modules(&repository("generator/lib.rs"));
    let mut imports = 0;
    for (index, part) in parts.iter().enumerate() {
        for file in sources(&repository("generator").join(part)) {
            for name in names_after("crate::", &file) {
                assert!(!parts[index + 1..].contains(&name), "{} imports {name}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 500);
}

#[test]
fn the_folders_of_a_part_import_each_other_without_a_cycle() {
    let mut edges = 0;
    for part in declared_modules(&repository("generator/lib.rs")) {
        let root = repository("generator").join(&part);
        let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for folder in subfolders(&root) {
            let files = sources(&root.join(&folder));
            let absolute = files.iter().flat_map(|file| names_after(&format!("crate::{part}::"), file));
            let relative = names_after("super::", &root.join(&folder).join("mod.rs"));
            let others = absolute.chain(relative).filter(|name| *name != folder && root.join(name).is_dir()).collect();
            imports.insert(folder, others);
        }
        edges += imports.values().map(BTreeSet::len).sum::<usize>();
        // Removing the folders that import none of the rest leaves only cycles and their users.
        while let Some((leaf, _)) = imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))) {
            imports.remove(&leaf.clone());
        }
        assert!(imports.is_empty(), "{part} has a cycle among {imports:?}");
    }
    assert!(edges > 20);
}

fn subfolders(path: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.is_dir()).map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect()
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
fn nothing_outside_the_hosts_folders_singles_out_a_host() {
    let root = repository("generator");
    let hosts = [root.join("shims/hosts"), root.join("driving/hosts")];
    let names = subfolders(&hosts[0]);
    for branch in [
        "if toolchain.host == other {",
        "match context.toolchain.host {",
        "let is_rust = toolchain.host.profile().key != key;",
        "matches!(host.profile().language, LANGUAGE)",
        "\"julia\" => 3,",
        "use crate::shims::hosts::rust::flags;",
    ] {
        assert!(singles_out_a_host(branch, &names), "{branch}");
    }
    for file in sources(&root).into_iter().filter(|file| !hosts.iter().any(|folder| file.starts_with(folder))) {
        let text = std::fs::read_to_string(&file).unwrap();
        let found = text.lines().find(|line| singles_out_a_host(line, &names));
        assert_eq!(found, None, "{}: ask the host through its trait", file.display());
    }
    // One host does not reach into another, so that any can be removed.
    for own in &names {
        for file in hosts.iter().flat_map(|folder| sources(&folder.join(own))) {
            let other = names_after("hosts::", &file).into_iter().find(|name| name != own && names.contains(name));
            assert_eq!(other, None, "{} imports another host", file.display());
        }
    }
}
