//! Changes the value that a racing load reads, which shows whether anything depends on that value.

use super::cluster::{Cluster, State, TURN};
use super::report::{Names, Party};
use super::{Grid, ROUND};
use crate::execution::machine::thread::{Actor, Stop};
use crate::execution::machine::value::Byte;

/// One execution of a load, which races with a write of the byte at `address`.
pub struct RacingLoad {
    pub reader: Party,
    pub writer: Party,
    actor: Actor,
    time: u64,
    address: u64,
}

impl Grid<'_> {
    pub(super) fn racing_loads(&self, names: &Names) -> Vec<RacingLoad> {
        let races = self.sanitizer.detector.iter().flat_map(|detector| detector.races());
        let loads = races.filter_map(|race| {
            let [first, second] = race.accesses;
            let (load, write) = if first.writes() { (second, first) } else { (first, second) };
            (!load.writes()).then(|| RacingLoad {
                reader: names.party(load.agent),
                writer: names.party(write.agent),
                actor: load.agent,
                time: load.time.into(),
                address: race.address,
            })
        });
        loads.collect()
    }

    /// Gives each ready thread a turn, one instruction at a time, and then has it sleep through the next round.
    pub(super) fn step_through(&mut self, cluster: &mut Cluster, altered: Option<&RacingLoad>) -> Result<(), Stop> {
        for index in 0..cluster.members.len() {
            let mut left = TURN;
            while matches!(cluster.members[index].state, State::Ready(from) if from <= self.time) {
                if left == 0 {
                    cluster.members[index].state = State::Ready(self.time + ROUND);
                    break;
                }
                let thread = &cluster.members[index].thread;
                let site = thread.frame.code.instructions.get(thread.frame.next).map(|it| it.source.start as u32);
                let now = self.sanitizer.order().map(|order| u64::from(order.epoch(thread.id)));
                let is_due = |load: &&RacingLoad| {
                    (load.actor.thread, Some(load.actor.site), Some(load.time)) == (thread.id, site, now)
                };
                let due = altered.filter(is_due);
                due.inspect(|load| self.invert(load.address));
                cluster.turn(index, 1, self)?;
                due.inspect(|load| self.invert(load.address));
                left -= 1;
            }
        }
        Ok(())
    }

    fn invert(&mut self, address: u64) {
        if let Ok(word) = self.global.load(address, 1) {
            let byte = word.byte(0);
            // The error can be ignored, since a run that has no room for the byte ends at its next store.
            let _ = self.global.supply(address, &[Byte { bits: !byte.bits, ..byte }]);
        }
    }
}
