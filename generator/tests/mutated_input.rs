//! Follows mutated input through all the parts that read it.

use crate::base::embedded;
use crate::base::error::Result;
use crate::base::mutate::try_mutations;
use crate::commands::diff;
use crate::commands::run;
use crate::commands::test::Snapshot;
use crate::driving::hosts;
use crate::languages::ptx;
use crate::shims::dispatch::{Context, Dispatcher, check_coverage};
use crate::shims::emit::kernels;
use crate::shims::spec::{Project, ShimFiles};
use itertools::Itertools;

const SNAPSHOTS: [&str; 2] = ["redux_add_u32", "cluster_wait"];

#[test]
fn a_shim_entry_reaches_every_host_and_its_gpu_test_or_is_refused() {
    let files = embedded::SHIMS.iter().filter(|(path, _)| !path.contains('/'));
    let entries = files.flat_map(|(_, text)| {
        let mut parts = text.split("[[shim]]");
        let lists = parts.next().unwrap_or_default().lines().filter(|line| !line.starts_with('#'));
        let lists = itertools::join(lists, "\n");
        parts.map(move |entry| format!("{lists}\n[[shim]]{entry}"))
    });
    let project = Project::built_in();
    let lock = project.read_lock().unwrap();
    let one_of_each_host = project.matrix.toolchains.iter().filter(|it| it.is_pinned()).unique_by(|it| it.host);
    let contexts =
        Vec::from_iter(one_of_each_host.map(|toolchain| {
            ["60", "90"].map(|sm| Context::new(toolchain, sm.parse().unwrap(), None, &lock).unwrap())
        }));

    let emit = |text: &str| -> Result<()> {
        let catalogue = &ShimFiles::alone("mutated.toml", text).catalogue()?;
        let (dispatcher, shims) = (Dispatcher { catalogue, lock: &lock }, Vec::from_iter(catalogue.shims()));
        check_coverage(dispatcher, project.matrix.hosts, catalogue.shims(), &contexts[0])?;
        contexts.iter().try_for_each(|contexts| hosts::of(&contexts[0].toolchain).emit_all(dispatcher, contexts))?;
        catalogue.variants().flat_map(|(shim, variant)| kernels::plan(shim, variant)).for_each(|it| drop(it.to_ir()));
        run::plan(catalogue, shims.into_iter().take(1).collect(), 0).map(drop)
    };
    try_mutations(&Vec::from_iter(entries), 400, |text| emit(text).is_ok());
}

#[test]
fn a_snapshot_is_read_and_reviewed_or_refused() {
    let contents = |shim| {
        let path = format!("{}/tests/snapshots/{shim}.snap", env!("CARGO_MANIFEST_DIR"));
        Snapshot::read(path.as_ref()).unwrap().unwrap().contents()
    };
    try_mutations(&SNAPSHOTS.map(contents), 300, |text| {
        let Some(snapshot) = Snapshot::parse(text, |_| true) else { return false };
        let texts: std::collections::BTreeSet<&str> = snapshot.cells.values().map(|(_, text)| &**text).collect();
        for (before, after) in texts.iter().zip(texts.iter().skip(1)) {
            diff::losses(&ptx::Listing::parse(before), &ptx::Listing::parse(after));
            ptx::with_suffixed_names(&ptx::assemblable(before, "_a"), "_b");
        }
        true
    });
}
