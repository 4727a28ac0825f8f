//! Classifies the difference between two versions of a cell, from their texts and from running them.

use super::spelling::{code, is_refusal};
use super::{Alignment, Pair, guarantees};
use crate::commands::test::CellResult;
use crate::languages::ptx::Listing;
use crate::shims::dispatch::Form;
use indexmap::IndexSet;
use serde::Serialize;

/// The kinds of change, ordered from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Results,
    Failing,
    Refused,
    Emulated,
    Weakened,
    Resources,
    Instructions,
    Improved,
    Added,
    Removed,
    Form,
    Spelling,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Results => "Computes something else",
            Self::Failing => "Failing",
            Self::Refused => "Newly refused",
            Self::Emulated => "Native turned emulated",
            Self::Weakened => "Guarantee lost",
            Self::Resources => "More resources",
            Self::Instructions => "Other instructions",
            Self::Improved => "Newly supported or native",
            Self::Added => "Added",
            Self::Removed => "Removed",
            Self::Form => "Same code by another form",
            Self::Spelling => "Spelling alone",
        }
    }

    pub fn is_regression(self) -> bool {
        self <= Self::Resources
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Note {
    /// The note's topic, which is fixed text and needs no escaping.
    pub what: &'static str,
    /// The particulars, which may quote a user's text and so need escaping.
    pub detail: String,
}

impl Note {
    pub fn new(what: &'static str, detail: impl Into<String>) -> Self {
        Self { what, detail: detail.into() }
    }
}

pub struct Delta<'a> {
    pub kind: Kind,
    pub notes: IndexSet<Note>,
    pub alignment: Alignment<'a>,
    /// Deltas of one kind with equal identities are one change.
    pub identity: Vec<Vec<String>>,
}

/// Each refused variant, with the reason.
fn refusals(cell: &CellResult) -> impl Iterator<Item = (&str, &str)> {
    cell.text.lines().take_while(|line| is_refusal(line)).filter_map(|line| line.split_once(' '))
}

impl<'a> Delta<'a> {
    /// `run` executes the code of both sides, and describes a result that differs.
    pub fn of(pair: Pair<'a>, run: impl FnOnce(&str, &str) -> Option<String>) -> Self {
        let text = |cell: Option<&'a CellResult>| cell.map_or("", |cell| &*cell.text);
        let alignment = Alignment::of(text(pair.before), text(pair.after));
        let edit = || alignment.edit.iter().cloned().collect();
        let details = |notes: &IndexSet<Note>| vec![notes.iter().map(|note| note.detail.clone()).collect()];
        let (mut kind, mut notes) = match (pair.before, pair.after) {
            (before, Some(after)) if after.faults().next().is_some() => {
                let is_new = before.is_none_or(|before| before.faults().next().is_none());
                let what = if is_new { "newly fails" } else { "fails on both sides" };
                (Kind::Failing, after.faults().map(|fault| Note::new(what, fault)).collect())
            }
            (Some(before), Some(after)) => classify(before, after, &alignment),
            (_, Some(after)) => (Kind::Added, [Note::new("form", after.form.name())].into()),
            (_, None) => (Kind::Removed, IndexSet::new()),
        };
        let [before, after] = [pair.before, pair.after].map(|cell| code(text(cell)));
        // A failing cell's text may not be PTX at all.
        let is_sound = [pair.before, pair.after].iter().flatten().all(|cell| cell.faults().next().is_none());
        let may_differ = is_sound && !alignment.edit.is_empty() && !before.is_empty() && !after.is_empty();
        if let Some(detail) = may_differ.then(|| run(before, after)).flatten() {
            let note = Note::new("a result changes", detail);
            (kind, notes) = (Kind::Results, [note].into_iter().chain(notes).collect());
        }
        let identity = match kind {
            Kind::Failing | Kind::Refused | Kind::Form => details(&notes),
            Kind::Removed | Kind::Spelling => Vec::new(),
            _ => edit(),
        };
        Self { kind, notes, alignment, identity }
    }
}

fn classify(before: &CellResult, after: &CellResult, alignment: &Alignment) -> (Kind, IndexSet<Note>) {
    if before.faults().next().is_some() {
        return (Kind::Improved, before.faults().map(|fault| Note::new("no longer fails", fault)).collect());
    }
    let newly_refused = |earlier: &CellResult, later: &CellResult| -> IndexSet<Note> {
        if earlier.form == Form::Refused {
            return IndexSet::new();
        }
        let is_new = |(name, _): &(&str, &str)| refusals(earlier).all(|(known, _)| known != *name);
        refusals(later).filter(is_new).map(|(_, reason)| Note::new("reason", reason)).collect()
    };
    let refused = newly_refused(before, after);
    if !refused.is_empty() {
        return (Kind::Refused, refused);
    }
    let mut notes = guarantees::losses(&Listing::parse(code(&before.text)), &Listing::parse(code(&after.text)));
    let is_supported = !newly_refused(after, before).is_empty();
    let kind = match (before.form, after.form) {
        (Form::Direct | Form::Module | Form::Inline, Form::Emulated) if !is_supported => Kind::Emulated,
        _ if !notes.is_empty() => Kind::Weakened,
        (Form::Emulated, Form::Direct | Form::Module | Form::Inline) => Kind::Improved,
        _ if is_supported => Kind::Improved,
        _ if !alignment.edit.is_empty() => Kind::Instructions,
        (old, new) if old != new => Kind::Form,
        _ if before.text != after.text => Kind::Spelling,
        _ => Kind::Added,
    };
    if before.form != after.form {
        notes.insert(Note::new("form", format!("{} → {}", before.form.name(), after.form.name())));
    }
    match kind {
        Kind::Spelling => {
            notes.extend(alignment.respellings.iter().map(|(old, new)| Note::new("respelt", format!("{old} → {new}"))));
        }
        Kind::Added => drop(notes.insert(Note::new("the same code as in the nearest older context", ""))),
        _ => {}
    }
    (kind, notes)
}
