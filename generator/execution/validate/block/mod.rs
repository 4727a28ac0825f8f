//! Runs a function whose threads work together as whole blocks on both sides, in a launch of the PTX machine.
//!
//! Shuffles, votes, barriers, shared memory and atomics then have their real effects. An input on which the IR itself
//! races, deadlocks or diverges at a barrier shows nothing, and is discarded.

mod assembled;
mod guest;
mod habits;
mod judge;
mod meetings;
mod run;

use super::comparison::{self, Trial};
use super::input::{Constants, Input, Style, hash_of};
use super::run::Entry;
use super::search::Blocks;
use super::{Miscompilation, calls, regions};
use crate::execution::eval::Integer;
use crate::execution::machine::{Geometry, mix};
use crate::languages::ir::Type;
use habits::Habits;
use itertools::Itertools;
use judge::Verdict;
use run::Launch;
use std::rc::Rc;

/// Small numbers come most often, since they make good sizes and bounds that fall within a warp.
const STYLES: [Style; 4] = [Style::Small, Style::Small, Style::Mixed, Style::Constants];

/// The numbers of threads that are tried in turn, until the IR finishes with one.
const SIZES: [u64; 3] = [64, 128, 256];

/// A grid on which the IR never finishes is given up after this many inputs, if it has finished on another.
const TRIES: usize = 3;

/// The search ends after this many inputs, or once this many have been compared, for each unit of depth.
const MOST_INPUTS: usize = 16;
const ENOUGH_INPUTS: usize = 6;

#[derive(Default)]
pub struct BlockSearch {
    pub found: Option<Miscompilation>,
    pub compared: usize,
    pub reached: Blocks,
    /// Whether the input on which another compilation was wrong could not be compared.
    pub is_in_doubt: bool,
}

/// Whether a run of one thread shows that the function must also run as a block. That is so if the thread reached a
/// barrier or a warp operation, or if the PTX wrote bytes that the IR did not write, which may be another thread's.
pub fn involves_others(entry: &Entry, Trial { expected, verdict, .. }: &Trial) -> bool {
    let is_added = |address: u64| !expected.memory.is_written(address) && regions::is_observable(address);
    let writes_more = || matches!(verdict, comparison::Verdict::Agree(actual) if actual.memory.written().any(is_added));
    expected.trace.meets_others || (entry.signature.is_kernel && writes_more())
}

/// Whether the function is a kernel whose threads may pass data to each other through atomics.
pub fn hands_over(entry: &Entry) -> bool {
    entry.signature.is_kernel && Habits::of(entry).hands_over()
}

/// A shape of grid, with what the inputs so far have shown about it.
struct Grid {
    blocks: [u32; 3],
    is_cluster: bool,
    /// The index in [`SIZES`] of the size of a block.
    size: usize,
    has_finished: bool,
    tries: usize,
}

impl Grid {
    /// The grids that take turns: the cluster that a kernel asks for, or else one block and perhaps a pair.
    fn all(entry: &Entry, habits: Habits) -> Vec<Self> {
        let grid = |blocks, is_cluster| Self { blocks, is_cluster, size: 0, has_finished: false, tries: 0 };
        if let Some(cluster) = entry.bounds.cluster_shape() {
            return vec![grid(cluster, true)];
        }
        let is_cluster = habits.uses_cluster && entry.bounds.allows_pair();
        // Machine code is not run as two separate blocks, since blocks that form no cluster would have the same shared
        // addresses.
        let hands_over = habits.hands_over() && !habits.uses_cluster && entry.machine_code.is_none();
        let pair = (is_cluster || hands_over).then(|| grid([2, 1, 1], is_cluster));
        [grid([1; 3], false)].into_iter().chain(pair).collect()
    }
}

