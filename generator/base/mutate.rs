//! Seeded mutations of real inputs, for fuzzing in tests. A parser may accept or refuse the result, but never panic or hang.

use fastrand::Rng;

/// Mutations insert these fragments at random places.
const FRAGMENTS: [&str; 36] = [
    "%",
    "$",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    "<",
    ">",
    "=",
    ",",
    ":",
    "*",
    "@",
    "-",
    ".",
    "..",
    "\\\\",
    "é",
    " ",
    "\n",
    "0",
    "-1",
    "255",
    "4294967295",
    "18446744073709551615",
    "i0",
    "i4096",
    "void",
    "{space}",
    "call ",
    "ptr addrspace(",
    "[1 x ",
    "a(",
    " ** ",
];

/// This many repetitions overflow the stack of a parser that recurses without a limit.
const LONG_RUN: usize = 20_000;

/// Calls `check` on `rounds` mutated samples, times `PTXSHIM_FUZZ_FACTOR`. `check` returns whether it accepted the
/// input. The test fails if it panics, accepts every input or accepts none.
pub fn try_mutations(samples: &[impl AsRef<str>], rounds: u64, check: impl Fn(&str) -> bool) {
    let rounds = rounds * std::env::var("PTXSHIM_FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap());
    let (mut accepted, mut panicked) = (0, Vec::new());
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let text = mutated(samples[rng.usize(..samples.len())].as_ref(), &mut rng);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&text))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(_) => panicked.push((seed, text)),
        }
    }
    let shortest = panicked.iter().min_by_key(|(_, text)| text.len());
    assert!(shortest.is_none(), "{} inputs panicked, such as {shortest:?}", panicked.len());
    assert!(0 < accepted && accepted < rounds, "{accepted} of {rounds} were accepted");
}

fn mutated(text: &str, rng: &mut Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=chars.len());
        let end = (start + rng.usize(..4)).min(chars.len());
        let times = match rng.u8(..64) {
            0 => LONG_RUN,
            1..32 => 0,
            _ => 1,
        };
        chars.splice(start..end, FRAGMENTS[rng.usize(..FRAGMENTS.len())].repeat(times).chars());
    }
    chars.into_iter().collect()
}
