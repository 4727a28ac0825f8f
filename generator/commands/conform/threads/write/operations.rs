//! Writes each statement's instructions.

use super::{ALL_LANES, Writer};
use crate::commands::conform::threads::function::Variables;
use crate::commands::conform::threads::statement::{
    Barrier, Comparison, Memory, Shuffle, Source, Statement, Strength, Tally, Test, Update,
};
use crate::commands::conform::threads::{CELLS, LANES, RECORDS, THREADS, TOTALS};

/// The name of an update in `atomicrmw`, and in the intrinsics of `redux`.
fn name_of(update: Update) -> &'static str {
    match update {
        Update::Add => "add",
        Update::Xor => "xor",
        Update::Or => "or",
        Update::UnsignedMax => "umax",
        Update::SignedMin => "min",
    }
}

fn spelt(Strength { ordering, scope }: Strength) -> String {
    scope.map_or(ordering.to_owned(), |scope| format!("syncscope(\"{scope}\") {ordering}"))
}

impl Writer<'_> {
    pub fn statement(&mut self, statement: &Statement) {
        let Variables { x, u, mask, .. } = self.code.variables.clone();
        match *statement {
            Statement::Mix(number) => self.code.variables.x = self.scrambled(&x, &number.to_string()),
            Statement::MixUniform(number) => self.code.variables.u = self.scrambled(&u, &number.to_string()),
            Statement::Record { is_volatile } => {
                let (record, volatile) =
                    (self.out_word(RECORDS, "%thread"), if is_volatile { "volatile " } else { "" });
                self.code.emit(format!("store {volatile}i32 {x}, {record}, align 4"));
            }
            Statement::OwnAtomic(update, strength) => {
                let record = self.out_word(RECORDS, "%thread");
                let old = self.atomic(update, &record, strength);
                self.code.variables.x = self.code.value(format!("add i32 {x}, {old}"));
            }
            Statement::Atomic(update, strength) => {
                let total = self.out_word(TOTALS, &(update as u32).to_string());
                self.atomic(update, &total, strength);
            }
            Statement::Fence(strength) => self.code.emit(format!("fence {}", spelt(strength))),
            Statement::Check(failure) => self.check(failure),

            Statement::Barrier(barrier) => self.barrier(barrier),
            Statement::BarrierTally(tally, test) => {
                let condition = self.test(test);
                let flag = self.code.value(format!("zext i1 {condition} to i32"));
                let name = format!("nvvm.barrier0.{}", ["and", "or", "popc"][tally as usize]);
                let call = self.intrinsic("i32", &name, &[("i32", &flag)]);
                self.add_to_uniform(call);
            }
            Statement::Exchange(memory, barrier, distance) => {
                let far = self.code.value(format!("add i32 %thread, {distance}"));
                let other = self.code.value(format!("urem i32 {far}, {}", self.live));
                self.exchange(memory, &other, |writer| writer.barrier(barrier));
            }
            Statement::Broadcast(memory, barrier, atomic) => {
                let (cell, is_first) = (self.cell(memory, "0"), Test(Source::Thread, Comparison::Equal(0)));
                self.only_if(is_first, |writer| writer.code.emit(format!("store i32 {x}, {cell}, align 4")));
                self.barrier(barrier);
                if let Some((test, update, strength)) = atomic {
                    self.only_if(test, |writer| drop(writer.atomic(update, &cell, strength)));
                    self.barrier(barrier);
                }
                self.add_to_uniform(format!("load i32, {cell}, align 4"));
                self.barrier(barrier);
            }

            Statement::WarpBarrier => self.warp_barrier(),
            Statement::Shuffle(shuffle, distance) => {
                let (operand, name) =
                    (self.shuffle_operand(shuffle, distance), ["idx", "up", "down", "bfly"][shuffle as usize]);
                let clamp = if shuffle == Shuffle::Up { "0" } else { "31" };
                let arguments = [&*mask, &x, &operand, clamp].map(|value| ("i32", value));
                let call = self.intrinsic("i32", &format!("nvvm.shfl.sync.{name}.i32"), &arguments);
                self.add(call);
            }
            Statement::Vote(tally, test) => {
                let (condition, ty) = (self.test(test), if tally == Tally::Each { "i32" } else { "i1" });
                let name = format!("nvvm.vote.{}.sync", ["all", "any", "ballot"][tally as usize]);
                let mut result = self.intrinsic(ty, &name, &[("i32", &mask), ("i1", &condition)]);
                if tally != Tally::Each {
                    result = format!("zext i1 {} to i32", self.code.effect(result));
                }
                self.add(result);
            }
            Statement::Match => {
                let key = self.code.value(format!("and i32 {x}, 3"));
                let call = self.intrinsic("i32", "nvvm.match.any.sync.i32", &[("i32", &mask), ("i32", &key)]);
                self.add(call);
            }
            Statement::Redux(update) => {
                let name = format!("nvvm.redux.sync.{}", name_of(update));
                let call = self.intrinsic("i32", &name, &[("i32", &x), ("i32", &mask)]);
                self.add(call);
            }
            Statement::ActiveMask => {
                let active = self.code.effect(r#"call i32 asm sideeffect "activemask.b32 $0;", "=r"()"#.to_owned());
                let others = self.code.value(format!("xor i32 {mask}, -1"));
                self.add(format!("and i32 {active}, {others}"));
            }
            Statement::WarpExchange(memory, distance) => {
                let distance = self.shuffle_operand(Shuffle::Butterfly, distance);
                let other = self.code.value(format!("xor i32 %thread, {distance}"));
                self.exchange(memory, &other, Self::warp_barrier);
            }

            Statement::If(test, ref arms) => self.branch(test, arms),
            Statement::Switch { source, ref arms, falls_through, has_impossible_default } => {
                self.switch(source, arms, falls_through, has_impossible_default);
            }
            Statement::Loop { repeats, ref head, ref body } => self.cycle(repeats, head.as_ref(), body),
            Statement::Call { is_inlinable, is_marked_convergent, ref body } => {
                let inlining = if is_inlinable { "" } else { "noinline " };
                self.call(&format!("{inlining}{}", if is_marked_convergent { "convergent " } else { "" }), body);
            }
            Statement::Jump(jump, test) => self.jump(jump, test),
        }
    }

    /// Adds the result of an instruction to `x`.
    fn add(&mut self, instruction: String) {
        let addend = self.code.effect(instruction);
        self.code.variables.x = self.code.value(format!("add i32 {}, {addend}", self.code.variables.x));
    }

    fn add_to_uniform(&mut self, instruction: String) {
        let addend = self.code.effect(instruction);
        self.code.variables.u = self.code.value(format!("add i32 {}, {addend}", self.code.variables.u));
    }

    fn atomic(&mut self, update: Update, address: &str, strength: Strength) -> String {
        let (name, x) = (name_of(update), &self.code.variables.x);
        self.code.effect(format!("atomicrmw {name} {address}, i32 {x} {}, align 4", spelt(strength)))
    }

    fn barrier(&mut self, barrier: Barrier) {
        let call = match barrier {
            Barrier::Aligned => self.intrinsic("void", "nvvm.barrier0", &[]),
            Barrier::Numbered => self.intrinsic("void", "nvvm.bar.sync", &[("i32", "1")]),
            Barrier::Unaligned => self.intrinsic("void", "nvvm.barrier.sync", &[("i32", "2")]),
            Barrier::Inline => r#"call void asm sideeffect "bar.sync 0;", "~{memory}"()"#.to_owned(),
        };
        self.code.emit(call);
    }

    fn warp_barrier(&mut self) {
        let mask = self.code.variables.mask.clone();
        let call = self.intrinsic("void", "nvvm.bar.warp.sync", &[("i32", &mask)]);
        self.code.emit(call);
    }

    /// The typed address of a thread's cell. Each function has shared cells of its own.
    fn cell(&mut self, memory: Memory, thread: &str) -> String {
        if memory == Memory::Global {
            return self.out_word(CELLS, thread);
        }
        let cells = format!("@{}_cells", self.symbol);
        self.globals.insert(format!("{cells} = internal addrspace(3) global [{THREADS} x i32] undef, align 4"));
        let cell = self.code.value(format!("getelementptr i32, ptr addrspace(3) {cells}, i32 {thread}"));
        format!("ptr addrspace(3) {cell}")
    }

    fn exchange(&mut self, memory: Memory, other: &str, wait: impl Fn(&mut Self)) {
        let (own, others) = (self.cell(memory, "%thread"), self.cell(memory, other));
        self.code.emit(format!("store i32 {}, {own}, align 4", self.code.variables.x));
        wait(self);
        self.add(format!("load i32, {others}, align 4"));
        wait(self);
    }

    /// The distance of a shuffle, or the one that makes a lane read itself if its source is not in the mask.
    fn shuffle_operand(&mut self, shuffle: Shuffle, distance: u32) -> String {
        let mask = self.code.variables.mask.clone();
        let (source, itself) = match shuffle {
            _ if mask == ALL_LANES => return distance.to_string(),
            Shuffle::Index => (distance.to_string(), "%lane"),
            Shuffle::Up => (self.code.value(format!("sub i32 %lane, {distance}")), "0"),
            Shuffle::Down => (self.code.value(format!("add i32 %lane, {distance}")), "0"),
            Shuffle::Butterfly => (self.code.value(format!("xor i32 %lane, {distance}")), "0"),
        };
        let source = self.code.value(format!("urem i32 {source}, {LANES}"));
        let shifted = self.code.value(format!("lshr i32 {mask}, {source}"));
        let takes_part = self.code.value(format!("trunc i32 {shifted} to i1"));
        self.code.value(format!("select i1 {takes_part}, i32 {distance}, i32 {itself}"))
    }
}
