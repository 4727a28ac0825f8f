//! Runs a kernel whose threads meet as a whole block on both sides, in a launch of the PTX machine.
//!
//! Shuffles, votes, barriers, shared memory and atomics then have their real effects. An input on which the IR itself
//! races, deadlocks or diverges at a barrier shows nothing, and is discarded.

mod guest;
mod judge;
mod meetings;
mod run;

use super::input::{Input, Style, hash_of};
use super::run::Entry;
use super::search::Blocks;
use super::{Miscompilation, calls};
use crate::execution::machine::mix;
use judge::Verdict;
use run::Block;
use std::rc::Rc;

/// Small numbers come most often, since they make good sizes and bounds that fall within a warp.
const STYLES: [Style; 4] = [Style::Small, Style::Small, Style::Mixed, Style::Constants];

/// The numbers of threads that are tried in turn, until the IR finishes with one.
const SIZES: [u64; 3] = [64, 128, 256];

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

/// Searches for a miscompilation with about `steps` steps of the IR. `failed_round` is the input on which another
/// compilation was wrong.
pub fn search(entry: &Entry, mut steps: u64, depth: usize, failed_round: Option<usize>) -> BlockSearch {
    let mut search = BlockSearch::default();
    let (limit, mut has_finished) = (steps / 2, false);
    let mut size = 0;
    let constants = Rc::new(calls::constants(entry.pair.reference, entry.index, limit / 8));
    for (round, style) in STYLES.into_iter().cycle().take(MOST_INPUTS * depth).enumerate() {
        let Some(shape) = entry.block_shape(SIZES[size]) else { break };
        let block = Block { entry, shape };
        let input = Input::new(mix(hash_of(&entry.function.name), round as u64), style, constants.clone());
        let ir = block.run_ir(&input, entry.pair.variables.first_layout(), 0, limit, false);
        match if ir.expected.end.is_ok() { block.judge(&input, &ir) } else { Verdict::Discarded } {
            Verdict::Discarded => search.is_in_doubt |= failed_round == Some(round),
            Verdict::Agree => {
                search.compared += 1;
                search.reached.extend(&ir.expected.trace.blocks);
            }
            Verdict::Differ(found) => {
                search.found = Some(Miscompilation { round, is_of_block: true, ..*found });
                break;
            }
        }
        // A kernel may be written for one size of block without stating it.
        has_finished |= ir.expected.end.is_ok();
        let tries_another_size = !has_finished && !ir.expected.is_cut_short;
        size = (size + usize::from(tries_another_size)) % SIZES.len();
        steps = steps.saturating_sub(ir.expected.cost);
        let is_only_input = !ir.expected.reads_data() && (has_finished || size == 0);
        let is_done = steps == 0 || search.compared >= ENOUGH_INPUTS * depth || is_only_input;
        if is_done && failed_round <= Some(round) {
            break;
        }
    }
    search
}
