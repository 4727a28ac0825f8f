//! Expands an entry's `each`, and fills in its `{placeholders}`.

use super::Type;
use super::guard::{RawGuard, alternatives};
use super::source::{Diagnostic, Source, unknown};
use crate::base::text;
use crate::languages::{IrType, Space};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use std::sync::Arc;

pub const EXPANSION_LIMIT: usize = 1024;
pub(super) const BYTE_LIMIT: usize = 4 << 20;
/// How deeply the values of placeholders may hold other placeholders.
const DEPTH_LIMIT: usize = 8;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a string, or a table of strings with a `name`")]
pub enum AxisValue {
    Name(String),
    Fields(IndexMap<String, String>),
}

impl AxisValue {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Fields(fields) => fields.get("name").map(String::as_str),
        }
    }

    /// The value's fields: those of the type that it names, followed by its own, which take precedence.
    fn fields(&self) -> Vec<(&str, String)> {
        let mut fields = Vec::new();
        if let Some(ty) = self.name().and_then(Type::named) {
            let bits = ty.ir().bits().unwrap_or_default().to_string();
            fields.extend([
                ("ir", ty.ir().to_string()),
                ("ptx", ty.ptx()),
                ("bits", bits),
                ("mangled", ty.native().mangled()),
            ]);
        }
        match self {
            Self::Name(name) => fields.push(("name", name.clone())),
            Self::Fields(own) => fields.extend(own.iter().map(|(field, text)| (field.as_str(), text.clone()))),
        }
        fields
    }
}

/// Lists of values by name: a file's `[list]`, or an entry's `each`.
pub type Axes = IndexMap<String, Vec<AxisValue>>;

/// The value of `each` or `choices`: a list, or the name of one.
#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected the name of a `[list]`, or an array of strings or of tables of strings")]
pub enum Values {
    Named(String),
    Written(Vec<AxisValue>),
}

impl Values {
    /// The number of values, which is 0 if the name refers to no list.
    pub fn count(&self, lists: &Axes) -> usize {
        match self {
            Self::Written(values) => values.len(),
            Self::Named(name) => lists.get(name).map_or(0, Vec::len),
        }
    }

    pub fn resolve(&self, lists: &Axes) -> Result<Vec<AxisValue>, String> {
        let values = match self {
            Self::Written(values) => values,
            Self::Named(name) => lists
                .get(name)
                .ok_or_else(|| unknown("`[list]`", name, &lists.keys().map(String::as_str).collect::<Vec<_>>()))?,
        };
        if values.is_empty() || values.iter().any(|value| value.name().is_none()) {
            return Err("a list needs a value, and each table in it a `name`".into());
        }
        if values.iter().filter_map(AxisValue::name).any(|name| name.contains(char::is_control)) {
            return Err("a value's name holds a control character".into());
        }
        Ok(values.clone())
    }
}

/// The names of an entry's axes and their values, by which a `when` selects expansions.
#[derive(Debug, Default)]
pub struct Selectors(IndexMap<String, Vec<String>>);

impl Selectors {
    pub fn of(each: &Axes) -> Arc<Self> {
        let names = |values: &[AxisValue]| values.iter().filter_map(AxisValue::name).map(str::to_owned).collect();
        let spaces = ("space".to_owned(), Space::ALL.map(|space| space.name().to_owned()).into());
        Arc::new(Self(
            [spaces].into_iter().chain(each.iter().map(|(axis, values)| (axis.clone(), names(values)))).collect(),
        ))
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// Whether `when` selects the expansion that has these bindings.
    pub fn select(&self, source: &Arc<Source>, when: &RawGuard, bindings: &Bindings) -> Result<bool, Diagnostic> {
        let mut selects = true;
        for (axis, wanted) in when {
            let (axis, names) = (axis.get_ref(), alternatives(source, wanted));
            let Some(known) = self.0.get(axis) else { continue };
            if let Some(stray) = names.iter().find(|name| !known.contains(name)) {
                let known: Vec<&str> = known.iter().map(String::as_str).collect();
                return Err(source.locate(wanted).error(unknown(axis, stray, &known)));
            }
            selects &= names.iter().any(|name| bindings.get(axis) == Some(name.as_str()));
        }
        Ok(selects)
    }
}

/// The values of the placeholders in one expansion. Its thousands of variants and cases share them.
#[derive(Clone, Debug, Default)]
pub struct Bindings(Vec<Arc<Binding>>);

#[derive(Debug)]
struct Binding {
    name: String,
    value: String,
    fields: Vec<(String, String)>,
}

impl Bindings {
    /// Makes the bindings for every combination of the axes' values. Returns `None` past [`EXPANSION_LIMIT`].
    pub fn combinations(axes: &Axes) -> Option<Vec<Self>> {
        let mut all = vec![Self::default()];
        for (axis, values) in axes {
            if all.len() * values.len() > EXPANSION_LIMIT {
                return None;
            }
            all = all.iter().flat_map(|outer| values.iter().map(|value| outer.with_axis(axis, value))).collect();
        }
        Some(all)
    }

