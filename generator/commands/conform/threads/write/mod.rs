//! Writes a threaded program as IR that LLVM 15 and all later ones read.

mod control;
mod operations;

use super::function::{Function, Variables};
use super::statement::{self, Comparison, Source, Statement, Test};
use super::{LANES, RESULTS, SPREAD, THREADS, Threaded};
use indexmap::IndexSet;
use itertools::Itertools;

const ALL_LANES: &str = "-1";

impl Threaded {
    /// Returns the kernel's text, and adds what it needs to `globals`.
    pub fn write(&self, symbol: &str, globals: &mut IndexSet<String>) -> String {
        let mut writer = Writer::new(symbol, globals, ALL_LANES);
        if self.live < THREADS {
            let test = Test(Source::Thread, Comparison::Below(self.live));
            let is_live = writer.test(test);
            writer.code.variables.mask = writer.lanes_where(test, &is_live, true);
            writer.code.branch(&is_live, "live", "idle");
            writer.code.begin("idle");
            writer.code.emit("ret void".to_owned());
            writer.code.begin("live");
        }
        writer.live = self.live;
        writer.code.define("%u", "load i32, ptr %in, align 4");
        writer.code.define("%in.salt", "getelementptr i32, ptr %in, i32 1");
        writer.code.define("%salt", "load i32, ptr %in.salt, align 4");
        writer.code.variables.x = writer.scrambled("%thread", "%salt");
        let Variables { x, u, .. } = writer.function_body(&self.body);
        let (result, slot) = (writer.code.value(format!("xor i32 {x}, {u}")), writer.out_word(RESULTS, "%thread"));
        format!(
            "define ptx_kernel void @{symbol}(ptr %in, ptr %out) \"nvvm.reqntid\"=\"{THREADS}\" {{\n{}\n}}",
            writer.finish(format!("store i32 {result}, {slot}, align 4\nret void"))
        )
    }
}

/// Writes the kernel or one of its helpers.
struct Writer<'a> {
    symbol: &'a str,
    globals: &'a mut IndexSet<String>,
    code: Function,
    live: u32,
    /// The latch and the exit of the innermost loop.
    innermost_loop: Option<[String; 2]>,
}

impl<'a> Writer<'a> {
    fn new(symbol: &'a str, globals: &'a mut IndexSet<String>, mask: &str) -> Self {
        let [x, u, arm, turn, mask] = ["%x", "%u", "0", "0", mask].map(str::to_owned);
        let code = Function::new(Variables { x, u, arm, turn, mask });
        let mut writer = Self { symbol, globals, code, live: THREADS, innermost_loop: None };
        let thread = writer.intrinsic("i32", "nvvm.read.ptx.sreg.tid.x", &[]);
        writer.code.define("%thread", &thread);
        writer.code.define("%lane", &format!("urem i32 %thread, {LANES}"));
        writer.code.define("%warp", &format!("udiv i32 %thread, {LANES}"));
        writer
    }

    /// Writes the statements and starts the block that returns. Returns the variables there.
    fn function_body(&mut self, body: &[Statement]) -> Variables {
        self.body(body);
        self.code.jump("done");
        self.code.begin("done");
        self.code.variables.clone()
    }

    fn finish(mut self, end: String) -> String {
        end.lines().for_each(|line| self.code.emit(line.to_owned()));
        self.code.finish()
    }

