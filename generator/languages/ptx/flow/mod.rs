//! The definitions and uses of a function's registers, and the paths between its instructions.
//!
//! PTX may assign a register many times. A use sees the nearest definition in its own block if there is one, and
//! otherwise every definition that leaves a block.

mod bits;
mod hiding;
mod paths;

pub use hiding::{Hidden, with_hidden};

use super::listing::{Function, Instruction, Statement};
use super::tokens::is_word;
use std::collections::{HashMap, HashSet};

pub struct Flow<'a> {
    function: &'a Function<'a>,
    steps: Vec<Step<'a>>,
    /// The instructions that follow each label. The scopes of inline PTX may repeat a label.
    labels: HashMap<&'a str, Vec<usize>>,
    /// The definitions of each register that other blocks may see.
    exposed: HashMap<&'a str, Vec<usize>>,
    /// The uses of each register that have no definition in their block, as an instruction and the index of a source.
    open_uses: HashMap<&'a str, Vec<(usize, usize)>>,
}

struct Step<'a> {
    instruction: &'a Instruction<'a>,
    results: Vec<&'a str>,
    /// The operands that are read, with vectors flattened, and then the guard.
    sources: Vec<Source<'a>>,
    local_uses: Vec<(usize, usize)>,
    exposed_results: Vec<&'a str>,
}

struct Source<'a> {
    tokens: &'a [&'a str],
    local_definition: Option<usize>,
}

/// An instruction in its function.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    flow: &'a Flow<'a>,
    pub index: usize,
}

/// One of the values that an instruction reads.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub node: Node<'a>,
    pub index: usize,
}

impl<'a> Flow<'a> {
    pub fn of(function: &'a Function<'a>) -> Self {
        let mut flow =
            Self { function, steps: Vec::new(), labels: [].into(), exposed: [].into(), open_uses: [].into() };
        let mut latest = HashMap::new();
        for statement in &function.body {
            match statement {
                Statement::Label(label) => {
                    flow.labels.entry(label).or_default().push(flow.steps.len());
                    flow.expose(std::mem::take(&mut latest));
                }
                Statement::Instruction(instruction) => flow.add(Step::of(instruction), &mut latest),
                _ => {}
            }
        }
        flow.expose(latest);
        flow
    }

    /// Appends an instruction. `latest` holds the last definition of each register in the current block.
    fn add(&mut self, mut step: Step<'a>, latest: &mut HashMap<&'a str, usize>) {
        let at = self.steps.len();
        for (index, source) in step.sources.iter_mut().enumerate() {
            let Some(name) = source.name() else { continue };
            source.local_definition = latest.get(name).copied();
            match source.local_definition {
                Some(definition) => self.steps[definition].local_uses.push((at, index)),
                None => self.open_uses.entry(name).or_default().push((at, index)),
            }
        }
        let (instruction, results) = (step.instruction, step.results.clone());
        self.steps.push(step);
        for result in results {
            if instruction.guard.is_empty() {
                latest.insert(result, at);
            } else {
                self.expose(latest.remove_entry(result).into_iter().chain([(result, at)]));
            }
        }
        if matches!(instruction.mnemonic(), "bra" | "brx") {
            self.expose(std::mem::take(latest));
        }
    }

    fn expose(&mut self, definitions: impl IntoIterator<Item = (&'a str, usize)>) {
        for (name, at) in definitions {
            self.exposed.entry(name).or_default().push(at);
            self.steps[at].exposed_results.push(name);
        }
    }

    /// Returns the width in bits that a register is first declared with.
    pub fn register_width(&self, name: &str) -> Option<u32> {
        let is_named = |&(declared, is_family): &(&str, bool)| {
            declared == if is_family { name.trim_end_matches(|c: char| c.is_ascii_digit()) } else { name }
        };
        let mut declarations = self.function.body.iter().filter_map(Statement::declared_registers);
        declarations.find(|(_, names)| names.iter().any(is_named)).map(|(ty, _)| width_of(&ty[1..]))
    }

    pub fn nodes(&'a self) -> impl DoubleEndedIterator<Item = Node<'a>> {
        (0..self.steps.len()).map(|index| Node { flow: self, index })
    }
}

fn width_of(ty: &str) -> u32 {
    let size = ty.trim_start_matches(char::is_alphabetic);
    size.split('x').map(|factor| factor.parse().unwrap_or(0)).fold(1, u32::saturating_mul)
}

impl<'a> Step<'a> {
    fn of(instruction: &'a Instruction<'a>) -> Self {
        let operands = &instruction.operands[..];
        let position = |token| operands.iter().position(|it| *it == token).unwrap_or(operands.len());
        let written = match operands.first() {
            Some(&"{") => position("}"),
            Some(&"[") | None => 0,
            Some(_) => position(","),
        };
        let read = operands[written..].split(|token| matches!(*token, "," | "{" | "}")).chain([&instruction.guard[..]]);
        Self {
            instruction,
            results: operands[..written].iter().copied().filter(|token| is_word(token)).collect(),
            sources: read.filter(|it| !it.is_empty()).map(|tokens| Source { tokens, local_definition: None }).collect(),
            local_uses: Vec::new(),
            exposed_results: Vec::new(),
        }
    }
}

impl<'a> Source<'a> {
    fn name(&self) -> Option<&'a str> {
        self.tokens.iter().copied().find(|token| is_word(token) && !token.starts_with(|c: char| c.is_ascii_digit()))
    }
}

impl<'a> Node<'a> {
    fn step(self) -> &'a Step<'a> {
        &self.flow.steps[self.index]
    }

