//! Reads forms.txt: each form is some PTX with holes for typed operands.

use super::super::format::Format;

const FORMS: &str = include_str!("forms.txt");

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    /// The format of one lane.
    pub format: Format,
    pub lanes: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hole {
    Result,
    Random,
    SmallIntegers,
    /// A shift amount, a bit position or a field's length.
    Amount,
}

pub struct Form {
    pub text: String,
    /// The holes, each with the text that precedes it.
    pub holes: Vec<(String, Hole, Type)>,
    pub tail: String,
}

impl Type {
    pub const fn scalar(format: Format) -> Self {
        Self { format, lanes: 1 }
    }

    fn parse(name: &str) -> Option<Self> {
        let (lane, lanes) = name.strip_suffix("x2").map_or((name, 1), |lane| (lane, 2));
        let format = match lane {
            "pred" => Format::Bool,
            "f16" => Format::F16,
            "bf16" => Format::BF16,
            "f32" => Format::F32,
            "f64" => Format::F64,
            "e4m3" | "e5m2" => Format::Unsigned(8),
            _ => match lane.split_at_checked(1)? {
                ("s", bits) => Format::Signed(bits.parse().ok()?),
                ("u" | "b", bits) => Format::Unsigned(bits.parse().ok()?),
                _ => return None,
            },
        };
        Some(Self { format, lanes })
    }

    /// The width of the register that holds the type. A predicate's width is 1.
    pub fn width(self) -> u32 {
        if self.format == Format::Bool { 1 } else { (self.format.bits() * self.lanes).max(16) }
    }
}

/// The forms that sm_90 has, and those of later targets.
pub fn all() -> [Vec<Form>; 2] {
    let parts: [&str; 2] = FORMS.split_once("# From sm_100 on").expect("forms.txt has both parts").into();
    parts.map(|part| {
        let lines = part.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.flat_map(|line| choices(line.to_owned())).map(Form::parse).collect()
    })
}

fn choices(line: String) -> Vec<String> {
    let Some((start, end)) = line.find('(').zip(line.find(')')) else { return vec![line] };
    line[start + 1..end].split('|').flat_map(|choice| choices(line.replace(&line[start..=end], choice))).collect()
}

impl Form {
    fn parse(text: String) -> Self {
        let (mut holes, mut rest) = (Vec::new(), text.as_str());
        while let Some(at) = rest.find(['=', '$', '~']) {
            let name = rest[at + 1..].split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
            let instruction = text[..text.len() - rest.len() + at].rsplit(';').next().unwrap_or_default();
            let opcode = instruction.split_whitespace().next().unwrap_or_default();
            let mut types = opcode.split('.').filter_map(Type::parse);
            let ty = match name {
                "T" => types.next_back(),
                "D" => types.next(),
                "W" => types.next_back().map(|ty| Type::scalar(Format::Signed(2 * ty.format.bits()))),
                "n" => Type::parse("u32"),
                _ => Type::parse(name),
            };
            let hole = match &rest[at..=at] {
                "=" => Hole::Result,
                "~" => Hole::SmallIntegers,
                _ if name == "n" => Hole::Amount,
                _ => Hole::Random,
            };
            holes.push((rest[..at].to_owned(), hole, ty.expect("each hole of forms.txt names a type")));
            rest = &rest[at + 1 + name.len()..];
        }
        Self { holes, tail: rest.to_owned(), text }
    }

    /// Whether this form has an operand that a result of `other` fits.
    pub fn can_follow(&self, other: &Self) -> bool {
        let widths = |form: &Self, kind| {
            Vec::from_iter(form.holes.iter().filter(|hole| hole.1 == kind).map(|hole| hole.2.width()))
        };
        widths(self, Hole::Random).iter().any(|width| widths(other, Hole::Result).contains(width))
    }

    /// Whether the form is one instruction on registers, and so can stand anywhere in a chain.
    pub fn is_plain(&self) -> bool {
        !self.text.contains([';', '%']) && !self.text.contains("sync") && !self.text.starts_with("bar")
    }
}
