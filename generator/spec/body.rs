//! A lowering as LLVM IR. Calls are parsed, since their form depends on the context; the rest stays text.

use super::{Call, Effects, IrType, SYMBOL_PREFIX};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    /// The `entry` label is implied.
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    Label(String),
    Call(Invocation),
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// With its `%`.
    pub result: Option<String>,
    pub returns: IrType,
    pub callee: Callee,
    pub operands: Vec<Operand>,
    /// For an intrinsic, dispatch replaces these with the measured ones.
    pub effects: Effects,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Intrinsic(String),
    /// By its symbol.
    Shim(String),
    /// `code` is unescaped and has `$0` for operands. The memory clobber is in the effects, not the constraints.
    Asm {
        code: String,
        constraints: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: IrType,
    pub value: String,
}

impl Body {
    /// `effects` are the shim's, which its inline PTX inherits.
    pub fn parse(text: &str, effects: Effects) -> Result<Self, String> {
        let mut lines = Vec::new();
        for line in text.lines().map(without_comment).filter(|line| !line.is_empty() && *line != "entry:") {
            lines.push(parse_line(line, effects).map_err(|why| format!("{why}: `{line}`"))?);
        }
        let ends = |line: &str| ["ret ", "br ", "unreachable"].iter().any(|word| line.starts_with(word));
        match lines.last() {
            Some(Line::Other(last)) if ends(last) => Ok(Self { lines }),
            _ => Err("the body must end in `ret`".into()),
        }
    }

    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.lines.iter().filter_map(|line| match line {
            Line::Call(invocation) => Some(invocation),
            _ => None,
        })
    }
}

impl Invocation {
    /// The key of its facts, if it calls an intrinsic.
    pub fn call(&self) -> Option<Call> {
        let Callee::Intrinsic(name) = &self.callee else { return None };
        let arguments = self.operands.iter().map(|operand| (operand.ty.clone(), operand.constant())).collect();
        Some(Call { name: name.clone(), returns: self.returns.clone(), arguments })
    }
}

impl Operand {
    pub fn constant(&self) -> Option<i64> {
        match (&self.ty, self.value.as_str()) {
            (IrType::Int(1), "true") => Some(1),
            (IrType::Int(1), "false") => Some(0),
            (IrType::Int(_), value) => value.parse().ok(),
            _ => None,
        }
    }
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}

/// Replaces each `SIGILname` for which `replacement` has a value.
pub fn replace_names(text: &str, sigil: char, mut replacement: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split(sigil);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(|c| !is_name_char(c)).unwrap_or(piece.len()));
        replaced += &replacement(name).unwrap_or_else(|| format!("{sigil}{name}"));
        replaced += rest;
    }
    replaced
}

fn without_comment(line: &str) -> &str {
    let mut in_string = false;
    let end = line.find(|c| {
        in_string ^= c == '"';
        c == ';' && !in_string
    });
    line[..end.unwrap_or(line.len())].trim()
}

fn parse_line(line: &str, effects: Effects) -> Result<Line, &'static str> {
    if let Some(label) = line.strip_suffix(':').filter(|label| label.chars().all(is_name_char)) {
        return Ok(Line::Label(label.to_owned()));
    }
    let (result, instruction) = match line.split_once('=') {
        Some((result, instruction)) if line.starts_with('%') => (Some(result.trim()), instruction.trim()),
        _ => (None, line),
    };
    if result
        .is_some_and(|name| name[1..].starts_with(|c: char| c.is_ascii_digit()) || !name[1..].chars().all(is_name_char))
    {
        return Err("give the value a name of letters, digits and `_`");
    }
    if let Some(call) = instruction.trim_start_matches("tail ").strip_prefix("call ") {
        return parse_call(result, call, effects).map(Line::Call);
    }
    // Anything else could close the function or a host's string, or name something outside it.
    let is_balanced = instruction.matches('{').count() == instruction.matches('}').count();
    let is_plain = !instruction.contains(['@', '\\', '\r']) && !instruction.contains("\"\"\"");
    if !instruction.starts_with(|c: char| c.is_ascii_lowercase()) || !is_balanced || !is_plain {
        return Err("expected one instruction or label, which uses no global");
    }
    Ok(Line::Other(result.map_or_else(|| instruction.to_owned(), |result| format!("{result} = {instruction}"))))
}

fn parse_call(result: Option<&str>, text: &str, shim: Effects) -> Result<Invocation, &'static str> {
    const MALFORMED: &str =
        "expected `call TYPE @NAME(OPERANDS)` or `call TYPE asm \"CODE\", \"CONSTRAINTS\"(OPERANDS)`";
    let (returns, rest) = IrType::parse_prefix(text).ok_or(MALFORMED)?;
    let (callee, effects, rest) = if let Some(asm) = rest.trim_start().strip_prefix("asm") {
        let [flags, code, _, constraints, rest] = asm.splitn(5, '"').collect::<Vec<_>>()[..] else {
            return Err(MALFORMED);
        };
        let (clobbers, registers): (Vec<&str>, Vec<&str>) = constraints.split(',').partition(|c| *c == "~{memory}");
        let effects = Effects {
            convergent: shim.convergent,
            memory: !clobbers.is_empty() && (shim.memory || !shim.reads),
            reads: shim.reads || shim.memory,
            volatile: flags.contains("sideeffect"),
            noreturn: false,
        };
        (Callee::Asm { code: unescape(code), constraints: registers.join(",") }, effects, rest)
    } else {
        let named = rest.trim_start().strip_prefix('@').ok_or(MALFORMED)?;
        let (name, rest) = named.split_at(named.find(|c| !is_name_char(c)).ok_or(MALFORMED)?);
        let callee = match name {
            _ if name.starts_with("llvm.") => Callee::Intrinsic(name.to_owned()),
            _ if name.starts_with(SYMBOL_PREFIX) => Callee::Shim(name.to_owned()),
            _ => return Err("a body can call only intrinsics, whose names start with `llvm.`, and shims"),
        };
        (callee, shim, rest)
    };
    let operands = rest.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).and_then(split_operands);
    Ok(Invocation { result: result.map(str::to_owned), returns, callee, operands: operands.ok_or(MALFORMED)?, effects })
}

/// Reads `i32 %a, float 1.0`. A value may be missing, as in a signature.
pub fn split_operands(mut text: &str) -> Option<Vec<Operand>> {
    let mut operands = Vec::new();
    while !text.trim().is_empty() {
        let (ty, rest) = IrType::parse_prefix(text)?;
        let (value, rest) = rest.split_once(',').unwrap_or((rest, ""));
        if !value.trim().chars().all(|c| is_name_char(c) || "%+-".contains(c)) {
            return None;
        }
        operands.push(Operand { ty, value: value.trim().to_owned() });
        text = rest;
    }
    Some(operands)
}

/// Undoes LLVM's `\0A`.
pub fn unescape(code: &str) -> String {
    let mut pieces = code.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => plain.extend([byte as char].into_iter().chain(piece[2..].chars())),
            None => plain.extend(['\\'].into_iter().chain(piece.chars())),
        }
    }
    plain
}
