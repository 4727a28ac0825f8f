//! The address holds the open cell and the filters.

use crate::chromium::Browser;
use crate::{large, review};
use serde_json::json;

fn state(page: &mut Browser) -> (Vec<String>, serde_json::Value) {
    let controls = "[...document.forms[0].elements].map(it => it.type == 'checkbox' ? it.checked : it.value)";
    (page.texts("#detail h2, [aria-pressed=true], #grid th"), page.value(controls))
}

#[test]
fn a_link_a_reload_and_back_restore_the_cell_the_target_and_the_filters() {
    let (mut page, _project) = review();
    let first = state(&mut page);
    page.choose("name", "turns");
    page.click("#grid tr:nth-child(2) td:nth-child(3)");
    page.click(".targets button:nth-child(3)");
    let chosen = state(&mut page);
    assert_eq!(chosen.0[chosen.0.len() - 2..], ["turns_refused with llvm-17", "sm_86 I"]);
    let link = page.value("location.href");

    page.value("window.isOld = true");
    page.call("Page.reload", json!({}));
    page.wait_for("!window.isOld && document.readyState == 'complete'");
    assert_eq!(state(&mut page), chosen);

    page.choose("family", "cluster");
    assert_ne!(state(&mut page), chosen);
    page.value("history.back()");
    page.wait_for(&format!("location.href == {link}"));
    assert_eq!(state(&mut page), chosen);
    page.value("history.go(-3)");
    page.wait_for("location.hash == ''");
    assert_eq!(state(&mut page), first);

    let mut other = Browser::open(link.as_str().unwrap().strip_prefix("file://").unwrap().as_ref());
    assert_eq!(state(&mut other), chosen);
}

#[test]
fn a_link_to_what_the_page_lacks_opens_its_worst_change() {
    let (_, project) = review();
    let mut page = Browser::open(&project.path("page.html#shim=gone&sm=<b>&family=none&kind=%"));
    assert_eq!(page.texts("#detail h2"), ["counts_down with llvm-16"]);
    let notice = page.texts("#detail [role=status]").concat();
    assert!(notice.contains("no family “none”") && notice.contains("does not have gone on <b>"), "{notice}");
}

#[test]
fn each_finished_search_is_one_entry_in_the_history() {
    let (mut page, _folder) = large::open(1280, "");
    // The page's clock stands still unless the test moves it, so a slow machine makes no pause.
    page.value("var now = 0; void Object.defineProperty(Event.prototype, 'timeStamp', { get: () => now })");
    page.click("#name");
    page.type_text("deep");
    page.value("document.activeElement.select()");
    page.type_text("mi");
    page.press("Enter");
    page.type_text("x");
    page.value("now += 5000");
    page.type_text("ed");
    for search in ["mix", "mi", "deep", ""] {
        page.value("history.back()");
        page.wait_for(&format!("document.getElementById('name').value == {search:?}"));
    }
}

#[test]
fn a_link_to_a_hidden_cell_says_so_and_clears_only_the_filters_that_hide_it() {
    let (mut page, _folder) = large::open(1280, "");
    let filler = "a_filler_with_a_rather_long_name_99";
    for (shim, filters, kept) in [
        ("deep", "name=mixed&target=sm_80", "target=sm_80&"),
        ("deep", "name=deep&target=sm_90", "name=deep&"),
        ("mixed", "kind=refused", ""),
        (filler, "name=e", "name=e&only=&"),
        (filler, "kind=added&name=deep", "only=&"),
    ] {
        let cell = format!("shim={shim}&toolchain=copy-3&sm=sm_80");
        page.value(&format!("location.hash = '{filters}&{cell}'"));
        page.wait_for(&format!(
            "document.querySelector('#detail').textContent.includes('The filters hide {shim} with copy-3 on sm_80')"
        ));
        page.click("#notice button");
        assert_eq!(page.value("location.hash"), format!("#{kept}{cell}"));
        assert_eq!(page.texts("#detail:focus h2, #notice"), [&format!("{shim} with copy-3"), ""]);
        assert!(page.is_in_view("#grid [aria-selected]"));
    }
}

#[test]
fn a_link_to_an_absent_toolchain_says_so_and_opens_the_same_shim() {
    let (mut page, _folder) = large::open(1280, "shim=deep&toolchain=llvm-3&sm=sm_80");
    assert_eq!(page.texts("#detail h2, [aria-pressed=true]"), ["deep with llvm-22", "sm_80 *I"]);
    assert!(page.texts("#notice")[0].starts_with("This page does not have deep with llvm-3 on sm_80"));
}
