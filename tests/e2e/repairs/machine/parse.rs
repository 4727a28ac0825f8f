//! PTX text to instructions whose names are resolved.

use std::collections::HashMap;

use super::Memory;

#[derive(Clone, Debug)]
pub enum Operand {
    Register {
        index: usize,
        bits: u32,
    },
    Constant(u128),
    List(Vec<Operand>),
    Address(Box<Operand>, i64),
    /// A label or a function.
    Name(String),
}

#[derive(Debug)]
pub struct Instruction {
    /// A predicate, and the value at which the instruction runs.
    pub guard: Option<(Operand, u128)>,
    pub opcode: Vec<String>,
    pub operands: Vec<Operand>,
}

#[derive(Default)]
pub struct Function {
    /// The addresses of the result, if there is one, and of the parameters.
    pub slots: Vec<u64>,
    pub code: Vec<Instruction>,
    pub labels: HashMap<String, usize>,
    pub registers: usize,
}

pub fn functions(ptx: &str, memory: &mut Memory) -> HashMap<String, Function> {
    let code: Vec<&str> = ptx.lines().map(|line| line.split("//").next().unwrap()).collect();
    let code = code.join("\n").replace(".entry", ".func");
    let mut functions = HashMap::new();
    for text in code.split(".func").skip(1) {
        let (header, body) = text.split_at(text.find(['{', ';']).unwrap());
        if body.starts_with(';') {
            continue;
        }
        let mut parser = Parser { memory, names: HashMap::new(), function: Function::default() };
        let parts = header.split(['(', ')', ',']).map(str::trim).filter(|part| !part.is_empty());
        let (slots, names): (Vec<&str>, Vec<&str>) = parts.partition(|part| part.starts_with(".param"));
        parser.function.slots = slots.into_iter().map(|slot| parser.allocate(slot)).collect();
        body[..body.rfind("\n}").unwrap()].split(';').for_each(|statement| parser.statement(statement));
        functions.insert(names[0].to_owned(), parser.function);
    }
    functions
}

struct Parser<'a> {
    memory: &'a mut Memory,
    names: HashMap<String, Operand>,
    function: Function,
}

/// The width of a type such as `u32` or `f16x2`.
pub fn width(name: &str) -> Option<u32> {
    match name {
        "pred" => Some(1),
        "bf16" => Some(16),
        "f16x2" | "bf16x2" => Some(32),
        _ => name.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits)),
    }
}

impl Parser<'_> {
    fn allocate(&mut self, declaration: &str) -> u64 {
        let words: Vec<&str> = declaration.split_whitespace().collect();
        let bytes = words.iter().find_map(|word| width(word.strip_prefix('.')?)).expect(declaration) as usize / 8;
        let last = words[words.len() - 1].trim_end_matches(']');
        let (name, count) = last.split_once('[').unwrap_or((last, "1"));
        let address = self.memory.allocate(vec![0xa5; bytes * count.parse::<usize>().unwrap()]);
        self.names.insert(name.to_owned(), Operand::Constant(address.into()));
        address
    }

    fn declare(&mut self, declaration: &str) {
        let (kind, names) = declaration.split_once(char::is_whitespace).unwrap();
        for name in names.split(',').map(str::trim) {
            let names = match name.trim_end_matches('>').split_once('<') {
                Some((stem, count)) => (0..count.parse().unwrap()).map(|n: u32| format!("{stem}{n}")).collect(),
                None => vec![name.to_owned()],
            };
            for name in names {
                let bits = width(&kind[1..]).expect(declaration);
                self.names.insert(name, Operand::Register { index: self.function.registers, bits });
                self.function.registers += 1;
            }
        }
    }

    fn statement(&mut self, text: &str) {
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '{' || c == '}');
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match word {
            "" | ".pragma" => {}
            ".reg" => self.declare(rest.trim()),
            ".param" | ".local" | ".shared" => drop(self.allocate(rest)),
            _ if word.ends_with(':') => {
                self.function.labels.insert(word.trim_end_matches(':').to_owned(), self.function.code.len());
                self.statement(rest);
            }
            _ if word.starts_with('@') => {
                self.statement(rest);
                let guard = (self.operand(word.trim_start_matches(['@', '!'])), u128::from(!word.contains('!')));
                self.function.code.last_mut().unwrap().guard = Some(guard);
            }
            _ => {
                let opcode = word.split('.').map(str::to_owned).collect();
                self.function.code.push(Instruction { guard: None, opcode, operands: self.operands(rest) });
            }
        }
    }

    fn operands(&self, text: &str) -> Vec<Operand> {
        let mut depth = 0;
        let at_top_level = |c: char| {
            depth += i32::from("{(".contains(c)) - i32::from("})".contains(c));
            c == ',' && depth == 0
        };
        text.split(at_top_level).map(str::trim).filter(|text| !text.is_empty()).map(|text| self.operand(text)).collect()
    }

    fn operand(&self, text: &str) -> Operand {
        if let Some(operand) = self.names.get(text) {
            operand.clone()
        } else if text.starts_with(['{', '(']) {
            Operand::List(self.operands(&text[1..text.len() - 1]))
        } else if text.contains('|') {
            Operand::List(text.split('|').map(|text| self.operand(text)).collect())
        } else if let Some(address) = text.strip_prefix('[') {
            let address = address.trim_end_matches(']');
            let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
            Operand::Address(Box::new(self.operand(base)), offset.parse().unwrap())
        } else if let Some(digits) = ["0x", "0f", "0d"].iter().find_map(|prefix| text.strip_prefix(prefix)) {
            Operand::Constant(u128::from_str_radix(digits.trim_end_matches('U'), 16).unwrap())
        } else {
            text.parse::<i128>().map_or_else(|_| Operand::Name(text.to_owned()), |n| Operand::Constant(n as u128))
        }
    }
}
