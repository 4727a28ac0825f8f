//! Reads files within size limits, and writes them atomically.

use crate::base::error::{Error, Result};
use std::collections::BTreeSet;
use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

const MIB: u64 = 1 << 20;
const TEXT_LIMIT: u64 = 64 * MIB;
pub const MODULE_LIMIT: u64 = 512 * MIB;

/// A temporary file's name is this prefix, its writer's process ID, a dash and some random letters.
const STAGED_PREFIX: &str = ".ptxshim-";

/// Writers share this lock, and an interrupt takes it exclusively to wait for them.
static WRITING: RwLock<()> = RwLock::new(());

/// The signal handler itself sets this flag, since a child that the same Ctrl-C has killed may be noticed before any
/// other thread has run.
pub static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Reads a matrix, shim, lock or snapshot file.
pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_within(path, TEXT_LIMIT)?).map_err(|_| Error::io("read", path, "it is not UTF-8 text"))
}

/// Reads LLVM IR or bitcode. `-` is standard input.
pub fn read_module(path: &Path) -> Result<Vec<u8>> {
    let is_piped = path == Path::new("-");
    let name = if is_piped { Path::new("standard input") } else { path };
    let bytes =
        if is_piped { read_stream(std::io::stdin(), name, MODULE_LIMIT) } else { read_within(path, MODULE_LIMIT) }?;
    // LLVM would read an empty file as an empty module, but it is what a failed compiler leaves behind.
    if bytes.is_empty() { Err(Error::io("read", name, "it is empty")) } else { Ok(bytes) }
}

fn read_within(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = fs::File::open(path).map_err(|cause| Error::io("read", path, cause))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(too_large(path, limit));
    }
    read_stream(file, path, limit)
}

fn read_stream(stream: impl Read, path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| Error::io("read", path, cause))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(path, limit));
    }
    Ok(bytes)
}

fn too_large(path: &Path, limit: u64) -> Error {
    Error::io("read", path, format!("it is larger than the limit of {} MiB", limit / MIB))
}

/// Lists the entries of a folder that are not hidden, sorted. A missing folder has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listed = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut paths: Vec<PathBuf> = listed
        .map_err(|cause| Error::io("list", folder, cause))?
        .into_iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

/// Replaces a file in one step, creating its folders.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        // Write through a link, and never rename over a device such as /dev/null.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let replaced = fs::metadata(&path).ok();
        if replaced.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return fs::write(&path, contents);
        }
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        remove_abandoned(folder);
        let (prefix, create) =
            (format!("{STAGED_PREFIX}{}-", std::process::id()), |path: &Path| fs::File::create_new(path));
        let _unpaused = wait_if_interrupted();
        let mut staged = tempfile::Builder::new().prefix(&prefix).make_in(folder, create)?;
        staged.as_file_mut().write_all(contents)?;
        replaced.map_or(Ok(()), |metadata| staged.as_file().set_permissions(metadata.permissions()))?;
        staged.persist(&path).map(drop).map_err(|error| error.error)
    };
    attempt().map_err(|cause| Error::io("write", path, cause))
}

/// Creates a folder and its parents. Like a write, it blocks after an interrupt.
pub fn create_folder(path: &Path) -> std::io::Result<()> {
    let _unpaused = wait_if_interrupted();
    fs::create_dir_all(path)
}

/// Blocks forever if the process has been interrupted. A later interrupt waits until the guard is dropped.
pub fn wait_if_interrupted() -> RwLockReadGuard<'static, ()> {
    while IS_INTERRUPTED.load(Ordering::SeqCst) {
        std::thread::park();
    }
    WRITING.read().expect("no holder panics")
}

/// Waits for the writes that have begun, and holds up all others.
pub fn pause_writing() -> RwLockWriteGuard<'static, ()> {
    WRITING.write().expect("no holder panics")
}

/// Removes the temporary files that a killed process left in the folder. Each folder is searched only once.
fn remove_abandoned(folder: &Path) {
    static SEEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !cfg!(target_os = "linux") || !SEEN.lock().expect("no holder panics").insert(folder.to_owned()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let writer = name.to_str().and_then(|name| name.strip_prefix(STAGED_PREFIX)?.split_once('-')?.0.parse().ok());
        if writer.is_some_and(|writer: u32| !Path::new(&format!("/proc/{writer}")).exists()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Whether the file holds this text, whichever line endings it was checked out with.
pub fn holds(path: &Path, text: &str) -> bool {
    fs::read_to_string(path).is_ok_and(|found| found == text || found.lines().eq(text.lines()))
}

/// Writes the file unless it is current, so that its time stamp triggers no rebuild. Returns whether it wrote.
pub fn write_if_changed(path: &Path, text: &str) -> Result<bool> {
    let changed = !holds(path, text);
    if changed {
        write(path, text.as_bytes())?;
    }
    Ok(changed)
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("remove", path, cause)),
        _ => Ok(()),
    }
}

/// Whether this user lacks permission to create a file in the folder that holds `path`.
pub fn is_in_read_only_folder(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    let is_denied = |kind| matches!(kind, ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
    tempfile::tempfile_in(path.parent().unwrap_or(&path)).is_err_and(|cause| is_denied(cause.kind()))
}

/// Whether both paths exist and lead to the same file.
#[cfg(feature = "cli")]
pub fn is_same(first: &Path, second: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|it| (it.dev(), it.ino()));
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

/// Lists the files below a folder that are not hidden, sorted. Links to folders are not followed.
pub fn tree(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in entries(folder)? {
        if path.is_file() {
            found.push(path);
        } else if !path.is_symlink() {
            found.extend(tree(&path)?);
        }
    }
    Ok(found)
}
