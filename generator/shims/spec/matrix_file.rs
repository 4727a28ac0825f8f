//! Reads matrix.toml.

use super::source::{Diagnostic, Diagnostics, Location, Source, Spanned, unknown};
use super::{Matrix, Registry, Tool, ToolKind, Toolchain};
use crate::base::error::Result;
use crate::languages::Sm;
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;
use toml::Value;

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "ptxshim matrix"))]
#[serde(deny_unknown_fields)]
pub(super) struct RawMatrix {
    /// The version of this file's format.
    format: Option<Spanned<u32>>,
    /// The GPUs, such as `sm_80`.
    targets: Spanned<Vec<Spanned<Scalar>>>,
    /// A CUDA version, a path, or a list of those.
    #[cfg_attr(feature = "cli", schemars(schema_with = "super::schema::tools"))]
    ptxas: Spanned<RawTool>,
    /// The newest PTX version to emit.
    ptx: Option<Spanned<Scalar>>,
    /// Names and patterns of raw intrinsics that get typed wrappers.
    #[serde(default)]
    intrinsics: Vec<String>,
    toolchain: Spanned<Vec<Spanned<RawToolchain>>>,
    /// Switches reverts on or off, by name.
    #[serde(default)]
    reverts: IndexMap<String, bool>,
    /// Switches repairs on or off, by code.
    #[serde(default)]
    repairs: IndexMap<String, bool>,
    /// What the IR of the project's own modules means.
    dialect: Option<super::Dialect>,
    /// The compute-sanitizer versions that are known to be broken.
    #[serde(default)]
    exclude_sanitizer: Vec<super::Exclusion>,
    /// The launches that `ptxshim launch` runs when it is given no file.
    #[serde(default)]
    launch: Vec<Spanned<super::ListedLaunch>>,
}

/// A toolchain's table: `name`, one host's key, and optionally `backend` and `ptxas`. It is a map since the hosts' keys
/// come from the registry.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct RawToolchain(IndexMap<Spanned<String>, Spanned<RawTool>>);

impl RawToolchain {
    fn get(&self, key: &str) -> Option<&Spanned<RawTool>> {
        self.0.iter().find_map(|(found, value)| (found.get_ref() == key).then_some(value))
    }

    fn name(&self) -> Option<(&str, &Spanned<RawTool>)> {
        self.get("name").and_then(|value| Some((value.get_ref().0.as_str()?, value)))
    }
}

/// A string or a number. It is checked by hand, like [`RawTool`], to give better errors.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Scalar(Value);

/// A version, or a table with a `path`.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct RawTool(Value);

/// Parses a matrix. Paths in the file are relative to `root`.
pub fn parse(source: &Arc<Source>, root: &Path, hosts: Registry) -> Result<Matrix> {
    let raw: RawMatrix = source.parse()?;
    source.check_format(raw.format.as_ref())?;
    let reader = Reader { source, root, hosts };
    let ptxas = reader.ptxas_list(&raw.ptxas)?;
    let mut errors = Diagnostics::default();

    let mut targets: Vec<Sm> = raw.targets.get_ref().iter().filter_map(|sm| errors.keep(reader.parsed(sm))).collect();
    targets.sort();
    targets.dedup();
    if raw.targets.get_ref().is_empty() {
        errors.push(source.locate(&raw.targets).error("name at least one target, such as \"sm_80\""));
    }

    let entries = raw.toolchain.get_ref();
    if entries.is_empty() {
        errors.push(source.locate(&raw.toolchain).error("name at least one toolchain"));
    }
    let mut names = IndexMap::new();
    for (name, value) in entries.iter().filter_map(|entry| entry.get_ref().name()) {
        if let Some(first) = names.get(name) {
            errors.push(
                source.locate(value).error(format!("two toolchains are named `{name}`")).with(first, "the first"),
            );
        } else {
            names.insert(name, source.locate(value));
        }
    }
    let mut toolchains: Vec<Toolchain> = Vec::new();
    for entry in entries {
        let listed = errors.keep(reader.toolchains(entry, &ptxas)).unwrap_or_default();
        if let Some((copy, first)) = listed.iter().skip(1).find_map(|it| Some((it, names.get(it.name.as_str())?))) {
            let message = format!("this toolchain's copy for {} is named `{}` too", copy.ptxas, copy.name);
            errors.push(source.locate(entry).error(message).with(first, "the other"));
        }
        toolchains.extend(listed);
    }
    let names = names.into_keys().chain(toolchains.iter().map(|toolchain| toolchain.name.as_str()));
    let names = Vec::from_iter(indexmap::IndexSet::<&str>::from_iter(names));
    let ptx = raw.ptx.as_ref().and_then(|ptx| errors.keep(reader.parsed(ptx)));
    for (index, launch) in raw.launch.iter().enumerate() {
        let (name, location) = (&launch.get_ref().name, source.locate(launch));
        if !is_plain_name(name) {
            errors.push(location.error(format!("a launch's name is {PLAIN_NAME}")));
        }
        if raw.launch[..index].iter().any(|earlier| earlier.get_ref().name == *name) {
            errors.push(location.error(format!("two launches are named `{name}`")));
        }
        if let Some(wrong) = launch.get_ref().toolchains.iter().find(|name| !names.contains(&name.as_str())) {
            errors.push(location.error(unknown("toolchain", wrong, &names)));
        }
    }
    errors.finish()?;
    Ok(Matrix {
        hosts,
        targets,
        ptxas: ptxas[0].clone(),
        is_trial: false,
        ptx,
        toolchains,
        intrinsics: raw.intrinsics,
        reverts: raw.reverts,
        repairs: raw.repairs,
        dialect: raw.dialect,
        sanitizer_exclusions: raw.exclude_sanitizer,
        launches: raw.launch.iter().map(|launch| launch.get_ref().clone()).collect(),
    })
}

