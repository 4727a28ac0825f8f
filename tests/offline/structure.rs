//! Imports point one way: up the list of modules in lib.rs.

use crate::support::repository;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
    }
}

#[test]
fn no_layer_imports_a_later_one() {
    let root = std::fs::read_to_string(repository("generator/lib.rs")).unwrap();
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let mut imports = 0;
    for (index, layer) in layers.iter().enumerate() {
        for file in sources(&repository("generator").join(layer)) {
            for path in std::fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let names =
                    path.strip_prefix('{').map_or(path.split([':', ';']).next(), |group| group.split('}').next());
                let later = names.unwrap().split(',').find(|name| layers[index + 1..].contains(&name.trim()));
                assert_eq!(later, None, "{}", file.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 500);
}
