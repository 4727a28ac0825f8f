//! Reads `params` and `returns`, of a shim or of a test's driver. An array becomes its elements.

use super::expansion::Bindings;
use super::source::{Diagnostic, Source, Spanned, Strings};
use super::{Param, Type};
use crate::languages::Space;
use std::collections::HashSet;
use std::sync::Arc;

/// A thread has 255 registers.
const LENGTH_LIMIT: usize = 256;
const PARAM_LIMIT: usize = 1024;

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && name.len() <= 128
}

/// The items of one string, which a repetition may have made several or none.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Reads a type, or `[TYPE; LENGTH]` as its element type and its length.
fn parse_type(text: &str, space: Space) -> Result<(Type, Option<usize>), String> {
    let Some(array) = text.trim().strip_prefix('[') else { return Ok((Type::parse(text, space)?, None)) };
    let (element, length) =
        array.strip_suffix(']').and_then(|it| it.rsplit_once(';')).ok_or("an array is written `[TYPE; LENGTH]`")?;
    if element.trim().starts_with(['*', '[']) {
        return Err("an array holds neither pointers nor arrays".into());
    }
    match length.trim().parse() {
        Ok(length @ 1..=LENGTH_LIMIT) => Ok((Type::scalar(element.trim())?, Some(length))),
        _ => Err(format!("an array's length is 1 to {LENGTH_LIMIT}, not `{}`", length.trim())),
    }
}

/// Parses a list of parameters. The caller marks the immediates among them afterwards.
pub fn parse_params(
    source: &Arc<Source>,
    raw: &[Spanned<String>],
    space: Space,
    bindings: &Bindings,
) -> Result<Vec<Param>, Diagnostic> {
    let (mut params, mut names) = (Vec::new(), HashSet::new());
    for raw in raw {
        let location = source.locate(raw);
        let mut claim = |name: &str| {
            if !is_identifier(name) || ["entry", "case"].contains(&name) || name.starts_with("result") {
                let rule = "a parameter needs a lower-case name of its own, other than `entry`, `case` and `result`";
                return Err(location.error(rule));
            }
            if !names.insert(name.to_owned()) {
                return Err(location.error(format!("a parameter needs a name of its own, and `{name}` is taken")));
            }
            Ok(name.to_owned())
        };
        for item in items(&bindings.expand(raw.get_ref()).map_err(|why| location.error(why))?) {
            let (name, ty) = item.split_once(':').ok_or_else(|| location.error("expected `NAME: TYPE`"))?;
            let name = claim(name.trim())?;
            let (ty, length) = parse_type(ty, space).map_err(|why| location.error(why))?;
            let param = |name, array| Param { name, ty: ty.clone(), array, immediate: None, is_read_only: false };
            match length {
                None => params.push(param(name, None)),
                Some(length) => {
                    for index in 0..length {
                        params.push(param(claim(&format!("{name}{index}"))?, Some(name.as_str().into())));
                    }
                }
            }
            if params.len() > PARAM_LIMIT {
                return Err(location.error(format!("the parameters hold more than the limit of {PARAM_LIMIT} values")));
            }
        }
    }
    Ok(params)
}

/// Parses the results' types, and tells whether they are written as an array.
pub fn parse_results(
    source: &Arc<Source>,
    raw: Option<&Spanned<Strings>>,
    space: Space,
    bindings: &Bindings,
) -> Result<(Vec<Type>, bool), Diagnostic> {
    let Some(raw) = raw else { return Ok((Vec::new(), false)) };
    let parse = || {
        let mut types = Vec::new();
        for text in raw.get_ref().as_slice() {
            for item in items(&bindings.expand(text)?) {
                types.push(parse_type(item, space)?);
            }
        }
        match &types[..] {
            [(element, Some(length))] => Ok((vec![element.clone(); *length], true)),
            _ if types.iter().any(|(_, length)| length.is_some()) => {
                Err("an array must be the whole result; `{N x TYPE}` gives several results of one type".to_owned())
            }
            _ if types.len() > PARAM_LIMIT => Err(format!("there are more results than the limit of {PARAM_LIMIT}")),
            _ => Ok((types.into_iter().map(|(ty, _)| ty).collect(), false)),
        }
    };
    parse().map_err(|why| source.locate(raw).error(why))
}
