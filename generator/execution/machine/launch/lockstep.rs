//! Warps as they run before sm_70: lanes execute each instruction together, part at a branch, and meet again only at its
//! post-dominator.

use super::cluster::{Cluster, Member, State, TURN};
use super::{Grid, WARP_SIZE};
use crate::execution::machine::code::Op;
use crate::execution::machine::reconvergence::meeting_points;
use crate::execution::machine::thread::{Frame, Stop};
use itertools::Itertools;

/// A set of lanes that run together in lockstep. A path waits while a later path of the same warp holds some of its
/// lanes.
#[derive(Clone, Copy)]
struct Path {
    lanes: u32,
    /// The depth of calls and the instruction at which the path ends. It also ends when that call returns.
    until: Option<(usize, usize)>,
}

pub struct Warp {
    /// The index in the cluster of the warp's first thread.
    first: usize,
    paths: Vec<Path>,
}

fn lanes(mask: u32) -> impl Iterator<Item = usize> + Clone {
    (0..WARP_SIZE).filter(move |lane| mask >> lane & 1 == 1)
}

/// The depth of a thread's calls, and its next instruction.
fn position(member: &Member) -> (usize, usize) {
    (member.thread.callers.len(), member.thread.frame.next)
}

impl Warp {
    /// Ends or divides a path after its lanes have executed the instruction that `from` was at.
    fn follow(&mut self, index: usize, members: &[Member], depth: usize, from: Frame) {
        let path = self.paths[index];
        let member = |lane: usize| &members[self.first + lane];
        let has_ended = |lane: usize, until: Option<(usize, usize)>| {
            let at = position(member(lane));
            member(lane).has_exited() || until.is_some_and(|until| at == until || at.0 < until.0)
        };
        let going = lanes(path.lanes).filter(|lane| !has_ended(*lane, path.until));
        self.paths[index].lanes = going.clone().fold(0, |mask, lane| mask | 1 << lane);
        let place = |lane: &usize| (position(member(*lane)), std::ptr::from_ref(member(*lane).thread.frame.code));
        if going.clone().map(|lane| place(&lane)).all_equal() {
            return;
        }
        let point = match from.code.instructions[from.next].op {
            Op::Call(_) => Some(from.next + 1),
            _ => {
                from.code.meeting_points.get_or_init(|| meeting_points(members[0].thread.program, from.code))[from.next]
            }
        };
        let until = point.map(|point| (depth, point)).or(path.until);
        if until == path.until {
            self.paths[index].lanes = 0;
        }
        let parting = going.filter(|lane| !has_ended(*lane, until)).sorted_by_key(place);
        for (_, part) in &parting.chunk_by(place) {
            self.paths.push(Path { lanes: part.fold(0, |mask, lane| mask | 1 << lane), until });
        }
    }
}

impl Cluster<'_> {
    pub fn enter_lockstep(&mut self) {
        let (size, starts) = (self.block_size, (0..self.members.len()).step_by(self.block_size));
        let warp = |start: usize, offset: usize| {
            let lanes = u32::MAX >> WARP_SIZE.saturating_sub(size - offset);
            Warp { first: start + offset, paths: vec![Path { lanes, until: None }] }
        };
        let warps = starts.cartesian_product((0..size).step_by(WARP_SIZE));
        self.lockstep = Some(warps.map(|(start, offset)| warp(start, offset)).collect());
    }

    /// Gives a turn to each path that can run, and returns whether there was one.
    pub fn turns_in_lockstep(&mut self, warps: &mut [Warp], grid: &mut Grid) -> Result<bool, Stop> {
        if let Some(rng) = &mut grid.rng {
            rng.shuffle(warps);
        }
        let mut has_moved = false;
        for warp in warps {
            for index in (0..warp.paths.len()).rev() {
                for _ in 0..TURN {
                    if !self.step(warp, index, grid)? {
                        break;
                    }
                    has_moved = true;
                }
            }
            warp.paths.retain(|path| path.lanes != 0);
        }
        Ok(has_moved)
    }

    /// Executes one instruction for the lanes of a path, unless they have to wait.
    fn step(&mut self, warp: &mut Warp, index: usize, grid: &mut Grid) -> Result<bool, Stop> {
        let (mask, first) = (warp.paths[index].lanes, warp.first);
        let live = lanes(mask).filter(|lane| !self.members[first + lane].has_exited());
        let is_ready =
            |lane: usize| matches!(self.members[first + lane].state, State::Ready(from) if from <= grid.time);
        let is_divided = warp.paths[index + 1..].iter().any(|path| path.lanes & mask != 0);
        if is_divided || !live.clone().all(is_ready) {
            return Ok(false);
        }
        let live = live.fold(0u32, |mask, lane| mask | 1 << lane);
        let Some(leader) = lanes(live).next().map(|lane| &self.members[first + lane].thread) else {
            warp.paths[index].lanes = 0;
            return Ok(mask != 0);
        };
        let (depth, from) = (leader.callers.len(), leader.frame);
        // The lanes are not run if they have already reached the end of this path, as they may have while it was split.
        if warp.paths[index].until.is_none_or(|until| until != (depth, from.next) && depth >= until.0) {
            for lane in lanes(live) {
                self.members[first + lane].path = live;
                self.turn(first + lane, 1, grid)?;
            }
        }
        warp.follow(index, &self.members, depth, from);
        Ok(true)
    }
}
