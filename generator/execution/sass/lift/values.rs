//! Takes an instruction's operands, and builds the PTX instructions that compute with them.

use super::{Lifter, label};
use crate::execution::sass::listing::INSTRUCTION_SIZE;
use crate::execution::sass::operand::{File, Kind, Operand};
use std::fmt::Write;

/// The text of a PTX operand.
pub type Value = String;

pub const ZERO: &str = "0";
pub const TRUE: &str = "1";

/// The registers of the lifted code. `%t` and those after it hold what one instruction computes on its way.
pub const REGISTERS: &str = ".reg .b32 %R<256>, %UR<256>, %B<16>, %t<256>, %target, %reduced, %gathered;
.reg .pred %P<8>, %UP<8>, %p<256>;
.reg .b16 %h<256>;
.reg .b64 %w<256>;";

/// The width of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Truth,
    Half,
    Word,
    Wide,
}

/// One PTX instruction.
pub struct Step {
    condition: Option<Value>,
    opcode: String,
    operands: Vec<Value>,
}

impl Width {
    pub fn of(bits: u32) -> Self {
        match bits {
            64 => Self::Wide,
            _ => Self::Word,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Truth => 1,
            Self::Half => 16,
            Self::Word => 32,
            Self::Wide => 64,
        }
    }
}

pub fn hex(number: u64) -> Value {
    if number == 0 { ZERO.into() } else { format!("{number:#x}") }
}

pub fn braces(values: &[Value]) -> Value {
    format!("{{{}}}", values.join(", "))
}

/// The PTX name of a register, or of one of those that follow it.
fn register(file: File, number: Option<u32>, index: u32) -> Option<Value> {
    Some(format!("%{file}{}", number? + index))
}

