//! A packed 16-bit addition whose constant ptxas drops. Only the PTX shows where the back end makes one.

use super::registry::Repair;
use crate::finding::{Finding, Outcome, Place};
use crate::ptx;

pub const REPAIR: Repair = Repair {
    code: "packed-add",
    summary: "ptxas drops the constant of a packed 16-bit addition if only one half of the sum is read",
    stages: &[],
    run: |_| Ok(()),
};

pub fn repair_ptx(emitted: String, off: &[String]) -> (String, Vec<Finding>) {
    if off.iter().any(|code| code == REPAIR.code) {
        return (emitted, Vec::new());
    }
    let (text, functions) = ptx::with_whole_sums(emitted);
    let finding = |function: &String| Finding {
        code: REPAIR.code.to_owned(),
        outcome: Outcome::Repaired,
        message: "ptxas would drop the constant of an `add.s16x2`, half of whose sum is never read".to_owned(),
        place: Place::function(function),
        counterexample: None,
    };
    (text, functions.iter().map(finding).collect())
}
