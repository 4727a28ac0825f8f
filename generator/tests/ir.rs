//! Checks the parser, the verifier and the printer against rustc's own LLVM.

use crate::languages::ir::tests::{EVERY_INSTRUCTION, programs::Program};
use crate::languages::ir::{ItemKind, Kind, Module, Token, items, lex, splice};
use itertools::Itertools;

/// LLVM's own listing of a text that it parses and verifies.
fn llvm_listing(text: &str) -> Result<String, String> {
    super::rustc_llvm::with_module(text, |module| module.to_text())
}

/// The text with each instruction as the printer writes it, if it parses and verifies.
fn reprinted(text: &str) -> Result<String, String> {
    let (module, mut edits) = (Module::parse(text).map_err(|error| error.message)?, Vec::new());
    module.unreadable.values().try_for_each(|error| Err(error.to_string()))?;
    for function in module.functions.values() {
        let Some(body) = function.body.clone().transpose().map_err(|error| error.message)? else { continue };
        body.verify(&function.result).map_err(|error| error.message)?;
        edits.extend(body.instructions().map(|instruction| (instruction.span, body.show(instruction))));
    }
    Ok(splice(text, edits))
}

/// Swaps one token of a body for another of its kind, drops one, or moves a line.
fn mutated(text: &str, rng: &mut fastrand::Rng) -> String {
    let start = text.find("{\n").unwrap();
    let tokens = lex(text).filter(|token| token.span.range().start > start).collect_vec();
    let chosen = rng.choice(tokens.iter().filter(|token| token.kind != Kind::Punctuation).collect_vec()).unwrap();
    let is_type = |token: &Token| crate::languages::ir::Parser::new(token.text).ty().is_ok();
    let alike = tokens.iter().filter(|other| other.kind == chosen.kind && is_type(other) == is_type(chosen));
    match rng.u8(..8) {
        0 => splice(text, [(chosen.span, String::new())]),
        1 => {
            let mut lines = text.lines().collect_vec();
            let [from, to] = [(); 2].map(|()| rng.usize(2..lines.len() - 1));
            lines.swap(from, to);
            lines.join("\n")
        }
        _ => splice(text, [(chosen.span, rng.choice(alike.collect_vec()).unwrap().text.to_owned())]),
    }
}

#[test]
fn the_verifier_and_the_printer_agree_with_llvm() {
    let (types, functions): (Vec<_>, Vec<_>) =
        items(EVERY_INSTRUCTION).into_iter().partition(|item| item.kind == ItemKind::Type);
    let programs = (0..3).map(|seed| format!("define i32 @f(i32 %seed) {{\n{}}}", Program::new(seed).text()));
    let functions = functions.iter().map(|function| function.text().to_owned()).chain(programs);
    let samples = functions.map(|function| format!("{}\n{function}", types[0].text())).collect_vec();
    samples.iter().for_each(|sample| drop(llvm_listing(sample).unwrap()));

    let (mut accepted, mut disagreements) = (0, Vec::new());
    let rounds = 3000 * std::env::var("PTXSHIM_FUZZ_FACTOR").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sample = &samples[rng.usize(..samples.len())];
        let text = mutated(sample, &mut rng);
        match (llvm_listing(&text), reprinted(&text)) {
            (Ok(listing), Ok(printed)) if llvm_listing(&printed).as_ref() == Ok(&listing) => accepted += 1,
            (Err(_), Err(_)) => {}
            (theirs, ours) => {
                let changed = text.lines().filter(|line| !sample.lines().contains(line)).join("\n");
                disagreements.push(format!("{changed}\n  LLVM: {:?}\n  ours: {:?}", theirs.err(), ours.err()));
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.iter().unique().join("\n"));
    assert!(rounds / 10 < accepted && accepted < rounds / 2, "{accepted} of {rounds} were valid");
}