impl<'a> Lifter<'a> {
    pub fn take(&mut self) -> Option<Operand<'a>> {
        self.operands.pop_front()
    }

    pub fn take_all<const N: usize>(&mut self) -> Option<[Operand<'a>; N]> {
        Vec::from_iter(self.operands.drain(..)).try_into().ok()
    }

    /// Takes the predicates that come next.
    pub fn take_predicates(&mut self) -> Vec<Operand<'a>> {
        let count = self.operands.iter().take_while(|operand| operand.is_predicate()).count();
        self.operands.drain(..count).collect()
    }

    /// Takes the operands before the next predicate.
    pub fn take_values(&mut self) -> Vec<Operand<'a>> {
        let count = self.operands.iter().take_while(|operand| !operand.is_predicate()).count();
        self.operands.drain(..count).collect()
    }

    /// Takes the modifier that is the first name of a pair, and gives the second.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.modifiers.take(|name| choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| *choice))
    }

    /// Gives `spelling` if the instruction has the modifier, and otherwise nothing.
    pub fn spell(&mut self, modifier: &str, spelling: &'static str) -> &'static str {
        if self.modifiers.flag(modifier) { spelling } else { "" }
    }

    pub fn emit(&mut self, opcode: &str, operands: &[&str]) {
        self.emit_if(None, opcode, operands);
    }

    pub fn emit_if(&mut self, condition: Option<&str>, opcode: &str, operands: &[&str]) {
        let operands = operands.iter().map(|operand| operand.to_string()).collect();
        let condition = condition.filter(|condition| *condition != TRUE).map(str::to_owned);
        if condition.as_deref() != Some(ZERO) {
            self.steps.push(Step { condition, opcode: opcode.to_owned(), operands });
        }
    }

    /// Stops the thread as unsupported. The machine knows no instruction of this name.
    pub fn unsupported(&mut self, condition: Option<&str>, what: &str) {
        self.emit_if(condition, &format!("sass.{what}"), &[]);
    }

    /// Names `N` results of the next step.
    pub fn temporaries<const N: usize>(&self, width: Width) -> [Value; N] {
        let class = match width {
            Width::Truth => 'p',
            Width::Half => 'h',
            Width::Word => 't',
            Width::Wide => 'w',
        };
        std::array::from_fn(|index| format!("%{class}{}", 4 * self.steps.len() + index))
    }

    /// Emits an instruction with one result, and gives that.
    pub fn compute(&mut self, width: Width, opcode: &str, inputs: &[&str]) -> Value {
        let [result] = self.temporaries(width);
        self.emit(opcode, &[&[result.as_str()], inputs].concat());
        result
    }

    pub fn word(&mut self, opcode: &str, inputs: &[&str]) -> Value {
        self.compute(Width::Word, opcode, inputs)
    }

    pub fn wide(&mut self, opcode: &str, inputs: &[&str]) -> Value {
        self.compute(Width::Wide, opcode, inputs)
    }

    pub fn test(&mut self, opcode: &str, inputs: &[&str]) -> Value {
        self.compute(Width::Truth, opcode, inputs)
    }

    /// Gives the two halves of a value, the lower one first.
    pub fn split(&mut self, value: &str, half: Width) -> [Value; 2] {
        let halves = self.temporaries(half);
        self.emit(&format!("mov.b{}", 2 * half.bits()), &[&braces(&halves), value]);
        halves
    }

    pub fn join(&mut self, width: Width, low: &str, high: &str) -> Value {
        self.compute(width, &format!("mov.b{}", width.bits()), &[&format!("{{{low}, {high}}}")])
    }

    /// The 32 bits that the instruction holds as its immediate.
    fn immediate(&self) -> Option<u64> {
        let code = self.module.cubin.sections.get(&*format!(".text.{}", self.section.name))?;
        let bytes = code.bytes.get((self.address - self.section.start) as usize + 4..)?.first_chunk()?;
        Some(u32::from_le_bytes(*bytes).into())
    }

    /// Reads an operand's bits, whatever its signs and its suffix say.
    pub fn bits(&mut self, operand: &Operand, width: Width) -> Option<Value> {
        Some(match (&operand.kind, width) {
            (Kind::Register(File::R | File::Uniform, None), _) => ZERO.into(),
            (&Kind::Register(file @ (File::R | File::Uniform), number), Width::Wide) => {
                self.join(width, &register(file, number, 0)?, &register(file, number, 1)?)
            }
            (&Kind::Register(file @ (File::R | File::Uniform | File::Barrier), number), _) => {
                register(file, number, 0)?
            }
            (Kind::Integer(value), Width::Wide) => hex(*value),
            (Kind::Integer(value), _) => hex(value & 0xffff_ffff),
            (Kind::Float, Width::Wide) => hex(self.immediate()? << 32),
            (Kind::Float, _) => hex(self.immediate()?),
            (Kind::Constant(bank, terms), _) => self.constant(*bank, terms, &format!("b{}", width.bits()))?,
            (Kind::Name(name), Width::Word) => self.half_of_address(name)?,
            _ => return None,
        })
    }

    /// Reads an integer, which may be negated or inverted.
    pub fn integer(&mut self, operand: &Operand, width: Width) -> Option<Value> {
        let (value, bits) = (self.bits(operand, width)?, width.bits());
        match operand {
            Operand { is_absolute: true, .. } => None,
            _ if !operand.suffix.is_empty() => None,
            Operand { is_negated: true, .. } => Some(self.compute(width, &format!("neg.s{bits}"), &[&value])),
            Operand { is_inverted: true, .. } => Some(self.compute(width, &format!("not.b{bits}"), &[&value])),
            _ => Some(value),
        }
    }

    pub fn take_word(&mut self) -> Option<Value> {
        let operand = self.take()?;
        self.integer(&operand, Width::Word)
    }

    /// Applies an operand's `-` and `|…|` to the sign bits in `signs`. The result is in a register, since PTX takes no
    /// integer literal for a float.
    pub fn with_signs(&mut self, mut value: Value, operand: &Operand, width: Width, signs: u64) -> Value {
        let bits = width.bits();
        if operand.is_absolute {
            value = self.compute(width, &format!("and.b{bits}"), &[&value, &hex(!signs)]);
        }
        if operand.is_negated {
            value = self.compute(width, &format!("xor.b{bits}"), &[&value, &hex(signs)]);
        }
        if value.starts_with('%') { value } else { self.compute(width, &format!("mov.b{bits}"), &[&value]) }
    }

    /// Reads an `f32` or an `f64`.
    pub fn float(&mut self, operand: &Operand, width: Width) -> Option<Value> {
        let value = self.bits(operand, width).filter(|_| operand.suffix.is_empty() && !operand.is_inverted)?;
        Some(self.with_signs(value, operand, width, 1 << (width.bits() - 1)))
    }

    pub fn truth(&mut self, operand: &Operand) -> Option<Value> {
        let Kind::Register(file @ (File::P | File::UniformPredicate), number) = operand.kind else { return None };
        Some(match (register(file, number, 0), operand.is_inverted) {
            (Some(name), false) => name,
            (Some(name), true) => format!("!{name}"),
            (None, false) => TRUE.into(),
            (None, true) => ZERO.into(),
        })
    }

    pub fn take_truth(&mut self) -> Option<Value> {
        let operand = self.take()?;
        self.truth(&operand)
    }

    /// Names `count` consecutive registers. `RZ` gives `absent` for each.
    pub fn registers(&self, first: &Operand, count: u32, absent: &str) -> Option<Vec<Value>> {
        let Kind::Register(file @ (File::R | File::Uniform), number) = first.kind else { return None };
        Some((0..count).map(|index| register(file, number, index).unwrap_or_else(|| absent.into())).collect())
    }

    /// Writes a result. Nothing that the instruction still has to read may be in that register.
    pub fn set(&mut self, destination: &Operand, width: Width, value: &str) -> Option<()> {
        let Kind::Register(file, number) = destination.kind else { return None };
        if destination.is_predicate() != (width == Width::Truth) || *destination != destination.bare() {
            return None;
        }
        match (register(file, number, 0), width) {
            (None, _) => {}
            (Some(low), Width::Wide) => self.emit("mov.b64", &[&braces(&[low, register(file, number, 1)?]), value]),
            (Some(name), Width::Truth) => self.emit("mov.pred", &[&name, value]),
            (Some(name), Width::Half) => self.emit("cvt.u32.u16", &[&name, value]),
            (Some(name), Width::Word) => self.emit("mov.b32", &[&name, value]),
        }
        Some(())
    }

    /// Computes the instruction's last result.
    pub fn finish(&mut self, destination: &Operand, width: Width, opcode: &str, inputs: &[&str]) -> Option<()> {
        let result = self.compute(width, opcode, inputs);
        self.set(destination, width, &result)
    }

    /// Restates an instruction that is one of PTX's on the same words, in the same order.
    pub fn unary(&mut self, opcode: &str) -> Option<()> {
        let destination = self.take()?;
        let inputs = (0..self.operands.len()).map(|_| self.take_word()).collect::<Option<Vec<_>>>()?;
        self.finish(&destination, Width::Word, opcode, &Vec::from_iter(inputs.iter().map(String::as_str)))
    }

    /// Writes out the steps of one instruction, under its guard.
    pub fn write_steps(&mut self, guard: Option<Operand>, ptx: &mut String) {
        // If the last step only moves a temporary to its destination, the step before it writes that destination
        // directly.
        if let [.., producer, Step { condition: None, opcode, operands }] = &mut self.steps[..]
            && matches!(opcode.as_str(), "mov.b32" | "mov.pred")
            && !operands[0].starts_with('{')
            && ["%t", "%p"].iter().any(|class| operands[1].starts_with(class))
            && producer.condition.is_none()
            && producer.operands.first() == operands.get(1)
        {
            producer.operands[0] = std::mem::take(&mut operands[0]);
            self.steps.pop();
        }
        if let Some(guard) = guard.filter(|guard| !guard.is_sink()) {
            let is_alone = matches!(self.steps[..], [Step { condition: None, .. }]);
            let condition = self.truth(&Operand { is_inverted: guard.is_inverted == is_alone, ..guard });
            match is_alone {
                true => self.steps[0].condition = condition,
                false => {
                    let operands = vec![label(self.address + INSTRUCTION_SIZE)];
                    self.steps.insert(0, Step { condition, opcode: "bra".into(), operands });
                }
            }
        }
        for Step { condition, opcode, operands } in self.steps.drain(..) {
            let guard = condition.map(|condition| format!("@{condition} ")).unwrap_or_default();
            let _ = write!(ptx, " {guard}{opcode} {};", operands.join(", "));
        }
    }
}
