//! Parameters that must be compile-time constants.

use super::expansion::{Axes, AxisValue, Values};
use crate::base::text;
use itertools::Itertools;
use serde::Deserialize;
use std::num::NonZeroU32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Immediate {
    pub min: u32,
    pub max: u32,
    pub power_of_two: bool,
    pub multiple_of: u32,
    /// The name of another immediate that is a lower bound for this one.
    pub at_least: Option<String>,
    /// The names of the pointer parameters whose alignment this immediate states.
    pub alignment_of: Vec<String>,
    pub saturate: bool,
    pub run_time: bool,
    /// A name for each value from 0 up. It is empty if the values have no names.
    pub choices: Vec<String>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Immediate"))]
#[serde(default, deny_unknown_fields)]
pub struct RawImmediate {
    min: u32,
    max: Option<u32>,
    power_of_two: bool,
    /// The value must be a multiple of this number.
    multiple_of: Option<NonZeroU32>,
    /// The name of an earlier immediate that is a lower bound for this one.
    at_least: Option<String>,
    /// The pointers whose alignment this immediate states.
    alignment_of: Vec<String>,
    /// Whether a larger value counts as `max`.
    saturate: bool,
    /// Whether a value that is known only at run time is accepted too.
    run_time: bool,
    /// Named values, numbered from 0, which replace a range.
    choices: Option<Values>,
}

impl RawImmediate {
    /// Checks the rule, and returns it with its choices and their fields.
    pub fn resolve(&self, lists: &Axes) -> Result<(Immediate, Vec<AxisValue>), String> {
        let choices = self.choices.as_ref().map_or(Ok(Vec::new()), |values| values.resolve(lists))?;
        if self.multiple_of.is_some() && (self.power_of_two || self.saturate || !choices.is_empty()) {
            return Err("`multiple_of` goes with `min` and `max` alone".into());
        }
        if let Some(twice) = choices.iter().filter_map(AxisValue::name).duplicates().next() {
            return Err(format!("two choices are named `{twice}`"));
        }
        let max = match (self.max, choices.len()) {
            (Some(max), 0) => max,
            (None, 0) => return Err("an immediate needs `max` or `choices`".into()),
            (None, count) if self.min == 0 && !self.power_of_two => count as u32 - 1,
            _ => return Err("`choices` are numbered from 0, so they take no `min`, `max` or `power_of_two`".into()),
        };
        let rule = Immediate {
            min: self.min,
            max,
            power_of_two: self.power_of_two,
            multiple_of: self.multiple_of.map_or(1, NonZeroU32::get),
            at_least: self.at_least.clone(),
            alignment_of: self.alignment_of.clone(),
            saturate: self.saturate,
            run_time: self.run_time,
            choices: choices.iter().filter_map(AxisValue::name).map(str::to_owned).collect(),
        };
        Ok((rule, choices))
    }
}

impl Immediate {
    pub fn values(&self) -> Box<dyn Iterator<Item = u32>> {
        let range = self.min..=self.max;
        if self.power_of_two {
            Box::new((0..32).map(|exponent| 1 << exponent).filter(move |value| range.contains(value)))
        } else {
            let (step, max) = (self.multiple_of, self.max);
            let first = self.min.checked_next_multiple_of(step).into_iter();
            Box::new(first.flat_map(move |first| (first..=max).step_by(step as usize)))
        }
    }

    /// The value that a caller's constant stands for, if it is allowed.
    pub fn accept(&self, value: u64) -> Option<u32> {
        let value = if self.saturate { value.min(self.max.into()) } else { value };
        let value = u32::try_from(value).ok()?;
        let is_in_step = value % self.multiple_of == 0 && (!self.power_of_two || value.is_power_of_two());
        ((self.min..=self.max).contains(&value) && is_in_step).then_some(value)
    }

    /// Describes the allowed values, in words that complete "must be …".
    pub fn requirement(&self) -> String {
        let (min, max) = (self.min, self.max);
        let range = match (self.power_of_two, self.saturate) {
            _ if !self.choices.is_empty() => {
                text::either(self.choices.iter().enumerate().map(|(value, name)| format!("{value} ({name})")))
            }
            (true, _) => format!("a power of two from {min} to {max} ({})", text::either(self.values())),
            _ if self.multiple_of > 1 => format!("a multiple of {} from {min} to {max}", self.multiple_of),
            (false, true) => format!("{min} or more"),
            (false, false) => format!("from {min} to {max}"),
        };
        match &self.at_least {
            Some(other) => format!("{range}, and at least `{other}`"),
            None => range,
        }
    }
}
