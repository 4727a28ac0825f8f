//! Decodes a function's statements into [`Code`].

mod arithmetic;
mod control;
mod external;
mod floats;
mod memory;
mod operands;
mod ptxas;
mod scope;
mod video;

use super::code::{Code, Instruction, Op, Operand};
use super::integer::IntegerKind;
use super::literal::comma_separated;
use super::modifiers::Modifiers;
use super::program::{Header, PtxProgram, span};
use super::value::Word;
use crate::languages::ptx::{self, Statement};
pub use memory::MOST_BYTES;
use rustc_hash::{FxHashMap, FxHashSet};
use scope::Scope;
use smallvec::SmallVec;
use std::ops::Range;

/// The tokens of one operand.
type Tokens<'t> = &'t [&'t str];

struct Decoder<'t> {
    program: &'t PtxProgram,
    code: Code,
    /// The open scopes, outermost first.
    scopes: Vec<Scope<'t>>,
    constants: FxHashMap<u64, u32>,
    /// The program's variable that the next static declaration stands for.
    next_variable: usize,
    /// The slot of the carry flag, `CC.CF`.
    carry: Operand,
    /// The slots whose last writer was `abs.s16` or `neg.s16`.
    negations: FxHashMap<u32, IntegerKind>,
    /// The 16-bit registers that were set to zero since the last label. ptxas turns a `sub` from one of them into a
    /// `neg`.
    zeros: FxHashSet<u32>,
    /// The guard of the current statement, which applies to each instruction that it is decoded into.
    guard: Option<Operand>,
    source: Range<usize>,
}

/// Decodes a function, or returns `None` if its header or its nesting cannot be read. An unreadable instruction stops
/// only the threads that reach it.
pub fn function(program: &PtxProgram, source: Range<usize>, first_variable: usize) -> Option<Code> {
    let module = ptx::Listing::parse(&program.text[source]);
    let function = module.functions().next()?;
    let header = Header::parse(&function.header)?;
    let code = Code {
        is_kernel: header.is_kernel,
        instructions: Vec::with_capacity(function.body.len()),
        labels: Vec::new(),
        slots: vec![Word::garbage(0)],
        frame_addresses: Vec::new(),
        shared_addresses: Vec::new(),
        frame_size: 0,
        frame_align: 1,
        parameters: Vec::new(),
        results: Vec::new(),
        meeting_points: Default::default(),
    };
    let mut decoder = Decoder {
        program,
        code,
        scopes: vec![Scope::default()],
        constants: FxHashMap::default(),
        next_variable: first_variable,
        carry: Operand { slot: 0, width: 1, is_negated: false },
        negations: FxHashMap::default(),
        zeros: FxHashSet::default(),
        guard: None,
        source: 0..0,
    };
    decoder.declare_header(&header)?;
    decoder.body(&function.body)?;
    Some(decoder.code)
}

impl<'t> Decoder<'t> {
    fn body(&mut self, body: &'t [Statement<'t>]) -> Option<()> {
        let mut scopes = self.scopes_with_labels(body)?.into_iter();
        self.open(scopes.next()?);
        for statement in body {
            match statement {
                Statement::Open => self.open(scopes.next()?),
                Statement::Close => self.close(),
                Statement::Label(name) => {
                    let label = self.label(name)?.index;
                    self.code.labels[label] = self.code.instructions.len();
                    self.zeros.clear();
                }
                Statement::Directive(tokens) => self.declare(tokens),
                Statement::Instruction(instruction) => self.instruction(instruction),
            }
        }
        Some(())
    }

    fn instruction(&mut self, ptx::Instruction { guard, opcode, operands }: &'t ptx::Instruction<'t>) {
        let text = &self.program.text;
        self.source = span(text, opcode).start..span(text, operands.last().unwrap_or(opcode)).end;
        let predicate = guard.get(1..).map(|tokens| self.predicate(tokens));
        self.guard = predicate.flatten();
        let (operands, start) =
            (SmallVec::<[Tokens; 6]>::from_iter(comma_separated(operands)), self.code.instructions.len());
        if predicate != Some(None) {
            for decode in [Self::modelled, Self::external] {
                if decode(self, opcode, &operands).is_some() {
                    return;
                }
                self.code.instructions.truncate(start);
            }
        }
        self.emit(Op::Unsupported, &[], &[]);
    }

    fn modelled(&mut self, opcode: &'t str, operands: &[Tokens<'t>]) -> Option<()> {
        let (mnemonic, mut modifiers) = Modifiers::of(opcode);
        let decode = match mnemonic {
            "mov" => Self::mov,
            "cvt" => Self::cvt,
            "setp" | "set" => Self::comparison,
            "selp" | "slct" | "testp" | "copysign" => Self::selection,
            _ if video::operation(mnemonic).is_some() => Self::video,
            _ if memory::MNEMONICS.contains(&mnemonic) => Self::memory,
            _ if control::MNEMONICS.contains(&mnemonic) => Self::control,
            _ => Self::arithmetic,
        };
        decode(self, mnemonic, &mut modifiers, operands).filter(|()| modifiers.is_empty())
    }

    fn emit(&mut self, op: Op, outputs: &[Operand], inputs: &[Operand]) {
        let (guard, source, inputs) = (self.guard, self.source.clone(), self.after_negation(&op, outputs, inputs));
        self.code.instructions.push(Instruction { guard, op, outputs: outputs.into(), inputs, source });
    }

    /// Emits one step of an instruction that is decoded into several, and returns its result.
    fn step(&mut self, op: Op, width: u32, inputs: &[Operand]) -> Operand {
        let result = self.temporary(width);
        self.emit(op, &[result], inputs);
        result
    }
}
