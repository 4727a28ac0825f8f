//! Which instructions of a function lead to which.

use super::Node;

impl<'a> Node<'a> {
    /// Iterates over the instructions that may run next, each with whether a jump leads there.
    fn successors(self) -> impl Iterator<Item = (usize, bool)> {
        let labels = &self.flow.labels;
        let targets = match self.mnemonic() {
            "bra" => Vec::from_iter(self.results().first().and_then(|label| labels.get(label))),
            "brx" => labels.values().collect(),
            _ => Vec::new(),
        };
        let falls_through = self.guard().is_some() || !matches!(self.mnemonic(), "bra" | "brx" | "ret" | "exit");
        let next = falls_through.then_some((self.index + 1, false));
        let all = targets.into_iter().flatten().map(|target| (*target, true)).chain(next);
        all.filter(move |(index, _)| *index < self.flow.steps.len())
    }

    /// Marks the instructions that can run after this one. `is_cut` rules out a way on from an instruction.
    fn leads_to(self, is_cut: impl Fn(usize, bool) -> bool) -> Vec<bool> {
        let (mut is_reached, mut pending) = (vec![false; self.flow.steps.len()], vec![self.index]);
        while let Some(index) = pending.pop() {
            for (next, is_jump) in (Self { index, ..self }).successors() {
                if !is_cut(index, is_jump) && !std::mem::replace(&mut is_reached[next], true) {
                    pending.push(next);
                }
            }
        }
        is_reached
    }

    /// Returns a test of whether an instruction runs only after this branch has jumped, or only after it has not.
    pub fn guards(self, jumps: bool) -> impl Fn(Node) -> bool + use<> {
        let entry = Self { index: 0, ..self };
        let otherwise = entry.leads_to(|index, is_jump| index == self.index && is_jump == jumps);
        move |node| node.index != 0 && !otherwise[node.index]
    }

    /// Whether this instruction can run again with none of `others` in between.
    pub fn repeats_without(self, others: &[Self]) -> bool {
        self.leads_to(|index, _| others.iter().any(|other| other.index == index))[self.index]
    }
}
