//! TOML files, and errors that point into them.

use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::languages::ir::IrError;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// The newest version of the file formats that this release reads.
pub const FORMAT: u32 = 1;

/// A value with its place in the file. toml's own type has no schema.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(transparent)]
pub struct Spanned<T>(pub toml::Spanned<T>);

impl<T> std::ops::Deref for Spanned<T> {
    type Target = toml::Spanned<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[derive(Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: &str) -> Arc<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text.to_owned() };
        Arc::new(Self { name: name.into(), text })
    }

    pub fn read(path: &Path) -> Result<Arc<Self>> {
        Ok(Self::new(path.display().to_string(), &files::read_text(path)?))
    }

    pub fn locate<T>(self: &Arc<Self>, value: &Spanned<T>) -> Location {
        Location { source: self.clone(), span: value.span() }
    }

    pub fn parse<T: DeserializeOwned>(self: &Arc<Self>) -> Result<T, Diagnostic> {
        toml::from_str(&self.text).map_err(|error| {
            // The format is checked first, since a later format explains any other error.
            #[derive(Deserialize)]
            struct Versioned {
                format: Spanned<u32>,
            }
            let versioned = toml::from_str::<Versioned>(&self.text).ok();
            versioned.and_then(|file| self.check_format(Some(&file.format)).err()).unwrap_or_else(|| {
                let location = Location { source: self.clone(), span: error.span().unwrap_or(0..0) };
                location.error(with_suggestion(error.message()))
            })
        })
    }

    pub fn check_format(self: &Arc<Self>, format: Option<&Spanned<u32>>) -> Result<(), Diagnostic> {
        match format {
            Some(format) if *format.get_ref() != FORMAT => {
                Err(self.locate(format).error(later_format(*format.get_ref())))
            }
            _ => Ok(()),
        }
    }
}

pub fn later_format(format: u32) -> String {
    format!(
        "this file has format {format}, and this ptxshim reads format {FORMAT}; a later format needs a later ptxshim"
    )
}

/// Rewrites serde's "unknown field `x`, expected one of `a`, `b`" to suggest the likely key.
fn with_suggestion(message: &str) -> String {
    let what = match message.split(' ').take(2).collect::<Vec<_>>()[..] {
        ["unknown", "field"] => "key",
        ["unknown", "variant"] => "value",
        _ => return message.replace("missing field", "missing key"),
    };
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((typed, known)) => unknown(what, typed, known),
        None => message.to_owned(),
    }
}

/// Writes the message for an unknown name. It suggests a close one, or else lists all the known names.
pub fn unknown(what: &str, typed: &str, known: &[&str]) -> String {
    let mut hint = text::suggestion(typed, known.iter().copied());
    if hint.is_empty() && !known.is_empty() {
        hint = format!("; expected {}", text::either(known.iter().map(|name| format!("`{name}`"))));
    }
    format!("unknown {what} `{typed}`{hint}")
}

#[derive(Clone, Debug)]
pub struct Location {
    source: Arc<Source>,
    span: Range<usize>,
}

// Moving a shim within its file must not invalidate its cached results.
impl Hash for Location {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Location {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), location: self.clone(), related: Vec::new() }
    }

    /// Converts an IR error to a diagnostic. `read` is the string at this location, with its escapes and placeholders
    /// replaced.
    pub fn ir_error(&self, read: &str, error: IrError) -> Diagnostic {
        let written = self.text();
        let quotes = if written.starts_with("\"\"\"") || written.starts_with("'''") { 3 } else { 1 };
        let start = quotes + usize::from(written.get(quotes..).is_some_and(|rest| rest.starts_with('\n')));
        let inner = written.get(start..written.len().saturating_sub(quotes));
        let found = inner.map(|inner| trace_back(inner, read, error.span.range())).filter(|span| !span.is_empty());
        let offset = self.span.start + start;
        let span = found.map_or(self.span.clone(), |span| offset + span.start..offset + span.end);
        Self { source: self.source.clone(), span }.error(error.message)
    }

    /// Narrows the location to `word`. If the location is a table's header, the search continues after it.
    pub fn narrowed_to(&self, word: &str) -> Self {
        let rest = &self.source.text[self.span.start..];
        let within =
            if rest.starts_with("[[") { rest.find("\n[[").map_or(rest, |end| &rest[..end]) } else { self.text() };
        let found = within.find(word).map(|at| self.span.start + at);
        Self { source: self.source.clone(), span: found.map_or(self.span.clone(), |at| at..at + word.len()) }
    }

    pub fn source(&self) -> Arc<Source> {
        self.source.clone()
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    fn snippet(&self) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
        Snippet::source(&self.source.text).path(&self.source.name)
    }
}

/// Finds the part of `written` that became `span` of `read`: the same words where they can be found, and else their
/// line.
fn trace_back(written: &str, read: &str, span: Range<usize>) -> Range<usize> {
    let lines = |text: &str| -> Vec<Range<usize>> {
        let ends = text.match_indices('\n').map(|(at, _)| at).chain([text.len()]);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect()
    };
    let (written_lines, read_lines) = (lines(written), lines(read));
    let lines_correspond = written_lines.len() == read_lines.len();
    let line = if lines_correspond { read_lines.iter().position(|line| span.start <= line.end) } else { None };
    let (from, to) =
        line.map_or((0..written.len(), 0..read.len()), |at| (written_lines[at].clone(), read_lines[at].clone()));
    let words = &read[span.start..span.end.min(to.end)];
    let places = |text: &str, within: &Range<usize>| -> Vec<usize> {
        text[within.clone()].match_indices(words).map(|(at, _)| within.start + at).collect()
    };
    let (before, after) = (places(written, &from), places(read, &to));
    match after.iter().position(|at| *at == span.start) {
        Some(index) if before.len() == after.len() => before[index]..before[index] + words.len(),
        _ => from.end - written[from.clone()].trim_start().len()..from.end,
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    message: String,
    location: Location,
    related: Vec<(Location, String)>,
}

impl Diagnostic {
    pub fn with(mut self, location: &Location, label: impl Into<String>) -> Self {
        self.related.push((location.clone(), label.into()));
        self
    }

    fn render(&self) -> String {
        let primary = self.location.snippet().annotation(AnnotationKind::Primary.span(self.location.span.clone()));
        let related = self.related.iter().map(|(location, label)| {
            location.snippet().annotation(AnnotationKind::Context.span(location.span.clone()).label(label))
        });
        let report = Level::ERROR.no_name().primary_title(&self.message).element(primary).elements(related);
        Renderer::plain().render(&[report])
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Error::new(diagnostic.render())
    }
}

/// Gathers errors, so that one run reports all of them.
#[derive(Default)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    pub fn finish(mut self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        // The expansions of one entry repeat its mistake.
        let place = |d: &Diagnostic| (d.location.source.name.clone(), d.location.span.start);
        self.0.sort_by_key(place);
        self.0.dedup_by_key(|d| place(d));
        Err(Error::new(itertools::join(self.0.iter().map(Diagnostic::render), "\n\nerror: ")))
    }
}

/// A value that may be written alone or in an array.
#[derive(Deserialize, Debug)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a string, or an array of strings")]
pub enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}
