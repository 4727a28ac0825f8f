//! Convergence, barriers, and the operations of a warp.

use super::Lifter;
use super::values::{Value, Width};

impl Lifter<'_> {
    /// `BSSY` notes the lanes that are here in a barrier, `BREAK` takes a lane out of it, and `BSYNC` waits for the rest.
    pub fn convergence_barrier(&mut self, mnemonic: &str) -> Option<()> {
        self.modifiers.one_of(&["RECONVERGENT", "RELIABLE"]);
        if mnemonic == "BMOV" {
            self.modifiers.one_of(&["32"])?;
            // What a function saves and clears, it sets again before it waits.
            self.modifiers.flag("CLEAR");
            let [destination, source] = self.take_all()?;
            let mask = self.bits(&source, Width::Word)?;
            return self.set(&destination, Width::Word, &mask);
        }
        let (condition, barrier) = (self.condition()?, self.take_word()?);
        let opcode = match mnemonic {
            "BSSY" => self.take().map(|_| "activemask.b32")?,
            "BSYNC" => "sass.converge",
            _ => "sass.break",
        };
        self.emit_if(Some(&condition), opcode, &[&barrier]);
        Some(())
    }

    /// `WARPSYNC` waits for the lanes of a mask, which then execute the following operations together.
    pub fn gather(&mut self, mnemonic: &str) -> Option<()> {
        self.gathered = None;
        if mnemonic == "WARPSYNC" {
            let mask = if self.modifiers.flag("ALL") { "0xffffffff".into() } else { self.take_word()? };
            if self.modifiers.one_of(&["COLLECTIVE", "EXCLUSIVE"]) == Some("COLLECTIVE") {
                self.take()?;
            }
            self.emit("mov.b32", &["%gathered", &mask]);
            self.emit("bar.warp.sync", &[&mask]);
            self.gathered = Some("%gathered".into());
        }
        Some(())
    }

    /// `BAR.RED` keeps its result for a later `B2R`.
    pub fn barrier(&mut self, mnemonic: &str) -> Option<()> {
        if mnemonic == "B2R" {
            let (_, destination) = (self.modifiers.one_of(&["RESULT"])?, self.take()?);
            for flag in self.take_predicates() {
                self.finish(&flag, Width::Truth, "setp.ne.u32", &["%reduced", "0"])?;
            }
            return self.set(&destination, Width::Word, "%reduced");
        }
        self.modifiers.flag("DEFER_BLOCKING");
        let operands = self.take_values();
        let mut inputs =
            operands.iter().map(|operand| self.integer(operand, Width::Word)).collect::<Option<Vec<_>>>()?;
        let opcode = match self.modifiers.one_of(&["SYNC", "ARV", "RED"])? {
            "SYNC" => "barrier.sync",
            "ARV" => "barrier.arrive",
            _ => {
                inputs.insert(0, "%reduced".into());
                inputs.push(self.take_truth()?);
                self.choose(&[
                    ("POPC", "barrier.red.popc.u32"),
                    ("AND", "barrier.red.and.pred"),
                    ("OR", "barrier.red.or.pred"),
                ])?
            }
        };
        self.emit(opcode, &Vec::from_iter(inputs.iter().map(String::as_str)));
        Some(())
    }

    /// Emits an operation of the lanes that were gathered, or else of those that are converged. It gives a word and a
    /// predicate.
    fn together(&mut self, opcode: &str, inputs: &[&str]) -> [Value; 2] {
        let results = [Width::Word, Width::Truth].map(|width| self.temporaries::<1>(width)[0].clone());
        let mask = self.gathered.clone();
        let opcode = format!("{opcode}{}", if mask.is_some() { ".sync" } else { "" });
        self.emit(&opcode, &[&[results.join("|").as_str()], inputs, mask.as_deref().as_slice()].concat());
        results
    }

    pub fn warp_operation(&mut self, mnemonic: &str) -> Option<()> {
        let (mut flags, destinations) = (
            self.take_predicates(),
            if mnemonic.starts_with("VOTE") && self.operands.is_empty() { None } else { self.take() },
        );
        let [word, truth] = match mnemonic {
            "SHFL" => {
                let mode = self.modifiers.one_of(&["UP", "DOWN", "BFLY", "IDX"])?.to_lowercase();
                let (value, lane, bounds) = (self.take_word()?, self.take_word()?, self.take_word()?);
                self.together(&format!("shfl.{mode}.b32"), &[&value, &lane, &bounds])
            }
            // A vote gives the ballot, if it has a register for it, and then its outcome.
            "VOTE" | "VOTEU" => {
                flags.extend(self.take_predicates());
                let (mode, voted) =
                    (self.choose(&[("ALL", "all"), ("ANY", "any"), ("EQ", "uni")])?, self.truth(&flags.pop()?)?);
                let mut vote = |is_wanted: bool, opcode: &str| match is_wanted {
                    true => self.together(opcode, &[&voted])[0].clone(),
                    false => "0".into(),
                };
                let ballot = vote(destinations.as_ref().is_some_and(|it| !it.is_sink()), "vote.ballot.b32");
                [ballot, vote(!flags.first()?.is_sink(), &format!("vote.{mode}.pred"))]
            }
            "MATCH" => {
                let (mode, source) = (self.modifiers.one_of(&["ALL", "ANY"])?.to_lowercase(), self.take()?);
                let width = if self.modifiers.flag("U64") { Width::Wide } else { Width::Word };
                let value = self.integer(&source, width)?;
                self.together(&format!("match.{mode}.b{}", width.bits()), &[&value])
            }
            "ELECT" => {
                self.take().filter(|condition| condition.is_sink() && !condition.is_inverted)?;
                self.together("elect", &[])
            }
            _ => {
                let operations = [("SUM", "add"), ("MIN", "min"), ("MAX", "max"), ("OR", "or"), ("XOR", "xor")];
                let (operation, value) = (self.choose(&operations).unwrap_or("and"), self.take_word()?);
                let ty = if self.modifiers.flag("S32") { "s32" } else { "u32" };
                self.together(&format!("redux.{operation}.{ty}"), &[&value])
            }
        };
        flags.iter().try_for_each(|flag| self.set(flag, Width::Truth, &truth))?;
        destinations.iter().try_for_each(|destination| self.set(destination, Width::Word, &word))
    }

    pub fn sleep(&mut self) -> Option<()> {
        let time = self.take_word()?;
        self.emit("nanosleep.u32", &[&time]);
        Some(())
    }
}
