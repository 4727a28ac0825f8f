//! Builds the text of one function in SSA form, with a `phi` wherever the paths into a block disagree on a variable.

use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// The current value of each variable, as an operand of type `i32`.
#[derive(Clone)]
pub struct Variables {
    pub x: String,
    pub u: String,
    pub arm: String,
    pub turn: String,
    /// The lanes of the warp that are here. It is right only where a warp operation may stand.
    pub mask: String,
}

impl Variables {
    fn named(&mut self) -> [(&'static str, &mut String); 5] {
        let Self { x, u, arm, turn, mask } = self;
        [("x", x), ("u", u), ("arm", arm), ("turn", turn), ("mask", mask)]
    }
}

enum Line {
    /// An instruction or a label that is always written.
    Kept(String),
    /// A name and its definition, which is written only if something uses it.
    IfUsed(String, String),
    /// The `phi` of the variable with this index, in this block.
    Phi(String, usize, String),
}

pub struct Function {
    pub variables: Variables,
    lines: Vec<Line>,
    block: String,
    /// For each block, its predecessors and the values that they pass.
    edges: HashMap<String, Vec<(String, [String; 5])>>,
    names: usize,
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',', '(', ')']).filter(|word| word.starts_with('%'))
}

impl Function {
    pub fn new(variables: Variables) -> Self {
        let lines = vec![Line::Kept("entry:".to_owned())];
        Self { variables, lines, block: "entry".to_owned(), edges: HashMap::new(), names: 0 }
    }

    pub fn labels<const COUNT: usize>(&mut self, stems: [&str; COUNT]) -> [String; COUNT] {
        self.names += 1;
        stems.map(|stem| format!("{stem}.{}", self.names))
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn emit(&mut self, instruction: String) {
        self.lines.push(Line::Kept(instruction));
    }

    /// Appends an instruction that has an effect, and returns its result.
    pub fn effect(&mut self, instruction: String) -> String {
        let name = self.new_name();
        self.emit(format!("{name} = {instruction}"));
        name
    }

    /// Appends an instruction that is left out unless its result is used.
    pub fn value(&mut self, instruction: String) -> String {
        let name = self.new_name();
        self.define(&name, &instruction);
        name
    }

    pub fn define(&mut self, name: &str, instruction: &str) {
        self.lines.push(Line::IfUsed(name.to_owned(), instruction.to_owned()));
    }

    /// Ends the block with a terminator that leads to these blocks.
    pub fn leave(&mut self, terminator: String, successors: &[&str]) {
        let values = self.variables.named().map(|(_, value)| value.clone());
        for successor in successors {
            self.edges.entry((*successor).to_owned()).or_default().push((self.block.clone(), values.clone()));
        }
        self.emit(terminator);
    }

    pub fn jump(&mut self, to: &str) {
        self.leave(format!("br label %{to}"), &[to]);
    }

    pub fn branch(&mut self, condition: &str, then: &str, otherwise: &str) {
        self.leave(format!("br i1 {condition}, label %{then}, label %{otherwise}"), &[then, otherwise]);
    }

    /// Starts a block whose predecessors have all been written.
    pub fn begin(&mut self, block: &str) {
        self.start(block, false);
    }

    /// Starts a block that later ones may lead back to.
    pub fn begin_cycle(&mut self, block: &str) {
        self.start(block, true);
    }

    fn start(&mut self, block: &str, has_back_edges: bool) {
        self.emit(format!("{block}:"));
        self.block = block.to_owned();
        for (index, (variable, value)) in self.variables.named().into_iter().enumerate() {
            match self.edges[block].iter().map(|(_, values)| &values[index]).all_equal_value() {
                Ok(only) if !has_back_edges => value.clone_from(only),
                _ => {
                    *value = format!("%{variable}.{block}");
                    self.lines.push(Line::Phi(value.clone(), index, block.to_owned()));
                }
            }
        }
    }

    /// The function's body, without the definitions that nothing uses.
    pub fn finish(self) -> String {
        let lines = self.lines.iter().map(|line| match line {
            Line::Kept(text) => (None, text.clone()),
            Line::IfUsed(name, text) => (Some(&**name), format!("{name} = {text}")),
            Line::Phi(name, index, block) => {
                let incoming =
                    self.edges[block].iter().map(|(from, values)| format!("[ {}, %{from} ]", values[*index]));
                (Some(&**name), format!("{name} = phi i32 {}", incoming.format(", ")))
            }
        });
        let lines = lines.collect_vec();
        let definitions = HashMap::<_, _>::from_iter(lines.iter().filter_map(|(name, text)| Some(((*name)?, text))));
        let mut pending = Vec::from_iter(lines.iter().filter(|(name, _)| name.is_none()).map(|(_, text)| text));
        let mut used = HashSet::new();
        while let Some(text) = pending.pop() {
            pending.extend(names_in(text).filter(|name| used.insert(*name)).filter_map(|name| definitions.get(name)));
        }
        lines.iter().filter(|(name, _)| name.is_none_or(|name| used.contains(name))).map(|(_, text)| text).join("\n")
    }
}
