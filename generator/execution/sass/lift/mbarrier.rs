//! `mbarrier`. On sm_80 it is two plain words of shared memory, and from sm_90 on it has a unit of its own.
//!
//! Both forms count the pending arrivals upwards to zero, and keep the phase in the highest of their 64 bits.

use super::Lifter;
use super::values::{Value, Width, ZERO, hex};
use super::{label, memory::following};
use crate::execution::sass::operand::{Kind, Operand};

/// From sm_90 on, a count is held as its distance below this.
const COUNT_RANGE: u64 = 1 << 20;
/// The place of the pending count in the upper word, and that of the expected count in the lower one.
const PENDING_SHIFT: &str = "11";
const EXPECTED_SHIFT: &str = "1";

impl Lifter<'_> {
    fn take_mbarrier(&mut self) -> Option<Value> {
        let address = self.take()?;
        self.address_in(".shared", &address)
    }

    pub fn mbarrier(&mut self) -> Option<()> {
        self.modifiers.flag("TRANS64");
        match self.modifiers.one_of(&["EXCH", "ARRIVE", "PHASECHK", "CCTL"])? {
            "EXCH" => self.initialise_mbarrier(),
            "ARRIVE" => self.arrive(),
            "PHASECHK" => {
                let (_, destination, address) = (self.modifiers.flag("TRYWAIT"), self.take()?, self.take_mbarrier()?);
                let state = self.take_word()?;
                let parity = self.word("shr.u32", &[&state, "31"]);
                self.finish(&destination, Width::Truth, "mbarrier.test_wait.parity.shared.b64", &[&address, &parity])
            }
            // These forms only invalidate the mbarrier unit's cached copy, so they have no effect here.
            _ => self.modifiers.one_of(&["IV", "IVALL"]).map(|_| self.operands.clear()),
        }
    }

    /// Initialises an mbarrier. Writing any other state than a fresh one stops the thread as unsupported.
    fn initialise_mbarrier(&mut self) -> Option<()> {
        self.modifiers.one_of(&["64"]).and(self.take().filter(Operand::is_sink))?;
        let (address, state) = (self.take_mbarrier()?, self.take()?);
        let (low, high) = (self.bits(&state, Width::Word)?, self.bits(&following(&state, 1), Width::Word)?);
        let expected = self.word("bfe.u32", &[&low, EXPECTED_SHIFT, "20"]);
        let fresh = self.word("shl.b32", &[&expected, PENDING_SHIFT]);
        let is_used = self.test("setp.ne.u32", &[&high, &fresh]);
        self.unsupported(Some(&is_used), "SYNCS.EXCH");
        let count = self.word("sub.u32", &[&hex(COUNT_RANGE), &expected]);
        self.once_for_warp(&[("mbarrier.init.shared.b64", &[&address, &count])]);
        Some(())
    }

    /// `SYNCS.ARRIVE d, address, r`. In `.AxTy`, `x` is the number of arrivals and `y` that of the bytes which become due,
    /// where `R` stands for `r` and `X` for its negation. The default is `.A1TR`.
    fn arrive(&mut self) -> Option<()> {
        // `.TMASK` puts the lanes that arrive together into the lower word. Here each arrives alone.
        while self.modifiers.one_of(&["RED", "TMASK"]).is_some() {}
        let arrival = if self.modifiers.flag("OPTOUT") { "arrive_drop" } else { "arrive" };
        let (destination, address, number) = (self.take()?, self.take_mbarrier()?, self.take_word()?);
        let (operation, number) = match self.modifiers.one_of(&["A1T0", "ART0", "A0T1", "A0TR", "A0TX"]) {
            None => (format!("{arrival}.expect_tx"), number.as_str()),
            Some("A1T0") => (arrival.into(), "1"),
            Some("ART0") => (arrival.into(), number.as_str()),
            Some(form) => {
                let operation = if form == "A0TX" { "complete_tx" } else { "expect_tx" };
                self.emit(
                    &format!("mbarrier.{operation}.shared.b64"),
                    &[&address, if form == "A0T1" { "1" } else { &number }],
                );
                return (destination.is_sink() && arrival == "arrive").then_some(());
            }
        };
        let state = self.wide(&format!("mbarrier.{operation}.release.cluster.shared.b64"), &[&address, number]);
        let [pending, phase] = self.split(&state, Width::Word);
        let distance = self.word("neg.s32", &[&pending]);
        let high = self.word("bfi.b32", &[&distance, &phase, PENDING_SHIFT, "20"]);
        self.set(&destination, Width::Word, ZERO)?;
        self.set(&following(&destination, 1), Width::Word, &high)
    }

    /// `ARRIVES` acts on an mbarrier once the thread's copies have landed.
    pub fn arrive_after_copies(&mut self) -> Option<()> {
        self.modifiers.one_of(&["LDGSTSBAR"]).and(self.modifiers.one_of(&["64"]))?;
        let address = self.take_mbarrier()?;
        self.emit("cp.async.wait_all", &[]);
        match self.modifiers.one_of(&["ARVCNT", "TRANSCNT"]) {
            Some("ARVCNT") => self.emit("cp.async.mbarrier.arrive.noinc.shared.b64", &[&address]),
            Some(_) => self.emit("mbarrier.complete_tx.shared.b64", &[&address, "1"]),
            None => _ = self.count_arrival(&address),
        }
        Some(())
    }

    /// `ATOMS.ARRIVE.64 d, address`, of sm_80.
    pub fn arrive_in_memory(&mut self) -> Option<()> {
        let (_, destination, address) = (self.modifiers.one_of(&["64"])?, self.take()?, self.take_mbarrier()?);
        let before = self.count_arrival(&address);
        self.set(&destination, Width::Wide, &before)
    }

    /// Adds 1 to the upper word. A carry into the phase reloads the count from the lower word. Gives the old state.
    fn count_arrival(&mut self, address: &str) -> Value {
        let before = self.wide("ld.relaxed.cta.shared.b64", &[address]);
        let [low, high] = self.split(&before, Width::Word);
        let (counted, expected) = (self.word("add.u32", &[&high, "1"]), self.word("add.u32", &[&low, "0x40000000"]));
        let (left, reloaded) =
            (self.word("shl.b32", &[&counted, "1"]), self.word("bfi.b32", &[&expected, &counted, ZERO, "31"]));
        let is_complete = self.test("setp.eq.u32", &[&left, ZERO]);
        let high = self.word("selp.b32", &[&reloaded, &counted, &is_complete]);
        let after = self.join(Width::Wide, &low, &high);
        let found = self.wide("atom.relaxed.cta.shared.cas.b64", &[address, &before, &after]);
        let was_overtaken = self.test("setp.ne.u64", &[&found, &before]);
        self.emit_if(Some(&was_overtaken), "bra", &[&label(self.address)]);
        before
    }

    /// `RPCMOV` moves a half of the return address register, in which ptxas parks an mbarrier's state.
    pub fn move_return_address(&mut self) -> Option<()> {
        self.modifiers.one_of(&["32"])?;
        let mut names = Vec::new();
        for operand in self.take_all::<2>()? {
            names.push(match (&operand.kind, operand.suffix) {
                (Kind::Name("Rpc"), "LO") => "%Rpc0".into(),
                (Kind::Name("Rpc"), "HI") => "%Rpc1".into(),
                _ => self.integer(&operand, Width::Word)?,
            });
        }
        self.emit("mov.b32", &[&names[0], &names[1]]);
        Some(())
    }
}
