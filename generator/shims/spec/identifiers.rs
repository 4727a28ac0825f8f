//! Refuses shims whose names are distinct in their files, and become one identifier in a host's language.

use super::source::{Diagnostic, Diagnostics};
use super::{Catalogue, HostRef};
use crate::base::error::Result;
use crate::base::parallel;
use itertools::Itertools;
use std::collections::HashMap;

/// A name that a host's generated code declares for a shim.
pub struct Identifier {
    /// The scope in which the name must be unique, such as one immediate's choices. It is empty for the whole module.
    pub scope: String,
    pub name: String,
    /// A noun phrase for what the name stands for. Identifiers with equal meanings may share a name.
    pub meaning: String,
}

impl Identifier {
    pub fn global(name: String, meaning: String) -> Self {
        Self { scope: String::new(), name, meaning }
    }
}

impl Catalogue {
    pub fn check_identifiers(&self, hosts: impl IntoIterator<Item = HostRef>) -> Result<()> {
        let hosts = hosts.into_iter().unique_by(|host| host.profile().language).collect();
        let mut errors = Diagnostics::default();
        parallel::map(hosts, |host| self.clashes(host)).into_iter().flatten().for_each(|error| errors.push(error));
        errors.finish()
    }

    fn clashes(&self, host: HostRef) -> Vec<Diagnostic> {
        let profile = host.profile();
        let language = profile.source_files.as_ref().map_or(profile.title, |files| files.title);
        let (mut declared, mut errors) = (HashMap::new(), Vec::new());
        for (shim, variant) in self.variants() {
            for Identifier { scope, name, meaning } in host.identifiers(shim, variant) {
                let (other, first) = declared.entry((scope, name.clone())).or_insert((shim, meaning.clone()));
                if *first != meaning {
                    let message = format!("{first} and {meaning} would both be `{name}` in {language}; rename one");
                    // The place that the user can change comes first.
                    let (own, other) = if shim.is_built_in { (*other, shim) } else { (shim, *other) };
                    let error = own.location.error(message);
                    errors.push(if own.name == other.name { error } else { error.with(&other.location, "the other") });
                }
            }
        }
        errors
    }
}
