//! Parameters that must be compile-time constants.

use crate::text;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Immediate {
    #[serde(default)]
    pub min: u32,
    pub max: u32,
    #[serde(default)]
    pub power_of_two: bool,
    /// Another immediate, by name.
    pub at_least: Option<String>,
    /// Pointer parameters, by name.
    #[serde(default)]
    pub alignment_of: Vec<String>,
    #[serde(default)]
    pub saturate: bool,
    #[serde(default)]
    pub run_time: bool,
}

impl Immediate {
    pub fn values(&self) -> Box<dyn Iterator<Item = u32>> {
        let range = self.min..=self.max;
        if self.power_of_two {
            Box::new((0..32).map(|exponent| 1 << exponent).filter(move |value| range.contains(value)))
        } else {
            Box::new(range)
        }
    }

    /// The value that a caller's constant stands for, if it is allowed.
    pub fn accept(&self, value: u64) -> Option<u32> {
        let value = if self.saturate { value.min(self.max.into()) } else { value };
        let value = u32::try_from(value).ok()?;
        ((self.min..=self.max).contains(&value) && (!self.power_of_two || value.is_power_of_two())).then_some(value)
    }

    /// Completes "must be …".
    pub fn requirement(&self) -> String {
        let (min, max) = (self.min, self.max);
        let range = match (self.power_of_two, self.saturate) {
            (true, _) => format!("a power of two from {min} to {max} ({})", text::either(self.values())),
            (false, true) => format!("{min} or more"),
            (false, false) => format!("from {min} to {max}"),
        };
        match &self.at_least {
            Some(other) => format!("{range}, and at least `{other}`"),
            None => range,
        }
    }
}
