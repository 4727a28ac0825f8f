//! The address holds the open cell and the filters.

use crate::chromium::Browser;
use crate::review;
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
}