    pub fn opcode(self) -> &'a str {
        self.step().instruction.opcode
    }

    pub fn mnemonic(self) -> &'a str {
        self.step().instruction.mnemonic()
    }

    /// Whether the opcode has a part such as `sat` or `s32`.
    pub fn has(self, part: &str) -> bool {
        self.opcode().split('.').any(|it| it == part)
    }

    /// Returns the opcode's last part, which is the type of its operands.
    pub fn ty(self) -> &'a str {
        self.opcode().rsplit('.').next().unwrap_or_default()
    }

    /// Returns the width in bits of the opcode's type, with all its lanes.
    pub fn width(self) -> u32 {
        width_of(self.ty())
    }

    pub fn results(self) -> &'a [&'a str] {
        &self.step().results
    }

    /// Iterates over the operands that are read, without the guard.
    pub fn operands(self) -> impl Iterator<Item = Operand<'a>> + Clone {
        let count = self.step().sources.len() - usize::from(self.guard().is_some());
        (0..count).map(move |index| Operand { node: self, index })
    }

    pub fn operand(self, index: usize) -> Option<Operand<'a>> {
        self.operands().nth(index)
    }

    pub fn guard(self) -> Option<Operand<'a>> {
        let is_guarded = !self.step().instruction.guard.is_empty();
        is_guarded.then(|| Operand { node: self, index: self.step().sources.len() - 1 })
    }

    /// Whether this moves one whole register to another.
    fn is_copy(self) -> bool {
        let mut operands = self.operands();
        self.mnemonic() == "mov"
            && self.results().len() == 1
            && operands.next().is_some_and(|source| source.name().is_some())
            && operands.next().is_none()
    }

    /// Returns the operands that may read a result, directly or through copies.
    pub fn uses(self) -> Vec<Operand<'a>> {
        let (flow, mut uses, mut pending, mut seen) = (self.flow, Vec::new(), vec![self], HashSet::new());
        while let Some(node) = pending.pop() {
            let open = node.step().exposed_results.iter().filter_map(|name| flow.open_uses.get(name)).flatten();
            for &(at, index) in node.step().local_uses.iter().chain(open) {
                let node = Node { flow, index: at };
                if !node.is_copy() {
                    uses.push(Operand { node, index });
                } else if seen.insert(at) {
                    pending.push(node);
                }
            }
        }
        uses
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        self.uses().into_iter().map(|operand| operand.node)
    }
}

impl<'a> Operand<'a> {
    fn source(self) -> &'a Source<'a> {
        &self.node.step().sources[self.index]
    }

    /// Returns the name of the register or symbol, which a number lacks.
    pub fn name(self) -> Option<&'a str> {
        self.source().name()
    }

    /// Returns the name of the register that this one is a copy of, or else its own.
    pub fn original_name(self) -> Option<&'a str> {
        let copied = |operand: &Self| match *operand.definitions() {
            [index] if index < operand.node.index => {
                let node = Node { flow: operand.node.flow, index };
                if node.is_copy() { node.operand(0) } else { None }
            }
            _ => None,
        };
        std::iter::successors(Some(self), copied).last()?.name()
    }

    /// Whether this is a predicate after a `!`.
    pub fn is_negated(self) -> bool {
        self.source().tokens.contains(&"!")
    }

    fn definitions(self) -> &'a [usize] {
        match &self.source().local_definition {
            Some(definition) => std::slice::from_ref(definition),
            None => self.name().and_then(|name| self.node.flow.exposed.get(name)).map_or(&[], Vec::as_slice),
        }
    }

    /// Returns the instructions that may have computed the value, looking through copies.
    pub fn origins(self) -> Vec<Node<'a>> {
        let (mut origins, mut pending, mut seen) = (Vec::new(), vec![self], HashSet::new());
        while let Some(operand) = pending.pop() {
            for &index in operand.definitions().iter().filter(|index| seen.insert(**index)) {
                let node = Node { flow: self.node.flow, index };
                // A special register has no definition, so the move that reads it is the origin.
                match node.operand(0) {
                    Some(copied) if node.is_copy() && !copied.definitions().is_empty() => pending.push(copied),
                    _ => origins.push(node),
                }
            }
        }
        origins
    }

    pub fn comes_from(self, is_wanted: impl FnMut(Node<'a>) -> bool) -> bool {
        self.origins().into_iter().any(is_wanted)
    }
}
