//! Watches a launch, and reports its races, its reads of uninitialised memory and the reason why it stopped.

mod clock;
mod copies;
mod order;
mod races;
mod record;
mod shadow;
mod sites;
mod uninitialised;

pub use copies::Copying;
pub use order::Past;
pub use record::Kind;
pub use sites::Sites;

use super::numbering::Numbering;
use super::report::{Names, Report, ReportKind};
use crate::execution::machine::environment::Access;
use crate::execution::machine::memory::Space;
use crate::execution::machine::thread::{Actor, Stop, Touch};
use crate::execution::machine::value::Byte;
use indexmap::IndexMap;
use itertools::Itertools;
use order::Order;
use races::{Detector, Race};
use record::{Cause, Record};
use std::sync::Arc;
use uninitialised::{Origins, Use};

/// A launch reports no more races than this.
const MOST_RACES: usize = 100;

/// What is known about the reason why the launch is stopping.
#[derive(Default)]
struct Ending {
    kind: Option<ReportKind>,
    address: Option<u64>,
    /// What the first culprit does, where the stop itself does not say.
    explanation: Option<String>,
    culprits: Vec<Actor>,
}

/// A race between a `wgmma` and its own thread, for a register.
#[derive(Clone, Copy)]
pub enum Hazard {
    /// The second instruction uses a result of the first before the wait for it.
    EarlyUse,
    /// The first instruction computes a register that the second multiplies or adds to, with no fence before that.
    NoFence,
    /// The instruction is the first product of its warpgroup, and follows no fence.
    NoFirstFence,
}

pub struct Sanitizer {
    /// The race detector, unless the launch runs without sanitizers.
    pub detector: Option<Detector>,
    /// This is set while a copy instruction is executed.
    pub copying: Option<Copying>,
    origins: Origins,
    /// The first misuse of a `wgmma`'s registers for each pair of sites.
    hazards: IndexMap<[u32; 2], (Hazard, [Actor; 2])>,
    ending: Ending,
}

impl Sanitizer {
    pub fn new(numbering: Numbering, sanitizes: bool) -> Self {
        let (copying, origins, hazards, ending) = Default::default();
        Self { detector: sanitizes.then(|| Detector::new(numbering)), copying, origins, hazards, ending }
    }

    /// Lets the detector use what a kernel's code says about its strong accesses. Validation goes without that, so that it
    /// judges the PTX by the same rules as the IR.
    pub fn use_sites(&mut self, sites: &Arc<Sites>) {
        if let Some(detector) = &mut self.detector {
            detector.sites = sites.clone();
        }
    }

    pub fn note_hazard(&mut self, hazard: Hazard, actors: [Actor; 2]) {
        self.hazards.entry(actors.map(|actor| actor.site)).or_insert((hazard, actors));
    }

    pub fn order(&mut self) -> Option<&mut Order> {
        self.detector.as_mut().map(|detector| &mut detector.order)
    }

    /// Checks an access that has read or written these bytes.
    #[inline]
    pub fn touch(&mut self, touch: &Touch, bytes: &[Byte]) {
        let Some(detector) = &mut self.detector else { return };
        if bytes.iter().any(|byte| byte.undefined != 0) {
            self.origins.note(touch, bytes);
        }
        if matches!(Space::of(touch.address), Space::Global | Space::Shared) {
            match self.copying {
                Some(copying) => detector.touch_by_copy(touch, copying),
                None => detector.touch(touch, bytes),
            }
        }
    }

    /// Announces the write of a copy that lands later, since it may happen at any time from now on.
    pub fn reserve(&mut self, actor: Actor, address: u64, size: usize) {
        self.touch(&Touch::weak(actor, Access::Store, address, size), &[]);
    }

    /// Says what kind of stop is about to end the launch, and at which address.
    pub fn classify(&mut self, kind: ReportKind, address: Option<u64>) {
        (self.ending.kind, self.ending.address) = (Some(kind), address);
    }

    /// Classifies a stop that has no text of its own. The explanation completes "the thread …".
    pub fn explain(&mut self, kind: ReportKind, explanation: String) {
        (self.ending.kind, self.ending.explanation) = (Some(kind), Some(explanation));
    }

    /// Names a thread that is involved in the stop.
    pub fn blame(&mut self, culprit: Actor) {
        self.ending.culprits.push(culprit);
    }

