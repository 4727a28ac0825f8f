//! Writes guards as the text that completes "needs …", such as `sm_90 or newer and PTX 8.0 or newer`.

use super::{Condition, Guard, Key, Requirement, Situation};
use crate::base::text;
use crate::languages::Sm;
use itertools::{Itertools, iproduct};
use semver::{Comparator, Op, Version, VersionReq};
use std::fmt;

/// The words that precede a version of this key.
fn prefix(key: Key) -> String {
    match key {
        Key::Llvm => "LLVM ".into(),
        Key::Backend => "back-end LLVM ".into(),
        Key::Compiler(host) => format!("{} ", host.profile().title),
        Key::Sm => "sm_".into(),
        Key::Ptx => "PTX ".into(),
        Key::Ptxas => "ptxas ".into(),
    }
}

/// Names what is older or newer than `bound`, which starts with a key's [`prefix`].
fn subject(bound: &str) -> &'static str {
    let subjects = [
        (Key::Llvm, "a front end"),
        (Key::Backend, "a back end"),
        (Key::Sm, "a GPU"),
        (Key::Ptx, "a version"),
        (Key::Ptxas, "an assembler"),
    ];
    subjects.into_iter().find(|(key, _)| bound.starts_with(&prefix(*key))).map_or("a compiler", |(_, subject)| subject)
}

/// Continues `before` with a strict bound, as in `a back end older than LLVM 20`. `age` is "older" or "newer".
fn with_strict_bound(before: &str, age: &str, bound: &str) -> String {
    let plain = bound.trim_start_matches("back-end ");
    match before.strip_suffix(" and ") {
        Some(other_bound) => format!("{other_bound} but {age} than {plain}"),
        None => format!("{before}{} {age} than {plain}", subject(bound)),
    }
}

/// Gives each strict bound in a stored refusal its subject, which snapshots of format 1 may lack. The reason that a
/// shim's own file states is left alone.
#[cfg(feature = "cli")]
pub fn in_current_wording(refusal: &str) -> String {
    if !refusal.contains(" than ") {
        return refusal.to_owned();
    }
    let (ours, stated) = refusal.split_at(refusal.find("is refused:").unwrap_or(refusal.len()));
    let mut text = ours.to_owned();
    for (age, lead) in iproduct!(["older", "newer"], ["needs ", ", ", " or ", " and "]) {
        while let Some((before, bound)) = text.split_once(&format!("{lead}{age} than ")) {
            text = with_strict_bound(&format!("{before}{lead}"), age, bound);
        }
    }
    text + stated
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = prefix(self.key);
        let extend = |before: String, comparator: &Comparator| {
            let before = if before.is_empty() { before } else { before + " and " };
            let written = comparator.to_string();
            let bound = format!("{noun}{}", written.trim_start_matches(['<', '>', '=']));
            match comparator.op {
                Op::GreaterEq => format!("{before}{bound} or newer"),
                Op::LessEq => format!("{before}{bound} or older"),
                Op::Greater => with_strict_bound(&before, "newer", &bound),
                Op::Less => with_strict_bound(&before, "older", &bound),
                _ => before + &bound,
            }
        };
        let alternatives = self.alternatives.iter().map(|requirement| match requirement {
            Requirement::Range(range) if range.comparators.is_empty() => noun.trim_end().to_owned(),
            Requirement::Range(range) => range.comparators.iter().fold(String::new(), extend),
            Requirement::Architecture(sm) => sm.to_string(),
        });
        f.write_str(&text::either(alternatives))
    }
}

/// One value of one key.
struct Sample(Version, Option<char>);

impl Situation for Sample {
    fn version(&self, _: Key) -> Option<Version> {
        Some(self.0.clone())
    }

    fn sm(&self) -> Sm {
        Sm { number: self.0.major as u16, suffix: self.1 }
    }
}

impl Condition {
    /// Whether `other` holds wherever this does. Both are tried at each version at which either may change.
    fn implies(&self, other: &Self) -> bool {
        let at_and_after = |Version { major, minor, patch, .. }| {
            let next = |number: u64| number.saturating_add(1);
            let (next_family, finer) = (next(major / 10).saturating_mul(10), [(minor, next(patch)), (next(minor), 0)]);
            let finer = if self.key == Key::Sm { &[][..] } else { &finer[..] };
            let same_major = finer.iter().map(|(minor, patch)| (major, *minor, *patch));
            same_major.chain([(0, 0, 0), (major, minor, patch), (next(major), 0, 0), (next_family, 0, 0)]).collect_vec()
        };
        self.key == other.key && {
            let versions = Guard(vec![self.clone(), other.clone()]).boundaries(self.key).into_iter();
            iproduct!(versions.flat_map(at_and_after), [None, Some('f'), Some('a')])
                .map(|((major, minor, patch), suffix)| Sample(Version::new(major, minor, patch), suffix))
                .all(|sample| !self.holds(&sample) || other.holds(&sample))
        }
    }

