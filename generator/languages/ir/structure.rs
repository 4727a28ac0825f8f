//! Turns any reducible graph into nested conditionals, loops and scopes, for a host that has no `goto`.
//!
//! This is Ramsey's "Beyond Relooper": the dominator tree gives the nesting. Two things are added so that the result
//! reads like code that a person wrote. What follows a loop stands after it, not inside it. And a branch that only
//! leaves is a guard, so that the other side needs no `else`.

use std::collections::HashSet;

use super::liveness::live_in;
use super::loops::Loops;
use super::{BlockId, Body, Graph, IrError, LocalId, Op, quoted};

/// The deepest nesting of nodes. Compilers of structured languages have limits of about this size too.
const NESTING_LIMIT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
}

/// A statement of structured code. Each reachable block appears once, as [`Node::Code`]. A list of nodes ends in one
/// that transfers control.
#[derive(Debug, PartialEq)]
pub enum Node {
    /// A block's instructions, other than its phis and its terminator.
    Code(BlockId),
    /// Sets the phis of the block that comes next.
    Enter(Edge),
    /// Runs until a jump to its label. `carried` are the values that it defines and that are needed after it.
    Scope {
        label: Label,
        carried: Vec<LocalId>,
        body: Vec<Node>,
    },
    Loop {
        header: BlockId,
        body: Vec<Node>,
    },
    /// `then` runs if the block's condition is `when`. With no `otherwise` this is a guard: `then` never reaches its
    /// end, and the nodes after it are the other side.
    If {
        block: BlockId,
        when: bool,
        then: Vec<Node>,
        otherwise: Option<Vec<Node>>,
    },
    /// One arm for each distinct target of the block's `switch`. The default is the last.
    Switch {
        block: BlockId,
        arms: Vec<(BlockId, Vec<Node>)>,
    },
    Jump {
        edge: Edge,
        label: Label,
        route: Route,
    },
    /// The block's `ret` or `unreachable`, and whether it is the function's last statement.
    Return {
        block: BlockId,
        is_last: bool,
    },
}

/// Where a jump goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// The end of a scope, where several edges meet in this block. The jump sets the block's phis.
    Join(BlockId),
    /// The end of a scope around the loop with this header. The jump sets no phi: its edge is taken after the scope.
    After(BlockId),
    /// The top of the loop with this header. The jump sets the header's phis.
    Repeat(BlockId),
}

/// The simplest way for a jump to reach its label.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// No code lies between the jump and its label.
    FallThrough,
    /// A `break` out of the loop with this header reaches the label.
    Break(BlockId),
    /// The jump must name its label.
    Direct,
}

impl Label {
    pub fn block(self) -> BlockId {
        let (Self::Join(block) | Self::After(block) | Self::Repeat(block)) = self;
        block
    }
}

impl Node {
    /// The lists of nodes directly inside this node.
    pub fn children(&self) -> Vec<&[Self]> {
        match self {
            Self::Scope { body, .. } | Self::Loop { body, .. } => vec![body],
            Self::If { then, otherwise, .. } => [then].into_iter().chain(otherwise).map(Vec::as_slice).collect(),
            Self::Switch { arms, .. } => arms.iter().map(|(_, nodes)| nodes.as_slice()).collect(),
            _ => Vec::new(),
        }
    }
}

/// Converts a valid body to structured code. Fails if its graph is irreducible.
pub fn structure(body: &Body) -> Result<Vec<Node>, IrError> {
    let graph = Graph::of(body);
    let loops = Loops::of(&graph).map_err(|Edge { from, to }| {
        let name = quoted(&body.blocks[to].name);
        let message = format!("the control flow is irreducible: the loop through `{name}` has more than one entrance");
        body.blocks[from].terminator().span.error(message)
    })?;
    let (live, layout) = (live_in(body, &graph), Layout::of(&graph, &loops));
    let mut builder =
        Builder { body, graph, loops, layout, live, defined: Vec::new(), open_loops: Vec::new(), depth: 0 };
    builder.sequence(Step::Block(0), None)
}

/// The placement of the blocks that do not simply follow their only predecessor.
struct Layout {
    is_join: Vec<bool>,
    /// For each block, the labels that follow its terminator, in order.
    after_branch: Vec<Vec<Label>>,
    /// For each header, the labels that follow its loop.
    after_loop: Vec<Vec<Label>>,
    /// For each header with a [`Label::After`], the edge that leads there.
    main_exit: Vec<Option<Edge>>,
}