    pub fn reports(&self, stop: Option<&Stop>, names: &Names) -> Vec<Report> {
        let races = self.detector.iter().flat_map(Detector::races).map(|race| race_report(race, names));
        let races = races.chain(self.hazards.values().map(|(hazard, actors)| hazard_report(*hazard, actors, names)));
        let places = |report: &Report| report.parties.iter().map(|party| party.place()).sorted().collect_vec();
        let uses = self.origins.stored().map(|it| use_report(it, "stores the result in global memory", names));
        let last = stop.and_then(|stop| self.stop_report(stop, names));
        races.unique_by(places).take(MOST_RACES).chain(uses.unique_by(places)).chain(last).collect()
    }

    fn stop_report(&self, stop: &Stop, names: &Names) -> Option<Report> {
        let Ending { kind, address, explanation, culprits } = &self.ending;
        let (kind, what) = match stop {
            // The instruction is cut from the text, since the report's party already names it.
            Stop::Fault(what) => (kind.unwrap_or(ReportKind::Fault), what.split(", in `").next()?),
            Stop::Trap => (kind.unwrap_or(ReportKind::Trap), "traps"),
            Stop::Exit | Stop::Unsupported(_) | Stop::OverBudget | Stop::Halted => return None,
        };
        if kind == ReportKind::UninitialisedRead
            && let Some(found) = culprits.first().and_then(|user| self.origins.used_by(*user))
        {
            return Some(use_report(&found, "lets the result decide what it does", names));
        }
        let (what, address) = (explanation.as_deref().unwrap_or(what), address.map(|address| names.address(address)));
        let parties = culprits.iter().map(|culprit| names.party(*culprit)).collect_vec();
        let story = match &parties[..] {
            [] => format!("the PTX {what}"),
            [first, others @ ..] => {
                first.does(what) + &others.iter().map(|other| format!(", while {}", other.does("waits"))).join("")
            }
        };
        let message = address.as_ref().map_or_else(|| story.clone(), |address| format!("{address}: {story}"));
        Some(Report { kind, message, parties, address })
    }
}

fn race_report(Race { accesses, address, cause }: &Race, names: &Names) -> Report {
    let (parties, address) = (accesses.map(|access| names.party(access.agent)), names.address(*address));
    let verb = |access: &Record| if access.writes() { "writes it" } else { "reads it" };
    let why = match cause {
        Cause::Unordered => "nothing orders the two",
        Cause::NarrowScope => "the scope of one does not include the other thread",
        Cause::MixedSizes => "the two are atomic but differ in size",
        Cause::Volatile => "nothing orders the two, since `volatile` is neither a barrier nor a fence",
        Cause::NoMapFence => "no release and acquire with `fence.proxy.tensormap` lie between the two",
        Cause::PendingCopy => "the first is an asynchronous copy that may not be complete",
        Cause::NoProxyFence => "no `fence.proxy.async` lies between the two",
    };
    let [first, second] = [0, 1].map(|index| parties[index].does(verb(&accesses[index])));
    let message = format!("{address}: {first}, {second}, and {why}");
    Report { kind: ReportKind::DataRace, message, parties: parties.into(), address: Some(address) }
}

fn hazard_report(hazard: Hazard, actors: &[Actor; 2], names: &Names) -> Report {
    let [first, second] = actors.map(|actor| names.party(actor));
    let message = match hazard {
        Hazard::EarlyUse => format!(
            "{}, {}, and no `wgmma.wait_group` for it lies between the two",
            first.does("starts a product"),
            second.does("uses its result")
        ),
        Hazard::NoFence => format!(
            "{}, {}, and no `wgmma.fence` lies between the two",
            first.does("writes a register"),
            second.does("starts a product with it")
        ),
        Hazard::NoFirstFence => first.does("starts its first product") + ", and no `wgmma.fence` comes before it",
    };
    Report {
        kind: ReportKind::DataRace,
        message,
        parties: [first, second].into_iter().dedup().collect(),
        address: None,
    }
}

fn use_report(Use { reader, address, user }: &Use, what: &str, names: &Names) -> Report {
    let ([reader, user], address) = ([reader, user].map(|actor| names.party(*actor)), names.address(*address));
    let message = format!("{address}: {}, and {}", reader.does("reads it before any write"), user.does(what));
    Report { kind: ReportKind::UninitialisedRead, message, parties: vec![reader, user], address: Some(address) }
}
