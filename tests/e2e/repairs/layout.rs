//! A data layout is refused exactly where it moves something that the code reaches.

use super::{cells, lower};
use crate::support::lower_case;

fn module(globals: &str, body: &str) -> String {
    format!(
        "target datalayout = \"e-i64:64-v16:16-v32:32-n16:32:64\"
        %record = type {{ i64, i128, i32 }}
        {globals}
        define ptx_kernel void @k(ptr %out, ptr %in, %record %value, i64 %index) {{\n{body}\nstore i32 %x, ptr %out\nret void\n}}"
    )
}

#[test]
fn the_reproducer_is_refused_with_both_offsets() {
    for (toolchain, sm) in cells(&[80]) {
        let refused = lower_case("datalayout-drift", toolchain, &sm.to_string());
        refused.refuses(&[
            "`read_tag`",
            "field 2 of `%record` is at byte 24",
            "but 32",
            "target datalayout",
            "[data-layout]",
        ]);
    }
}

#[test]
fn each_way_to_reach_a_moved_field_is_refused() {
    let read = |address: &str| format!("%at = getelementptr {address}\n%x = load i32, ptr %at");
    let table = "@table = global { i32, %record } { i32 1, %record zeroinitializer }";
    for (globals, body, cause) in [
        ("", read("%record, ptr %in, i64 %index"), "the size of `%record` is 32"),
        (
            "",
            read("[4 x { i8, [1 x i128] }], ptr %in, i64 0, i64 0, i32 1"),
            "field 1 of `{ i8, [1 x i128] }` is at byte 8",
        ),
        ("", "%x = extractvalue %record %value, 2".to_owned(), "field 2 of"),
        ("", "%whole = load %record, ptr %in\n%x = extractvalue %record %whole, 2".to_owned(), "field 2 of"),
        ("", "store %record zeroinitializer, ptr %in\n%x = add i32 0, 0".to_owned(), "field 1 of"),
        (table, read("i8, ptr @table, i64 %index"), "field 1 of `{ i32, %record }`"),
    ] {
        lower(&module(globals, &body), "llvm-16", 80, &[]).refuses(&[cause]);
    }
}

#[test]
fn fields_that_stay_are_not_refused() {
    let body = "%at = getelementptr %record, ptr %in, i64 0, i32 0\n%first = load i32, ptr %at
        %wide = getelementptr i128, ptr %in, i64 %index\n%second = load i32, ptr %wide
        %long = extractvalue %record %value, 0\n%third = trunc i64 %long to i32
        %sum = add i32 %first, %second\n%x = add i32 %sum, %third";
    for toolchain in ["llvm-15", "llvm-23", "llvm-16-on-22"] {
        lower(&module("", body), toolchain, 80, &[]).passes();
    }
}
