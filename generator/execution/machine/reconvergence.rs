//! Where the lanes of a warp meet again after a branch, on the GPUs before sm_70.
//!
//! That is the branch's immediate post-dominator in the graph that ptxas sees, in which a `trap` or a call that never
//! returns falls through to the next instruction.

use super::code::{Code, Op};
use super::cooperation::Cooperation;
use super::program::PtxProgram;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

/// For each node, the nodes that its edges lead to. The last node is the function's end.
type Graph = Vec<SmallVec<[usize; 2]>>;

/// For each instruction, the index of the one at which lanes that it parts wait for each other. It is the number of
/// instructions if they wait until the function returns, and `None` if they have no reason to wait.
pub fn meeting_points(program: &PtxProgram, code: &Code) -> Vec<Option<usize>> {
    let (end, mut graph) = (code.instructions.len(), successors(code));
    let mut callees = FxHashMap::default();
    let needs_warp = |index: &usize| match &code.instructions[*index].op {
        Op::Call(call) => call.callee.is_none_or(|it| *callees.entry(it).or_insert_with(|| uses_warp(program, it))),
        Op::Return => !code.is_kernel,
        op => is_convergent(op),
    };
    let predecessors = reversed(&graph);
    let leads_to = |targets: Vec<usize>| {
        let mut leads = vec![false; end + 1];
        postorder(&predecessors, targets).into_iter().for_each(|node| leads[node] = true);
        leads
    };
    let leads_to_warp = leads_to((0..end).filter(needs_warp).collect());
    let leads_to_fall = leads_to((0..end).filter(|index| falls_through(program, code, *index)).collect());
    let leads_to_return = leads_to(code.instructions.iter().positions(|it| matches!(it.op, Op::Return)).collect());

    // The warp does not wait for lanes that leave for good, as in an early return, unless that is the only way out.
    // The ways out that never return are dropped first, so that a loop keeps its real exit.
    let mut nodes = Vec::from_iter((0..end).filter(|node| leads_to_warp[*node]));
    nodes.sort_by_key(|node| graph[*node].iter().all(|next| leads_to_return[*next]));
    for node in nodes {
        let stays = |next: &usize| leads_to_warp[*next] || leads_to_fall[*next];
        let staying = SmallVec::from_iter(graph[node].iter().copied().filter(stays));
        if !staying.is_empty() && staying.len() < graph[node].len() {
            let all = std::mem::replace(&mut graph[node], staying);
            if !postorder(&graph, [node]).contains(&end) {
                graph[node] = all;
            }
        }
    }
    let points = post_dominators(&graph).into_iter().take(end).enumerate();
    let is_useful = |node: usize, point: usize| {
        if point == end { !code.is_kernel } else { leads_to_warp[point] || !leads_to_warp[node] }
    };
    points.map(|(node, point)| point.filter(|point| is_useful(node, *point))).collect()
}

/// Whether the instruction ends a block that LLVM closed with `unreachable`, and no `exit` says so.
fn falls_through(program: &PtxProgram, code: &Code, index: usize) -> bool {
    let (instruction, next) = (&code.instructions[index], code.instructions.get(index + 1));
    let never_returns = match &instruction.op {
        Op::Trap => true,
        Op::Call(call) => call.callee.is_some_and(|callee| program.functions[callee].is_noreturn),
        Op::Return | Op::Exit | Op::Branch(_) | Op::BranchTable(_) => return false,
        _ => false,
    };
    let ends_block = || never_returns && instruction.guard.is_none() && code.labels.contains(&(index + 1));
    next.is_none_or(|next| ends_block() && !matches!(next.op, Op::Exit))
}

fn is_convergent(op: &Op) -> bool {
    let Op::External(external) = op else { return false };
    matches!(external.cooperation, Some(Cooperation::Warp { .. } | Cooperation::Barrier { .. }))
}

/// Whether a call of the function may reach a barrier or a warp operation.
fn uses_warp(program: &PtxProgram, function: usize) -> bool {
    let (mut seen, mut pending) = (FxHashSet::from_iter([function]), vec![function]);
    while let Some(function) = pending.pop() {
        let Some(Ok(code)) = program.code(function) else { continue };
        for instruction in &code.instructions {
            match &instruction.op {
                Op::Call(call) => match call.callee {
                    Some(callee) if seen.insert(callee) => pending.push(callee),
                    Some(_) => {}
                    None => return true,
                },
                op if is_convergent(op) => return true,
                _ => {}
            }
        }
    }
    false
}

fn successors(code: &Code) -> Graph {
    let end = code.instructions.len();
    let of_each = code.instructions.iter().zip(1..).map(|(instruction, next)| {
        let mut targets = match &instruction.op {
            Op::Branch(label) => smallvec![code.labels[*label]],
            Op::BranchTable(labels) => labels.iter().map(|label| code.labels[*label]).collect(),
            Op::Return | Op::Exit => smallvec![end],
            _ => return smallvec![next],
        };
        if instruction.guard.is_some() {
            SmallVec::push(&mut targets, next);
        }
        targets
    });
    of_each.chain([SmallVec::new()]).collect()
}

fn reversed(graph: &Graph) -> Graph {
    let mut reversed = vec![SmallVec::new(); graph.len()];
    for (node, targets) in graph.iter().enumerate() {
        targets.iter().for_each(|target| reversed[*target].push(node));
    }
    reversed
}

/// The nodes that the roots reach, in postorder.
fn postorder(graph: &Graph, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut is_seen, mut order) = (vec![false; graph.len()], Vec::new());
    let mut stack = Vec::from_iter(roots.into_iter().map(|root| (root, false)));
    while let Some((node, is_finished)) = stack.pop() {
        if is_finished {
            order.push(node);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            stack.push((node, true));
            stack.extend(graph[node].iter().map(|next| (*next, false)));
        }
    }
    order
}

/// This is the algorithm of Cooper, Harvey and Kennedy. A node that cannot reach the end has no post-dominator.
fn post_dominators(graph: &Graph) -> Vec<Option<usize>> {
    let end = graph.len() - 1;
    let (order, mut ranks) = (postorder(&reversed(graph), [end]), vec![0; graph.len()]);
    order.iter().enumerate().for_each(|(rank, node)| ranks[*node] = rank);
    let (mut parents, mut has_changed) = (vec![None; graph.len()], true);
    parents[end] = Some(end);
    while std::mem::take(&mut has_changed) {
        for &node in order.iter().rev().skip(1) {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    let lower = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                    *lower = parents[*lower].unwrap_or(end);
                }
                a
            };
            let parent = graph[node].iter().copied().filter(|next| parents[*next].is_some()).reduce(common);
            has_changed |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    parents
}
