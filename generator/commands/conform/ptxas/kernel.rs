//! A kernel's PTX with one input, and the edits that make it smaller.
//!
//! An edit need not keep what the kernel computes, since each result is compared with its own machine code.

use super::super::split;
use super::witness::Arguments;
use crate::execution::machine::PtxProgram;
use crate::languages::ptx::{self, Listing, Statement};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub const NAME: &str = "k";

/// The registers through which edits load and store. They hold the kernel's first two parameters.
const POINTERS: [&str; 2] = ["%in", "%out"];

/// The instructions whose first operand is no destination, though it is not an address.
const WITHOUT_RESULT: [&str; 6] = ["bra", "brx", "call", "bar", "barrier", "nanosleep"];

/// The instructions that only bring values and take them away, and so do not name a fault.
const PLUMBING: [&str; 5] = ["ld", "st", "mov", "cvta", "ret"];

/// The size of a register's place when all are stored to learn their values.
const SLOT: usize = 8;

#[derive(Clone)]
enum Line {
    Instruction {
        guard: Vec<String>,
        opcode: String,
        operands: Vec<String>,
    },
    /// A load of a register from the input, which holds this value for it.
    Input {
        register: String,
        value: u64,
    },
    Label(String),
    /// A directive or a brace.
    Other(String),
}

/// A change to one line.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edit {
    Drop,
    Unguard,
    /// The line's result is replaced by this source, or by its value as a constant.
    Forward(String),
    /// The line's results are loaded from the input.
    Load,
    /// This result of the line is all that the kernel stores.
    Store(String),
}

/// What no edit changes.
struct Frame {
    /// The module's other functions and variables.
    others: String,
    header: String,
    /// The type of each family of numbered registers, such as `.b32` for `%r`.
    families: HashMap<String, String>,
    arguments: Arguments,
}

#[derive(Clone)]
pub struct Kernel {
    frame: Arc<Frame>,
    /// Each line has the number of the original line that it stands for.
    lines: Vec<(usize, Line)>,
}

/// What each line, by its number, last wrote to each register.
type Values = HashMap<(usize, String), u64>;

fn owned(tokens: &[&str]) -> Vec<String> {
    tokens.iter().map(|token| (*token).to_owned()).collect()
}

impl Line {
    fn instruction(opcode: String, operands: &str) -> Self {
        Self::Instruction { guard: Vec::new(), opcode, operands: owned(&ptx::tokens(operands)) }
    }

    fn mnemonic(&self) -> Option<&str> {
        let Self::Instruction { opcode, .. } = self else { return None };
        opcode.split('.').next()
    }

    /// The tokens of the destination, and those of the sources and the guard.
    fn operands(&self) -> (&[String], Vec<&String>) {
        match self {
            Self::Instruction { guard, operands, .. } => {
                let length = match operands.first().map(String::as_str) {
                    _ if self.mnemonic().is_some_and(|it| WITHOUT_RESULT.contains(&it)) => 0,
                    None | Some("[") => 0,
                    Some("{") => operands.iter().position(|token| token == "}").unwrap_or(0),
                    Some(_) => operands.iter().position(|token| token == ",").unwrap_or(operands.len()),
                };
                (&operands[..length], operands[length..].iter().chain(guard).collect())
            }
            Self::Input { register, .. } => (std::slice::from_ref(register), Vec::new()),
            Self::Label(_) | Self::Other(_) => (&[], Vec::new()),
        }
    }

    fn results(&self) -> impl Iterator<Item = &String> {
        self.operands().0.iter().filter(|token| token.starts_with(|c: char| c == '%' || c.is_alphabetic()))
    }

    fn is_store(&self) -> bool {
        matches!(self, Self::Instruction { opcode, .. } if opcode.starts_with("st.") && !opcode.contains(".param"))
    }
}

impl Kernel {
    /// Reads a headerless module whose one kernel is called [`NAME`].
    pub fn parse(body: &str, arguments: Arguments) -> Option<Self> {
        let (kernel, others): (Vec<_>, Vec<_>) =
            split::items(body).into_iter().partition(|item| item.contains(".entry"));
        let listing = Listing::parse(kernel.last()?);
        let (function, mut families, mut lines) = (listing.function(NAME)?, HashMap::new(), Vec::new());
        for statement in &function.body {
            if let Some((ty, names)) = statement.declared_registers()
                && let [(family, true)] = names[..]
            {
                families.insert(family.to_owned(), ty.to_owned());
                continue;
            }
            lines.push(match statement {
                Statement::Instruction(it) => Line::Instruction {
                    guard: owned(&it.guard),
                    opcode: it.opcode.into(),
                    operands: owned(&it.operands),
                },
                Statement::Label(label) => Line::Label((*label).to_owned()),
                Statement::Directive(tokens) => Line::Other(ptx::spaced(tokens) + ";"),
                Statement::Open => Line::Other("{".to_owned()),
                Statement::Close => Line::Other("}".to_owned()),
            });
        }
        let frame = Frame { others: others.concat(), header: ptx::spaced(&function.header), families, arguments };
        Some(Self { frame: frame.into(), lines: lines.into_iter().enumerate().collect() })
    }

