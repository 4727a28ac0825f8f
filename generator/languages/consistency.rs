//! The ordering, scope and proxy of an access or a fence, as IR's keywords and PTX's modifiers state them.
//!
//! Both languages are read into the same types, so that what the IR asks for can be compared with what the PTX gives.

pub use super::ir::Ordering;

impl Ordering {
    /// Reads one part of a PTX opcode. The ISA treats a volatile access as a relaxed one, and `weak` as no ordering.
    pub fn from_ptx(modifier: &str) -> Option<Self> {
        match modifier {
            "relaxed" | "volatile" => Some(Self::Monotonic),
            "acquire" => Some(Self::Acquire),
            "release" => Some(Self::Release),
            "acq_rel" => Some(Self::AcqRel),
            "sc" => Some(Self::SeqCst),
            _ => None,
        }
    }

    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::SeqCst)
    }

    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::SeqCst)
    }
}

/// The set of threads with which an operation is atomic and synchronises. A wider scope compares as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

impl Scope {
    /// The scopes that PTX has, narrowest first.
    pub const SHARED_BY_THREADS: [Self; 4] = [Self::Block, Self::Cluster, Self::Device, Self::System];

    /// Reads the name in `syncscope("…")`. No name means the system, and so does an unknown one, which is always safe.
    pub fn from_ir(name: Option<&str>) -> Self {
        match name {
            Some("singlethread") => Self::Thread,
            Some("block") => Self::Block,
            Some("cluster") => Self::Cluster,
            Some("device") => Self::Device,
            _ => Self::System,
        }
    }

    /// Reads one part of a PTX opcode. `membar` calls the device `gl`.
    pub fn from_ptx(modifier: &str) -> Option<Self> {
        let modifier = if modifier == "gl" { "gpu" } else { modifier };
        Self::SHARED_BY_THREADS.into_iter().find(|scope| scope.ptx() == modifier)
    }

    /// The modifier of the narrowest PTX scope that includes this one.
    pub fn ptx(self) -> &'static str {
        match self {
            Self::Thread | Self::Block => "cta",
            Self::Cluster => "cluster",
            Self::Device => "gpu",
            Self::System => "sys",
        }
    }
}

/// The way of accessing memory that a fence orders against ordinary accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    /// Ordinary loads, stores and atomics. Every instruction but a proxy fence has this proxy.
    Generic,
    Alias,
    Async,
    TensorMap,
    Unknown,
}

/// What one PTX instruction guarantees to other threads, with the ISA's defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Consistency {
    /// A weak access has no ordering, and neither has an instruction that does not touch memory.
    pub ordering: Option<Ordering>,
    /// `bar` and `barrier` have no scope: their `cta` or `cluster` says which barrier is meant.
    pub scope: Option<Scope>,
    pub proxy: Proxy,
}

impl Consistency {
    pub const WEAK: Self = Self { ordering: None, scope: None, proxy: Proxy::Generic };

    /// Reads an opcode that is split at its dots, such as `["atom", "acquire", "gpu", "add", "u32"]`.
    pub fn from_ptx(opcode: &[&str]) -> Self {
        let has = |wanted: &[&str]| opcode.iter().any(|part| wanted.contains(part));
        let proxy = match opcode {
            [_, "proxy", kind, ..] => match kind.split("::").next() {
                Some("alias") => Proxy::Alias,
                Some("async") => Proxy::Async,
                Some("tensormap") => Proxy::TensorMap,
                _ => Proxy::Unknown,
            },
            _ => Proxy::Generic,
        };
        let default_ordering = match opcode {
            ["membar", ..] if proxy == Proxy::Generic => Some(Ordering::SeqCst),
            ["fence", ..] if proxy == Proxy::Generic => Some(Ordering::AcqRel),
            ["atom" | "red", ..] | ["multimem", "red", ..] => Some(Ordering::Monotonic),
            ["mbarrier", ..] | ["barrier", "cluster", ..] if has(&["wait", "test_wait", "try_wait"]) => {
                Some(Ordering::Acquire)
            }
            ["mbarrier", ..] | ["barrier", "cluster", ..] if has(&["arrive", "arrive_drop"]) => Some(Ordering::Release),
            _ => None,
        };
        let stated_scope = opcode.iter().find_map(|part| Scope::from_ptx(part));
        let scope = match opcode {
            ["bar" | "barrier", ..] => None,
            ["atom" | "red", ..] => stated_scope.or(Some(Scope::Device)),
            ["mbarrier", ..] => stated_scope.or(Some(Scope::Block)),
            ["multimem", "red", ..] => stated_scope.or(Some(Scope::System)),
            _ if has(&["volatile"]) => Some(Scope::System),
            _ => stated_scope,
        };
        Self { ordering: opcode.iter().find_map(|part| Ordering::from_ptx(part)).or(default_ordering), scope, proxy }
    }

    pub fn acquires(self) -> bool {
        self.ordering.is_some_and(Ordering::acquires)
    }

    pub fn releases(self) -> bool {
        self.ordering.is_some_and(Ordering::releases)
    }
}

#[cfg(test)]
mod tests {
    use super::{Consistency, Ordering::*, Proxy, Scope::*};

    #[test]
    fn opcodes_are_read_with_the_defaults_of_the_isa() {
        for (opcode, ordering, scope, proxy) in [
            ("ld.weak.shared::cluster.u32", None, None, Proxy::Generic),
            ("ld.volatile.global.u32", Some(Monotonic), Some(System), Proxy::Generic),
            ("st.release.cta.u32", Some(Release), Some(Block), Proxy::Generic),
            ("atom.global.add.u32", Some(Monotonic), Some(Device), Proxy::Generic),
            ("membar.gl", Some(SeqCst), Some(Device), Proxy::Generic),
            ("fence.cluster", Some(AcqRel), Some(Cluster), Proxy::Generic),
            ("fence.proxy.async.global", None, None, Proxy::Async),
            ("fence.proxy.tensormap::generic.acquire.sys", Some(Acquire), Some(System), Proxy::TensorMap),
            ("mbarrier.try_wait.shared.b64", Some(Acquire), Some(Block), Proxy::Generic),
            ("barrier.cluster.arrive", Some(Release), None, Proxy::Generic),
            ("barrier.cluster.arrive.relaxed", Some(Monotonic), None, Proxy::Generic),
        ] {
            let found = Consistency::from_ptx(&Vec::from_iter(opcode.split('.')));
            assert_eq!(found, Consistency { ordering, scope, proxy }, "{opcode}");
        }
    }
}
