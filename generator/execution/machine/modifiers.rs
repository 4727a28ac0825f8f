//! The parts of an opcode. A decoder takes those that it understands, and any that remain make the instruction unmodelled.

use super::memory::Space;
use super::types::Type;
use crate::languages::consistency::{Consistency, Ordering, Scope};
use smallvec::SmallVec;
use std::str::FromStr;

pub struct Modifiers<'a>(SmallVec<[&'a str; 8]>);

/// Reads a state space. `shared::cluster` addresses the same window as `shared`.
pub fn state_space(name: &str) -> Option<Space> {
    match name {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "const" => Some(Space::Const),
        "local" => Some(Space::Local),
        "param" | "param::entry" | "param::func" => Some(Space::Param),
        _ => None,
    }
}

impl<'a> Modifiers<'a> {
    /// Splits an opcode into its mnemonic and its modifiers.
    pub fn of(opcode: &'a str) -> (&'a str, Self) {
        let mut parts = opcode.split('.');
        (parts.next().unwrap_or_default(), Self(parts.collect()))
    }

    /// Takes the first modifier that `read` accepts.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, part)| Some((index, read(part)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|part| names.contains(&part).then_some(part))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn parsed<T: FromStr>(&mut self) -> Option<T> {
        self.take(|part| part.parse().ok())
    }

    /// Whether a modifier reads as a `T`. It is not taken.
    pub fn has<T: FromStr>(&self) -> bool {
        self.0.iter().any(|part| part.parse::<T>().is_ok())
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.take(Type::parse)
    }

    /// Takes `.v2`, `.v4` or `.v8`. A scalar has the length 1.
    pub fn vector_length(&mut self) -> usize {
        self.one_of(&["v2", "v4", "v8"]).map_or(1, |name| usize::from(name.as_bytes()[1] - b'0'))
    }

    pub fn space(&mut self) -> Option<Space> {
        self.take(state_space)
    }

    /// What an instruction with this mnemonic and the remaining modifiers guarantees to other threads.
    pub fn consistency(&self, mnemonic: &str) -> Consistency {
        Consistency::from_ptx(&SmallVec::<[&str; 8]>::from_iter([mnemonic].into_iter().chain(self.0.iter().copied())))
    }

    /// Takes a memory ordering and its scope.
    pub fn ordering(&mut self) -> (Option<Ordering>, Option<Scope>) {
        self.flag("weak");
        (self.take(Ordering::from_ptx), self.take(Scope::from_ptx))
    }

    /// Takes the hints for caches, and says whether one of them has an operand.
    pub fn cache_hints(&mut self) -> bool {
        self.one_of(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"]);
        self.one_of(&[
            "L1::evict_normal",
            "L1::evict_unchanged",
            "L1::evict_first",
            "L1::evict_last",
            "L1::no_allocate",
        ]);
        self.one_of(&["L2::evict_normal", "L2::evict_first", "L2::evict_last"]);
        self.one_of(&["L2::64B", "L2::128B", "L2::256B"]);
        self.flag("L2::cache_hint")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
