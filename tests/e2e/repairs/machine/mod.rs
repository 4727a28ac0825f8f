//! Runs one thread of a PTX program on the host, so that tests check what the emitted code computes.
//! An instruction that it does not know, and an access that is out of bounds or misaligned, fail the test.

mod arithmetic;
mod parse;

use std::collections::HashMap;

use arithmetic::{compute, extend, mask};
use parse::{Function, Instruction, Operand, width};

/// Every state space. The high half of an address picks an allocation, and the low half is an offset into it.
#[derive(Default)]
pub struct Memory(Vec<Vec<u8>>);

impl Memory {
    fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        self.0.push(bytes);
        (self.0.len() as u64) << 32
    }

    fn allocation(&mut self, address: u64) -> &mut Vec<u8> {
        &mut self.0[(address >> 32) as usize - 1]
    }

    fn at(&mut self, address: u64, bits: u32) -> &mut [u8] {
        let (offset, size) = (address as u32 as usize, bits as usize / 8);
        assert_eq!(offset % size, 0, "misaligned access");
        self.allocation(address).get_mut(offset..offset + size).expect("access out of bounds")
    }

    fn load(&mut self, address: u64, bits: u32) -> u128 {
        self.at(address, bits).iter().rev().fold(0, |value, byte| value << 8 | u128::from(*byte))
    }

    fn store(&mut self, address: u64, bits: u32, value: u128) {
        self.at(address, bits).copy_from_slice(&value.to_le_bytes()[..bits as usize / 8]);
    }
}

pub struct Machine {
    functions: HashMap<String, Function>,
    memory: Memory,
    buffer: u64,
}

impl Machine {
    pub fn new(ptx: &str) -> Self {
        let mut memory = Memory::default();
        let functions = parse::functions(ptx, &mut memory);
        Self { functions, buffer: memory.allocate(Vec::new()), memory }
    }

    /// Runs a kernel whose first parameter points to `buffer`. A second parameter is read from the start of `argument`.
    pub fn launch(&mut self, kernel: &str, buffer: &mut Vec<u8>, argument: &[u8]) {
        let slots = &self.functions[kernel].slots;
        self.memory.store(slots[0], 64, self.buffer.into());
        if let Some(&slot) = slots.get(1) {
            self.memory.allocation(slot).iter_mut().zip(argument).for_each(|(to, from)| *to = *from);
        }
        std::mem::swap(self.memory.allocation(self.buffer), buffer);
        Thread::run(&self.functions, &mut self.memory, kernel);
        std::mem::swap(self.memory.allocation(self.buffer), buffer);
    }
}

struct Thread<'a> {
    functions: &'a HashMap<String, Function>,
    memory: &'a mut Memory,
    registers: Vec<u128>,
    carry: bool,
}

impl<'a> Thread<'a> {
    fn run(functions: &'a HashMap<String, Function>, memory: &'a mut Memory, name: &str) {
        let function = &functions[name];
        let mut thread =
            Self { functions, memory, registers: vec![0xdead_beef_dead_beef; function.registers], carry: false };
        let mut next = 0;
        for _ in 0..1_000_000 {
            let instruction = &function.code[next];
            next += 1;
            if instruction.guard.as_ref().is_some_and(|(predicate, wanted)| thread.read(predicate) != *wanted) {
                continue;
            }
            match (instruction.opcode[0].as_str(), &instruction.operands[..]) {
                ("ret", _) => return,
                ("bra", [Operand::Name(label)]) => next = function.labels[label],
                _ => thread.execute(instruction),
            }
        }
        panic!("{name} does not end");
    }

    fn read(&self, operand: &Operand) -> u128 {
        match operand {
            Operand::Register { index, .. } => self.registers[*index],
            Operand::Constant(value) => *value,
            Operand::Address(base, offset) => self.read(base).wrapping_add(*offset as u128),
            _ => panic!("{operand:?} has no value"),
        }
    }

