//! Seeded properties of the normal form.

use super::{Listing, normal_form};
use fastrand::Rng;

const OPCODES: [&str; 6] = ["add.s32", "sub.s32", "add.rn.f32", "add.rz.f32", "atom.shared::cta.add.u32", "min.u32"];

#[derive(Clone, PartialEq)]
struct Step {
    opcode: usize,
    registers: [usize; 3],
    constant: i32,
    /// The index of the step to branch to, if this step branches.
    target: Option<usize>,
}

fn program(rng: &mut Rng) -> Vec<Step> {
    let length = rng.usize(1..12);
    let step = |rng: &mut Rng| Step {
        opcode: rng.usize(..OPCODES.len()),
        registers: [(); 3].map(|()| rng.usize(..6)),
        constant: rng.i32(-9..9),
        target: rng.bool().then(|| rng.usize(..length)),
    };
    (0..length).map(|_| step(rng)).collect()
}

/// Writes a program as PTX, with names, spacing and comments that the seed chooses.
fn written(program: &[Step], seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut numbers: Vec<usize> = (0..40).collect();
    rng.shuffle(&mut numbers);
    let (family, label) = (["%r", "%hh", "%tmp"][rng.usize(..3)], ["$L__BB0_", "LBB", "$Ltmp"][rng.usize(..3)]);
    let mut text =
        format!(".version 7.{}\n.visible .entry k()\n{{\n.reg .b32 {family}<40>;\n.reg .pred q;\n", rng.u8(..9));
    for (index, step) in program.iter().enumerate() {
        let gap = [" ", "\t", " /* add; */ ", " // }\n"][rng.usize(..4)];
        let [a, b, c] = step.registers.map(|register| format!("{family}{}", numbers[register]));
        text += &format!(
            "{label}{}:\n{}{gap}{a},{gap}[{b}+{}], {{{c}}};\n",
            numbers[index], OPCODES[step.opcode], step.constant
        );
        text.extend(step.target.map(|target| format!("@!q bra{gap}{label}{};\n", numbers[target])));
    }
    text + "}\n"
}

fn normal(text: &str) -> String {
    normal_form(&Listing::parse(text), |_| true)
}

#[test]
fn it_is_idempotent_and_blind_to_names_and_layout() {
    for seed in 0..300 {
        let program = program(&mut Rng::with_seed(seed));
        let once = normal(&written(&program, seed));
        assert_eq!(normal(&once), once, "seed {seed}");
        assert_eq!(normal(&written(&program, seed + 1000)), once, "seed {seed}");
    }
}

#[test]
fn it_never_equates_different_instructions() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let original = program(&mut rng);
        let mut changed = original.clone();
        let step = &mut changed[rng.usize(..original.len())];
        match rng.u8(..4) {
            0 => step.opcode = (step.opcode + 1) % OPCODES.len(),
            1 => step.constant += 1,
            2 => step.target = step.target.map_or(Some(0), |_| None),
            // Whether two operands are one register is no matter of naming.
            _ => step.registers[1] = if step.registers[0] == step.registers[1] { 7 } else { step.registers[0] },
        }
        assert_ne!(normal(&written(&original, seed)), normal(&written(&changed, seed)), "seed {seed}");
    }
}

#[test]
fn any_text_parses() {
    let pieces = [
        "{", "}", ";", ":", "::", "@", "!", "\"", "/*", "//", "\n", " ", "(", ")", "=", ".reg", ".b32", "%r", "<", ">",
        "1", "é", ".entry", ".loc", ",",
    ];
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let text: String = (0..rng.usize(..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        assert!(normal(&text).len() <= 20 * text.len(), "seed {seed}");
    }
}
