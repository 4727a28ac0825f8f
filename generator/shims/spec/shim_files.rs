//! The built-in shim files, overlaid with a project's own.

use super::shim_file::RawFile;
use super::source::{Diagnostics, Source};
use super::{Catalogue, Registry, Shim, Wrappers, shim_file, wrapper};
use crate::base::error::{Error, Result};
use crate::base::{embedded, files, parallel};
use crate::languages::SYMBOL_PREFIX;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use wildmatch::WildMatch;

const SHIM_LIMIT: usize = 50_000;

pub struct ShimFiles(Vec<ShimFile>, Registry);

struct ShimFile {
    family: String,
    source: Arc<Source>,
    is_built_in: bool,
    /// Whether the file's text equals that of a built-in file.
    is_as_shipped: bool,
}

impl ShimFiles {
    /// Reads the built-in files, and the project's own from `folder`.
    pub fn read(folder: Option<&Path>, wrappers: &Wrappers, hosts: Registry) -> Result<Self> {
        let mut own = Vec::new();
        for path in folder.map_or(Ok(Vec::new()), files::entries)? {
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                own.push((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), Source::read(&path)?));
            }
        }
        if !wrappers.is_empty() {
            let source = Source::new("the matrix's `intrinsics`", &wrapper::shim_file(wrappers));
            own.push((wrapper::FAMILY.to_owned(), source));
        }
        Self::with_own(own, hosts)
    }

    /// Overlays the built-in files with `own`, which pairs each of the project's files with its family.
    fn with_own(own: Vec<(String, Arc<Source>)>, hosts: Registry) -> Result<Self> {
        let is_odd = |c: char| !c.is_alphanumeric() && !" -_.".contains(c);
        if let Some((_, source)) = own.iter().find(|(family, _)| family.contains(is_odd)) {
            let rule = "a shim file's name is letters, digits, spaces, `-`, `_` and `.`";
            return Err(Error::new(format!("{}: {rule}", source.name)));
        }
        let embedded = embedded::SHIMS.iter().filter(|(path, _)| !path.contains('/'));
        let not_copied = embedded.clone().filter(|(_, text)| own.iter().all(|(_, source)| source.text != *text));
        let built_in = not_copied.filter_map(|(path, text)| {
            let (family, source) = (path.strip_suffix(".toml")?, Source::new(format!("built-in shims/{path}"), text));
            Some(ShimFile { family: family.to_owned(), source, is_built_in: true, is_as_shipped: true })
        });
        let mut all: Vec<ShimFile> = built_in.collect();
        all.extend(own.into_iter().map(|(family, source)| {
            let is_as_shipped = embedded.clone().any(|(_, text)| source.text == *text);
            ShimFile { family, source, is_built_in: false, is_as_shipped }
        }));
        Ok(Self(all, hosts))
    }

    /// Takes one file by itself, without the built-in ones.
    #[cfg(test)]
    pub fn alone(name: &str, text: &str) -> Self {
        Self(
            vec![ShimFile {
                family: "own".into(),
                source: Source::new(name, text),
                is_built_in: false,
                is_as_shipped: false,
            }],
            crate::shims::test_hosts(),
        )
    }

    pub fn catalogue(&self) -> Result<Catalogue> {
        Catalogue::new(shims(&self.0, self.1, &|_| true)?)
    }

    /// Loads the shims of these symbols and their callees, and few others. Returns `None` if a symbol is unknown.
    pub fn excerpt(&self, symbols: &[&str]) -> Result<Option<Catalogue>> {
        let mut wanted: BTreeSet<String> = symbols.iter().map(|symbol| (*symbol).to_owned()).collect();
        loop {
            // A symbol is a name and then address spaces.
            let stems: Vec<&str> = wanted.iter().filter_map(|symbol| symbol.strip_prefix(SYMBOL_PREFIX)).collect();
            let files = self.0.iter().filter(|file| stems.iter().any(|stem| file.may_define(stem)));
            let found = shims(files, self.1, &|name| stems.iter().any(|stem| stem.starts_with(name)))?;
            let variants = || found.iter().flat_map(|shim| &shim.variants);
            let defined: BTreeSet<&String> = variants().map(|variant| &variant.symbol).collect();
            if !wanted.iter().all(|symbol| defined.contains(symbol)) {
                return Ok(None);
            }
            let callees = variants().flat_map(|variant| &variant.lowerings).flat_map(|lowering| &lowering.callees);
            let count = wanted.len();
            wanted.extend(callees.cloned());
            if wanted.len() == count {
                return Catalogue::new(found).map(Some);
            }
        }
    }
}

impl ShimFile {
    /// Whether the file may define a shim with this stem. The built-in files write each `name` on a line of its own, so
    /// they need not be parsed to tell.
    fn may_define(&self, stem: &str) -> bool {
        let mut names = self.source.text.lines().filter_map(|line| line.strip_prefix("name = \"")?.strip_suffix('"'));
        let as_pattern = |name: &str| itertools::join(name.split(['{', '}']).step_by(2), "*") + "*";
        // A name that starts with a placeholder fits most stems, but its values stand in the file too.
        let first_word = stem.split(|c: char| !c.is_ascii_lowercase()).next().unwrap_or_default();
        !self.is_as_shipped
            || (self.source.text.contains(first_word)
                && names.any(|name| WildMatch::new(&as_pattern(name)).matches(stem)))
    }
}

fn shims<'a>(
    files: impl IntoIterator<Item = &'a ShimFile>,
    hosts: Registry,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Vec<Shim>> {
    let mut errors = Diagnostics::default();
    let mut shims: IndexMap<String, Shim> = IndexMap::new();
    let (mut read, mut count) = (Vec::new(), 0);
    for (file, raw) in parallel::map(Vec::from_iter(files), |file| (file, RawFile::read(&file.source))) {
        let Some(raw) = errors.keep(raw) else { continue };
        count += raw.shim_count();
        if count > SHIM_LIMIT {
            let name = &file.source.name;
            return Err(Error::new(format!("{name}: the project has more than the limit of {SHIM_LIMIT} shims")));
        }
        read.push((file, raw));
    }
    let expanded = parallel::map(read, |(ShimFile { family, source, is_built_in, .. }, raw)| {
        shim_file::expand((source, raw), hosts, family, *is_built_in, is_wanted)
    });
    for entry in expanded.into_iter().flatten() {
        for shim in errors.keep(entry).into_iter().flatten() {
            let location = shim.location.clone();
            if let Some(twin) = shims.insert(shim.name.clone(), shim).filter(|replaced| !replaced.is_built_in) {
                errors.push(
                    location.error(format!("two shims are named `{}`", twin.name)).with(&twin.location, "the other"),
                );
            }
        }
    }
    errors.finish().map(|()| shims.into_values().collect())
}

#[test]
fn an_excerpt_holds_each_built_in_shim_as_the_whole_catalogue_does() {
    let files = ShimFiles::with_own(Vec::new(), crate::shims::test_hosts()).unwrap();
    let whole = files.catalogue().unwrap();
    for shim in whole.shims() {
        let symbol = &shim.variants.last().unwrap().symbol;
        let excerpt = files.excerpt(&[symbol]).unwrap().expect(symbol);
        assert!(excerpt.shims().len() < 20, "{symbol}");
        assert_eq!(excerpt.calls([excerpt.resolve(symbol).unwrap().0]), whole.calls([shim]), "{symbol}");
    }
    assert!(files.excerpt(&["ptxshim_cluster_wiat"]).unwrap().is_none());
}