    fn write(&mut self, operand: &Operand, value: u128) {
        match operand {
            Operand::Register { index, bits } => self.registers[*index] = value & mask(*bits),
            Operand::Name(sink) if sink == "_" => {}
            Operand::List(predicates) => {
                predicates.iter().enumerate().for_each(|(lane, to)| self.write(to, value >> (16 * lane)));
            }
            _ => panic!("{operand:?} is not a register"),
        }
    }

    fn execute(&mut self, Instruction { opcode, operands, .. }: &Instruction) {
        let kind = opcode[opcode.len() - 1].as_str();
        let bits = width(kind).unwrap_or(0);
        match (opcode[0].as_str(), &operands[..]) {
            ("fence" | "membar", _) => {}
            ("call", _) => self.call(operands),
            ("mov", [Operand::List(parts), whole]) => {
                let (value, step) = (self.read(whole), bits as usize / parts.len());
                parts.iter().enumerate().for_each(|(n, part)| self.write(part, value >> (n * step)));
            }
            ("mov", [whole, Operand::List(parts)]) => {
                let step = bits / parts.len() as u32;
                self.write(
                    whole,
                    parts.iter().rev().fold(0, |value, part| value << step | self.read(part) & mask(step)),
                );
            }
            ("ld", [registers, address]) => {
                for (register, address) in self.elements(registers, address, bits) {
                    let value = self.memory.load(address, bits);
                    self.write(register, extend(value, kind));
                }
            }
            ("st", [address, registers]) => {
                for (register, address) in self.elements(registers, address, bits) {
                    self.memory.store(address, bits, self.read(register));
                }
            }
            ("atom", [result, address, values @ ..]) => {
                let address = self.read(address) as u64;
                let (old, value) = (self.memory.load(address, bits), self.read(&values[0]) & mask(bits));
                let operation = opcode.iter().rposition(|part| part != kind && part != "noftz").unwrap();
                let new = match opcode[operation].as_str() {
                    "cas" if old == value => self.read(&values[1]),
                    "cas" => old,
                    "exch" => value,
                    "inc" => {
                        if old >= value {
                            0
                        } else {
                            old + 1
                        }
                    }
                    "dec" => {
                        if old == 0 || old > value {
                            value
                        } else {
                            old - 1
                        }
                    }
                    _ => compute(&opcode[operation..], &[old, value], &mut false),
                };
                self.memory.store(address, bits, new);
                self.write(result, old);
            }
            (_, [result, inputs @ ..]) => {
                let mut values = [0; 4];
                values.iter_mut().zip(inputs).for_each(|(value, input)| *value = self.read(input));
                let value = compute(opcode, &values[..inputs.len()], &mut self.carry);
                self.write(result, value);
            }
            _ => panic!("unknown instruction {opcode:?}"),
        }
    }

    /// The registers of a load or store, each with its address.
    fn elements<'o>(&mut self, registers: &'o Operand, address: &Operand, bits: u32) -> Vec<(&'o Operand, u64)> {
        let registers = if let Operand::List(list) = registers { list } else { std::slice::from_ref(registers) };
        let address = self.read(address) as u64;
        self.memory.at(address, bits * registers.len() as u32);
        registers.iter().zip((address..).step_by(bits as usize / 8)).collect()
    }

    fn call(&mut self, operands: &[Operand]) {
        let (mut callee, mut ours) = ("", Vec::new());
        for operand in operands {
            match operand {
                Operand::Name(name) => callee = name,
                Operand::List(slots) => ours.extend(slots.iter().map(|slot| self.read(slot) as u64)),
                _ => panic!("indirect call"),
            }
        }
        let slots = ours.iter().zip(&self.functions[callee].slots);
        let copy = |memory: &mut Memory, from, to| {
            let bytes = memory.allocation(from).clone();
            memory.allocation(to).copy_from_slice(&bytes);
        };
        slots.clone().for_each(|(ours, theirs)| copy(self.memory, *ours, *theirs));
        Thread::run(self.functions, self.memory, callee);
        slots.for_each(|(ours, theirs)| copy(self.memory, *theirs, *ours));
    }
}
