//! The reproducers by which `test` proves the repairs.

use super::revert_file::{Folder, RawReproducer};
use super::source::Source;
use super::{Registry, Reproducer};
use crate::base::embedded;
use crate::base::error::Result;
use serde::Deserialize;

const FOLDER: &str = "repairs";

pub struct RepairProof {
    pub code: String,
    /// Whether a refusal with that code also passes the proof.
    pub refuses: bool,
    pub reproducer: Reproducer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile {
    repair: Vec<RawProof>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawProof {
    code: String,
    #[serde(default)]
    refuses: bool,
    reproducer: RawReproducer,
}

impl RepairProof {
    pub fn all(hosts: Registry) -> Result<Vec<Self>> {
        let mut proofs = Vec::new();
        for (path, text) in embedded::SHIMS
            .iter()
            .filter(|(path, _)| std::path::Path::new(path).starts_with(FOLDER) && path.ends_with(".toml"))
        {
            let source = Source::new(format!("built-in shims/{path}"), text);
            for RawProof { code, refuses, reproducer } in source.parse::<RawFile>()?.repair {
                proofs.push(Self {
                    code,
                    refuses,
                    reproducer: reproducer.read(&source, Folder::BuiltIn(FOLDER), hosts)?,
                });
            }
        }
        Ok(proofs)
    }
}
