//! Chooses the libraries that a linker would take, restates each by its own provenance, and links them in.

use super::{calls, provenance, reflect, restate};
use crate::base::finding::Place;
use crate::base::{files, symbol};
use crate::languages::Sm;
use crate::rewriting::dialect::{self, Author};
use crate::rewriting::llvm::LoadedModule;
use crate::shims::spec::Dialect;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

pub const LIBDEVICE_PREFIX: &str = "__nv_";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// An object file, which is always linked.
    Object,
    /// A member of an archive, which is linked if it defines a symbol that is needed.
    Member,
    /// A support library, which is linked like a member but only fills in undefined symbols: it overrides and exports
    /// nothing.
    Support,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub source: ByteBuf,
    pub role: Role,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// The libraries in the order in which they are searched.
    pub libraries: Vec<Library>,
    /// The dialect that the user stated, and the main module's front end. The dialect also applies to libraries from
    /// that front end.
    pub stated: Option<(Dialect, Author)>,
    pub sm: Sm,
    pub is_relocatable: bool,
    /// Whether to answer [`Outcome::NeedsRuntime`] if a mangled name stays undefined.
    pub may_ask_for_runtime: bool,
    pub libdevice: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Linked(Linked),
    /// Nothing was linked, since a runtime may in turn need the libraries. This holds the `!llvm.ident` of those that
    /// were chosen.
    NeedsRuntime(Vec<String>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Linked {
    /// The first `seq_cst` update of each library that is from clang's CUDA mode and has no stated dialect.
    pub sequential_updates: Vec<Place>,
    /// The kernels of the members that nothing needs, each with its member's name.
    pub omitted_kernels: Vec<(String, String)>,
}

pub fn link(module: &LoadedModule, request: &Request) -> Result<Outcome, String> {
    let read = |Library { name, source, .. }: &Library| {
        module.read_library(name, source).map_err(|why| format!("{name} is unreadable: {why}"))
    };
    let candidates = request.libraries.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let Choice { chosen, defined, undefined } = choose(module, &candidates, &request.libraries);
    if request.may_ask_for_runtime && undefined.iter().any(|name| symbol::demangle(name).is_some()) {
        let identities = chosen.iter().flat_map(|index| provenance::of(&candidates[*index]).identities);
        return Ok(Outcome::NeedsRuntime(identities.collect()));
    }
    let (mut linked, mut objects, mut support) = (Linked::default(), Vec::new(), Vec::new());
    for (index, (candidate, library)) in candidates.into_iter().zip(&request.libraries).enumerate() {
        if chosen.contains(&index) {
            let modules = if library.role == Role::Support { &mut support } else { &mut objects };
            modules.push(prepare(module, candidate, library, request, &mut linked)?);
        } else if library.role == Role::Member {
            let kernels = candidate.kernels().into_iter().filter(|kernel| !kernel.is_declaration());
            let omitted = kernels.map(|kernel| kernel.name()).filter(|kernel| !defined.contains(kernel));
            linked.omitted_kernels.extend(omitted.map(|kernel| (kernel, library.name.clone())));
        }
    }
    module.link_modules(objects, support, request.is_relocatable).map_err(|why| {
        format!("{why} (in {})", itertools::join(chosen.iter().map(|index| &request.libraries[*index].name), ", "))
    })?;
    Ok(Outcome::Linked(linked))
}

#[derive(Default)]
struct Choice {
    /// The positions of the libraries to link.
    chosen: BTreeSet<usize>,
    defined: HashSet<String>,
    undefined: HashSet<String>,
}

impl Choice {
    fn add(&mut self, module: &LoadedModule) {
        self.defined.extend(module.defined_symbols());
        self.undefined.extend(module.needed_symbols());
        self.undefined.retain(|name| !self.defined.contains(name));
    }
}

/// Chooses every object, and then repeatedly the first member that defines a symbol which is still undefined. So
/// archives may need one another in any order.
fn choose(module: &LoadedModule, candidates: &[LoadedModule], libraries: &[Library]) -> Choice {
    let (mut choice, mut first_definers) = (Choice::default(), HashMap::new());
    choice.add(module);
    for (index, (candidate, library)) in candidates.iter().zip(libraries).enumerate().rev() {
        if library.role == Role::Object {
            choice.chosen.insert(index);
            choice.add(candidate);
        } else {
            first_definers.extend(candidate.defined_symbols().into_iter().map(|name| (name, index)));
        }
    }
    while let Some(&index) = choice.undefined.iter().filter_map(|name| first_definers.get(name)).min() {
        choice.chosen.insert(index);
        choice.add(&candidates[index]);
    }
    choice
}

fn prepare<'c>(
    main: &LoadedModule<'c>,
    mut module: LoadedModule<'c>,
    library: &Library,
    request: &Request,
    linked: &mut Linked,
) -> Result<LoadedModule<'c>, String> {
    let (name, triple) = (&library.name, module.triple());
    if !triple.is_empty() && !triple.starts_with("nvptx64") {
        return Err(format!("{name} is for `{triple}`; compile it for nvptx64"));
    }
    let provenance = provenance::of(&module);
    let stated = request.stated.filter(|(_, author)| *author == provenance.author()).map(|(dialect, _)| dialect);
    if stated.is_none() {
        linked.sequential_updates.extend(provenance.sequential_update.clone());
    }
    if let Some(text) = restate::restate(&mut module, &library.source, provenance.dialect(stated), request.sm)? {
        module = main.read_library(name, text.as_bytes())?;
    }
    // A library that states no precision, such as libdevice itself, is configured by the module that links it.
    let has_own_precision = provenance.author() != Author::Unknown || provenance.configures_libdevice;
    if has_own_precision && reflect::precision(&module) != reflect::precision(main) {
        module = with_own_libdevice(module, name, request)?;
    }
    Ok(module)
}

/// Links a private libdevice into a library and fixes its precision. Module flags choose that precision, and after
/// linking they would hold for every module.
fn with_own_libdevice<'c>(module: LoadedModule<'c>, name: &str, request: &Request) -> Result<LoadedModule<'c>, String> {
    if let Some(path) = &request.libdevice
        && module.needed_symbols().iter().any(|name| name.starts_with(LIBDEVICE_PREFIX))
    {
        let source = files::read_module(path).map_err(|error| error.to_string())?;
        module.link_modules(Vec::new(), vec![module.read_library("libdevice", &source)?], false)?;
    }
    if reflect::fold(&module, request.sm, &[]) {
        calls::allow_optimisation(&module);
    }
    if reflect::FLAGS.iter().all(|flag| module.flag(flag).is_none()) {
        return Ok(module);
    }
    module.read_library(name, dialect::without_libdevice_flags(&module.to_text()).as_bytes())
}
