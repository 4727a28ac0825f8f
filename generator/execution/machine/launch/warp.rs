//! Which lanes of a warp execute an instruction together, and what shuffles, votes, matches and reductions give them.

use super::barrier::{self, Barrier};
use super::block::Meeting;
use super::cluster::{Member, State, View};
use super::{ROUND, WARP_SIZE, matrix};
use crate::execution::machine::code::{Instruction, Op};
use crate::execution::machine::cooperation::{Cooperation, Shuffle, Vote, WarpOp};
use crate::execution::machine::thread::Stop;
use crate::execution::machine::value::Word;
use rustc_hash::FxHashMap;

/// How long lanes wait to converge with others that are still running.
const PATIENCE: u64 = 256 * ROUND;

/// Lanes, each with the instruction at which it waits.
pub type Group<'p> = [(usize, &'p Instruction)];

fn meeting<'p>(member: &Member<'p>) -> Option<(&'p Instruction, Cooperation, u64)> {
    if let State::Meeting { instruction, cooperation, since } = member.state {
        Some((instruction, cooperation, since))
    } else {
        None
    }
}

/// The numbers in the launch of the group's threads.
pub fn numbers(warp: &[Member], group: &Group) -> Vec<u32> {
    group.iter().map(|(lane, _)| warp[*lane].thread.id).collect()
}

pub fn name(instruction: &Instruction) -> &str {
    if let Op::External(external) = &instruction.op { &external.name } else { "" }
}

/// How far a thread has come: the index of the next instruction in each of its frames, outermost first.
pub fn position<'m>(member: &'m Member) -> impl Iterator<Item = usize> + 'm {
    let frames = member.thread.callers.iter().map(|(frame, _)| frame.next).chain([member.thread.frame.next]);
    member.guest_position.iter().flatten().copied().chain(frames)
}

/// Executes each instruction whose lanes have all arrived, and returns whether there was one.
pub fn meet(
    warp: &mut [Member],
    index: usize,
    barriers: &mut FxHashMap<u64, Barrier>,
    time: u64,
    view: &mut View,
) -> Result<bool, Stop> {
    let mut has_met = false;
    for lane in 0..warp.len() {
        let Some((instruction, cooperation, since)) = meeting(&warp[lane]) else { continue };
        let mut attempt = |warp: &mut [Member]| {
            let Some(group) = gather(warp, lane, time - since, view)? else { return Ok(false) };
            // Of the warp's operations, only `bar.warp.sync` orders memory.
            if let (Cooperation::Warp { op: WarpOp::Sync, .. }, Some(order)) = (cooperation, view.sanitizer.order()) {
                let (lanes, live) = (numbers(warp, &group), warp.iter().filter(|member| !member.has_exited()).count());
                // A lane that has exited takes part only if the mask names it.
                let names_all = warp[lane].operand(instruction, 0)?.bits.trailing_ones() as usize >= warp.len();
                let past = order.publish_lanes(&lanes, names_all && lanes.len() == live);
                order.acquire_all(lanes.into_iter(), &past);
            }
            if let Some(meetings) = &mut view.shared.meetings {
                meetings.push(Meeting::new(warp, &group, cooperation));
            }
            match cooperation {
                Cooperation::Warp { op, .. } => execute(op, warp, &group),
                Cooperation::Matrix(op) => matrix::execute(op, warp, &group, view),
                _ => barrier::arrive(warp, index, &group, barriers, view),
            }
            .map(|()| true)
        };
        let attempted = attempt(warp).inspect_err(|_| view.sanitizer.blame(warp[lane].thread.actor()));
        has_met |= attempted.map_err(|stop| warp[lane].thread.blame(stop, instruction))?;
    }
    Ok(has_met || stop_converging(warp)?)
}

/// A convergence barrier of machine code never blocks a warp. Once no lane can go on, this lets the lanes through that
/// wait at the first such barrier, and returns whether there were any.
fn stop_converging(warp: &mut [Member]) -> Result<bool, Stop> {
    if warp.iter().any(|member| matches!(member.state, State::Ready(_))) {
        return Ok(false);
    }
    let is_converging = |(at, cooperation, _): &(&Instruction, Cooperation, u64)| {
        matches!(cooperation, Cooperation::Warp { .. }) && name(at) == "sass.converge"
    };
    let waiting = warp.iter().filter_map(meeting).filter(is_converging).map(|(at, ..)| at);
    let Some(first) = waiting.min_by_key(|at| at.source.start) else { return Ok(false) };
    for lane in 0..warp.len() {
        if meeting(&warp[lane]).is_some_and(|(at, ..)| std::ptr::eq(at, first)) {
            leave_barrier(warp, lane, first)?;
            warp[lane].resume(first, &[]);
        }
    }
    Ok(true)
}

