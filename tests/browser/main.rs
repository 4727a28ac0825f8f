//! The review page in a real Chromium. These tests fail if Chromium is not installed.

mod address;
mod chromium;
mod detail;
mod filters;
mod large;
mod layout;
#[path = "../support/mod.rs"]
pub mod support;

use chromium::Browser;
use serde_json::json;
use support::Project;
use support::changed_project::{MARKUP, changed_project};

const MAY_DOWNLOAD: bool = true;

fn open(project: &Project, args: &[&str]) -> Browser {
    project.write("page.html", project.run(&[args, &["--format", "html"]].concat()).stdout);
    Browser::open(&project.path("page.html"))
}

/// The page of a project with one change of each kind.
fn review() -> (Browser, Project) {
    let project = changed_project();
    (open(&project, &["diff", "HEAD", "--report", "report.json"]), project)
}

#[track_caller]
fn assert_quiet(browser: &Browser) {
    let events = |method: &str| browser.events.iter().filter(|event| event["method"] == method).count();
    let counts = ["Network.requestWillBeSent", "Runtime.exceptionThrown", "Log.entryAdded"].map(events);
    assert_eq!(counts, [1, 0, 0], "only the page itself is loaded, without an error: {:#?}", browser.events);
}

#[test]
fn a_review_is_read_by_mouse_and_keyboard() {
    let (mut page, _project) = review();
    let changed =
        ["doubles", "counts_up", "counts_down", "grows", "loses_order", "turns_emulated", "turns_refused", "breaks"];
    assert_eq!(page.texts("#grid tbody th"), changed);
    assert_eq!(page.texts("#grid td:nth-child(2)"), ["*I", "!I", "!I", "!I", "!I", "!E", "!RI", "!F"]);
    assert_eq!(page.texts("#detail h2"), ["counts_down with llvm-16"]);

    page.click("#grid tr:nth-child(5) td");
    assert_eq!(page.texts("#detail h3"), ["Guarantee lost", "Problems", "Why this lowering, on both sides"]);
    assert_eq!(
        page.texts("#detail pre"),
        ["differs from its snapshot", "lowering 1 won: it gives `ld.gpu` as inline PTX"]
    );
    let line = page.texts("tr:has(.removed) td");
    assert!(
        matches!(&line[..], [left, right] if left.starts_with("ld.acquire") && right.starts_with("ld.relaxed")),
        "{line:?}"
    );

    ["ArrowDown", "ArrowDown", "End", "Enter"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.texts("#detail h2"), ["turns_refused with llvm-22"]);
    assert_eq!(page.texts(".added"), [format!("turns_refused is refused: {MARKUP}")]);
    assert_eq!(page.value("document.images.length"), 0);
    ["Tab", "Tab", "Enter"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.texts("[aria-pressed=true]:focus"), ["sm_80 I"]);
    assert_eq!(page.texts("#cell > p"), ["Unchanged."]);
    page.press("Escape");
    assert_eq!(page.texts("#grid td:focus"), ["!RI"]);

    page.choose("target", "sm_80");
    assert_eq!(page.texts("#grid tbody th").len(), changed.len() - 1);
    page.click("#only");
    page.choose("family", "cluster");
    assert!(page.texts("#grid tbody th").iter().all(|name| !changed.contains(&name.as_str())));
    assert!(page.texts("#grid td").contains(&"R".to_owned()));

    let mut background = |scheme: &str| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        page.value("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(background("light"), background("dark"));
    assert_quiet(&page);
}

#[test]
fn a_test_run_shows_each_cells_ptx_and_reason() {
    let project = Project::with_llvm(&[16, 22], &["sm_80", "sm_90"]);
    let mut page = open(&project, &["test", "--shim", "cluster_wait"]);
    assert_eq!(page.texts("#summary"), ["4 cells: 2 passed, 2 refused, 0 failed, 0 skipped"]);
    assert_eq!(page.texts("#grid td"), ["RI", "RD"]);
    assert!(page.texts("#detail pre")[0].contains("its PTX is written inline"));
    assert!(page.texts(".ptx td").contains(&"barrier.cluster.wait;".to_owned()));
    page.choose("host", "llvm");
    assert_eq!(page.texts("#grid thead span"), ["llvm-16", "llvm-22"]);
    page.choose("name", "no such shim");
    assert_eq!(page.texts("#shown"), ["0 of 1 row"]);
    assert_quiet(&page);
}