    fn body(&mut self, body: &[Statement]) {
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn call(&mut self, attributes: &str, body: &[Statement]) {
        let [name] = self.code.labels(["helper"]).map(|label| label.replace('.', "_"));
        let Variables { x, u, mask, .. } = self.code.variables.clone();
        // Passing the mask would compute it, which is only defined where a warp operation may stand.
        let mask = if statement::all(body).into_iter().any(Statement::needs_mask) { &mask } else { "0" };
        let name = format!("{}_{name}", self.symbol);
        let mut helper = Writer { live: self.live, ..Writer::new(&name, self.globals, "%mask") };
        let end = helper.function_body(body);
        let first = helper.code.value(format!("insertvalue [2 x i32] poison, i32 {}, 0", end.x));
        let both = helper.code.value(format!("insertvalue [2 x i32] {first}, i32 {}, 1", end.u));
        let text = helper.finish(format!("ret [2 x i32] {both}"));
        self.globals.insert(format!(
            "define internal [2 x i32] @{name}(ptr %out, i32 %x, i32 %u, i32 %mask) {attributes}{{\n{text}\n}}"
        ));
        let both = self.code.effect(format!("call [2 x i32] @{name}(ptr %out, i32 {x}, i32 {u}, i32 {mask})"));
        self.code.variables.x = self.code.value(format!("extractvalue [2 x i32] {both}, 0"));
        self.code.variables.u = self.code.value(format!("extractvalue [2 x i32] {both}, 1"));
    }

    /// Declares an intrinsic, and returns a call of it. Each argument is a type and a value.
    fn intrinsic(&mut self, result: &str, name: &str, arguments: &[(&str, &str)]) -> String {
        self.globals.insert(format!("declare {result} @llvm.{name}({})", arguments.iter().map(|it| it.0).format(", ")));
        let arguments = arguments.iter().map(|(ty, value)| format!("{ty} {value}"));
        format!("call {result} @llvm.{name}({})", arguments.format(", "))
    }

    /// The typed address of a word of an array in `%out`.
    fn out_word(&mut self, array: u32, index: &str) -> String {
        let start = self.code.value(format!("getelementptr i32, ptr %out, i32 {array}"));
        format!("ptr {}", self.code.value(format!("getelementptr i32, ptr {start}, i32 {index}")))
    }

    fn scrambled(&mut self, value: &str, number: &str) -> String {
        let sum = self.code.value(format!("add i32 {value}, {number}"));
        let product = self.code.value(format!("mul i32 {sum}, {SPREAD}"));
        let high = self.code.value(format!("lshr i32 {product}, 15"));
        self.code.value(format!("xor i32 {product}, {high}"))
    }

    fn source(&self, source: Source) -> String {
        let Variables { x, u, arm, turn, .. } = &self.code.variables;
        match source {
            Source::Constant(number) => return number.to_string(),
            Source::Uniform => u,
            Source::Turn => turn,
            Source::Warp => "%warp",
            Source::Lane => "%lane",
            Source::Thread => "%thread",
            Source::Data => x,
            Source::Arm => arm,
        }
        .to_owned()
    }

    fn test(&mut self, Test(source, comparison): Test) -> String {
        let value = self.source(source);
        let instruction = match comparison {
            Comparison::Equal(number) => format!("icmp eq i32 {value}, {number}"),
            Comparison::Below(number) => format!("icmp ult i32 {value}, {number}"),
            Comparison::HasBits(bits) => {
                format!("icmp ne i32 {}, 0", self.code.value(format!("and i32 {value}, {bits}")))
            }
        };
        self.code.value(instruction)
    }

    /// The mask for the lanes in which a condition that depends on `source` holds. It is a ballot, if lanes can differ.
    fn narrowed_mask(&mut self, source: Source, condition: &str) -> String {
        let mask = self.code.variables.mask.clone();
        if source.is_uniform() || source == Source::Warp {
            return mask;
        }
        let ballot = self.intrinsic("i32", "nvvm.vote.ballot.sync", &[("i32", &mask), ("i1", condition)]);
        self.code.value(ballot)
    }

    /// The mask for the lanes in which a test, whose result is `condition`, has this outcome. It is a constant if it can be.
    fn lanes_where(&mut self, Test(source, comparison): Test, condition: &str, outcome: bool) -> String {
        if let (Source::Lane, Ok(mask)) = (source, self.code.variables.mask.parse::<i32>()) {
            let lanes = (0..LANES).filter(|lane| comparison.holds(*lane) == outcome);
            return (mask & lanes.fold(0, |lanes, lane| lanes | 1 << lane)).to_string();
        }
        let condition =
            if outcome { condition.to_owned() } else { self.code.value(format!("xor i1 {condition}, true")) };
        self.narrowed_mask(source, &condition)
    }
}
