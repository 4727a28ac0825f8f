//! Reads a file of reverts.

use super::guard::RawGuard;
use super::revert::{Actions, FOLDER, Reproducer, Revert};
use super::source::{Diagnostic, Diagnostics, Source, Spanned, Strings};
use super::{Guard, PassList, Registry};
use crate::base::embedded;
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;

type Text = Spanned<String>;
type Texts = Option<Spanned<Strings>>;

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "ptxshim reverts"))]
#[serde(deny_unknown_fields)]
pub(super) struct RawFile {
    /// The version of this file's format.
    format: Option<Spanned<u32>>,
    #[serde(default)]
    revert: Vec<RawRevert>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Revert"))]
#[serde(deny_unknown_fields)]
struct RawRevert {
    name: Text,
    /// What goes wrong without the revert.
    reason: String,
    /// The contexts in which the revert applies.
    #[serde(default)]
    when: RawGuard,
    #[serde(default)]
    opt_in: bool,
    /// Passes to drop wherever they run.
    leave_out: Texts,
    run_before: Texts,
    run_after: Texts,
    /// LLVM's options, each with its dash.
    options: Texts,
    /// Attributes to add to every function that the module defines.
    attributes: Texts,
    /// Functions that the optimiser must not recognise.
    hide: Texts,
    /// Definitions that replace the functions of the same names.
    r#override: Texts,
    reproducer: RawReproducer,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Reproducer"))]
#[serde(deny_unknown_fields)]
pub(super) struct RawReproducer {
    /// IR, bitcode or a Julia script, relative to this file.
    file: Text,
    /// The pipeline, if the default one does not show the fault.
    passes: Option<Text>,
    #[serde(default)]
    requires: RawGuard,
    expect: Texts,
    forbid: Texts,
    #[serde(default)]
    count: IndexMap<String, usize>,
}

/// Where a file's reproducers are.
#[derive(Clone, Copy)]
pub(super) enum Folder<'a> {
    /// A folder below the built-in `shims/`.
    BuiltIn(&'a str),
    Own(&'a Path),
}

/// Parses a file of reverts. `folder` holds its reproducers, and is `None` for a built-in file.
pub fn parse(source: &Arc<Source>, folder: Option<&Path>, hosts: Registry, errors: &mut Diagnostics) -> Vec<Revert> {
    let Some(file) = errors.keep(source.parse::<RawFile>()) else { return Vec::new() };
    errors.keep(source.check_format(file.format.as_ref()));
    let folder = folder.map_or(Folder::BuiltIn(FOLDER), Folder::Own);
    file.revert.iter().filter_map(|raw| errors.keep(raw.read(source, folder, hosts))).collect()
}

/// Trims each text, and fails at the first for which `fault` returns a message.
fn checked(source: &Arc<Source>, raw: &Texts, fault: fn(&str) -> Option<String>) -> Result<Vec<String>, Diagnostic> {
    let Some(raw) = raw else { return Ok(Vec::new()) };
    let texts: Vec<String> = raw.get_ref().as_slice().iter().map(|text| text.trim().to_owned()).collect();
    match texts.iter().find_map(|text| if text.is_empty() { Some("this is empty".to_owned()) } else { fault(text) }) {
        Some(why) => Err(source.locate(raw).error(why)),
        None => Ok(texts),
    }
}

fn pipeline_fault(text: &str) -> Option<String> {
    text.parse::<PassList>().err()
}

fn single_pass_fault(text: &str) -> Option<String> {
    let several = || format!("`{text}` is more than one pass; list each by itself");
    pipeline_fault(text).or_else(|| text.contains([',', '(']).then(several))
}

fn option_fault(text: &str) -> Option<String> {
    (!text.starts_with('-') || text.contains(char::is_whitespace))
        .then(|| format!("write `{text}` as one word with its dash, such as \"-unroll-threshold=0\""))
}

fn symbol_fault(text: &str) -> Option<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    (!is_plain).then(|| format!("`{text}` is not a function's name; write one such as \"llvm.nvvm.i2f.rz\""))
}

impl RawRevert {
    fn read(&self, source: &Arc<Source>, folder: Folder, hosts: Registry) -> Result<Revert, Diagnostic> {
        let (name, location) = (self.name.get_ref(), source.locate(&self.name));
        let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c));
        if !is_plain || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
            return Err(
                location.error("a revert's name is lower-case letters, digits, `-` and `_`, and starts with a letter")
            );
        }
        let reproducer = self.reproducer.read(source, folder, hosts)?;
        let overrides = checked(source, &self.r#override, |_| None)?;
        let is_source = reproducer.host.is_some();
        let actions = Actions {
            leave_out: checked(source, &self.leave_out, single_pass_fault)?,
            run_before: checked(source, &self.run_before, pipeline_fault)?,
            run_after: checked(source, &self.run_after, pipeline_fault)?,
            options: checked(source, &self.options, option_fault)?,
            attributes: checked(source, &self.attributes, |_| None)?,
            hide: checked(source, &self.hide, symbol_fault)?,
            override_ir: if is_source { Vec::new() } else { overrides.clone() },
            override_source: if is_source { overrides } else { Vec::new() },
        };
        if actions == Actions::default() {
            return Err(location.error(format!(
                "revert `{name}` does nothing; give it `leave_out`, `run_before`, `run_after`, `options`, `attributes`, `hide` or `override`"
            )));
        }
        Ok(Revert {
            name: name.clone(),
            reason: itertools::join(self.reason.split_whitespace(), " "),
            when: guard(source, &self.when, hosts)?,
            is_opt_in: self.opt_in,
            is_enabled: !self.opt_in,
            actions,
            reproducer,
            location,
        })
    }
}

fn guard(source: &Arc<Source>, raw: &RawGuard, hosts: Registry) -> Result<Guard, Diagnostic> {
    Guard::parse(source, raw, hosts, &[], |text| Ok(text.to_owned()))
}

impl RawReproducer {
    pub(super) fn read(&self, source: &Arc<Source>, folder: Folder, hosts: Registry) -> Result<Reproducer, Diagnostic> {
        let file = self.file.get_ref();
        let (path, built_in) = match folder {
            Folder::Own(folder) => (folder.join(file), None),
            Folder::BuiltIn(folder) => {
                let path = format!("{folder}/{file}");
                let text = embedded::SHIMS.iter().find(|(embedded, _)| *embedded == path).map(|(_, text)| *text);
                (Path::new("shims").join(path), text)
            }
        };
        if built_in.is_none() && !path.is_file() {
            return Err(source.locate(&self.file).error(format!("there is no file {}", path.display())));
        }
        if let Some((passes, why)) = self.passes.as_ref().and_then(|text| Some((text, pipeline_fault(text.get_ref())?)))
        {
            return Err(source.locate(passes).error(why));
        }
        Ok(Reproducer {
            host: hosts.iter().copied().find(|host| host.compiles(&path)),
            path,
            built_in,
            passes: self.passes.as_ref().map(|passes| passes.get_ref().clone()),
            requires: guard(source, &self.requires, hosts)?,
            expect: checked(source, &self.expect, |_| None)?,
            forbid: checked(source, &self.forbid, |_| None)?,
            count: self.count.clone().into_iter().collect(),
        })
    }
}
