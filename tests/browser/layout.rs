//! What is in view, in wide and narrow windows.

use crate::large::{self, FILLERS};

#[test]
fn the_changed_line_is_in_view_and_the_rest_unfolds() {
    for width in [1280, 400] {
        let (mut page, _folder) = large::open(width, "");
        for index in 0..page.texts("#changes button").len() {
            page.value(&format!("document.querySelectorAll('#changes button')[{index}].click()"));
            assert!(page.is_in_view(".ptx .removed, .ptx .added"), "{width}: {:?}", page.texts("h2"));
            assert!(page.is_in_view("#detail h2"));
        }
        page.choose("name", "deep");
        let lines = page.texts(".ptx tr").len();
        page.value("document.querySelector('.fold button').focus()");
        page.press("Enter");
        assert!(lines < 15 && page.texts("#detail:focus .ptx tr").len() > 45, "{lines}");
    }
}

#[test]
fn the_ptx_has_the_width_that_the_grid_does_not_need() {
    let (mut page, _folder) = large::open(1280, "");
    let line_width = "document.querySelector('.ptx .added').offsetWidth";
    assert!(page.value(line_width).as_u64() > Some(550), "four rows leave the whole width");
    assert!(page.is_in_view("#grid td:last-child"));
    page.click("#only");
    assert!(page.value(line_width).as_u64() > Some(340), "many rows leave more than half");
}

#[test]
fn a_narrow_window_opens_at_the_title_with_one_column_of_ptx() {
    let (mut page, _folder) = large::open(400, "only=&shim=deep&toolchain=copy-19");
    assert_eq!(page.value("scrollY"), 0);
    assert!(page.is_in_view("h1") && page.is_in_view(".ptx .added"));
    assert!(page.value("document.querySelector('.ptx .added').offsetWidth").as_u64() > Some(300));
    assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
fn focus_never_slides_under_the_headings() {
    for width in [1280, 400] {
        let (mut page, _folder) = large::open(width, "only=&shim=deep&toolchain=copy-19");
        page.value("document.querySelector('#grid [aria-selected]').focus()");
        for key in [["ArrowLeft"; 19], ["ArrowUp"; 19], ["ArrowUp"; 19]].concat().into_iter().chain(["End", "PageUp"]) {
            page.press(key);
            assert!(page.is_in_view("td:focus"), "{width}: {key} in {:?}", page.texts("tr:has(:focus) th"));
        }
    }
}

#[test]
fn a_row_gets_its_cells_when_it_is_scrolled_to() {
    let (mut page, _folder) = large::open(1280, "only=&name=filler");
    assert_eq!(page.texts("#grid tbody th").len(), FILLERS);
    assert!(page.texts("#grid tr:last-child td").is_empty());
    page.value("document.querySelector('#grid tbody tr:last-child').scrollIntoView()");
    page.wait_for("document.querySelector('#grid tr:last-child td') !== null");
    assert_eq!(page.texts("#grid tr:last-child td"), ["R"; 20]);
}
