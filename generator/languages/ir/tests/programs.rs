//! Seeded control-flow graphs, and programs of those shapes.

use fastrand::Rng;
use itertools::Itertools;

/// Each block's successors, which may repeat.
pub type Edges = Vec<Vec<usize>>;

/// Tests dominance by its definition: with `dominator` removed, `block` is unreachable.
pub fn dominates(edges: &Edges, dominator: usize, block: usize) -> bool {
    let (mut seen, mut pending) = (vec![dominator], vec![0]);
    while let Some(next) = pending.pop() {
        if !seen.contains(&next) {
            seen.push(next);
            pending.extend(&edges[next]);
        }
    }
    !seen[1..].contains(&block)
}

/// Generates a reducible graph in which every block is reachable, and its first edge goes to a later block.
pub fn reducible(rng: &mut Rng) -> Edges {
    let count = rng.usize(2..16);
    let mut edges = vec![Vec::new(); count];
    for block in 1..count {
        for _ in 0..rng.choice([1, 1, 1, 2, 2, 3]).unwrap() {
            edges[rng.usize(block.saturating_sub(4)..block)].push(block);
        }
    }
    for _ in 0..rng.usize(..count * 2) {
        let (from, to) = (rng.usize(1..count), rng.usize(1..count));
        if !edges[from].is_empty() && dominates(&edges, to, from) {
            edges[from].push(to);
        }
    }
    edges
}

/// Writes a terminator that branches on `%pick.BLOCK`, or for two targets on `%first.BLOCK`.
pub fn terminator(block: usize, targets: &[usize]) -> String {
    let label = |target: &usize| if *target == 0 { "label %entry".to_owned() } else { format!("label %b{target}") };
    match targets {
        [] => format!("ret i32 %value.{block}"),
        [only] => format!("br {}", label(only)),
        [first, second] => format!("br i1 %first.{block}, {}, {}", label(first), label(second)),
        [default, rest @ ..] => {
            let cases = rest.iter().zip(1..).map(|(target, case)| format!("i32 {case}, {}", label(target)));
            format!("switch i32 %pick.{block}, {} [ {} ]", label(default), cases.format(" "))
        }
    }
}

/// A function of `i32 %seed` that ends, and whose result depends on the path that it took.
pub struct Program {
    pub edges: Edges,
    /// For each block without phis, the dominator whose value it continues from.
    follows: Vec<Option<usize>>,
    /// For each block but the entry, a dominator whose value it mixes in.
    mixes: Vec<usize>,
    order: Vec<usize>,
}

const FUEL: i32 = 12;

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let edges = reducible(&mut rng);
        let (mut follows, mut mixes) = (vec![None], vec![0]);
        for block in 1..edges.len() {
            let dominators = (0..block).filter(|earlier| dominates(&edges, *earlier, block)).collect_vec();
            let is_header = edges[block..].iter().any(|targets| targets.contains(&block));
            follows.push(if !is_header && !dominators.is_empty() && rng.bool() {
                dominators.last().copied()
            } else {
                None
            });
            mixes.push(rng.choice(dominators).unwrap());
        }
        let mut order = (0..edges.len()).collect_vec();
        if rng.bool() {
            rng.shuffle(&mut order[1..]);
        }
        Self { edges, follows, mixes, order }
    }

    pub fn text(&self) -> String {
        self.order.iter().map(|block| self.block(*block)).collect()
    }

    fn block(&self, b: usize) -> String {
        let name = |block: usize| if block == 0 { "entry".to_owned() } else { format!("b{block}") };
        let phi = |of: &str| {
            let sources = self
                .edges
                .iter()
                .enumerate()
                .flat_map(|(from, to)| to.iter().filter(|to| **to == b).map(move |_| from));
            let incoming = sources.map(|from| format!("[ %{of}.{from}, %{} ]", name(from)));
            format!("%{of}.in.{b} = phi i32 {}\n", incoming.format(", "))
        };
        let (phis, value, fuel) = match self.follows[b] {
            _ if b == 0 => (String::new(), "%seed".to_owned(), FUEL.to_string()),
            Some(from) => (String::new(), format!("%value.{from}"), format!("%fuel.{from}")),
            None => (phi("value") + &phi("fuel"), format!("%value.in.{b}"), format!("%fuel.in.{b}")),
        };
        let other = if b == 0 { "0".to_owned() } else { format!("%value.{}", self.mixes[b]) };
        format!(
            "{}:\n{phis}%mixed.{b} = add i32 {value}, {other}\n%value.{b} = mul i32 %mixed.{b}, {}\n\
             %fuel.{b} = sub i32 {fuel}, 1\n%high.{b} = lshr i32 %value.{b}, 29\n%left.{b} = icmp sgt i32 %fuel.{b}, 0\n\
             %pick.{b} = select i1 %left.{b}, i32 %high.{b}, i32 0\n%first.{b} = icmp ult i32 %pick.{b}, 4\n{}\n",
            name(b),
            factor(b),
            terminator(b, &self.edges[b])
        )
    }

    pub fn run(&self, seed: u32) -> u32 {
        let (mut state, mut block, mut from) = (vec![(0, 0); self.edges.len()], 0, 0);
        loop {
            let (value, fuel) = if block == 0 { (seed, FUEL) } else { state[self.follows[block].unwrap_or(from)] };
            let value = value.wrapping_add(state[self.mixes[block]].0).wrapping_mul(factor(block));
            state[block] = (value, fuel - 1);
            let pick = if fuel > 1 { value as usize >> 29 } else { 0 };
            from = block;
            block = match self.edges[block][..] {
                [] => return value,
                [first, second] => [first, second][pick / 4],
                ref targets => *targets.get(pick).unwrap_or(&targets[0]),
            };
        }
    }
}

fn factor(block: usize) -> u32 {
    0x1e37_79b1 + 2 * block as u32
}