impl Layout {
    fn of(graph: &Graph, loops: &Loops) -> Self {
        let count = graph.successors.len();
        let entrances =
            |to: BlockId| graph.predecessors[to].iter().filter(|&&from| !graph.is_backward(from, to)).count();
        let is_join: Vec<bool> = (0..count).map(|block| entrances(block) > 1).collect();
        let (mut after_branch, mut after_loop) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for &join in graph.order.iter().filter(|&&block| is_join[block]) {
            let dominator = graph.immediate_dominator(join).unwrap_or(0);
            let is_left = |header: &BlockId| loops.around(join).all(|kept| kept != *header);
            match loops.around(dominator).take_while(is_left).last() {
                Some(header) => after_loop[header].push(Label::Join(join)),
                None => after_branch[dominator].push(Label::Join(join)),
            }
        }
        let (mut main_exit, mut taken) = (vec![None; count], HashSet::new());
        for &header in &graph.order {
            let exits = &loops.exits[header];
            let starts_new_code = |edge: &Edge| !is_join[edge.to] && !graph.is_backward(edge.from, edge.to);
            let candidates = exits.iter().filter(|edge| !taken.contains(*edge));
            let chosen = candidates.filter(|edge| exits.len() == 1 || starts_new_code(edge)).max_by_key(|edge| edge.to);
            if let (Some(&edge), []) = (chosen, &after_loop[header][..]) {
                taken.insert(edge);
                main_exit[header] = Some(edge);
                after_loop[header].push(Label::After(header));
            }
        }
        Self { is_join, after_branch, after_loop, main_exit }
    }
}

#[derive(Clone, Copy)]
enum Step {
    /// A block, including the loop that it heads, if any.
    Block(BlockId),
    /// The loop with this header, and this many of the labels after it.
    Loop(BlockId, usize),
    Code(BlockId),
    /// The block's terminator, and this many of the labels after it.
    Branch(BlockId, usize),
    Edge(Edge),
}

/// Where control goes at the end of a list of nodes. `None` is the end of the function.
type Tail = Option<Label>;

struct Builder<'a> {
    body: &'a Body,
    graph: Graph,
    loops: Loops,
    layout: Layout,
    live: Vec<HashSet<LocalId>>,
    /// The locals that the nodes so far define.
    defined: Vec<LocalId>,
    /// The loops around the current node, each with where its end leads.
    open_loops: Vec<(BlockId, Tail)>,
    depth: usize,
}