    /// The family of a numbered register, and its type.
    fn family(&self, token: &str) -> Option<(&String, &String)> {
        self.frame.families.get_key_value(token.trim_end_matches(|c: char| c.is_ascii_digit()))
    }

    /// The width of a register that can be loaded and stored.
    fn bits(&self, register: &str) -> Option<usize> {
        self.family(register)?.1.get(2..)?.parse().ok().filter(|bits| *bits <= 8 * SLOT)
    }

    fn store(&self, register: &str, offset: usize) -> Option<Line> {
        let place = if offset == 0 { String::new() } else { format!("+{offset}") };
        Some(Line::instruction(format!("st.b{}", self.bits(register)?), &format!("[%out{place}], {register}")))
    }

    fn sources(&self) -> HashSet<&str> {
        self.lines.iter().flat_map(|(_, line)| line.operands().1).map(String::as_str).collect()
    }

    /// What edits lower. A load from the input counts less than any instruction, and a guard counts too.
    pub fn size(&self) -> usize {
        let size = |(_, line): &(usize, Line)| match line {
            Line::Instruction { guard, .. } => 2 + usize::from(!guard.is_empty()),
            Line::Input { .. } => 1,
            Line::Label(_) | Line::Other(_) => 0,
        };
        self.lines.iter().map(size).sum()
    }

    /// The operations that are left, which name the fault. Plain integer types are left out.
    pub fn operations(&self) -> String {
        let is_integer =
            |part: &&str| part.strip_prefix(['b', 's', 'u']).is_some_and(|bits| bits.parse::<u8>().is_ok());
        let name = |(_, line): &(usize, Line)| match line {
            Line::Instruction { opcode, .. } if !PLUMBING.contains(&line.mnemonic()?) => {
                Some(opcode.split('.').filter(|part| !is_integer(part) && !["uni", "lo"].contains(part)).join("."))
            }
            _ => None,
        };
        let names = self.lines.iter().filter_map(name).sorted().dedup().join(", ");
        if names.is_empty() { "loads, moves and stores".to_owned() } else { names }
    }

    /// The headerless module, and the arguments with the values of its loads.
    pub fn write(&self) -> (String, Arguments) {
        let (mut arguments, mut used) = (self.frame.arguments.clone(), self.sources());
        if !used.contains(&*format!("{NAME}_param_0")) {
            arguments.input.clear();
        }
        let mut code = Vec::new();
        for (_, line) in &self.lines {
            used.extend(line.results().map(String::as_str));
            code.push(match line {
                Line::Instruction { guard, opcode, operands } => {
                    let parts = [guard.concat(), opcode.clone(), ptx::spaced(operands)];
                    format!("  {};", parts.iter().filter(|part| !part.is_empty()).format(" "))
                }
                Line::Input { register, value } => {
                    let bits = self.bits(register).expect("only such registers are loaded");
                    let size = (bits / 8).max(4);
                    let offset = arguments.input.len().next_multiple_of(size);
                    arguments.input.resize(offset, 0);
                    arguments.input.extend(&value.to_le_bytes()[..size]);
                    used.insert(POINTERS[0]);
                    format!("  ld.b{bits} {register}, [%in+{offset}];")
                }
                Line::Label(label) => format!("{label}:"),
                Line::Other(text) => format!("  {text}"),
            });
        }
        let mut counts = std::collections::BTreeMap::new();
        for (register, (family, ty)) in used.iter().filter_map(|token| Some((token, self.family(token)?))) {
            let count = counts.entry((ty, family)).or_insert(0);
            *count = register[family.len()..].parse().map_or(0, |number: u32| number + 1).max(*count);
        }
        let declarations = counts.into_iter().map(|((ty, family), count)| format!("  .reg {ty} {family}<{count}>;"));
        let pointers = POINTERS.iter().zip(0..).filter(|(name, _)| used.contains(*name));
        let pointers =
            pointers.map(|(name, at)| format!("  .reg .b64 {name}; ld.param.b64 {name}, [{NAME}_param_{at}];"));
        let needs_others = Listing::parse(&self.frame.others).defined_names().any(|name| used.contains(name));
        let others = if needs_others { &*self.frame.others } else { "" };
        let body = declarations.chain(pointers).chain(code).join("\n");
        (format!("{others}{}\n{{\n{body}\n}}\n", self.frame.header), arguments)
    }

