//! Seeded damage to real files. The parsers may accept or refuse it, but never panic or hang.

use super::source::{Diagnostics, Source};
use super::{Call, Lock, matrix_file, shim_file};
use crate::embedded;
use fastrand::Rng;

const SPLINTERS: [&str; 24] = [
    "%",
    "$",
    "{",
    "}",
    "(",
    ")",
    "<",
    ">",
    "=",
    ",",
    ":",
    "*",
    "@",
    "\\\\",
    "é",
    " ",
    "0",
    "-1",
    "99999999999",
    "i0",
    "void",
    "{space}",
    "call ",
    "ptr addrspace(",
];

/// `PTXSHIM_FUZZ_ROUNDS` asks for a longer run.
fn rounds() -> u64 {
    std::env::var("PTXSHIM_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap())
}

fn damaged(text: &str, rng: &mut Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=chars.len());
        let end = (start + rng.usize(..4)).min(chars.len());
        chars.splice(start..end, if rng.bool() { "" } else { SPLINTERS[rng.usize(..SPLINTERS.len())] }.chars());
    }
    chars.into_iter().collect()
}

#[test]
fn a_damaged_shim_entry_is_read_or_refused() {
    let files = embedded::SHIMS.iter().filter(|(path, _)| !path.contains('/'));
    let entries: Vec<String> =
        files.flat_map(|(_, text)| text.split("[[shim]]").skip(1)).map(|entry| format!("[[shim]]{entry}")).collect();
    let mut refused = 0;
    for seed in 0..rounds() {
        let mut rng = Rng::with_seed(seed);
        let (text, mut errors) = (damaged(&entries[rng.usize(..entries.len())], &mut rng), Diagnostics::default());
        shim_file::parse(&Source::new("damaged.toml", &text), "damaged", false, &|_| true, &mut errors);
        if let Err(error) = errors.finish() {
            assert!(error.to_string().contains("damaged.toml"), "seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!(refused > 0 && refused < rounds());
}

#[test]
fn a_damaged_matrix_is_read_or_refused() {
    for seed in 0..rounds() {
        let source = Source::new("damaged.toml", &damaged(embedded::MATRIX, &mut Rng::with_seed(seed)));
        if let Err(error) = matrix_file::parse(&source, "".as_ref()) {
            assert!(error.to_string().contains("damaged.toml"), "seed {seed}: {error}");
        }
    }
}

#[test]
fn the_lock_and_whatever_signature_parses_are_written_as_they_were_read() {
    let lock = Lock::parse(&Source::new("lock", embedded::LOCK)).unwrap();
    assert!(Lock::parse(&Source::new("lock", &lock.to_toml())).unwrap() == lock);
    let calls: Vec<String> = lock.intrinsics.keys().map(Call::to_string).collect();
    for seed in 0..rounds() {
        let mut rng = Rng::with_seed(seed);
        if let Ok(call) = damaged(&calls[rng.usize(..calls.len())], &mut rng).parse::<Call>() {
            assert_eq!(call.to_string().parse(), Ok(call), "seed {seed}");
        }
    }
}
