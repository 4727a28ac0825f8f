//! Reads matrix.toml.

use super::source::{Diagnostic, Diagnostics, Location, Source, Spanned, unknown};
use super::{Matrix, Sm, Tool, ToolKind, Toolchain};
use crate::base::error::Result;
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
    /// A CUDA version, or a path.
    ptxas: Spanned<RawTool>,
    /// The newest PTX version to emit.
    ptx: Option<Spanned<Scalar>>,
    /// Names and patterns of raw intrinsics that get typed wrappers.
    #[serde(default)]
    intrinsics: Vec<String>,
    toolchain: Spanned<Vec<RawToolchain>>,
    /// Switches reverts on or off, by name.
    #[serde(default)]
    reverts: indexmap::IndexMap<String, bool>,
    /// The compute-sanitizer versions that are known to be broken.
    #[serde(default)]
    exclude_sanitizer: Vec<super::Exclusion>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Toolchain"))]
#[serde(deny_unknown_fields)]
struct RawToolchain {
    name: Spanned<String>,
    /// The host: a version, a path or `rustc`.
    llvm: Option<Spanned<RawTool>>,
    /// The host: a version or a path.
    julia: Option<Spanned<RawTool>>,
    /// The host: a version or a path.
    rust: Option<Spanned<RawTool>>,
    /// The LLVM that emits PTX, if it is not the host's own.
    backend: Option<Spanned<RawTool>>,
    /// Replaces the matrix's.
    ptxas: Option<Spanned<RawTool>>,
}

/// A string or a number. These two are read by hand, for the sake of their errors.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Scalar(Value);

/// A version, or a table with a `path`.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct RawTool(Value);

/// Paths in the file are relative to `root`.
pub fn parse(source: &Arc<Source>, root: &Path) -> Result<Matrix> {
    let raw: RawMatrix = source.parse()?;
    source.check_format(raw.format.as_ref())?;
    let reader = Reader { source, root };
    let ptxas = reader.tool(ToolKind::Ptxas, &raw.ptxas)?;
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
    for (index, entry) in entries.iter().enumerate() {
        if let Some(twin) = entries[..index].iter().find(|earlier| earlier.name == entry.name) {
            let error =
                source.locate(&entry.name).error(format!("two toolchains are named `{}`", entry.name.get_ref()));
            errors.push(error.with(&source.locate(&twin.name), "the first"));
        }
    }
    let toolchains = entries.iter().filter_map(|entry| errors.keep(reader.toolchain(entry, &ptxas))).collect();
    let ptx = raw.ptx.as_ref().and_then(|ptx| errors.keep(reader.parsed(ptx)));
    errors.finish()?;
    Ok(Matrix {
        targets,
        ptxas,
        ptx,
        toolchains,
        intrinsics: raw.intrinsics,
        reverts: raw.reverts,
        sanitizer_exclusions: raw.exclude_sanitizer,
    })
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    root: &'a Path,
}

impl Reader<'_> {
    fn toolchain(&self, raw: &RawToolchain, default_ptxas: &Tool) -> Result<Toolchain, Diagnostic> {
        let (name, at_name) = (raw.name.get_ref(), self.source.locate(&raw.name));
        // The name becomes a folder, a CI job and one end of a range.
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
        if !is_plain
            || !name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || name.contains("..")
            || name.ends_with('.')
        {
            return Err(
                at_name.error("a toolchain's name is letters and digits, with `-`, `_`, `+` or `.` between them")
            );
        }
        let hosts = [(ToolKind::Llvm, &raw.llvm), (ToolKind::Julia, &raw.julia), (ToolKind::Rust, &raw.rust)];
        let named: Vec<_> = hosts.iter().filter_map(|(kind, value)| Some((*kind, value.as_ref()?))).collect();
        let [(kind, value)] = named[..] else {
            return Err(at_name.error(format!("toolchain `{name}` needs exactly one of `llvm`, `julia` and `rust`")));
        };
        if let (ToolKind::Rust, Some(backend)) = (kind, &raw.backend) {
            return Err(self
                .source
                .locate(backend)
                .error("rustc emits PTX with its own LLVM, so it takes no `backend`"));
        }
        let front = self.tool(kind, value)?;
        let or_else = |kind, value: &Option<_>, default: &Tool| match value {
            Some(value) => self.tool(kind, value),
            None => Ok(default.clone()),
        };
        Ok(Toolchain {
            name: name.clone(),
            backend: or_else(ToolKind::Llvm, &raw.backend, &front)?,
            ptxas: or_else(ToolKind::Ptxas, &raw.ptxas, default_ptxas)?,
            front,
        })
    }

    fn tool(&self, kind: ToolKind, value: &Spanned<RawTool>) -> Result<Tool, Diagnostic> {
        let location = self.source.locate(value);
        if let Value::Table(table) = &value.get_ref().0 {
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
        let version = scalar(&value.get_ref().0, &location)?;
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

/// A version, with or without quotes.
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
