//! Reads `[package.metadata.ptxshim]`, which overrides `[workspace.metadata.ptxshim]`.

use super::variable;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::shims::spec::Project;
use cargo_metadata::MetadataCommand;
use serde::Deserialize;
use std::path::{Path, PathBuf};

pub struct Settings {
    /// The path of the matrix, or `None` for the built-in one.
    pub matrix: Option<PathBuf>,
    /// The shims to generate, or `None` for all of them.
    pub shims: Option<Vec<String>>,
    /// The files that the settings come from.
    pub manifests: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    matrix: Option<PathBuf>,
    shims: Option<Vec<String>>,
}

impl Settings {
    pub fn from_cargo() -> Result<Self> {
        let (folder, name) = (PathBuf::from(variable("CARGO_MANIFEST_DIR")?), variable("CARGO_PKG_NAME")?);
        let manifest = folder.join("Cargo.toml");
        if folder.join(".cargo-checksum.json").exists() {
            return Self::of_vendored(manifest);
        }
        let metadata =
            MetadataCommand::new().manifest_path(&manifest).no_deps().other_options(["--offline".to_owned()]).exec();
        let metadata = metadata.map_err(|cause| Error::io("read", &manifest, cause))?;
        let package = metadata.packages.iter().find(|package| package.name.as_str() == name);
        let package =
            package.ok_or_else(|| Error::io("read", &manifest, format!("Cargo lists no package `{name}`")))?;
        let workspace_manifest = metadata.workspace_root.as_std_path().join("Cargo.toml");

        let own = Table::read(&package.metadata, "package", &manifest)?;
        let shared = Table::read(&metadata.workspace_metadata, "workspace", &workspace_manifest)?;
        let mut manifests = vec![manifest, workspace_manifest];
        manifests.dedup();
        Ok(Self {
            matrix: own.matrix.or(shared.matrix).or_else(|| Project::find_matrix(&folder)),
            shims: own.shims.or(shared.shims),
            manifests,
        })
    }

    /// Reads the settings of a vendored crate. It lies inside a workspace without being a member, so `cargo metadata`
    /// refuses it.
    fn of_vendored(manifest: PathBuf) -> Result<Self> {
        let text = files::read_text(&manifest)?;
        let whole: serde_json::Value = toml::from_str(&text).map_err(|cause| Error::io("read", &manifest, cause))?;
        let Table { matrix, shims } = Table::read(&whole["package"]["metadata"], "package", &manifest)?;
        let own_matrix =
            || Project::find_matrix(manifest.parent()?).filter(|found| found.parent() == manifest.parent());
        Ok(Self { matrix: matrix.or_else(own_matrix), shims, manifests: vec![manifest] })
    }
}

impl Table {
    fn read(metadata: &serde_json::Value, section: &str, manifest: &Path) -> Result<Self> {
        let table = metadata.get("ptxshim").map_or(Ok(Self::default()), Self::deserialize);
        let table = table
            .map_err(|cause| Error::new(format!("[{section}.metadata.ptxshim] in {}: {cause}", manifest.display())))?;
        Ok(Self { matrix: table.matrix.map(|matrix| manifest.with_file_name("").join(matrix)), ..table })
    }
}
