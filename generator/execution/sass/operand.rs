//! The operands of SASS instructions, as nvdisasm prints them.

#[derive(Clone, Debug, PartialEq)]
pub struct Operand<'a> {
    pub kind: Kind<'a>,
    /// Whether the operand has a `-`.
    pub is_negated: bool,
    /// Whether the operand has a `~`, or is a predicate with a `!`.
    pub is_inverted: bool,
    pub is_absolute: bool,
    /// What follows a dot, such as `64`, `H0_H0` or `F32x2.HI_LO`. It is empty if nothing does.
    pub suffix: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind<'a> {
    /// A register, by its file and its number. `RZ` and `PT` have no number.
    Register(File, Option<u32>),
    Integer(u64),
    /// A floating-point immediate, or a pair of them. Its bits are in the instruction, since the text of a NaN lacks them.
    Float,
    /// A place in a constant bank, at the sum of the terms.
    Constant(u32, Vec<Operand<'a>>),
    /// A place in memory, at the sum of the terms.
    Address(Vec<Operand<'a>>),
    Label(&'a str),
    /// A special register, or anything else that is not understood.
    Name(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::Display)]
pub enum File {
    R,
    /// Uniform registers hold one value for the whole warp.
    #[strum(serialize = "UR")]
    Uniform,
    P,
    #[strum(serialize = "UP")]
    UniformPredicate,
    /// Convergence barriers each hold a mask of lanes.
    #[strum(serialize = "B")]
    Barrier,
}

impl<'a> Operand<'a> {
    /// Reads an instruction's operands.
    pub fn list(text: &'a str) -> Vec<Self> {
        // A space separates a register from the label or the offset that it is added to.
        let parts = text.split(',').map(str::trim).flat_map(|part| match part.split_once(' ') {
            Some((register, offset)) if !part.contains(['[', '@']) => [register, offset.trim()],
            _ => [part, ""],
        });
        let mut operands = Vec::from_iter(parts.filter(|part| !part.is_empty()).map(Self::parse));
        operands.dedup_by(|second, first| first.kind == Kind::Float && second.kind == Kind::Float);
        operands
    }

    pub fn parse(text: &'a str) -> Self {
        let plain = |kind| Self { kind, is_negated: false, is_inverted: false, is_absolute: false, suffix: "" };
        let unsigned = text.trim_start_matches(['+', '-']);
        let is_negated = text.starts_with('-');
        if let Some(value) = unsigned.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
            return plain(Kind::Integer(if is_negated { value.wrapping_neg() } else { value }));
        } else if unsigned.starts_with(|c: char| c.is_ascii_digit()) && !text.contains('@')
            || ["INF", "QNAN", "SNAN"].contains(&unsigned)
        {
            return plain(Kind::Float);
        } else if let Some(label) = text.strip_prefix("`(").and_then(|text| text.strip_suffix(')')) {
            return plain(Kind::Label(label));
        } else if text.starts_with("SR_") || text.contains('@') {
            return plain(Kind::Name(text));
        }
        let body = unsigned.trim_start_matches(['~', '!', '|']);
        let end = body.rfind(']').map_or_else(|| body.find(['.', '|']).unwrap_or(body.len()), |bracket| bracket + 1);
        // `.reuse` only asks for the operand to be cached.
        let suffix = body[end..].trim_matches('|').trim_start_matches(".reuse").trim_end_matches(".reuse");
        let suffix = suffix.trim_matches(['.', '|']);
        Self {
            kind: kind(&body[..end]).unwrap_or(Kind::Name(&body[..end])),
            is_negated,
            is_inverted: unsigned.starts_with(['~', '!']),
            is_absolute: text.contains('|'),
            suffix,
        }
    }

    pub fn is_predicate(&self) -> bool {
        matches!(self.kind, Kind::Register(File::P | File::UniformPredicate, _))
    }

    /// Whether the operand is `RZ` or `PT`, which discard what is written to them.
    pub fn is_sink(&self) -> bool {
        matches!(self.kind, Kind::Register(_, None))
    }

    /// The operand without its signs and its suffix.
    pub fn bare(&self) -> Self {
        Self { kind: self.kind.clone(), is_negated: false, is_inverted: false, is_absolute: false, suffix: "" }
    }
}

fn kind(text: &str) -> Option<Kind<'_>> {
    if let Some((before, inside)) = text.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
        let terms = inside.split('+').map(Operand::parse).collect();
        return match before.trim_end().strip_prefix("c[0x") {
            Some(bank) => Some(Kind::Constant(u32::from_str_radix(bank.strip_suffix(']')?, 16).ok()?, terms)),
            // A descriptor only sets the policy for caches.
            None => (before.is_empty() || before.starts_with("desc[")).then_some(Kind::Address(terms)),
        };
    }
    let (file, number) = text.split_at(text.find(|c: char| c.is_ascii_digit() || c == 'Z' || c == 'T')?);
    Some(Kind::Register(
        file.parse().ok()?,
        if matches!(number, "Z" | "T") { None } else { Some(number.parse().ok()?) },
    ))
}
