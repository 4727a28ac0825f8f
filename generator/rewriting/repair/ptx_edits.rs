//! Repairs that edit the PTX, because only the PTX shows the fault or no IR can avoid it.

use super::support::job::outcome_of_ptx_edit;
use super::{initial_value, ptxas};
use crate::base::finding::{Finding, Place};
use crate::languages::ptx;

// Only the code is used here, since a `Repair` points to code that calls LLVM, which the caller's process does not link.
const INITIAL_VALUE_CODE: &str = initial_value::REPAIR.code;

/// Applies the repairs that edit PTX, and returns the text with their findings.
///
/// `declared_early` names the variables that are declared before their definition, and `off` the repairs to leave out.
/// With `emits_ir` the edited PTX is not the output, so each edit is a refusal.
pub fn repair_ptx(text: &str, declared_early: &[String], off: &[String], emits_ir: bool) -> (String, Vec<Finding>) {
    let is_on = |code: &str| !off.iter().any(|off| off == code);
    let mut findings = Vec::new();
    let mut found = |code: &str, place: Place, cause: &str| {
        let (outcome, message) = outcome_of_ptx_edit(emits_ir, cause.to_owned());
        findings.push(Finding { code: code.to_owned(), outcome, message, place, counterexample: None });
    };
    let mut text = ptxas::apply_rules(text, is_on, |code, function, rule| {
        found(code, Place::function(function), &format!("ptxas would {}", rule.fault));
    });
    if is_on(INITIAL_VALUE_CODE) {
        let added = ptx::with_added_offsets(&text);
        if added != text {
            let cause = "the back end writes a negative offset in an initial value so that ptxas rejects it";
            found(INITIAL_VALUE_CODE, Place::default(), cause);
        }
        text = declared_early.iter().fold(added.clone(), |text, name| ptx::declared_as_defined(&text, name));
        // The repair that added the early declarations has already reported them.
        if emits_ir && text != added {
            let cause = "the back end declares a variable in a cycle of initial values with two types";
            found(INITIAL_VALUE_CODE, Place::default(), cause);
        }
    }
    (text, findings)
}
