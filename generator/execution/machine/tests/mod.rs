//! Small functions on the machine. Expected values are from the ISA, or from a GPU where that is said.

mod alone;
mod gpu;
mod heap;
mod instructions;
mod launch;
mod matrices;
mod parallel;
mod sanitizers;

use super::*;
use crate::languages::consistency::Consistency;
use std::rc::Rc;

/// Registers for the body of a test.
const REGISTERS: &str = ".reg .pred %p<4>; .reg .b16 %h<8>; .reg .b32 %r<16>; .reg .b64 %d<8>; .reg .b128 %q<4>;";

/// Writes down each event, and answers 7 to everything.
#[derive(Default)]
struct Log(Vec<String>);

impl Environment for Log {
    fn special_register(&mut self, name: &str) -> Word {
        self.0.push(format!("%{name}"));
        Word::exact(7)
    }

    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        let operands = Vec::from_iter(operands.iter().map(|word| word.bits));
        self.0.push(format!("{opacity:?} {name} {operands:x?} -> {}", results.len()));
        results.fill(Word::exact(7));
        name != "abort"
    }

    fn access(&mut self, access: Access, _: u64, size: usize, _: Consistency) {
        self.0.push(format!("{access:?} {size}"));
    }

    fn fence(&mut self, _: Consistency) {
        self.0.push("fence".into());
    }

    fn guessed(&mut self) {
        self.0.push("guessed".into());
    }
}

/// Runs the module's `f`.
fn run_module(ptx: &str) -> (Result<Word, Stop>, Vec<String>) {
    let program = PtxProgram::load(ptx, |_| None);
    let variables = program.variables().iter().map(|variable| variable.object.clone()).collect();
    let (mut memory, mut log) = (Memory::new(Rc::new(variables), 1 << 20, Rc::new(|_| 0)), Log::default());
    let result = program.run_alone("f", &[], &mut memory, &mut log, &mut 10_000);
    (result.map(|bytes| Word::from_bytes(&bytes[..bytes.len().min(8)])), log.0)
}

/// A module whose `f` returns what the body leaves in the first register of a class: `%p0`, `%h0`, `%r0` or `%d0`.
fn module(declarations: &str, body: &str) -> String {
    let widenings = [("%d0", "mov.b64"), ("%r0", "cvt.u64.u32"), ("%h0", "cvt.u64.u16")];
    let result = match widenings.iter().find(|(register, _)| body.contains(register)) {
        Some((register, opcode)) => format!("{opcode} %d7, {register};"),
        None => "selp.b64 %d7, 1, 0, %p0;".into(),
    };
    format!(
        "{declarations}\n.func (.param .b64 out) f() {{ {REGISTERS}\n{body};\n{result} st.param.b64 [out], %d7; ret; }}"
    )
}

fn run(declarations: &str, body: &str) -> Result<Word, Stop> {
    run_module(&module(declarations, body)).0
}

#[track_caller]
fn check(cases: &[(&str, u64)]) {
    for (body, expected) in cases {
        assert_eq!(run("", body), Ok(Word::exact(*expected)), "{body}");
    }
}
