//! Filters narrow the grid, the list of changes and the open cell alike.

use crate::support::Project;
use crate::{large, open, review};

#[test]
fn filters_narrow_the_changes_and_the_open_cell() {
    let (mut page, _project) = review();
    assert_eq!(page.texts("#changes button").len(), 7);
    page.choose("name", "turns");
    assert_eq!(page.texts("#changes button span:first-child"), ["! Newly refused", "! Native turned emulated"]);
    assert_eq!(page.texts("#detail h2"), ["turns_refused with llvm-16"]);
    page.choose("target", "sm_90");
    assert_eq!(page.texts("#changes button span:last-child"), ["3 cells"]);
    assert_eq!(page.texts("#detail h2, .targets button"), ["turns_emulated with llvm-16", "sm_90 !E"]);
}

#[test]
fn respellings_are_hidden_until_their_kind_is_chosen() {
    // Snapshots leave out spelling, so only a comparison of two toolchains has this kind of change.
    // The page hides it only beside a change of instructions, which this shim has.
    let shim = "[[shim]]\nname = 'widens'\ndoc = ''\neffects = ['memory']\nexpect = ['membar']
        lowering = [{ when = { llvm = '<17' }, ptx = 'membar.cta;' }, { ptx = 'membar.gl;' }]";
    let project = Project::with_llvm(&[16, 22], &["sm_90"]).file("shims/own.toml", shim);
    let mut page = open(&project, &["diff", "--toolchain=llvm-16,llvm-22", "--shim=thread_idx_x,widens"]);
    assert_eq!(page.texts("#grid tbody th"), ["widens"]);
    page.choose("kind", "spelling");
    assert_eq!(page.texts("#grid tbody th, #detail h2"), ["thread_idx_x", "thread_idx_x with llvm-22"]);
    page.choose("kind", "");
    assert_eq!(page.texts("#changes button").len(), 2);
}

#[test]
fn a_ticked_box_that_hides_every_match_says_so() {
    let (mut page, _project) = review();
    assert_eq!(page.texts("#hidden-matches"), [""]);
    page.choose("name", "stays");
    assert!(page.texts("#hidden-matches")[0].starts_with("“Only changed” hides the 1 row"));
    page.click("#hidden-matches button");
    assert_eq!(page.texts("#grid tbody th, #hidden-matches"), ["stays", ""]);
    assert_eq!(page.texts("#grid td:focus"), ["I"]);
}

#[test]
fn a_kind_narrows_the_open_cell_and_its_targets() {
    let (mut page, _folder) = large::open(1280, "shim=mixed&toolchain=copy-1&sm=sm_90");
    assert_eq!(page.texts(".targets button"), ["sm_80 *I", "sm_90 !R"]);
    page.choose("kind", "instructions");
    assert_eq!(page.texts("#detail h2, .targets button"), ["mixed with copy-1", "sm_80 *I"]);
    assert_eq!(page.texts("#detail h3")[0], "Other instructions");
    page.click("#only");
    assert_eq!(page.texts("#grid tbody th"), ["deep", "mixed"]);

    page.choose("name", "comes");
    assert!(page.texts("#hidden-matches")[0].starts_with("“Kind” hides the 1 row"));
    page.click("#hidden-matches button");
    assert_eq!(page.texts("#grid tr:has(:focus) th"), ["comes"]);
}
