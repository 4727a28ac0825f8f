//! The structured form takes the same path as the graph.

use super::programs::{Edges, Program, dominates, terminator};
use crate::languages::ir::{BlockId, Body, Graph, Label, Node, Op, Route, Type, structure};
use fastrand::Rng;
use itertools::{Itertools, iproduct};

fn skeleton(edges: &Edges) -> Body {
    let block = |(b, targets): (usize, &Vec<usize>)| {
        let label = if b == 0 { String::new() } else { format!("b{b}:") };
        let values = format!("%value.{b} = freeze i32 0 %pick.{b} = freeze i32 0 %first.{b} = freeze i1 0");
        format!("{label}\n{values}\n{}\n", terminator(b, targets))
    };
    Body::parse(&edges.iter().enumerate().map(block).join(""), []).unwrap()
}

enum Outcome {
    /// Control ran off the end of the nodes.
    Fell(Label),
    Broke(BlockId, Label),
    Jumped(Label),
    Stopped,
}

/// Runs nodes as a structured language would, and checks each step against a walk of the graph.
struct Walk<'a> {
    body: &'a Body,
    rng: Rng,
    /// The block that ran last, and the successor that was drawn for it.
    edge: (BlockId, Option<BlockId>),
    steps: usize,
}

impl Walk<'_> {
    fn run(&mut self, nodes: &[Node]) -> Outcome {
        for node in nodes {
            match node {
                Node::Code(_) if self.steps == 60 => return Outcome::Stopped,
                Node::Code(block) => {
                    assert_eq!(self.edge.1, Some(*block));
                    self.edge = (*block, self.rng.choice(self.body.blocks[*block].terminator().op.successors()));
                    self.steps += 1;
                }
                Node::Enter(edge) => assert_eq!((edge.from, Some(edge.to)), self.edge),
                Node::Scope { label, body, .. } => match self.run(body) {
                    Outcome::Fell(reached) => assert_eq!(reached, *label),
                    Outcome::Jumped(reached) if reached == *label => {}
                    other => return other,
                },
                Node::Loop { header, body } => loop {
                    match self.run(body) {
                        Outcome::Fell(reached) => assert_eq!(reached, Label::Repeat(*header)),
                        Outcome::Jumped(reached) if reached == Label::Repeat(*header) => {}
                        Outcome::Broke(left, label) if left == *header => return Outcome::Fell(label),
                        other => return other,
                    }
                },
                Node::If { block, when, then, otherwise } => {
                    let Op::CondBr { then: if_true, .. } = self.body.blocks[*block].terminator().op else { panic!() };
                    match ((self.edge == (*block, Some(if_true))) == *when, otherwise) {
                        (true, Some(_)) => return self.run(then),
                        (false, Some(otherwise)) => return self.run(otherwise),
                        (true, None) => match self.run(then) {
                            Outcome::Fell(_) => panic!("a guard fell through"),
                            left => return left,
                        },
                        (false, None) => {}
                    }
                }
                Node::Switch { block, arms } => {
                    return self.run(&arms.iter().find(|(target, _)| self.edge == (*block, Some(*target))).unwrap().1);
                }
                Node::Jump { edge, label, route } => {
                    assert_eq!((edge.from, Some(edge.to)), self.edge);
                    return match route {
                        Route::FallThrough => Outcome::Fell(*label),
                        Route::Break(header) => Outcome::Broke(*header, *label),
                        Route::Direct => Outcome::Jumped(*label),
                    };
                }
                Node::Return { block, .. } => {
                    assert_eq!((*block, None), self.edge);
                    return Outcome::Stopped;
                }
            }
        }
        panic!("the nodes pass control nowhere")
    }
}

fn blocks_in(nodes: &[Node]) -> Vec<BlockId> {
    let own = |node: &Node| if let Node::Code(block) = node { Some(*block) } else { None };
    nodes.iter().flat_map(|node| own(node).into_iter().chain(node.children().into_iter().flat_map(blocks_in))).collect()
}

fn assert_same_paths(body: &Body, nodes: &[Node]) {
    assert!(blocks_in(nodes).into_iter().sorted().eq(Graph::of(body).order.into_iter().sorted()), "{body}");
    for seed in 0..20 {
        let outcome = Walk { body, rng: Rng::with_seed(seed), edge: (0, Some(0)), steps: 0 }.run(nodes);
        assert!(matches!(outcome, Outcome::Stopped), "{body}");
    }
}

#[test]
fn a_reducible_graph_keeps_its_paths_and_repeats_no_block() {
    for seed in 0..1000 {
        let body = Body::parse(&Program::new(seed).text(), [("seed", Type::Int(32))]).unwrap();
        body.verify(&Type::Int(32)).unwrap();
        assert_same_paths(&body, &structure(&body).unwrap());
    }
}

/// Hecht and Ullman's test: merge each block into its only other predecessor, until the entry alone is left.
fn collapses(edges: &Edges) -> bool {
    let nowhere = edges.len();
    let all = edges.iter().enumerate().filter(|(from, _)| !dominates(edges, nowhere, *from));
    let mut left = all.flat_map(|(from, targets)| targets.iter().map(move |to| (from, *to))).collect_vec();
    loop {
        left = left.into_iter().filter(|(from, to)| from != to).unique().collect();
        let Some(&(kept, merged)) = left.iter().find(|a| left.iter().filter(|b| a.1 == b.1).count() == 1) else {
            return left.is_empty();
        };
        left.iter_mut().flat_map(|(from, to)| [from, to]).filter(|end| **end == merged).for_each(|end| *end = kept);
    }
}

#[test]
fn any_graph_gets_its_true_dominators_and_is_refused_only_if_irreducible() {
    let mut refused = 0;
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(2..9);
        let edges: Edges = (0..count).map(|_| (0..rng.usize(..4)).map(|_| rng.usize(1..count)).collect()).collect();
        let body = skeleton(&edges);
        let graph = Graph::of(&body);
        for (a, b) in iproduct!(0..count, 0..count) {
            assert_eq!(graph.dominates(a, b), dominates(&edges, a, b), "{a} and {b} in {edges:?}");
        }
        let nodes = structure(&body);
        assert_eq!(nodes.is_ok(), collapses(&edges), "{edges:?}");
        nodes.map_or_else(|_| refused += 1, |nodes| assert_same_paths(&body, &nodes));
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn a_long_body_is_structured_and_a_deep_one_is_refused() {
    let diamonds = (0..2000).flat_map(|n| [vec![3 * n + 1, 3 * n + 2], vec![3 * n + 3], vec![3 * n + 3]]);
    assert!(structure(&skeleton(&diamonds.chain([Vec::new()]).collect())).is_ok());
    let nested = (0..2000).map(|n| if n < 1000 { vec![n + 1, 2000 - n] } else { vec![n + 1] });
    let error = structure(&skeleton(&nested.chain([Vec::new()]).collect())).unwrap_err();
    assert!(error.message.contains("nested more than"), "{error}");
}
