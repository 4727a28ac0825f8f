//! Finds the guarantees of ordering, scope and rounding that a change loses, allowing for the PTX ISA's defaults.

use super::Note;
use crate::languages::consistency::{Consistency, Ordering, Proxy, Scope};
use crate::languages::ptx::{Function, Instruction, Listing};
use indexmap::IndexSet;

/// An opcode split at its dots, such as `["atom", "global", "add", "u32"]`.
type Parts<'a> = [&'a str];

struct Guarantee {
    loss: &'static str,
    holds: fn(&Parts) -> bool,
    /// Whether any drop in the number of such instructions is a loss. Otherwise a drop may only mean less unrolling.
    is_counted: bool,
}

const fn counted(loss: &'static str, holds: fn(&Parts) -> bool) -> Guarantee {
    Guarantee { loss, holds, is_counted: true }
}

const fn uncounted(loss: &'static str, holds: fn(&Parts) -> bool) -> Guarantee {
    Guarantee { loss, holds, is_counted: false }
}

/// The guarantees, in groups. Only a group's first loss is reported, since it implies the others.
const GUARANTEES: &[&[Guarantee]] = &[
    &[counted("a block barrier is lost", |op| matches!(op[0], "bar" | "barrier") && !has(op, &["warp", "cluster"]))],
    &[counted("a warp barrier is lost", |op| op.starts_with(&["bar", "warp"]))],
    &[counted("a cluster barrier is lost", |op| op.starts_with(&["barrier", "cluster"]))],
    &[counted("a wait for asynchronous work is lost", |op| has(op, &["wait_group", "wait_all"]))],
    &[counted("a proxy fence is lost", is_proxy_fence)],
    &[
        counted("a sequentially consistent fence is lost", |op| {
            is_fence(op) && Consistency::from_ptx(op).ordering == Some(Ordering::SeqCst)
        }),
        counted("a fence is lost", is_fence),
    ],
    &[uncounted("an acquire ordering is lost", |op| Consistency::from_ptx(op).acquires())],
    &[uncounted("a release ordering is lost", |op| Consistency::from_ptx(op).releases())],
    &[
        uncounted("an access is no longer atomic or volatile", |op| {
            !matches!(op[0], "fence" | "membar") && scope(op).is_some()
        }),
        uncounted("system scope is lost", |op| scope(op) >= Some(Scope::System)),
        uncounted("device scope is lost", |op| scope(op) >= Some(Scope::Device)),
        uncounted("cluster scope is lost", |op| scope(op) >= Some(Scope::Cluster)),
    ],
    &[uncounted("rounding to nearest is lost", |op| has(op, &["rn", "rna", "rni"]))],
    &[uncounted("rounding towards zero is lost", |op| has(op, &["rz", "rzi"]))],
    &[uncounted("rounding down is lost", |op| has(op, &["rm", "rmi"]))],
    &[uncounted("rounding up is lost", |op| has(op, &["rp", "rpi"]))],
];

fn has(op: &Parts, wanted: &[&str]) -> bool {
    op.iter().any(|part| wanted.contains(part))
}

fn is_fence(op: &Parts) -> bool {
    matches!(op[0], "fence" | "membar") && !is_proxy_fence(op)
}

fn is_proxy_fence(op: &Parts) -> bool {
    Consistency::from_ptx(op).proxy != Proxy::Generic
}

fn scope(op: &Parts) -> Option<Scope> {
    Consistency::from_ptx(op).scope
}

fn opcodes<'a>(function: &Function<'a>) -> Vec<Vec<&'a str>> {
    function.instructions().map(|Instruction { opcode, .. }| opcode.split('.').collect()).collect()
}

/// Finds the lost guarantees function by function, so that a gain in one does not hide a loss in another.
pub fn losses(before: &Listing, after: &Listing) -> IndexSet<Note> {
    let mut notes = IndexSet::new();
    for function in before.functions() {
        let Some(successor) = after.function(function.name) else { continue };
        let (old, new) = (opcodes(function), opcodes(successor));
        notes.extend(GUARANTEES.iter().filter_map(|group| group.iter().find_map(|one| one.loss_between(&old, &new))));
        notes.extend(lost_fusion(&old, &new));
    }
    notes
}

fn count(ops: &[Vec<&str>], is_wanted: impl Fn(&Parts) -> bool) -> usize {
    ops.iter().filter(|op| is_wanted(op)).count()
}

