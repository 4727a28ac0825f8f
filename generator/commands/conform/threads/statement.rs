//! The statements of a threaded program. Each that shares memory has its own barriers, so any sequence is free of races.

/// A number that steers control flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Constant(u32),
    /// The value `u`, which LLVM cannot know to be the same in all threads.
    Uniform,
    /// The number of turns that the innermost loop has finished. A test of it invites peeling.
    Turn,
    Warp,
    Lane,
    Thread,
    /// The value `x`.
    Data,
    /// The arm that the thread took at its latest branch, where a loop's head counts as arm 1. A test of it invites
    /// jump threading.
    Arm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal(u32),
    Below(u32),
    HasBits(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Test(pub Source, pub Comparison);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Aligned,
    Numbered,
    Unaligned,
    /// Inline PTX with no `convergent` attribute.
    Inline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tally {
    All,
    Any,
    /// The count of a barrier, or the ballot of a vote.
    Each,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Butterfly,
}

/// An operation that gives the same total in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Add,
    Xor,
    Or,
    UnsignedMax,
    SignedMin,
}

/// An ordering and a scope, as the IR spells them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strength {
    pub ordering: &'static str,
    pub scope: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Shared,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Jump {
    Break,
    Continue,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    Trap,
    /// A volatile store, and then `unreachable`.
    Unreachable,
    /// A call of a function that never returns.
    Call,
}

/// The first part of a loop's body, which a thread may jump past. If it may on entry, the cycle is irreducible, and if
/// it may on a later turn, the cycle has two back edges. A head that is never run on entry puts the loop's
/// exit in its middle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Head {
    pub on_entry: Option<Test>,
    pub on_repeat: Option<Test>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// Scrambles `x` with this number.
    Mix(u32),
    /// Scrambles `u` with this number.
    MixUniform(u32),
    /// Stores `x` in the thread's record.
    Record {
        is_volatile: bool,
    },
    /// Updates the thread's record atomically, and adds its old value to `x`.
    OwnAtomic(Update, Strength),
    /// Updates a total that all threads contend for.
    Atomic(Update, Strength),
    Fence(Strength),
    /// A check that never fails, which LLVM cannot know.
    Check(Failure),

    Barrier(Barrier),
    /// Adds the result of a barrier's reduction to `u`.
    BarrierTally(Tally, Test),
    /// Each thread adds the `x` of the thread at this distance to its own.
    Exchange(Memory, Barrier, u32),
    /// The first thread stores its `x`, the threads that pass a test may update that atomically, and all add it to `u`.
    Broadcast(Memory, Barrier, Option<(Test, Update, Strength)>),

    WarpBarrier,
    /// A lane whose source is not in the mask reads itself, here and in `WarpExchange`.
    Shuffle(Shuffle, u32),
    Vote(Tally, Test),
    Match,
    Redux(Update),
    /// Adds to `x` the active lanes that cannot be in this arm, of which there are none.
    ActiveMask,
    /// A butterfly shuffle through memory.
    WarpExchange(Memory, u32),

    /// The first arm is taken if the test fails.
    If(Test, [Vec<Statement>; 2]),
    /// The low two bits of the source choose an arm. If it `falls_through`, each even arm runs on into the next.
    Switch {
        source: Source,
        arms: [Vec<Statement>; 4],
        falls_through: bool,
        has_impossible_default: bool,
    },
    /// Runs once, and again as often as the low two bits of `repeats` say.
    Loop {
        repeats: Source,
        head: Option<Head>,
        body: Vec<Statement>,
    },
    Call {
        is_inlinable: bool,
        is_marked_convergent: bool,
        body: Vec<Statement>,
    },
    Jump(Jump, Test),
}

impl Source {
    /// Whether all threads that reach a place together have the same value there.
    pub fn is_uniform(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Uniform | Self::Turn)
    }
}

impl Comparison {
    pub fn holds(self, value: u32) -> bool {
        match self {
            Self::Equal(number) => value == number,
            Self::Below(number) => value < number,
            Self::HasBits(bits) => value & bits != 0,
        }
    }
}

impl Update {
    pub const ALL: [Self; 5] = [Self::Add, Self::Xor, Self::Or, Self::UnsignedMax, Self::SignedMin];
}

impl Statement {
    pub fn bodies(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::If(_, arms) => arms.iter().collect(),
            Self::Switch { arms, .. } => arms.iter().collect(),
            Self::Loop { head, body, .. } => head.iter().map(|head| &head.body).chain([body]).collect(),
            Self::Call { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::If(_, arms) => arms.iter_mut().collect(),
            Self::Switch { arms, .. } => arms.iter_mut().collect(),
            Self::Loop { head, body, .. } => head.iter_mut().map(|head| &mut head.body).chain([body]).collect(),
            Self::Call { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn needs_mask(&self) -> bool {
        use Statement::*;
        matches!(self, WarpBarrier | Shuffle(..) | Vote(..) | Match | Redux(_) | ActiveMask | WarpExchange(..))
    }

    pub fn least_sm(&self) -> u16 {
        match self {
            Self::Redux(_) => 80,
            Self::Match => 70,
            _ => 0,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Mix(_) | Self::MixUniform(_) => "arithmetic",
            Self::Record { .. } => "store",
            Self::OwnAtomic(..) | Self::Atomic(..) | Self::Broadcast(.., Some(_)) => "atomic",
            Self::Fence(_) => "fence",
            Self::Check(_) => "unreachable",
            Self::Barrier(_) | Self::BarrierTally(..) | Self::Exchange(..) | Self::Broadcast(..) => "barrier",
            Self::WarpBarrier | Self::WarpExchange(..) => "warp barrier",
            Self::Shuffle(..) => "shuffle",
            Self::Vote(..) => "vote",
            Self::Match => "match",
            Self::Redux(_) => "redux",
            Self::ActiveMask => "activemask",
            Self::If(..) | Self::Jump(..) => "branch",
            Self::Switch { .. } => "switch",
            Self::Loop { head: Some(Head { on_entry: Some(Test(source, _)), .. }), .. }
                if !matches!(source, Source::Constant(_)) =>
            {
                "irreducible cycle"
            }
            Self::Loop { head: Some(Head { on_repeat: Some(_), .. }), .. } => "loop with two back edges",
            Self::Loop { .. } => "loop",
            Self::Call { .. } => "call",
        }
    }
}

/// The statements, each followed by those that it contains.
pub fn all(body: &[Statement]) -> Vec<&Statement> {
    let with_parts = |it| std::iter::once(it).chain(Statement::bodies(it).into_iter().flat_map(|body| all(body)));
    body.iter().flat_map(with_parts).collect()
}
