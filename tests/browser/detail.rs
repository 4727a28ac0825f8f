//! What an open cell says, and how it is reached.

use crate::support::Project;
use crate::support::changed_project::changed_project;
use crate::{large, open, review};

#[test]
fn both_sides_say_what_their_lowering_is_and_why() {
    let (mut page, _project) = review();
    page.choose("name", "turns_emulated");
    let reasons = page.texts(".sides pre");
    assert!(reasons[0].contains("`neg` or `sub` as inline PTX") && reasons[1].contains("an emulation"), "{reasons:?}");

    // The next cell's reason needs the lock's facts about an intrinsic.
    page.click("#only");
    page.choose("name", "cluster_wait");
    assert!(
        page.texts("#detail pre")[0].contains("sm_90 or newer and PTX 7.8 or newer"),
        "{:?}",
        page.texts("#detail pre")
    );
    assert_eq!(page.value("texts.some(text => text.includes('not known'))"), false);
    assert_eq!(page.value("views.every(view => view.after.reason !== null && view.before.reason !== null)"), true);
}

#[test]
fn a_cell_has_its_own_notes() {
    let (mut page, _project) = review();
    for (name, target) in [("counts_up", "sm_70"), ("grows", "sm_80"), ("grows", "sm_90")] {
        page.choose("name", name);
        page.choose("target", target);
        let notes = page.texts(".notes li");
        let is_own = |note: &String| note.contains(name) && (name != "grows" || note.ends_with(target));
        assert!(!notes.is_empty() && notes.iter().all(is_own), "{notes:?}");
    }
}

#[test]
fn a_change_is_one_key_from_its_cell_which_opens_in_view() {
    let (mut page, _project) = review();
    page.resize(800, 500);
    page.value("document.querySelector('#changes [tabindex=\"0\"]').focus(); detail.scrollTop = 1000");
    ["ArrowDown", "Enter"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.texts("#detail:focus h2"), ["breaks with llvm-16"]);
    assert!(page.is_in_view("#detail h2") && page.is_in_view(".ptx .added"));
    assert_eq!(page.value("detail.textContent.split('ptxas rejects it').length - 1"), 1, "the failure is told once");
    page.press("Escape");
    assert_eq!(page.texts("#changes :focus span:first-child"), ["! Failing"]);
}

#[test]
fn a_cell_that_differs_from_its_snapshot_shows_how_and_the_legend_explains_the_forms() {
    let project = changed_project();
    let mut page = open(&project, &["test", "--shim=loses_order,stays"]);
    assert_eq!(page.texts("#grid tbody th"), ["loses_order"]);
    assert!(page.texts(".removed")[0].starts_with("ld.acquire") && page.texts(".added")[0].starts_with("ld.relaxed"));
    assert!(page.texts("#forms dd").contains(&"The GPU's own instruction, written as inline PTX.".to_owned()));
}

#[test]
fn a_range_of_toolchains_hides_no_host() {
    let project = Project::with_llvm(&[15, 16], &["sm_80"]);
    let others = "[[toolchain]]\nname = \"julia-1.10\"\njulia = \"1.10\"\n[[toolchain]]\nname = \"rust-1.90\"\nrust = \"1.90\"\n";
    project.write("matrix.toml", project.read("matrix.toml") + others);
    project.commit();
    project.run(&["test", "--update", "--shim=fence_acq_rel_block"]).passes();
    project.write("shims/own.toml", "[[shim]]\nname = \"fence_acq_rel_block\"\ndoc = \"\"\nrefuse = \"no\"\n");
    project.commit();
    let mut page = open(&project, &["test", "--shim=fence_acq_rel_block"]);
    assert_eq!(page.texts("#changes .faint"), ["llvm-15, llvm-16, julia-1.10, rust-1.90 on sm_80"]);
}

#[test]
fn added_and_removed_cells_have_their_own_signs_and_one_side() {
    let (mut page, _folder) = large::open(1280, "");
    for (name, sign, word) in [("comes", "+I", "Added"), ("goes", "−", "Removed")] {
        page.choose("name", name);
        assert_eq!(page.texts("#grid td")[0], sign);
        assert_eq!(page.texts("#detail h3"), [word, "Why this lowering"]);
        assert_eq!(page.texts(".ptx th"), [format!("{word}: llvm-22 on sm_80, inline")]);
        assert!(page.texts("#legend")[0].contains(&word.to_lowercase()));
    }
}

#[test]
fn failed_and_skipped_cells_say_why_and_have_no_empty_table() {
    let shim = "[[shim]]\nname = 'unknown'\ndoc = ''\nreturns = 'u32'\nexpect = ['mov']
        emulate = '''\n%a = alloca i32\n%b = cmpxchg ptr %a, i256 0, i256 1 monotonic monotonic\nret i32 0'''";
    let project = Project::with_llvm(&[22], &["sm_100"]).file("shims/own.toml", shim);
    let old = "[[toolchain]]\nname = 'old'\nllvm = '22'\nptxas = '12.0'\n";
    project.write("matrix.toml", project.read("matrix.toml") + old);
    let mut page = open(&project, &["test", "--shim=sync_threads,unknown"]);
    assert_eq!(page.texts("#grid td"), ["D", "S", "F", "S"]);
    assert_eq!(page.texts("#detail h2, #detail h3"), ["unknown with llvm-22", "Problems", "Why this lowering"]);
    assert_eq!(page.texts("#cell > p, .ptx"), ["The cell failed before it had any PTX."]);

    page.click("#grid td:last-child");
    assert_eq!(page.texts("#detail h3, .ptx"), ["Why it was skipped"]);
    assert!(page.texts("#detail pre")[0].contains("too old for sm_100"));
}
