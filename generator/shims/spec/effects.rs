//! What an optimiser must assume about a call.

use crate::languages::ir::Parser;
use serde::{Deserialize, Serialize};

/// The side effects of a call. With none set, the call is a pure function of its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(from = "Vec<Effect>", into = "Vec<Effect>")]
pub struct Effects {
    pub convergent: bool,
    pub memory: bool,
    pub reads: bool,
    pub volatile: bool,
    pub noreturn: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Effect {
    Convergent,
    Memory,
    Reads,
    Volatile,
    Noreturn,
}

impl Effects {
    /// The effects that are safe to assume for a call that nothing is known about.
    pub const UNKNOWN: Self = Self { convergent: true, memory: true, reads: false, volatile: false, noreturn: false };

    /// Whether the call must stay even if its result is unused.
    pub fn has_side_effects(self) -> bool {
        self.memory || self.volatile || self.noreturn
    }

    /// Adds the memory effects and the volatility of `stated` to these effects.
    pub fn at_least(self, stated: Self) -> Self {
        match stated {
            _ if self.memory => self,
            Self { memory: true, .. } => Self { memory: true, reads: false, volatile: false, ..self },
            _ => Self { reads: self.reads || stated.reads, volatile: self.volatile || stated.volatile, ..self },
        }
    }

    /// The LLVM attributes for these effects, in the old spelling of memory effects, which every version parses.
    pub fn attributes(self) -> Vec<&'static str> {
        let memory = match self {
            Self { memory: true, .. } | Self { noreturn: true, .. } | Self { reads: true, volatile: true, .. } => None,
            Self { volatile: true, .. } => Some("inaccessiblememonly"),
            Self { reads: true, .. } => Some("readonly"),
            _ => Some("readnone"),
        };
        let mut attributes = if self.convergent { vec!["convergent", "nomerge"] } else { Vec::new() };
        attributes.push("nounwind");
        attributes.extend(memory);
        if !self.has_side_effects() {
            attributes.push("willreturn");
        }
        attributes
    }

    /// Reads the attributes that LLVM prints for an intrinsic, in either spelling.
    pub fn from_attributes(printed: &str) -> Self {
        let Ok(attributes) = Parser::new(printed).attributes() else { return Self::UNKNOWN };
        let has = |name| attributes.has(name);
        let (pure, hidden, reads) = match attributes.text("memory") {
            Some(access) => (
                access == "none",
                access.split(", ").all(|part| part.starts_with("inaccessiblemem") || part.starts_with("target_mem")),
                !access.contains("write"),
            ),
            None => (has("readnone"), has("inaccessiblememonly"), has("readonly")),
        };
        Self {
            convergent: has("convergent"),
            memory: !pure && !hidden && !reads,
            reads: !pure && !hidden && reads,
            volatile: hidden,
            noreturn: has("noreturn"),
        }
    }
}

impl From<Vec<Effect>> for Effects {
    fn from(listed: Vec<Effect>) -> Self {
        Self {
            convergent: listed.contains(&Effect::Convergent),
            memory: listed.contains(&Effect::Memory),
            reads: listed.contains(&Effect::Reads),
            volatile: listed.contains(&Effect::Volatile),
            noreturn: listed.contains(&Effect::Noreturn),
        }
    }
}

impl From<Effects> for Vec<Effect> {
    fn from(effects: Effects) -> Self {
        let all = [
            (effects.convergent, Effect::Convergent),
            (effects.memory, Effect::Memory),
            (effects.reads, Effect::Reads),
            (effects.volatile, Effect::Volatile),
            (effects.noreturn, Effect::Noreturn),
        ];
        all.into_iter().filter_map(|(is_set, effect)| is_set.then_some(effect)).collect()
    }
}
