//! Convergence, barriers, and the operations of a warp.

use super::Lifter;
use super::values::{TRUE, Value, Width, ZERO};
use crate::execution::sass::operand::{File, Kind};

const GATHERED: &str = "%gathered";

impl Lifter<'_> {
    /// `BSSY` notes the lanes that are here in a barrier, `BREAK` takes a lane out of it, and `BSYNC` waits for the rest.
    pub fn convergence_barrier(&mut self, mnemonic: &str) -> Option<()> {
        self.modifiers.one_of(&["RECONVERGENT", "RELIABLE"]);
        if mnemonic == "BMOV" {
            return self.move_barrier();
        }
        let (mut condition, barrier) = (self.condition()?, self.take_word()?);
        if mnemonic == "BSSY" {
            // All lanes get their copy at once, so that none misses a lane that leaves.
            self.emit_if(Some(&condition), "activemask.b32", &[&barrier]);
            return self.take().map(drop);
        }
        if mnemonic == "BSYNC" && self.flow.lanes_leave_barriers {
            let own = self.word("and.b32", &[&barrier, "%lanemask_eq"]);
            condition = self.test("setp.ne.and.u32", &[&own, ZERO, &condition]);
        }
        self.emit_if(Some(&condition), if mnemonic == "BSYNC" { "sass.converge" } else { "sass.break" }, &[&barrier]);
        self.gathered = None;
        Some(())
    }

    /// `BMOV` saves or restores a convergence barrier. `.CLEAR` is ignored, since a function that clears a barrier sets
    /// it again before it waits.
    fn move_barrier(&mut self) -> Option<()> {
        let (_, _, [destination, source]) =
            (self.modifiers.one_of(&["32"])?, self.modifiers.flag("CLEAR"), self.take_all()?);
        let mask = self.bits(&source, Width::Word)?;
        // A saved mask would not learn of lanes that leave later, so this lane leaves the barrier now.
        let is_saved = matches!(source.kind, Kind::Register(File::Barrier, _)) && !destination.is_sink();
        if is_saved && self.flow.lanes_leave_barriers {
            self.emit("sass.break", &[&mask]);
        }
        self.set(&destination, Width::Word, &mask)
    }

    /// No convergence barrier waits for a lane that has executed `YIELD`, which is how one lane can spin for another.
    pub fn give_way(&mut self) -> Option<()> {
        for number in self.flow.barriers.clone() {
            self.emit("sass.break", &[&format!("%B{number}")]);
        }
        Some(())
    }

    /// Where the lanes are known to be converged, `bar.warp.sync` becomes a `NOP` that keeps memory accesses in order.
    pub fn keep_in_step(&mut self) -> Option<()> {
        let lanes = self.converged();
        self.emit("bar.warp.sync", &[&lanes]);
        Some(())
    }

    /// The lanes that execute this instruction together. They stay the same to the end of the basic block.
    pub fn converged(&mut self) -> Value {
        if self.guard.is_some() {
            return self.word("activemask.b32", &[]);
        }
        if self.gathered.is_none() {
            self.emit("activemask.b32", &[GATHERED]);
        }
        self.gathered.insert(GATHERED.into()).clone()
    }

    /// `WARPSYNC` waits for the lanes of a mask, which then execute the following operations together.
    pub fn gather(&mut self, mnemonic: &str) -> Option<()> {
        self.gathered = None;
        if mnemonic == "WARPSYNC" {
            let mask = if self.modifiers.flag("ALL") { "0xffffffff".into() } else { self.take_word()? };
            if self.modifiers.one_of(&["COLLECTIVE", "EXCLUSIVE"]) == Some("COLLECTIVE") {
                self.take()?;
            }
            self.emit("mov.b32", &[GATHERED, &mask]);
            self.emit("bar.warp.sync", &[&mask]);
            self.gathered = self.guard.is_none().then(|| GATHERED.into());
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
        // One register may hold both the barrier's number and, in its upper half, the number of threads.
        if let [number, count] = &mut inputs[..]
            && number == count
            && number.starts_with('%')
        {
            *count = self.word("shr.u32", &[count, "16"]);
        }
        if inputs.first()?.starts_with('%') {
            inputs[0] = self.word("and.b32", &[&inputs[0], "15"]);
        }
        self.gathered = None;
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

    /// Emits an operation of the converged lanes, which gives a word and a predicate.
    pub fn together(&mut self, opcode: &str, inputs: &[&str]) -> [Value; 2] {
        let lanes = self.converged();
        let results = [Width::Word, Width::Truth].map(|width| self.temporaries::<1>(width)[0].clone());
        self.emit(&format!("{opcode}.sync"), &[&[results.join("|").as_str()], inputs, &[&lanes]].concat());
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
                if self.is_in_waterfall() { ["%laneid".into(), TRUE.into()] } else { self.together("elect", &[]) }
            }
            _ if self.modifiers.flag("F32") => {
                let operations = [("MIN", "min"), ("MAX", "max"), ("MINABS", "min.abs"), ("MAXABS", "max.abs")];
                let (operation, nan, source) = (self.choose(&operations)?, self.spell("NAN", ".NaN"), self.take()?);
                let value = self.float(&source, Width::Word)?;
                self.together(&format!("redux.{operation}{nan}.f32"), &[&value])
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
