//! What barriers and warp operations give a lane whose block has no other live thread. These results are the same
//! however a compiler adds, drops or merges such operations.

use super::cooperation::{BarrierOp, Cooperation, CopyOp, MatrixOp, Vote, WarpOp};
use super::environment::Opacity;
use super::launch::source_lane;
use super::value::Word;

/// Executes an opaque instruction in this lane. Results that only other lanes could give are uncertain. Returns whether
/// the rest of the run can be relied on, which it cannot if the instruction may expand to code that touches memory.
pub fn execute_in_lone_lane(lane: u64, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
    // A wait for an mbarrier succeeds, since a loop around it would otherwise use up the whole budget.
    let is_wait = name.starts_with("mbarrier.") && name.contains("_wait");
    results.fill(Word { bits: is_wait.into(), undefined: 0, uncertain: u64::MAX });
    let operand = |index: usize| operands.get(index).copied().unwrap_or_default();
    let (own_bit, last) = (Word::exact(1 << lane), operands.last().copied().unwrap_or_default());
    let given = match Cooperation::parse(name) {
        Some(Cooperation::Warp { has_mask: true, .. }) if last.bits & own_bit.bits == 0 => return false,
        Some(Cooperation::Warp { op, .. }) => match op {
            WarpOp::Sync | WarpOp::ActiveMask | WarpOp::MatchAny | WarpOp::MatchAll => [own_bit, Word::exact(1)],
            WarpOp::Elect => [lane, 1].map(Word::exact),
            WarpOp::Shuffle(mode) => {
                let control = [operand(1), operand(2)];
                let source = source_lane(mode, lane as i64, control[0].bits as i64, control[1].bits as i64);
                [operand(0), Word::exact(source.is_some().into()).depending_on(&control)]
            }
            WarpOp::Vote(Vote::Uni) => [Word::exact(1); 2],
            WarpOp::Vote(Vote::Ballot) => [operand(0).map(|bit| (bit & 1) << lane); 2],
            WarpOp::Vote(Vote::All | Vote::Any) => [operand(0); 2],
            WarpOp::Reduce(reduction) => [reduction.apply(&[operand(0)]); 2],
        },
        Some(Cooperation::Barrier { op: BarrierOp::Popc | BarrierOp::And | BarrierOp::Or, .. }) => [last; 2],
        Some(Cooperation::Barrier { .. } | Cooperation::ClusterArrive | Cooperation::ClusterWait)
        | Some(Cooperation::Hint | Cooperation::Sleep | Cooperation::Break)
        | Some(Cooperation::Copy(
            CopyOp::Start { .. } | CopyOp::Commit { .. } | CopyOp::Wait { .. } | CopyOp::WaitAll,
        ))
        | Some(Cooperation::Matrix(MatrixOp::Load { .. } | MatrixOp::Store { .. } | MatrixOp::Multiply(_))) => {
            return true;
        }
        // An instruction with no operands, such as a read of the clock, cannot touch memory.
        _ => return opacity == Opacity::Pure || operands.is_empty(),
    };
    results.iter_mut().zip(given).for_each(|(result, word)| *result = word);
    true
}