/// The lanes that execute a waiting lane's instruction with it, or `None` until they have all arrived.
fn gather<'p>(
    warp: &[Member<'p>],
    lane: usize,
    waited: u64,
    view: &mut View,
) -> Result<Option<Vec<(usize, &'p Instruction)>>, Stop> {
    let Some((instruction, cooperation, _)) = meeting(&warp[lane]) else { return Ok(None) };
    // In lockstep, lanes on different paths do not meet even at one instruction.
    let path = warp[lane].path;
    let meeting = |member: &Member<'p>| if member.path == path { meeting(member) } else { None };
    let live = || warp.iter().enumerate().filter(|(_, member)| !member.has_exited());
    let mask = |member: &Member, at: &Instruction| at.inputs.last().map(|mask| member.thread.read(*mask).bits as u32);
    Ok(match cooperation {
        Cooperation::Warp { has_mask: true, .. } => {
            let lanes = warp[lane].number(instruction, instruction.inputs.len().wrapping_sub(1), view)? as u32;
            if lanes >> lane & 1 == 0 {
                return Err(Stop::Fault(format!("leaves lane {lane} out of its own mask {lanes:#x}")));
            }
            let arrived = |(lane, member): (usize, &Member<'p>)| {
                let (at, ..) = meeting(member)?;
                (name(at) == name(instruction) && mask(member, at) == Some(lanes)).then_some((lane, at))
            };
            live().filter(|(lane, _)| lanes >> lane & 1 == 1).map(arrived).collect()
        }
        // The other warps of the warpgroup must arrive too, which `wgmma::meet` sees to.
        Cooperation::Warpgroup(_) => None,
        // Lanes converge as far as they can: those that are furthest behind go first, once no other lane is running.
        Cooperation::Warp { .. } => {
            let is_behind = |other: &Member| match other.state {
                State::Ready(_) => true,
                State::Meeting { cooperation: Cooperation::Warp { has_mask: false, .. }, .. } => {
                    position(other).lt(position(&warp[lane]))
                }
                _ => false,
            };
            let is_here = |other: &Member<'p>| meeting(other).is_some() && position(other).eq(position(&warp[lane]));
            let group = live().filter(|(_, member)| is_here(member)).map(|(lane, _)| (lane, instruction));
            (path != 0 || waited > PATIENCE || !warp.iter().any(is_behind)).then(|| group.collect())
        }
        _ => {
            let is_aligned = !matches!(cooperation, Cooperation::Barrier { is_aligned: false, .. });
            let guest_position = &warp[lane].guest_position;
            let arrived = |(lane, member): (usize, &Member<'p>)| match meeting(member)? {
                (at, ..) if is_aligned => {
                    (std::ptr::eq(at, instruction) && member.guest_position == *guest_position).then_some((lane, at))
                }
                (at, Cooperation::Barrier { is_aligned: false, .. }, _) => Some((lane, at)),
                _ => None,
            };
            live().map(arrived).collect()
        }
    })
}

fn execute(op: WarpOp, warp: &mut [Member], group: &Group) -> Result<(), Stop> {
    let lanes = group.iter().fold(0, |lanes, (lane, _)| lanes | 1 << lane);
    // The ISA leaves unspecified what is read from a lane that takes no part.
    let mut values: [Word; WARP_SIZE] = std::array::from_fn(|lane| Word::garbage(lane as u64));
    for (lane, at) in group {
        values[*lane] = warp[*lane].operand(at, 0).unwrap_or_default();
    }
    let given = Vec::from_iter(group.iter().map(|(lane, _)| values[*lane]));
    let of_all = |bits: u64| Word::exact(bits).depending_on(&given);
    let having =
        |bits: u64| group.iter().fold(0, |mask, (lane, _)| mask | u64::from(values[*lane].bits == bits) << lane);
    for &(lane, at) in group {
        let (member, none) = (&mut warp[lane], Word::default());
        let results = match op {
            WarpOp::Sync | WarpOp::ActiveMask => [Word::exact(lanes), none],
            WarpOp::Elect => [group[0].0 as u64, (lane == group[0].0).into()].map(Word::exact),
            WarpOp::Shuffle(mode) => {
                let control = [member.operand(at, 1)?, member.operand(at, 2)?];
                let source = source_lane(mode, lane as i64, control[0].bits as i64, control[1].bits as i64);
                [values[source.unwrap_or(lane)], Word::exact(source.is_some().into())]
                    .map(|it| it.depending_on(&control))
            }
            WarpOp::Vote(mode) => {
                let against = having(0);
                let outcome = match mode {
                    Vote::All => (against == 0).into(),
                    Vote::Any => (against != lanes).into(),
                    Vote::Uni => (against == 0 || against == lanes).into(),
                    Vote::Ballot => lanes & !against,
                };
                [of_all(outcome), none]
            }
            WarpOp::MatchAny => [of_all(having(values[lane].bits)), none],
            WarpOp::MatchAll => if having(values[lane].bits) == lanes { [lanes, 1] } else { [0, 0] }.map(of_all),
            WarpOp::Reduce(reduction) => [reduction.apply(&given), none],
        };
        member.resume(at, &results);
    }
    Ok(())
}

/// Takes a lane out of a convergence barrier, of whose mask each lane has a copy in the instruction's operand.
pub fn leave_barrier(warp: &mut [Member], lane: usize, instruction: &Instruction) -> Result<(), Stop> {
    let mask = warp[lane].operand(instruction, 0)?;
    for member in warp.iter_mut().filter(|member| !member.has_exited()) {
        if member.operand(instruction, 0)? == mask {
            member.thread.write(instruction.inputs[0], mask.map(|lanes| lanes & !(1 << lane)));
        }
    }
    Ok(())
}

/// The lane that a shuffle reads from, or `None` if it is out of range.
pub fn source_lane(mode: Shuffle, lane: i64, b: i64, c: i64) -> Option<usize> {
    let (b, segment) = (b & 31, c >> 8 & 31);
    let bound = lane & segment | c & 31 & !segment;
    let source = match mode {
        Shuffle::Up => return (lane - b >= bound).then_some((lane - b) as usize),
        Shuffle::Down => lane + b,
        Shuffle::Bfly => lane ^ b,
        Shuffle::Idx => lane & segment | b & !segment,
    };
    (source <= bound).then_some(source as usize)
}
