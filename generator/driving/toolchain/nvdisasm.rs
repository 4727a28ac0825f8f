//! Runs NVIDIA's disassembler. A run takes long however little it reads, so listings are cached, threads that want the
//! same one share a run, and the cubins of many cells are read together.

use super::{Toolbox, joined};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::{files, interrupt, process};
use crate::shims::spec::{Tool, ToolKind};
use indexmap::IndexSet;
use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

/// A larger cubin takes nvdisasm longer to read than to start, and its cell holds too much memory to be kept waiting.
const LARGEST_POOLED_CUBIN: usize = 256 << 10;

/// The cubins that wait for a run of nvdisasm, in groups that can be joined.
#[derive(Default)]
pub(super) struct Waiting(Mutex<HashMap<Digest, IndexSet<Vec<u8>>>>);

impl Waiting {
    fn groups(&self) -> MutexGuard<'_, HashMap<Digest, IndexSet<Vec<u8>>>> {
        self.0.lock().expect("no holder panics")
    }
}

/// The nvdisasm of the CUDA release that a ptxas is from. The two are patched apart, so only two numbers count.
pub fn nvdisasm_for(toolbox: &Toolbox, ptxas: &Tool) -> Result<Tool> {
    let kind = ToolKind::Nvdisasm;
    let Tool::Pinned { version, .. } = ptxas else {
        return Ok(Tool::Path { kind, path: toolbox.ptxas(ptxas)?.path.with_file_name("nvdisasm") });
    };
    let measured = toolbox.lock().tools.get(&ptxas.id()).and_then(|facts| facts.version.clone());
    let version = measured.map_or(version.clone(), |version| version.to_string());
    Ok(Tool::Pinned { kind, version: itertools::join(version.split('.').take(2), ".") })
}

fn listing_key(nvdisasm: Digest, cubin: &[u8]) -> impl Hash + use<> {
    ("listing", nvdisasm, Digest::of_bytes(cubin))
}

/// The listing of a cubin that `ptxas` made.
pub fn disassemble(toolbox: &Toolbox, ptxas: &Tool, cubin: &[u8]) -> Result<String> {
    let nvdisasm = toolbox.program(&nvdisasm_for(toolbox, ptxas)?, "nvdisasm")?;
    let key = listing_key(Digest::of_file(&nvdisasm)?, cubin);
    toolbox.alone_on(&key, || toolbox.cache.get_or(&key, || run(toolbox, &nvdisasm, cubin)))
}

/// Does the thread pool's pending work first, and then disassembles this cubin with those that the work has added.
/// That work runs on the caller's stack, so the caller must bound it, and must hold no lock.
pub fn disassemble_pooled(toolbox: &Toolbox, ptxas: &Tool, cubin: &[u8]) -> Result<String> {
    let nvdisasm = toolbox.program(&nvdisasm_for(toolbox, ptxas)?, "nvdisasm")?;
    let identity = Digest::of_file(&nvdisasm)?;
    let cached = |cubin: &[u8]| toolbox.cache.get::<String>(&listing_key(identity, cubin));
    if let Some(listing) = cached(cubin) {
        return Ok(listing);
    }
    if cubin.len() <= LARGEST_POOLED_CUBIN
        && let Some(kind) = joined::kind(cubin)
    {
        let group = Digest::of(&(identity, kind));
        toolbox.waiting.groups().entry(group).or_default().insert(cubin.to_vec());
        while rayon::yield_now() == Some(rayon::Yield::Executed) {}
        toolbox.alone_on(&group, || {
            let waiting = toolbox.waiting.groups().remove(&group).unwrap_or_default();
            let cubins = Vec::from_iter(waiting.iter().map(Vec::as_slice).filter(|cubin| cached(cubin).is_none()));
            // A cubin that gets no listing here is read alone below, where an error is its own.
            let listing = joined::join(&cubins).and_then(|file| run(toolbox, &nvdisasm, &file).ok());
            for (cubin, listing) in cubins.iter().zip(joined::split(&listing.unwrap_or_default(), cubins.len())) {
                listing.inspect(|listing| toolbox.cache.put(&listing_key(identity, cubin), listing));
            }
        });
    }
    disassemble(toolbox, ptxas, cubin)
}

fn run(toolbox: &Toolbox, nvdisasm: &Path, cubin: &[u8]) -> Result<String> {
    let folder = interrupt::scratch_folder()?;
    let file = folder.path().join("module.cubin");
    files::write(&file, cubin)?;
    let mut command = toolbox.supervision().command(nvdisasm);
    let output = command.args(["--print-code", "--no-dataflow"]).arg(file).output();
    let output = output.map_err(|cause| Error::io("run", nvdisasm, cause))?;
    if let Some(why) = process::interruption(output.status) {
        return Err(Error::io("run", nvdisasm, format!("it {why}")));
    }
    if !output.status.success() {
        return Err(Error::io("run", nvdisasm, String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