/// The input with all its memory cleared, as a protocol expects its flags and counters to start.
fn with_cleared_memory(entry: &Entry, seed: u64, constants: Rc<Constants>) -> Input {
    let parameters = (0..entry.function.parameters.len()).map(regions::parameter);
    parameters.fold(Input::new(seed, Style::Zeros, constants), |input, key| input.redrawing(key, seed, Style::Small))
}

/// The input whose integer parameters are close to the number of threads, as a checked length must be.
fn with_lengths(entry: &Entry, seed: u64, threads: usize) -> Input {
    let constants = Constants { integers: vec![Integer::from(threads as u64 + 1)], ..Constants::default() };
    let lengths = entry.function.parameters.iter().positions(|parameter| matches!(parameter.ty, Type::Int(_)));
    let small = Input::new(seed, Style::Small, constants.into());
    lengths.fold(small, |input, index| input.redrawing(regions::parameter(index), seed, Style::Constants))
}

/// Searches for a miscompilation with about `steps` steps of the IR. `failed_round` is the input on which another
/// compilation was wrong.
pub fn search(entry: &Entry, mut steps: u64, depth: usize, failed_round: Option<usize>) -> BlockSearch {
    let mut search = BlockSearch::default();
    let (limit, habits) = (steps / 2, Habits::of(entry));
    let mut grids = Grid::all(entry, habits);
    let constants = Rc::new(calls::constants(entry, limit / 8));
    for round in 0..MOST_INPUTS * depth {
        let (turn, seed) = (round % grids.len(), mix(hash_of(&entry.function.name), round as u64));
        let grid = &mut grids[turn];
        let Some(threads) = entry.block_shape(SIZES[grid.size]) else { break };
        let (blocks, cluster) = (grid.blocks, grid.is_cluster.then_some(grid.blocks));
        let varying = match entry.signature.is_kernel {
            true => 0,
            false if grid.tries == 0 => u64::MAX,
            false => seed,
        };
        let launch =
            Launch { entry, habits, geometry: Geometry { threads, blocks, cluster, dynamic_shared: 0 }, varying };
        let input = if habits.has_dead_end && !grid.has_finished && grid.tries % 2 == 1 {
            with_lengths(entry, seed, launch.blocks() * launch.block_size())
        } else if habits.hands_over() && grid.tries % 3 != 2 {
            with_cleared_memory(entry, seed, constants.clone())
        } else {
            Input::new(seed, STYLES[grid.tries % STYLES.len()], constants.clone())
        };
        let ir = launch.run_ir(&input, entry.pair.variables.first_layout(), 0, limit, false);
        match if ir.expected.end.is_ok() { launch.judge(&input, &ir) } else { Verdict::Discarded } {
            Verdict::Discarded => search.is_in_doubt |= failed_round == Some(round),
            Verdict::Agree => {
                search.compared += 1;
                search.reached.extend(&ir.expected.trace.blocks);
            }
            Verdict::Differ(found) => {
                search.found = Some(Miscompilation { round, is_of_block: true, is_about_threads: true, ..*found });
                break;
            }
        }
        // A kernel may be written for one size of block without stating it.
        grid.has_finished |= ir.expected.end.is_ok();
        let tries_another_size = !grid.has_finished && !ir.expected.is_cut_short;
        (grid.size, grid.tries) = ((grid.size + usize::from(tries_another_size)) % SIZES.len(), grid.tries + 1);
        if grids.iter().any(|grid| grid.has_finished) {
            grids.retain(|grid| grid.has_finished || grid.tries < TRIES);
        }
        steps = steps.saturating_sub(ir.expected.cost);
        let has_tried_all = grids.iter().all(|grid| grid.has_finished || (grid.tries > 0 && grid.size == 0));
        let is_only_input = entry.signature.is_kernel && !ir.expected.reads_data() && has_tried_all;
        let is_done = steps == 0 || search.compared >= ENOUGH_INPUTS * depth || is_only_input;
        if is_done && failed_round <= Some(round) {
            break;
        }
    }
    search
}
