//! Tests of shards, reports and snapshots, on results that need no compiler.

use super::result::{DIFFERS, UNRECORDED};
use super::{Block, CellResult, Record, Shard, Snapshot, Status, UNREPORTED, compare};
use crate::languages::Sm;
use crate::shims::dispatch::Form;
use crate::shims::spec::Project;
use itertools::{Itertools, iproduct};
use std::path::Path;

fn result(shim: &str, toolchain: &str, sm: Sm, text: &str) -> CellResult {
    let (shim, toolchain) = (shim.to_owned(), toolchain.to_owned());
    CellResult {
        shim,
        toolchain,
        sm,
        form: Form::Direct,
        status: Status::Passed,
        problems: Vec::new(),
        text: text.into(),
    }
}

fn results(block: &Block) -> Vec<CellResult> {
    let cells = iproduct!(&block.toolchains, &block.shims, &block.targets);
    cells.map(|(toolchain, shim, sm)| result(&shim.name, &toolchain.name, *sm, "ret;\n")).collect()
}

fn names(results: &[CellResult]) -> Vec<String> {
    results.iter().map(ToString::to_string).collect()
}

/// Shims of different costs, on every toolchain and target.
fn block(project: &Project) -> Block<'_> {
    let shims =
        ["cluster_wait", "atomic_cas_u16", "lane_id"].map(|name| project.catalogue().unwrap().shim(name).unwrap());
    Block {
        toolchains: project.matrix.toolchains.clone(),
        shims: shims.into(),
        targets: project.matrix.targets.clone(),
    }
}

#[test]
fn shards_hold_each_cell_once_in_order_however_many_there_are() {
    let project = Project::built_in();
    let whole = block(&project);
    for count in [1, 2, 7, 50, 1000] {
        let shards = (1..=count).map(|index| Shard { index, count }.blocks(&whole)).collect_vec();
        assert!(shards.iter().all(|blocks| blocks.len() <= 5), "{count} shards");
        let cells = shards.iter().flatten().flat_map(results).collect_vec();
        assert_eq!(names(&cells), names(&results(&whole)), "{count} shards");
    }
}

#[test]
fn merging_sorts_cells_skips_the_missing_and_refuses_an_overlap() {
    let project = Project::built_in();
    let whole = block(&project);
    let all = results(&whole);
    let part = |name, cells: &[CellResult]| (Path::new(name), Record { results: cells.into(), ..Record::default() });

    let merged = Record::merge(&[part("b", &all[11..]), part("a", &all[..10])], &whole).unwrap().results;
    assert_eq!(names(&merged), names(&all));
    assert_eq!(merged.iter().positions(|result| result.status == Status::Skipped).collect_vec(), [10]);
    assert_eq!(merged[10].problems, [UNREPORTED]);

    let error = Record::merge(&[part("a", &all[..11]), part("b", &all[10..])], &whole).err().unwrap();
    let overlap = format!("a and b both hold `{}` for local on {}", all[10].shim, all[10].sm);
    assert!(error.to_string().starts_with(&overlap), "{error}");
}

#[test]
fn a_snapshot_reads_back_whichever_cells_share_a_text() {
    let toolchains = ["llvm-15", "llvm-16", "llvm-16-on-22", "julia-1.10"].map(String::from);
    let targets: [Sm; 4] = ["60", "80", "90", "90a"].map(|sm| sm.parse().unwrap());
    let choices = [(Form::Direct, "a;\nb;\n"), (Form::Refused, "a;\nb;\n"), (Form::Direct, "c;\n")];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let cells = iproduct!(toolchains.clone(), targets).filter_map(|cell| {
            choices.get(random.usize(..=choices.len())).map(|(form, text)| (cell, (*form, (*text).into())))
        });
        let snapshot = Snapshot { toolchains: toolchains.to_vec(), targets: targets.into(), cells: cells.collect() };
        let contents = snapshot.contents();
        assert!(contents.matches("b;").count() <= 1, "{contents}");
        assert_eq!(Snapshot::parse(&contents, |_| true), Some(snapshot), "{contents}");
    }
}

#[test]
fn comparing_fails_only_the_cells_that_differ_and_updating_keeps_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let matrix = folder.path().join("matrix.toml");
    let toolchains = "[[toolchain]]\nname = 'pinned'\nllvm = '22'\n[[toolchain]]\nname = 'local'\nllvm = 'rustc'";
    std::fs::write(&matrix, format!("targets = [60, 70, 80]\nptxas = '12.9'\n{toolchains}")).unwrap();
    let project = Project::open(Some(&matrix), crate::shims::hosts::registry()).unwrap();
    let problems = |cells: &[(&str, &str, &str)], update| {
        let results = cells.iter().map(|(toolchain, sm, text)| result("lane_id", toolchain, sm.parse().unwrap(), text));
        let mut results = results.collect_vec();
        compare(&project, &mut results, if update { super::Update::All } else { super::Update::Nothing }).unwrap();
        results.iter().map(|result| result.problems.concat()).collect_vec()
    };
    assert_eq!(problems(&[("pinned", "60", "old;\n"), ("pinned", "70", "old;\n")], true), ["", ""]);

    let changed =
        [("pinned", "60", "old;\n"), ("pinned", "70", "new;\n"), ("pinned", "80", "new;\n"), ("local", "60", "any;\n")];
    assert_eq!(problems(&changed, false), ["", DIFFERS, UNRECORDED, ""]);
    problems(&changed[1..2], true);
    assert_eq!(problems(&changed, false), ["", "", UNRECORDED, ""]);
}
