//! Comparisons of integers, and logic on predicates.

use super::Lifter;
use super::values::{Value, Width, ZERO, hex};
use crate::execution::sass::operand::{File, Kind, Operand};

const RELATIONS: [&str; 14] =
    ["EQ", "NE", "LT", "LE", "GT", "GE", "EQU", "NEU", "LTU", "LEU", "GTU", "GEU", "NUM", "NAN"];

impl Lifter<'_> {
    /// Takes a comparison's relation, as PTX spells it.
    pub fn relation(&mut self) -> Option<String> {
        self.modifiers.one_of(&RELATIONS).map(str::to_lowercase)
    }

    /// Takes the way in which a comparison's outcome is combined with its predicate operand.
    pub fn combination(&mut self) -> Option<&'static str> {
        self.choose(&[("AND", "and"), ("OR", "or"), ("XOR", "xor")])
    }

    /// Writes two outcomes, each combined with the predicate operand.
    pub fn set_outcomes(&mut self, destinations: &[Operand; 2], outcomes: [Value; 2], other: &str) -> Option<()> {
        let combination = self.combination()?;
        let wanted = destinations.iter().zip(outcomes).filter(|(destination, _)| !destination.is_sink());
        let results =
            Vec::from_iter(wanted.map(|(destination, it)| (destination, self.combine(combination, it, other))));
        results.into_iter().try_for_each(|(destination, result)| self.set(destination, Width::Truth, &result))
    }

    /// `ISETP p, q, a, b, other [, lower]`. With `.EX`, `a` and `b` are upper words, and `lower` decides if they are equal.
    pub fn compare_integers(&mut self) -> Option<()> {
        let types = [("U32", ("u32", Width::Word)), ("U64", ("u64", Width::Wide)), ("S64", ("s64", Width::Wide))];
        let (relation, (ty, width)) = (self.relation()?, self.choose(&types).unwrap_or(("s32", Width::Word)));
        let (destinations, a, b) = ([self.take()?, self.take()?], self.take()?, self.take()?);
        let (a, b, other) = (self.integer(&a, width)?, self.integer(&b, width)?, self.take_truth()?);
        let mut outcome = self.test(&format!("setp.{relation}.{ty}"), &[&a, &b]);
        if self.modifiers.flag("EX") {
            let (lower, are_equal) = (self.take_truth()?, self.test(&format!("setp.eq.{ty}"), &[&a, &b]));
            outcome = self.test("selp.pred", &[&lower, &outcome, &are_equal]);
        }
        self.set_outcomes(&destinations, [outcome.clone(), format!("!{outcome}")], &other)
    }

    /// `PLOP3.LUT p, q, a, b, c, table for p, table for q`. An operand may be the sign of a register.
    pub fn predicate_logic(&mut self) -> Option<()> {
        self.modifiers.one_of(&["LUT"])?;
        let [p, q, a, b, c, first, second] = self.take_all()?;
        let mut read = |operand: Operand| match operand.suffix {
            "SIGN" => {
                let value = self.bits(&operand, Width::Word)?;
                Some(self.test("setp.lt.s32", &[&value, ZERO]))
            }
            _ => self.truth(&operand),
        };
        let (a, b, c, mut results) = (read(a)?, read(b)?, read(c)?, Vec::new());
        for (destination, table) in [(p, first), (q, second)].into_iter().filter(|(it, _)| !it.is_sink()) {
            let table = self.bits(&table, Width::Word)?;
            results.push((destination, self.test("lop3.pred", &[&a, &b, &c, &table])));
        }
        results.iter().try_for_each(|(destination, result)| self.set(destination, Width::Truth, result))
    }

    /// `P2R d, PR, a, mask` puts the predicates in the mask into one byte of `a`.
    pub fn pack_predicates(&mut self) -> Option<()> {
        let byte = self.modifiers.take(byte_number).unwrap_or(0);
        let [destination, file, a, mask] = self.take_all()?;
        let mut word = self.integer(&a, Width::Word)?;
        for (number, predicate) in selected(&file, &mask)? {
            let truth = self.truth(&predicate)?;
            let bit = self.word("selp.b32", &["1", ZERO, &truth]);
            word = self.word("bfi.b32", &[&bit, &word, &hex(8 * byte + number), "1"]);
        }
        self.set(&destination, Width::Word, &word)
    }

    /// `R2P PR, a [, mask]` sets the predicates in the mask from one byte of `a`.
    pub fn unpack_predicates(&mut self) -> Option<()> {
        let (file, a, mask) = (self.take()?, self.take()?, self.take().unwrap_or(Operand::parse("0xff")));
        let (word, byte) = (self.bits(&a, Width::Word)?, if a.suffix.is_empty() { 0 } else { byte_number(a.suffix)? });
        for (number, predicate) in selected(&file, &mask)? {
            let bit = self.word("and.b32", &[&word, &hex(1 << (8 * byte + number))]);
            self.finish(&predicate, Width::Truth, "setp.ne.u32", &[&bit, ZERO])?;
        }
        Some(())
    }
}

fn byte_number(name: &str) -> Option<u64> {
    name.strip_prefix('B')?.parse().ok().filter(|number| *number < 4)
}

/// The predicates of a file that a mask selects, each with its number.
fn selected(file: &Operand, mask: &Operand) -> Option<Vec<(u64, Operand<'static>)>> {
    let (file, mask) = match (&file.kind, &mask.kind) {
        (Kind::Name("PR"), Kind::Integer(mask @ ..0x100)) => (File::P, mask),
        (Kind::Name("UPR"), Kind::Integer(mask @ ..0x100)) => (File::UniformPredicate, mask),
        _ => return None,
    };
    let predicate =
        |number: u32| (number.into(), Operand { kind: Kind::Register(file, Some(number)), ..Operand::parse("PT") });
    Some((0..7).filter(|number| mask >> number & 1 == 1).map(predicate).collect())
}