const PLAIN_NAME: &str = "letters and digits, with `-`, `_`, `+` or `.` between them";

/// Whether a name can become a folder, a CI job and one end of a range.
fn is_plain_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("..")
        && !name.ends_with('.')
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    root: &'a Path,
    hosts: Registry,
}

impl Reader<'_> {
    /// The toolchain with its first ptxas, and a copy of it for each other one.
    fn toolchains(&self, entry: &Spanned<RawToolchain>, default_ptxas: &[Tool]) -> Result<Vec<Toolchain>, Diagnostic> {
        let raw = entry.get_ref();
        let host_keys = Vec::from_iter(self.hosts.iter().map(|host| host.profile().key));
        let known = [&["name"], &host_keys[..], &["backend", "ptxas"]].concat();
        if let Some(key) = raw.0.keys().find(|key| !known.contains(&key.get_ref().as_str())) {
            return Err(self.source.locate(key).error(unknown("key", key.get_ref(), &known)));
        }
        let (name, value) = raw.name().ok_or_else(|| match raw.get("name") {
            Some(value) => self.source.locate(value).error("expected a string"),
            None => self.source.locate(entry).error("missing key `name`"),
        })?;
        let at_name = self.source.locate(value);
        if !is_plain_name(name) {
            return Err(at_name.error(format!("a toolchain's name is {PLAIN_NAME}")));
        }
        let named = Vec::from_iter(self.hosts.iter().filter_map(|host| Some((*host, raw.get(host.profile().key)?))));
        let [(host, value)] = named[..] else {
            let (last, others) = host_keys.split_last().expect("the registry has a host");
            let others = others.join("`, `");
            return Err(at_name.error(format!("toolchain `{name}` needs exactly one of `{others}` and `{last}`")));
        };
        if let (true, Some(backend)) = (host.profile().emits_ptx, raw.get("backend")) {
            let message = format!("{} emits PTX with its own LLVM, so it takes no `backend`", host.compiler_name());
            return Err(self.source.locate(backend).error(message));
        }
        let front = self.tool(host.tool_kind(), value)?;
        let backend = raw.get("backend").map_or(Ok(front.clone()), |it| self.tool(ToolKind::Llvm, it))?;
        let ptxas = raw.get("ptxas").map_or(Ok(default_ptxas.to_vec()), |it| self.ptxas_list(it))?;
        let first = Toolchain { name: name.to_owned(), host, front, backend, ptxas: ptxas[0].clone() };
        let copies = ptxas.iter().enumerate().skip(1).map(|(index, ptxas)| first.copy_for(ptxas, index));
        Ok([first.clone()].into_iter().chain(copies).collect())
    }

    /// One ptxas or more.
    fn ptxas_list(&self, value: &Spanned<RawTool>) -> Result<Vec<Tool>, Diagnostic> {
        let location = self.source.locate(value);
        let Value::Array(items) = &value.get_ref().0 else { return Ok(vec![self.tool(ToolKind::Ptxas, value)?]) };
        let mut tools = Vec::new();
        for item in items {
            if item.is_float() {
                return Err(location.error("write each version of a list in quotes, as in [\"12.0\", \"12.9\"]"));
            }
            let tool = self.tool_at(ToolKind::Ptxas, item, &location)?;
            if tools.contains(&tool) {
                return Err(location.error(format!("{tool} is listed twice")));
            }
            tools.push(tool);
        }
        if tools.is_empty() { Err(location.error("name at least one ptxas, such as \"12.9\"")) } else { Ok(tools) }
    }

    fn tool(&self, kind: ToolKind, value: &Spanned<RawTool>) -> Result<Tool, Diagnostic> {
        self.tool_at(kind, &value.get_ref().0, &self.source.locate(value))
    }

    fn tool_at(&self, kind: ToolKind, value: &Value, location: &Location) -> Result<Tool, Diagnostic> {
        if let Value::Table(table) = value {
            if let Some(key) = table.keys().find(|key| *key != "path") {
                return Err(location.error(unknown("key", key, &["path"])));
            }
            let path = table.get("path").and_then(Value::as_str);
            let path = path.ok_or_else(|| location.error("expected `{ path = \"…\" }`"))?;
            #[allow(deprecated, reason = "only on Rust 1.85 and 1.86, for a fault on Windows")]
            let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
                (Some(below_home), Some(home)) => home.join(below_home),
                _ => self.root.join(path),
            };
            return Ok(Tool::Path { kind, path });
        }
        let version = scalar(value, location)?;
        if kind == ToolKind::Llvm && version == "rustc" {
            return Ok(Tool::RustcLlvm);
        }
        Tool::pinned(kind, &version).ok_or_else(|| {
            let rustc = if kind == ToolKind::Llvm { ", \"rustc\"" } else { "" };
            location
                .error(format!("`{version}` is not a version; expected digits and dots{rustc} or `{{ path = \"…\" }}`"))
        })
    }

    fn parsed<T: std::str::FromStr<Err = String>>(&self, value: &Spanned<Scalar>) -> Result<T, Diagnostic> {
        let location = self.source.locate(value);
        scalar(&value.get_ref().0, &location)?.parse().map_err(|why| location.error(why))
    }
}

/// Reads a version that is written with or without quotes.
fn scalar(value: &Value, location: &Location) -> Result<String, Diagnostic> {
    let typed = location.text();
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) if format!("{number:?}") == typed => Ok(typed.to_owned()),
        Value::Float(number) => Err(location.error(format!(
            "{typed} without quotes is ambiguous: TOML reads it as the number {number}; write \"{typed}\""
        ))),
        other => Err(location.error(format!("expected a version in quotes, not this {}", other.type_str()))),
    }
}