    /// Runs the kernel with a store after each line. A line that is not reached gives zeros.
    fn values(&self, header: &str) -> Option<Values> {
        let start = self.frame.arguments.output.len().next_multiple_of(SLOT);
        let (mut probing, mut places) = (Self { frame: self.frame.clone(), lines: Vec::new() }, Vec::new());
        for (number, line) in &self.lines {
            probing.lines.push((*number, line.clone()));
            for register in line.results() {
                if let Some(store) = self.store(register, start + SLOT * places.len()) {
                    probing.lines.push((*number, store));
                    places.push((*number, register.clone()));
                }
            }
        }
        let (body, mut arguments) = probing.write();
        arguments.output.resize(start + SLOT * places.len(), 0);
        let output = arguments.expected(&PtxProgram::load(&format!("{header}{body}"), |_| None), NAME)?;
        let values =
            output[start..].chunks(SLOT).map(|it| it.iter().rev().fold(0, |high, it| high << 8 | u64::from(it.bits)));
        Some(places.into_iter().zip(values).collect())
    }

    /// Each edit that gives a smaller kernel, with the number of its line and that kernel.
    pub fn smaller(&self, header: &str) -> Vec<((usize, Edit), Self)> {
        let (values, mut all) = (self.values(header).unwrap_or_default(), Vec::new());
        for (index, (number, line)) in self.lines.iter().enumerate() {
            let mut edits = vec![Edit::Drop, Edit::Unguard, Edit::Load];
            edits.extend(line.results().cloned().map(Edit::Store));
            if let Ok(result) = line.results().exactly_one() {
                let is_alike =
                    |source: &&String| self.family(source).is_some() && self.family(source) == self.family(result);
                edits.extend(line.operands().1.into_iter().filter(is_alike).unique().cloned().map(Edit::Forward));
                edits.extend(values.get(&(*number, result.clone())).map(|value| Edit::Forward(format!("{value:#x}"))));
            }
            for edit in edits {
                let edited = self.edited(index, &edit, &values).and_then(Self::without_dead_code);
                all.extend(edited.filter(|it| it.size() < self.size()).map(|it| ((*number, edit), it)));
            }
        }
        all
    }

    fn edited(&self, index: usize, edit: &Edit, values: &Values) -> Option<Self> {
        let ((number, line), mut lines) = (&self.lines[index], self.lines.clone());
        match edit {
            Edit::Drop => drop(lines.remove(index)),
            Edit::Unguard => {
                let Line::Instruction { guard, .. } = &mut lines[index].1 else { return None };
                guard.clear();
            }
            Edit::Forward(source) => {
                let result = line.results().next()?;
                lines.remove(index);
                for (_, line) in &mut lines {
                    let written = line.operands().0.len();
                    if let Line::Instruction { guard, operands, .. } = line {
                        let uses = operands[written..].iter_mut().chain(guard).filter(|token| *token == result);
                        uses.for_each(|token| token.clone_from(source));
                    }
                }
            }
            Edit::Load => {
                let load = |register: &String| {
                    let value = *values.get(&(*number, register.clone()))?;
                    Some((*number, Line::Input { register: register.clone(), value }))
                };
                lines.splice(index..=index, line.results().map(load).collect::<Option<Vec<_>>>()?);
            }
            Edit::Store(register) => {
                let mut after = lines.split_off(index + 1);
                lines.retain(|(_, line)| !line.is_store());
                after.retain(|(_, line)| !line.is_store());
                lines.push((*number, self.store(register, 0)?));
                lines.append(&mut after);
            }
        }
        Some(Self { frame: self.frame.clone(), lines })
    }

    /// Removes the lines on which no effect depends. Returns `None` if a register is read and never written.
    fn without_dead_code(mut self) -> Option<Self> {
        let mut read = HashSet::<String>::new();
        let is_live = |line: &Line, read: &HashSet<String>| match line {
            Line::Label(label) => read.contains(label),
            Line::Other(text) if text.starts_with(".reg") => ptx::tokens(text).iter().any(|it| read.contains(*it)),
            _ => line.results().next().is_none() || line.results().any(|register| read.contains(register)),
        };
        loop {
            let before = read.len();
            for (_, line) in self.lines.iter().rev() {
                if is_live(line, &read) {
                    let names = line.operands().1.into_iter().chain(line.results());
                    read.extend(names.filter(|token| !token.starts_with([',', '.'])).cloned());
                }
            }
            if read.len() == before {
                break;
            }
        }
        let mut lines = Vec::<(usize, Line)>::new();
        for (number, line) in self.lines.into_iter().filter(|(_, line)| is_live(line, &read)) {
            match (lines.last(), &line) {
                (Some((_, Line::Other(open))), Line::Other(close)) if open == "{" && close == "}" => drop(lines.pop()),
                _ => lines.push((number, line)),
            }
        }
        self.lines = lines;
        let written: HashSet<&str> =
            self.lines.iter().flat_map(|(_, line)| line.results()).map(String::as_str).collect();
        let is_defined =
            self.sources().into_iter().all(|token| self.family(token).is_none() || written.contains(token));
        is_defined.then_some(self)
    }
}
