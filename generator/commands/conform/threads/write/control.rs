//! Writes branches, loops and jumps.

use super::Writer;
use crate::commands::conform::threads::statement::{Failure, Head, Jump, Source, Statement, Test};
use crate::commands::conform::threads::{LANES, RECORDS};
use itertools::{Itertools, izip};

impl Writer<'_> {
    /// Writes the arms of a branch, and starts the block where they join.
    fn arms(&mut self, labels: &[String], masks: Vec<String>, arms: &[Vec<Statement>], falls_through: bool) {
        let (outer_mask, [join]) = (self.code.variables.mask.clone(), self.code.labels(["join"]));
        for (number, label, mask, arm) in izip!(0.., labels, masks, arms) {
            self.code.begin(label);
            (self.code.variables.arm, self.code.variables.mask) = (usize::to_string(&number), mask);
            self.body(arm);
            self.code.jump(if falls_through && number % 2 == 0 { &labels[number + 1] } else { &join });
        }
        self.code.begin(&join);
        self.code.variables.mask = outer_mask;
    }

    pub fn branch(&mut self, test: Test, arms: &[Vec<Statement>]) {
        let (condition, labels) = (self.test(test), self.code.labels(["else", "then"]));
        let masks = [false, true].map(|outcome| self.lanes_where(test, &condition, outcome));
        self.code.branch(&condition, &labels[1], &labels[0]);
        self.arms(&labels, masks.into(), arms, false);
    }

    pub fn switch(
        &mut self,
        source: Source,
        arms: &[Vec<Statement>],
        falls_through: bool,
        has_impossible_default: bool,
    ) {
        let selector = self.code.value(format!("and i32 {}, 3", self.source(source)));
        let [labels @ .., impossible] = self.code.labels(["case0", "case1", "case2", "case3", "impossible"]);
        let masks = (0..arms.len()).map(|number| {
            let is_chosen = self.code.value(format!("icmp eq i32 {selector}, {number}"));
            self.narrowed_mask(source, &is_chosen)
        });
        let masks = masks.collect();
        let successors = labels.iter().chain(has_impossible_default.then_some(&impossible));
        let successors = successors.map(String::as_str).collect_vec();
        let (default, cases) = successors.split_last().expect("there are four arms");
        let cases = cases.iter().zip(0..).map(|(label, number)| format!("i32 {number}, label %{label}")).join(" ");
        self.code.leave(format!("switch i32 {selector}, label %{default} [ {cases} ]"), &successors);
        if has_impossible_default {
            self.code.begin(&impossible);
            self.code.emit("unreachable".to_owned());
        }
        self.arms(&labels, masks, arms, falls_through);
    }

    pub fn cycle(&mut self, repeats: Source, head: Option<&Head>, body: &[Statement]) {
        let outer = self.code.variables.clone();
        let [first, rest, latch, again, exit] = self.code.labels(["head", "loop", "latch", "again", "exit"]);
        let last_turn = self.code.value(format!("and i32 {}, 3", self.source(repeats)));
        let enter = |writer: &mut Self, test: fn(&Head) -> Option<Test>| match head.map(test) {
            None => writer.code.jump(&rest),
            Some(None) => writer.code.jump(&first),
            Some(Some(test)) => {
                let condition = writer.test(test);
                writer.code.branch(&condition, &first, &rest);
            }
        };
        let outer_loop = self.innermost_loop.replace([latch.clone(), exit.clone()]);
        self.code.variables.turn = "0".to_owned();
        enter(self, |head| head.on_entry);
        for (label, part, next) in
            head.map(|head| (&first, &*head.body, &rest)).into_iter().chain([(&rest, body, &latch)])
        {
            self.code.begin_cycle(label);
            if repeats.is_uniform() {
                self.code.variables.mask.clone_from(&outer.mask);
            }
            if *label == first {
                self.code.variables.arm = "1".to_owned();
            }
            self.body(part);
            self.code.jump(next);
        }
        self.code.begin(&latch);
        let turn = self.code.variables.turn.clone();
        let goes_on = self.code.value(format!("icmp ult i32 {turn}, {last_turn}"));
        self.code.variables.turn = self.code.value(format!("add i32 {turn}, 1"));
        self.code.variables.mask = self.narrowed_mask(repeats, &goes_on);
        self.code.branch(&goes_on, &again, &exit);
        self.code.begin(&again);
        enter(self, |head| head.on_repeat);
        self.code.begin(&exit);
        (self.code.variables.turn, self.code.variables.mask, self.innermost_loop) =
            (outer.turn, outer.mask, outer_loop);
    }

    pub fn jump(&mut self, jump: Jump, test: Test) {
        let target = match (jump, &self.innermost_loop) {
            (Jump::Continue, Some([latch, _])) => latch.clone(),
            (Jump::Break, Some([_, exit])) => exit.clone(),
            _ => "done".to_owned(),
        };
        let (condition, [stay]) = (self.test(test), self.code.labels(["stay"]));
        self.code.branch(&condition, &target, &stay);
        self.code.begin(&stay);
    }

    /// Writes instructions that only the threads which pass a test execute.
    pub fn only_if(&mut self, test: Test, write: impl FnOnce(&mut Self)) {
        let (condition, [then, join]) = (self.test(test), self.code.labels(["then", "join"]));
        self.code.branch(&condition, &then, &join);
        self.code.begin(&then);
        write(self);
        self.code.jump(&join);
        self.code.begin(&join);
    }

    /// The check fails if `x` is below the difference between two ways to find the lane, which is zero.
    pub fn check(&mut self, failure: Failure) {
        let lane = self.intrinsic("i32", "nvvm.read.ptx.sreg.laneid", &[]);
        let (lane, x) = (self.code.value(lane), self.code.variables.x.clone());
        let zero = self.code.value(format!("xor i32 {lane}, %lane"));
        let (fails, [fail, pass]) =
            (self.code.value(format!("icmp ult i32 {x}, {zero}")), self.code.labels(["fail", "pass"]));
        self.code.branch(&fails, &fail, &pass);
        self.code.begin(&fail);
        let last_words = match failure {
            Failure::Trap => self.intrinsic("void", "trap", &[]),
            Failure::Unreachable => {
                format!("store volatile i32 {LANES}, {}, align 4", self.out_word(RECORDS, "%thread"))
            }
            Failure::Call => {
                let (name, trap) = (format!("@{}_fail", self.symbol), self.intrinsic("void", "trap", &[]));
                self.globals
                    .insert(format!("define internal void {name}() noinline noreturn {{\n{trap}\nunreachable\n}}"));
                format!("call void {name}()")
            }
        };
        self.code.emit(last_words);
        self.code.emit("unreachable".to_owned());
        self.code.begin(&pass);
    }
}