    fn with_axis(&self, axis: &str, value: &AxisValue) -> Self {
        self.with(axis, value.name().unwrap_or_default(), value.fields())
    }

    /// Adds a binding for an immediate: its number, with the fields of its choice if it has one.
    pub fn with_immediate(&self, param: &str, value: u32, choice: Option<&AxisValue>) -> Self {
        self.with(param, &value.to_string(), choice.map(AxisValue::fields).unwrap_or_default())
    }

    pub fn with_space(&self, space: Space) -> Self {
        let pointer = IrType::Pointer(space.number());
        let fields = vec![
            ("ir", pointer.to_string()),
            ("ptx", space.ptx().to_owned()),
            ("mangled", pointer.mangled()),
            ("suffix", space.suffix().to_owned()),
        ];
        self.with("space", space.name(), fields)
    }

    fn with(&self, name: &str, value: &str, fields: Vec<(&str, String)>) -> Self {
        let fields = fields.into_iter().map(|(field, text)| (field.to_owned(), text)).collect();
        let mut bound = self.clone();
        bound.0.push(Arc::new(Binding { name: name.to_owned(), value: value.to_owned(), fields }));
        bound
    }

    pub fn get(&self, placeholder: &str) -> Option<&str> {
        let named = |name: &str| self.0.iter().rfind(|binding| binding.name == name);
        let text = match placeholder.split_once('.') {
            Some((name, field)) => &named(name)?.fields.iter().rfind(|(known, _)| known == field)?.1,
            None => &named(placeholder)?.value,
        };
        Some(text)
    }

    fn unknown(&self, placeholder: &str) -> String {
        let names = self.0.iter().flat_map(|binding| {
            let fields = binding.fields.iter().map(|(field, _)| format!("{}.{field}", binding.name));
            [binding.name.clone()].into_iter().chain(fields)
        });
        let names: IndexSet<String> = names.collect();
        unknown("placeholder", placeholder, &names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Fills in the placeholders, and those in their values, and then expands the repetitions.
    pub fn expand(&self, template: &str) -> Result<String, String> {
        super::repetition::expand(self.fill_deeply(template, true)?)
    }

    /// Fills in the placeholders in prose, where an unknown name in braces is left as text.
    pub fn expand_prose(&self, template: &str) -> String {
        text::printable(&self.fill_deeply(template, false).unwrap_or_else(|_| template.to_owned()))
    }

    fn fill_deeply(&self, template: &str, is_strict: bool) -> Result<String, String> {
        let mut text = template.to_owned();
        for _ in 0..=DEPTH_LIMIT {
            let filled = self.fill(&text, is_strict)?;
            if filled == text {
                return Ok(text);
            }
            text = filled;
        }
        Err(format!("placeholders hold each other more than {DEPTH_LIMIT} deep"))
    }

    fn fill(&self, template: &str, is_strict: bool) -> Result<String, String> {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let placeholder = piece.split_once('}').filter(|(name, _)| {
                name.starts_with(|c: char| c.is_ascii_lowercase())
                    && name.chars().all(is_name_char)
                    && !(filled.ends_with('~') && *name == "memory")
            });
            match placeholder.map(|(name, rest)| (name, self.get(name), rest)) {
                Some((_, Some(value), rest)) => filled.extend([value, rest]),
                Some((name, None, _)) if is_strict => return Err(self.unknown(name)),
                _ => filled.extend(["{", piece]),
            }
            if filled.len() > template.len().max(BYTE_LIMIT) {
                return Err(format!("the placeholders expand this string past the limit of {} MiB", BYTE_LIMIT >> 20));
            }
        }
        Ok(filled)
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}

/// Fills the placeholders `SIGILname` for which `replacement` has a value, wherever they stand.
pub(super) fn replace_names(text: &str, sigil: char, mut replacement: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split(sigil);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(|c| !is_name_char(c)).unwrap_or(piece.len()));
        replaced += &replacement(name).unwrap_or_else(|| format!("{sigil}{name}"));
        replaced += rest;
    }
    replaced
}
