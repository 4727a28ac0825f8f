//! Loads, stores, atomics and fences.

use super::Lifter;
use super::values::{TRUE, Value, Width, ZERO, braces, hex};
use crate::execution::sass::SHARED_MEMORY;
use crate::execution::sass::operand::{File, Kind, Operand};

/// The modifiers that only concern caches.
const CACHE_HINTS: [&str; 15] = [
    "CONSTANT", "EF", "EL", "EU", "LU", "NA", "U", "LTC64B", "LTC128B", "LTC256B", "BYPASS", "PRIVATE", "EFL2", "ELL2",
    "ENL2",
];
const SCOPES: [(&str, &str); 5] = [("CTA", "cta"), ("SM", "cta"), ("VC", "gpu"), ("GPU", "gpu"), ("SYS", "sys")];

/// The state space of an access, as PTX spells it. Global memory is reached by generic addresses.
fn space(mnemonic: &str) -> &'static str {
    match mnemonic {
        "LDS" | "STS" | "ATOMS" => ".shared",
        "LDL" | "STL" => ".local",
        _ => "",
    }
}

impl Lifter<'_> {
    /// Takes the type of an access, as the type of an element in PTX and a number of registers.
    pub fn access_type(&mut self) -> (&'static str, u32) {
        let narrow = [("U8", ("u8", 1)), ("S8", ("s8", 1)), ("U16", ("u16", 1)), ("S16", ("s16", 1))];
        let words = [("32", ("b32", 1)), ("64", ("b32", 2)), ("128", ("b32", 4))];
        self.choose(&[&narrow[..], &words].concat()).unwrap_or(("b32", 1))
    }

    /// Sums the registers of a 32-bit address, and gives that with the constant offset.
    pub fn narrow_address(&mut self, terms: &[Operand]) -> Option<(Value, u64)> {
        self.sum_of_terms(terms, Width::Word, |lifter, term| {
            let value = lifter.bits(term, Width::Word)?;
            match term.suffix.strip_prefix('X') {
                Some(scale) => Some(lifter.word("mul.lo.u32", &[&value, scale])),
                None => term.suffix.is_empty().then_some(value),
            }
        })
    }

    pub fn wide_address(&mut self, terms: &[Operand]) -> Option<(Value, u64)> {
        self.sum_of_terms(terms, Width::Wide, |lifter, term| match term.suffix {
            "" | "64" => lifter.bits(term, Width::Wide),
            "U32" => lifter.bits(term, Width::Word).map(|low| lifter.join(Width::Wide, &low, ZERO)),
            _ => None,
        })
    }

    fn sum_of_terms(
        &mut self,
        terms: &[Operand],
        width: Width,
        read: impl Fn(&mut Self, &Operand) -> Option<Value>,
    ) -> Option<(Value, u64)> {
        let (mut sum, mut offset) = (Value::from(ZERO), 0u64);
        for term in terms {
            match term.kind {
                Kind::Integer(number) => offset = offset.wrapping_add(number),
                Kind::Register(File::R | File::Uniform, None) => {}
                _ if sum == ZERO => sum = read(self, term)?,
                _ => {
                    let value = read(self, term)?;
                    sum = self.compute(width, &format!("add.u{}", width.bits()), &[&sum, &value]);
                }
            }
        }
        Some((sum, offset))
    }

    /// Restates an address, which is generic unless a space is named.
    pub fn address_in(&mut self, space: &str, operand: &Operand) -> Option<Value> {
        let Kind::Address(terms) = &operand.kind else { return None };
        let (mut base, offset) = if space.is_empty() { self.wide_address(terms)? } else { self.narrow_address(terms)? };
        // From sm_90 on, the code itself adds the place of its block's shared memory.
        if space == ".shared" && self.module.sm.number < 90 {
            base = self.word("add.u32", &[SHARED_MEMORY, &base]);
        }
        Some(if base == ZERO { format!("[{}]", hex(offset)) } else { format!("[{base}+{}]", offset as i64) })
    }

    /// Takes the modifiers that say how an access is ordered and cached, and gives the ordering as PTX spells it.
    pub fn ordering(&mut self) -> String {
        while self.modifiers.one_of(&CACHE_HINTS).is_some() {}
        let (_, scope) = (self.modifiers.flag("E"), self.choose(&SCOPES));
        match (self.modifiers.one_of(&["STRONG", "MMIO"]), scope) {
            (Some(_), Some(scope)) => format!(".relaxed.{scope}"),
            _ => String::new(),
        }
    }

    /// Returns the PTX opcode of a load or a store, and its list of registers, in which `absent` stands for `RZ`.
    fn transfer(&mut self, mnemonic: &str, first: &Operand, absent: &str) -> Option<(String, Value)> {
        let (ordering, (ty, count)) = (self.ordering(), self.access_type());
        let vector = if count > 1 { format!(".v{count}") } else { String::new() };
        let opcode = format!("{}{ordering}{}{vector}.{ty}", mnemonic[..2].to_lowercase(), space(mnemonic));
        Some((opcode, braces(&self.registers(first, count, absent)?)))
    }

    pub fn load(&mut self, mnemonic: &str) -> Option<()> {
        let (destination, address) = (self.take()?, self.take()?);
        let (address, (opcode, registers)) =
            (self.address_in(space(mnemonic), &address)?, self.transfer(mnemonic, &destination, "_")?);
        self.emit(&opcode, &[&registers, &address]);
        Some(())
    }

    pub fn store(&mut self, mnemonic: &str) -> Option<()> {
        let [address, source] = self.take_all()?;
        let (address, (opcode, registers)) =
            (self.address_in(space(mnemonic), &address)?, self.transfer(mnemonic, &source, ZERO)?);
        self.emit(&opcode, &[&address, &registers]);
        Some(())
    }

    /// Takes the type of an atomic, as the type of an element in PTX and a number of elements.
    pub fn atomic_type(&mut self, operation: &str) -> (String, u32) {
        let is_bitwise = matches!(operation, "and" | "or" | "xor" | "exch" | "cas");
        let read = |name: &str| match name {
            "32" | "64" | "128" => Some((format!("{}{name}", if is_bitwise { 'b' } else { 'u' }), 1)),
            "U64" | "S32" | "S64" | "F16" | "BF16" | "F32" | "F64" | "F16x2" | "BF16x2" => {
                Some((name.to_lowercase(), 1))
            }
            "F32x2" | "F32x4" => Some(("f32".into(), name[4..].parse().ok()?)),
            "F16x4" | "F16x8" | "BF16x4" | "BF16x8" => {
                let (lane, lanes) = name.split_once('x')?;
                Some((format!("{}x2", lane.to_lowercase()), lanes.parse::<u32>().ok()? / 2))
            }
            _ => None,
        };
        self.modifiers.take(read).or_else(|| read("32")).expect("32 bits are a type")
    }

    /// `ATOM [p,] [d,] address, [compared,] value`. The predicate says that the unit could do the operation, which it
    /// always can here. `.CAST` stores if the values are equal, and gives only whether it did.
    pub fn atomic(&mut self, mnemonic: &str) -> Option<()> {
        let (space, ordering) = (space(mnemonic), self.ordering());
        while self.modifiers.one_of(&["RN", "FTZ", "SPIN"]).is_some() {}
        // `.POPC.INC` adds the number of lanes that name the address, and so 1 for each.
        let counts = self.modifiers.flag("POPC") && self.modifiers.flag("INC");
        let name =
            self.modifiers.one_of(&["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH", "CAS", "CAST"]);
        let name = if counts { "ADD" } else { name? };
        let operation = name.trim_end_matches('T').to_lowercase();
        let (ty, count) = self.atomic_type(&operation);
        let flags = self.take_predicates();
        let destination =
            if matches!(self.operands.front()?.kind, Kind::Address(_)) { Operand::parse("RZ") } else { self.take()? };
        let address = self.take()?;
        let mut operands = vec![Value::new(), self.address_in(space, &address)?];
        let (width, elements) = if ty.ends_with("128") {
            (Width::Wide, 2)
        } else {
            (Width::of(if ty.ends_with("64") { 64 } else { 32 }), count)
        };
        for source in self.take_values() {
            let values = (0..elements).map(|index| self.bits(&following(&source, index * width.bits() / 32), width));
            let values = values.collect::<Option<Vec<_>>>()?;
            let values =
                Vec::from_iter(values.into_iter().map(|value| self.with_signs(value, &source.bare(), width, 0)));
            operands.push(braces(&values));
        }
        operands.extend(counts.then(|| "1".into()));
        let results = &self.temporaries::<4>(width)[..elements as usize];
        operands[0] = braces(results);
        let vector = if count > 1 { format!(".v{count}") } else { String::new() };
        self.emit(
            &format!("atom{ordering}{space}.{operation}{vector}.{ty}"),
            &Vec::from_iter(operands.iter().map(String::as_str)),
        );
        let mut flag = Value::from(TRUE);
        if name == "CAST" {
            let has_stored =
                self.test(&format!("setp.eq.{ty}"), &[&results[0], operands.get(2)?.trim_matches(['{', '}'])]);
            self.finish(&destination, width, &format!("selp.b{}", width.bits()), &["1", ZERO, &has_stored])?;
            flag = if destination.is_sink() { has_stored } else { flag };
        } else {
            for (result, index) in results.iter().zip(0..) {
                self.set(&following(&destination, index * width.bits() / 32), width, result)?;
            }
        }
        flags.iter().try_for_each(|predicate| self.set(predicate, Width::Truth, &flag))
    }

    /// `QSPC p, RZ, address` says whether a generic address is in a space.
    pub fn query_space(&mut self) -> Option<()> {
        let spaces = [("G", "global"), ("L", "local"), ("S", "shared"), ("D", "shared::cluster")];
        let (_, space, destination) = (self.modifiers.flag("E"), self.choose(&spaces)?, self.take()?);
        let (_, address) = (self.take().filter(Operand::is_sink)?, self.take()?);
        let address = self.generic_address(&address)?;
        self.finish(&destination, Width::Truth, &format!("isspacep.{space}"), &[&address])
    }

    /// The machine's memory has no caches, so an instruction that only fills or empties one has nothing to do.
    pub fn hint(&mut self) -> Option<()> {
        while self.modifiers.take(Some).is_some() {}
        self.operands.clear();
        Some(())
    }

    /// Restates an instruction that has no operands.
    pub fn plain(&mut self, opcode: &str) -> Option<()> {
        self.emit(opcode, &[]);
        Some(())
    }

    pub fn fence(&mut self, mnemonic: &str) -> Option<()> {
        if mnemonic == "FENCE" {
            self.modifiers.one_of(&["VIEW"]).and(self.modifiers.one_of(&["ASYNC"]))?;
            self.modifiers.one_of(&["S", "G"]);
            return self.plain("fence.proxy.async");
        }
        let (ordering, scope) = (self.choose(&[("SC", "sc"), ("ALL", "acq_rel")])?, self.choose(&SCOPES)?);
        self.plain(&format!("fence.{ordering}.{scope}"))
    }
}

/// The register that is `distance` after an operand's.
pub fn following<'a>(operand: &Operand<'a>, distance: u32) -> Operand<'a> {
    match operand.kind {
        Kind::Register(file, Some(number)) => {
            Operand { kind: Kind::Register(file, Some(number + distance)), ..operand.bare() }
        }
        _ => operand.bare(),
    }
}