/// The first wanted opcode that occurs less often in `new` than in `old`.
fn first_reduced(old: &[Vec<&str>], new: &[Vec<&str>], is_wanted: impl Fn(&Parts) -> bool) -> Option<String> {
    let distinct: IndexSet<&Vec<&str>> = old.iter().filter(|op| is_wanted(op)).collect();
    let found = distinct.into_iter().find(|op| count(new, |other| other == *op) < count(old, |other| other == *op));
    found.map(|op| op.join("."))
}

impl Guarantee {
    fn loss_between(&self, old: &[Vec<&str>], new: &[Vec<&str>]) -> Option<Note> {
        let left = count(new, self.holds);
        if left >= count(old, self.holds) {
            return None;
        }
        let holders: IndexSet<&str> = old.iter().filter(|op| (self.holds)(op)).map(|op| op[0]).collect();
        let is_weaker_form = |op: &Parts| holders.contains(op[0]) && !(self.holds)(op);
        let is_lost = self.is_counted || left == 0 || count(new, is_weaker_form) > count(old, is_weaker_form);
        if !is_lost {
            return None;
        }
        first_reduced(old, new, self.holds).map(|opcode| Note::new(self.loss, opcode))
    }
}

/// Notes an `fma` that was split. A separate multiply rounds once more, and with `.rn` ptxas may not fuse it again.
fn lost_fusion(old: &[Vec<&str>], new: &[Vec<&str>]) -> Option<Note> {
    let is_fused = |op: &Parts| op[0] == "fma";
    let multiplies =
        |op: &Parts| op[0] == "mul" && op.iter().any(|part| part.starts_with('f') || part.starts_with("bf"));
    let is_split = count(new, is_fused) < count(old, is_fused) && count(new, multiplies) > count(old, multiplies);
    if !is_split {
        return None;
    }
    first_reduced(old, new, is_fused).map(|opcode| Note::new("a fused multiply-add is lost", opcode))
}

#[cfg(test)]
mod tests {
    use crate::languages::ptx::Listing;

    #[track_caller]
    fn check(before: &str, after: &str, expected: &[&str]) {
        let [before, after] = [before, after].map(|body| format!(".entry k() {{ {}; }}", body.replace(' ', "; ")));
        let losses = super::losses(&Listing::parse(&before), &Listing::parse(&after));
        assert_eq!(losses.iter().map(|note| note.what).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn each_kind_of_loss_is_named() {
        check("bar.sync bar.sync", "bar.sync", &["a block barrier is lost"]);
        check("ld.acquire.gpu.u32", "ld.relaxed.gpu.u32", &["an acquire ordering is lost"]);
        check("barrier.cluster.arrive", "barrier.cluster.arrive.relaxed", &["a release ordering is lost"]);
        check("fence.sc.gpu", "fence.acq_rel.gpu", &["a sequentially consistent fence is lost"]);
        check("atom.sys.add.u32", "atom.add.u32", &["system scope is lost"]);
        check(
            "multimem.ld_reduce.relaxed.sys.add.u32",
            "multimem.ld_reduce.relaxed.cta.add.u32",
            &["system scope is lost"],
        );
        check("multimem.red.add.u32", "multimem.red.relaxed.gpu.add.u32", &["system scope is lost"]);
        check(
            "tensormap.cp_fenceproxy.release.gpu",
            "tensormap.cp_fenceproxy.release.cluster",
            &["device scope is lost"],
        );
        check("membar.gl", "membar.cta", &["device scope is lost"]);
        check("ld.volatile.u32", "ld.u32", &["an access is no longer atomic or volatile"]);
        check("add.rz.f32 add.rz.f32", "add.rz.f32 add.rn.f32", &["rounding towards zero is lost"]);
        check("div.rn.f32", "div.approx.f32", &["rounding to nearest is lost"]);
        check("fma.rn.f32", "mul.rn.f32 add.rn.f32", &["a fused multiply-add is lost"]);
    }

    #[test]
    fn defaults_and_gains_are_no_loss() {
        check("atom.relaxed.gpu.add.u32", "atom.add.u32", &[]);
        check("membar.gl", "fence.sc.sys", &[]);
        check("mbarrier.arrive.release.cta.shared.b64", "mbarrier.arrive.shared.b64", &[]);
        check("atom.cas.b32 atom.cas.b32", "atom.cas.b32", &[]);
        check("mul.rn.f32 add.rn.f32", "fma.rn.f32", &[]);
    }
}