    /// Splits a single range into a condition for each of its bounds.
    fn bounds(&self) -> Vec<Self> {
        let alone = |comparator: &Comparator| Self {
            key: self.key,
            alternatives: vec![Requirement::Range(VersionReq { comparators: vec![comparator.clone()] })],
        };
        match &self.alternatives[..] {
            [Requirement::Range(range)] if range.comparators.len() > 1 => range.comparators.iter().map(alone).collect(),
            _ => vec![self.clone()],
        }
    }

    /// Makes one range of two bounds on the same key, with the lower bound first.
    fn joined(mut self, other: Self) -> Result<Self, (Self, Self)> {
        match (&mut self.alternatives[..], &other.alternatives[..]) {
            ([Requirement::Range(range)], [Requirement::Range(further)]) if self.key == other.key => {
                range.comparators.extend(further.comparators.iter().cloned());
                range.comparators.sort_by_key(|comparator| matches!(comparator.op, Op::Less | Op::LessEq));
                Ok(self)
            }
            _ => Err((self, other)),
        }
    }
}

impl Guard {
    /// The guard that holds where both do.
    #[cfg(feature = "cli")]
    pub fn and(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    /// The conditions that no other implies, with the target's first.
    fn strongest(&self) -> Vec<Condition> {
        let mut kept: Vec<Condition> = Vec::new();
        for bound in self.0.iter().flat_map(Condition::bounds) {
            if !kept.iter().any(|other| other.implies(&bound)) {
                kept.retain(|other| !bound.implies(other));
                kept.push(bound);
            }
        }
        kept.sort_by_key(|condition| (condition.key != Key::Sm, condition.key != Key::Ptx, condition.key));
        kept.into_iter().coalesce(Condition::joined).collect()
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let conditions = self.strongest();
        // Without the commas, "a or b and c" could be read in two ways.
        let is_simple = conditions.len() < 3 && conditions.iter().all(|it| it.alternatives.len() == 1);
        f.write_str(&conditions.iter().join(if is_simple { " and " } else { ", and " }))
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    /// A guard of conditions whose alternatives are separated by `|`.
    fn guard(conditions: &[(Key, &str)]) -> Guard {
        let condition = |&(key, text): &(Key, &str)| Condition {
            key,
            alternatives: text.split('|').map(|it| Requirement::parse(key, it).unwrap()).collect(),
        };
        Guard(conditions.iter().map(condition).collect())
    }

    #[test]
    fn only_the_strongest_requirements_are_named() {
        use Key::{Backend, Llvm, Ptx, Sm};
        let cases: [(&[(Key, &str)], &str); 9] = [
            (&[(Ptx, ">=7.0"), (Sm, ">=80"), (Ptx, ">=8.0"), (Sm, ">=90")], "sm_90 or newer and PTX 8.0 or newer"),
            (&[(Ptx, ">=7.8"), (Ptx, ">=7.8"), (Ptx, ">7.1")], "PTX 7.8 or newer"),
            (&[(Sm, "90a"), (Sm, ">=80")], "sm_90a"),
            (&[(Sm, "100f|110f"), (Sm, "103a")], "sm_103a"),
            (&[(Ptx, ">=8.6"), (Sm, "100f|110f")], "sm_100f or sm_110f, and PTX 8.6 or newer"),
            (&[(Sm, "<90, >=70"), (Sm, ">=80")], "sm_80 or newer but older than sm_90"),
            (&[(Sm, "100f"), (Sm, ">=103")], "sm_100f and sm_103 or newer"),
            (&[(Backend, "<21"), (Backend, "<20")], "a back end older than LLVM 20"),
            (&[(Llvm, "<19|21"), (Sm, "<70")], "a GPU older than sm_70, and a front end older than LLVM 19 or LLVM 21"),
        ];
        for (conditions, expected) in cases {
            assert_eq!(guard(conditions).to_string(), expected);
        }
    }

    #[test]
    fn a_stored_refusal_reads_as_todays() {
        for (key, range, stored) in [
            (Key::Backend, "<20", "older than back-end LLVM 20"),
            (Key::Backend, ">=18, <20", "back-end LLVM 18 or newer and older than back-end LLVM 20"),
            (Key::Llvm, ">17, <20|<16", "newer than LLVM 17 and older than LLVM 20 or older than LLVM 16"),
            (Key::Sm, "90a|<70|>100", "sm_90a, older than sm_70 or newer than sm_100"),
            (Key::Ptxas, ">12.0", "newer than ptxas 12.0"),
            (Key::Ptx, "<=7.0|>=8.0", "PTX 7.0 or older or PTX 8.0 or newer"),
        ] {
            let today = format!("own needs {}", guard(&[(key, range)]).0[0]);
            assert_eq!(in_current_wording(&format!("own needs {stored}")), today);
            assert_eq!(in_current_wording(&today), today);
        }
        let stated = "own is refused: it needs older than that";
        assert_eq!(in_current_wording(stated), stated);
    }
}
