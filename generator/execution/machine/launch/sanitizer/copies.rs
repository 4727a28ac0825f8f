//! Asynchronous copies in the race detector. A copy's accesses are not ordered before any others until a wait or an
//! mbarrier says that the copy is complete.

use super::order::Past;
use super::races::Detector;
use super::record::Kind;
use crate::execution::machine::cooperation::{CopyOp, TensorOp};
use crate::execution::machine::environment::Access;
use crate::execution::machine::thread::Touch;
use crate::languages::consistency::{Consistency, Ordering, Scope};
use std::collections::VecDeque;

/// The agents that make the reads and the writes of a group of copies.
type Agents = [u32; 2];

/// A thread's groups of copies of one kind that it has not waited for.
#[derive(Default)]
pub struct Groups {
    committed: VecDeque<Option<Agents>>,
    open: Option<Agents>,
}

/// How the race detector treats the accesses of the copy instruction that is being executed.
#[derive(Clone, Copy)]
pub enum Copying {
    /// The instruction starts a copy, whose accesses these agents make.
    Start { agents: Agents, is_bulk: bool, reduces: bool },
    /// The instruction reads its tensor map.
    Map,
    /// The instruction only lands copies that were recorded before.
    Landing,
}

impl Detector {
    fn groups(&mut self, thread: u32, is_bulk: bool) -> &mut Groups {
        &mut self.cluster(thread).groups.entry(thread).or_default()[usize::from(is_bulk)]
    }

    fn new_agents(&mut self, thread: u32) -> Agents {
        [(); 2].map(|()| self.order.start_copy(thread))
    }

    fn open_group(&mut self, thread: u32, is_bulk: bool) -> Agents {
        let agents = self.groups(thread, is_bulk).open.unwrap_or_else(|| self.new_agents(thread));
        *self.groups(thread, is_bulk).open.insert(agents)
    }

    fn commit(&mut self, thread: u32, is_bulk: bool) {
        let groups = self.groups(thread, is_bulk);
        groups.committed.push_back(groups.open.take());
    }

    /// Completes all but the `pending` latest groups, or only their reads.
    fn wait(&mut self, thread: u32, is_bulk: bool, pending: u64, awaits_writes: bool) {
        let committed = &mut self.groups(thread, is_bulk).committed;
        let count = committed.len().saturating_sub(pending as usize);
        let done = Vec::from_iter(committed.range(..count).flatten().copied());
        if awaits_writes {
            committed.drain(..count);
        }
        for [reader, writer] in done {
            self.order.await_copy(reader);
            if awaits_writes {
                self.order.await_copy(writer);
            }
        }
    }

    /// Applies a copy instruction's effect on the thread's groups. A wait's `operand` is the number that stay pending.
    pub fn begin_copy(&mut self, thread: u32, op: CopyOp, operand: u64) -> Copying {
        let start = |agents, is_bulk, reduces| Copying::Start { agents, is_bulk, reduces };
        match op {
            CopyOp::Start { .. } => return start(self.open_group(thread, false), false, false),
            CopyOp::StartBulk(reduction) => return start(self.open_group(thread, true), true, reduction.is_some()),
            CopyOp::BulkToMbarrier { .. } | CopyOp::Tensor(TensorOp::Load { .. }) => {
                return start(self.new_agents(thread), true, false);
            }
            CopyOp::Tensor(TensorOp::Store { reduction, .. }) => {
                return start(self.open_group(thread, true), true, reduction.is_some());
            }
            CopyOp::ValueToMbarrier(update, _) => return start(self.new_agents(thread), false, update.is_some()),
            CopyOp::Commit { is_bulk } => self.commit(thread, is_bulk),
            CopyOp::Wait { is_bulk } => self.wait(thread, is_bulk, operand, true),
            CopyOp::WaitForSources => self.wait(thread, true, operand, false),
            CopyOp::WaitAll => {
                self.commit(thread, false);
                self.wait(thread, false, 0, true);
            }
            CopyOp::Arrive { .. } => {}
        }
        Copying::Landing
    }

    pub fn touch_by_copy(&mut self, touch: &Touch, copying: Copying) {
        let ([reader, writer], is_bulk, reduces) = match copying {
            Copying::Start { agents, is_bulk, reduces } => (agents, is_bulk, reduces),
            Copying::Map => return self.record(touch, touch.actor.thread, Kind::MapRead, &[]),
            Copying::Landing => return,
        };
        match touch.access {
            // A reduction that completes at once also reads its destination. Its write is recorded, which covers that
            // read.
            Access::Load if reduces && !is_bulk => {}
            Access::Load => self.record(touch, reader, if is_bulk { Kind::BulkRead } else { Kind::Read }, &[]),
            _ if reduces => {
                let relaxed = Consistency {
                    ordering: Some(Ordering::Monotonic),
                    scope: Some(Scope::Device),
                    ..touch.consistency
                };
                self.record(&Touch { consistency: relaxed, ..*touch }, writer, Kind::Write, &[]);
            }
            _ => self.record(touch, writer, Kind::Write, &[]),
        }
    }

    /// The accesses that a copy instruction releases to its mbarrier. They are those of its own copy, or else those of
    /// the thread's earlier plain copies.
    pub fn completed_copies(&mut self, thread: u32, copying: Copying) -> Past {
        let Groups { committed, open } = self.groups(thread, false);
        let earlier = || committed.iter().chain([&*open]).flatten().copied().collect();
        let groups: Vec<Agents> = if let Copying::Start { agents, .. } = copying { vec![agents] } else { earlier() };
        // A copy is ordered after all that its thread did before, so a thread that sees it complete acquires those
        // accesses too.
        let mut past = self.order.publish(thread);
        groups.as_flattened().iter().for_each(|agent| past.join(&self.order.publish_copy(*agent)));
        past
    }
}
