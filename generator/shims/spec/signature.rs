//! Reads `params` and `returns`, of a shim or of a test's driver.

use super::expansion::Bindings;
use super::source::{Diagnostic, Source, Spanned, Strings};
use super::{Param, Type};
use crate::languages::Space;
use std::sync::Arc;

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && name.len() <= 128
}

/// Parses a list of parameters. The caller marks the immediates among them afterwards.
pub fn parse_params(
    source: &Arc<Source>,
    raw: &[Spanned<String>],
    space: Space,
    bindings: &Bindings,
) -> Result<Vec<Param>, Diagnostic> {
    let mut params: Vec<Param> = Vec::new();
    for raw in raw {
        let location = source.locate(raw);
        let text = bindings.expand(raw.get_ref()).map_err(|why| location.error(why))?;
        let (name, ty) = text.split_once(':').ok_or_else(|| location.error("expected `NAME: TYPE`"))?;
        let name = name.trim();
        let is_taken = ["entry", "case"].contains(&name)
            || name.starts_with("result")
            || params.iter().any(|other| other.name == name);
        if !is_identifier(name) || is_taken {
            return Err(location
                .error("a parameter needs a lower-case name of its own, other than `entry`, `case` and `result`"));
        }
        let ty = Type::parse(ty, space).map_err(|why| location.error(why))?;
        params.push(Param { name: name.to_owned(), ty, immediate: None, is_read_only: false });
    }
    Ok(params)
}

pub fn parse_results(
    source: &Arc<Source>,
    raw: Option<&Spanned<Strings>>,
    space: Space,
    bindings: &Bindings,
) -> Result<Vec<Type>, Diagnostic> {
    let Some(raw) = raw else { return Ok(Vec::new()) };
    let types = raw.get_ref().as_slice().iter().map(|text| Type::parse(&bindings.expand(text)?, space));
    types.collect::<Result<_, _>>().map_err(|why| source.locate(raw).error(why))
}