impl Builder<'_> {
    fn sequence(&mut self, first: Step, tail: Tail) -> Result<Vec<Node>, IrError> {
        if self.depth > NESTING_LIMIT {
            let message = format!("the control flow is nested more than {NESTING_LIMIT} deep");
            return Err(self.body.blocks[0].terminator().span.error(message));
        }
        self.depth += 1;
        let (mut nodes, mut next) = (Vec::new(), Some(first));
        while let Some(step) = next {
            next = self.step(step, tail, &mut nodes)?;
        }
        self.depth -= 1;
        Ok(nodes)
    }

    /// Adds the step's nodes, and returns what follows them in the same list.
    fn step(&mut self, step: Step, tail: Tail, nodes: &mut Vec<Node>) -> Result<Option<Step>, IrError> {
        Ok(Some(match step {
            Step::Block(block) => {
                self.defined.extend(self.body.blocks[block].phis().iter().filter_map(|phi| phi.result));
                let labels = self.layout.after_loop[block].len();
                if self.loops.is_header(block) { Step::Loop(block, labels) } else { Step::Code(block) }
            }
            Step::Code(block) => {
                self.defined.extend(self.body.blocks[block].code().iter().filter_map(|it| it.result));
                nodes.push(Node::Code(block));
                Step::Branch(block, self.layout.after_branch[block].len())
            }
            Step::Loop(header, 0) => {
                self.open_loops.push((header, tail));
                nodes
                    .push(Node::Loop { header, body: self.sequence(Step::Code(header), Some(Label::Repeat(header)))? });
                self.open_loops.pop();
                return Ok(None);
            }
            Step::Branch(block, 0) => return self.branch(block, tail, nodes),
            Step::Loop(at, count) => {
                self.scope(self.layout.after_loop[at][count - 1], Step::Loop(at, count - 1), nodes)?
            }
            Step::Branch(at, count) => {
                self.scope(self.layout.after_branch[at][count - 1], Step::Branch(at, count - 1), nodes)?
            }
            Step::Edge(edge) => {
                let Some(label) = self.label(edge) else {
                    nodes.push(Node::Enter(edge));
                    return Ok(Some(Step::Block(edge.to)));
                };
                let route = match self.open_loops.iter().find(|(_, end)| *end == Some(label)) {
                    _ if tail == Some(label) => Route::FallThrough,
                    Some((header, _)) if !matches!(label, Label::Repeat(_)) => Route::Break(*header),
                    _ => Route::Direct,
                };
                nodes.push(Node::Jump { edge, label, route });
                return Ok(None);
            }
        }))
    }

    /// The label that the edge jumps to, or `None` if its target can be placed inline.
    fn label(&self, edge: Edge) -> Option<Label> {
        match self.open_loops.iter().find(|(header, _)| self.layout.main_exit[*header] == Some(edge)) {
            Some((header, _)) => Some(Label::After(*header)),
            None if self.graph.is_backward(edge.from, edge.to) => Some(Label::Repeat(edge.to)),
            None => self.layout.is_join[edge.to].then_some(Label::Join(edge.to)),
        }
    }

    fn scope(&mut self, label: Label, inside: Step, nodes: &mut Vec<Node>) -> Result<Step, IrError> {
        let (start, block) = (self.defined.len(), label.block());
        let body = self.sequence(inside, Some(label))?;
        let exit = if label == Label::After(block) { self.layout.main_exit[block] } else { None };
        let is_needed = |local: &LocalId| match exit {
            None => self.live[block].contains(local),
            Some(edge) => {
                self.live[edge.to].contains(local) || self.body.incoming(edge).any(|it| it.local() == Some(*local))
            }
        };
        let carried = self.defined[start..].iter().copied().filter(is_needed).collect();
        nodes.push(Node::Scope { label, carried, body });
        Ok(exit.map_or(Step::Block(block), Step::Edge))
    }

    fn branch(&mut self, block: BlockId, tail: Tail, nodes: &mut Vec<Node>) -> Result<Option<Step>, IrError> {
        let edge = |to| Edge { from: block, to };
        let mut targets = self.graph.successors[block].clone();
        match (&self.body.blocks[block].terminator().op, &targets[..]) {
            (_, &[only]) => return Ok(Some(Step::Edge(edge(only)))),
            (&Op::CondBr { then: if_true, .. }, &[a, b]) => {
                let mut sides = [edge(a), edge(b)];
                let needs_else = sides.iter().all(|side| self.reaches(*side, tail));
                // An `else` is best left empty, and a guard is best kept short.
                sides.sort_by_key(|side| (self.reaches(*side, tail), self.label(*side).is_some() == needs_else));
                let then = self.sequence(Step::Edge(sides[0]), if needs_else { tail.or(GUARD) } else { GUARD })?;
                let otherwise = needs_else.then(|| self.sequence(Step::Edge(sides[1]), tail)).transpose()?;
                nodes.push(Node::If { block, when: sides[0].to == if_true, then, otherwise });
                return Ok((!needs_else).then_some(Step::Edge(sides[1])));
            }
            (Op::Switch { default, .. }, _) => {
                targets.sort_by_key(|target| target == default);
                let arms = targets.into_iter().map(|to| Ok((to, self.sequence(Step::Edge(edge(to)), tail)?)));
                nodes.push(Node::Switch { block, arms: arms.collect::<Result<_, _>>()? });
            }
            _ => nodes.push(Node::Return { block, is_last: tail.is_none() }),
        }
        Ok(None)
    }

    /// Whether the code that the edge starts has a jump to `tail`.
    fn reaches(&self, edge: Edge, tail: Tail) -> bool {
        let Some(Label::Join(to) | Label::Repeat(to)) = tail else { return false };
        let is_inside = |&from: &BlockId| self.graph.dominates(edge.to, from) && self.label(Edge { from, to }) == tail;
        self.label(edge).map_or_else(|| self.graph.predecessors[to].iter().any(is_inside), |label| Some(label) == tail)
    }
}

/// The tail of a guard, which nothing may fall through to: no edge leads to the entry.
const GUARD: Tail = Some(Label::Join(0));
