//! Remembers where each shim has passed its behaviour tests, so that the catalogue can say so.

use super::bundle::{Bundle, Provenance};
use super::summary::{Executor, Summary};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::languages::Sm;
use crate::shims::spec::{Catalogue, FORMAT, Shim, Source, Spanned};
use itertools::Itertools;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// The runs of each shim, by its name.
#[derive(Default)]
pub struct Record(BTreeMap<String, Runs>);

/// The targets for which all of a shim's lowerings have passed.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runs {
    /// The shim's [`fingerprint`] at the time of the runs. If it differs from today's, the runs no longer count.
    code: String,
    #[serde(default)]
    pub gpu: Targets,
    #[serde(default)]
    pub machine: Targets,
}

/// Targets in ascending order, which are stored as one string, as in the lock.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Targets(pub Vec<Sm>);

impl TryFrom<String> for Targets {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.split_whitespace().map(str::parse).try_collect().map(Self)
    }
}

/// A digest of the shim's code and of all that it calls. Its documentation and its place in the file do not count.
pub fn fingerprint(catalogue: &Catalogue, shim: &Shim) -> String {
    let mut code = String::new();
    for variant in &shim.variants {
        code += &variant.ir_signature().to_string();
        for lowering in &variant.lowerings {
            code.extend(lowering.cases.iter().map(|case| case.body.to_string().split_whitespace().join(" ")));
            let callees = lowering.callees.iter().filter_map(|symbol| catalogue.resolve(symbol));
            let others = callees.map(|(callee, _)| callee).filter(|callee| callee.name != shim.name);
            code.extend(others.map(|callee| fingerprint(catalogue, callee)));
        }
    }
    Digest::of_bytes(code.as_bytes()).hex()[..12].to_owned()
}

impl Record {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Stored {
            format: Spanned<u32>,
            shims: BTreeMap<String, Runs>,
        }
        let source = Source::read(path)?;
        let stored: Stored = source.parse()?;
        source.check_format(Some(&stored.format))?;
        Ok(Self(stored.shims))
    }

    /// The shim's runs, unless its code has changed since.
    pub fn runs_of(&self, catalogue: &Catalogue, shim: &Shim) -> Option<&Runs> {
        self.0.get(&shim.name).filter(|runs| runs.code == fingerprint(catalogue, shim))
    }

    /// Refuses a bundle that does not say what code its shims have.
    pub fn check_recordable(bundle: &Bundle) -> Result<()> {
        if bundle.shims.iter().any(|shim| shim.provenance.is_none()) {
            return Err(Error::new("this bundle is too old for `--record`; export it again"));
        }
        Ok(())
    }

    /// Adds the targets for which a shim passed. A shim with a finding, or with other code than before, loses its earlier runs.
    pub fn update(&mut self, bundle: &Bundle, summary: &Summary) {
        for subject in &bundle.shims {
            let Some(Provenance { code, targets }) = &subject.provenance else { continue };
            let runs = self.0.entry(subject.name.clone()).or_default();
            let has_finding = summary.findings.iter().any(|finding| finding.name == subject.name);
            if runs.code != *code || has_finding {
                *runs = Runs { code: code.clone(), ..Runs::default() };
            }
            if has_finding {
                continue;
            }
            for (executor, passed) in &summary.passed_lowerings {
                let (known, gpu) = match executor {
                    Executor::Gpu => (&mut runs.gpu.0, summary.gpu.as_ref()),
                    _ => (&mut runs.machine.0, None),
                };
                // A newer target may share its PTX with one that the GPU ran, but ptxas makes other code of it.
                for (sm, lowerings) in targets.iter().filter(|(sm, _)| gpu.is_none_or(|gpu| gpu.sm.can_run(**sm))) {
                    known.extend(lowerings.iter().all(|number| passed.contains(number)).then_some(sm));
                }
                known.sort();
                known.dedup();
            }
        }
        self.0.retain(|_, runs| !runs.gpu.0.is_empty() || !runs.machine.0.is_empty());
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let line = |(name, runs): (&String, &Runs)| {
            let places = [("gpu", &runs.gpu.0), ("machine", &runs.machine.0)].into_iter();
            let places = places.filter(|(_, targets)| !targets.is_empty());
            let mut fields = places.map(|(key, targets)| format!("{key} = \"{}\"", targets.iter().join(" ")));
            format!("{name} = {{ code = {}, {} }}\n", toml::Value::from(&*runs.code), fields.join(", "))
        };
        let head = format!(
            "# Written by `ptxshim run --record`: the targets for which each shim passed its behaviour tests.\n\
             format = {FORMAT}\n\n[shims]\n"
        );
        files::write(path, (head + &self.0.iter().map(line).join("")).as_bytes())
    }
}
