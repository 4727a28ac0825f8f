//! Tests the parsers of `spec` on mutated input.

use super::source::{Diagnostics, Source};
use super::{Call, Lock, PassList, layout, matrix_file, revert_file};
use crate::base::embedded;
use crate::base::error::Result;
use crate::base::mutate::try_mutations;

const NAME: &str = "mutated.toml";

fn parses_or_names_the_file<T>(outcome: Result<T>) -> bool {
    outcome.inspect_err(|error| assert!(error.to_string().contains(NAME), "{error}")).is_ok()
}

#[test]
fn a_matrix_is_read_or_refused() {
    let parse = |text: &str| matrix_file::parse(&Source::new(NAME, text), "".as_ref(), crate::shims::test_hosts());
    try_mutations(&[embedded::MATRIX], 1500, |text| parses_or_names_the_file(parse(text)));
}

#[test]
fn a_revert_is_read_or_refused() {
    let files = embedded::SHIMS.iter().filter(|(path, _)| path.starts_with("reverts/") && path.ends_with(".toml"));
    try_mutations(&Vec::from_iter(files.map(|(_, text)| text)), 1500, |text| {
        let mut errors = Diagnostics::default();
        revert_file::parse(&Source::new(NAME, text), None, crate::shims::test_hosts(), &mut errors);
        parses_or_names_the_file(errors.finish())
    });
}

#[test]
fn the_lock_and_whatever_signature_parses_are_written_as_they_were_read() {
    let lock = Lock::parse(&Source::new("lock", embedded::LOCK)).unwrap();
    assert!(Lock::parse(&Source::new("lock", &lock.to_toml())).unwrap() == lock);
    try_mutations(&Vec::from_iter(lock.intrinsics.keys().map(Call::to_string)), 1500, |text| {
        text.parse::<Call>().inspect(|call| assert_eq!(call.to_string().parse().as_ref(), Ok(call))).is_ok()
    });
}

#[test]
fn whatever_pipeline_parses_is_written_as_it_was_read() {
    let pipelines =
        ["default<O2>", "function<eager-inv>(sroa,simplifycfg<switch-to-lookup;no-sink>,loop(licm)),globaldce"];
    try_mutations(&pipelines, 1500, |text| {
        text.parse::<PassList>().inspect(|list| assert!(list.to_string().parse().as_ref() == Ok(list))).is_ok()
    });
}

#[test]
fn a_type_for_layout_is_read_or_refused() {
    try_mutations(&["{ i8, [3 x { i128, ptr }], double }"], 1500, |text| layout::parse_type(text).is_ok());
}
