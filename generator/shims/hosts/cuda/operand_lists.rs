//! Writes the elements of a whole array as one macro in an `asm` statement's operands.
//!
//! A preprocessor reads every token of the branches that it skips, and most long lists stand in such branches.

use super::signature;

/// A shorter array takes no more tokens when it is written out.
pub const LEAST_LENGTH: usize = 2;

pub fn operands<'a>(constraint: &'a str, array: &'a str, length: usize) -> impl Iterator<Item = String> + 'a {
    (0..length).map(move |index| format!("{constraint}({})", signature::element(array, index, length)))
}

/// Replaces each run of operands that lists one of the `arrays` in order, under one constraint.
pub fn abbreviated(mut list: &[String], arrays: &[(String, usize)]) -> Vec<String> {
    let mut written = Vec::new();
    while let Some(first) = list.first() {
        let constraint = first.split('(').next().unwrap_or_default();
        let starts_list = |(array, length): &&(String, usize)| {
            *length >= LEAST_LENGTH && operands(constraint, array, *length).eq(list.iter().take(*length).cloned())
        };
        let (text, count) = match arrays.iter().find(starts_list) {
            Some((array, length)) => (format!("PTXSHIM_EACH_{length}({constraint}, {array})"), *length),
            None => (first.clone(), 1),
        };
        written.push(text);
        list = &list[count..];
    }
    written
}

#[test]
fn only_a_whole_array_in_order_under_one_constraint_is_abbreviated() {
    let shortened =
        |list: &str| abbreviated(&Vec::from_iter(list.split(' ').map(str::to_owned)), &[("a".to_owned(), 3)]).join(" ");
    assert_eq!(shortened("l(p) r(a.r0) r(a.r1) r(a.r2) r(a.r0)"), "l(p) PTXSHIM_EACH_3(r, a) r(a.r0)");
    for kept in ["r(a.r0) r(a.r1)", "r(a.r0) r(a.r2) r(a.r1)", "r(a.r0) f(a.r1) r(a.r2)", "r(b.r0) r(b.r1) r(b.r2)"] {
        assert_eq!(shortened(kept), kept);
    }
}
