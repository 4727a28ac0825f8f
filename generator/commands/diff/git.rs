//! Reads a repository's history. Nothing here touches its index or its working tree.

use crate::base::error::{Error, Result};
use crate::base::{files, interrupt, process};
use std::path::{Component, Path};
use std::process::Stdio;
use tempfile::TempDir;

fn git(folder: &Path, args: &[&str], input: &str) -> Result<Vec<u8>> {
    let mut command = process::alone("git", None);
    let git = process::Waiting::start(command.current_dir(Path::new(".").join(folder)).args(args), Stdio::piped());
    let output = git.and_then(|git| git.finish(input.as_bytes()));
    let output = output.map_err(|cause| Error::new(format!("cannot run git: {cause}")))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.trim().trim_start_matches("fatal: ");
    if output.status.success() { Ok(output.stdout) } else { Err(Error::new(format!("git: {complaint}"))) }
}

/// The path from the top of the repository to `folder`. It is empty or ends in `/`.
pub fn repository_prefix(folder: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&git(folder, &["rev-parse", "--show-prefix"], "")?).trim_end_matches('\n').to_owned())
}

/// Resolves a revision to the id of its tree.
pub fn tree_of(folder: &Path, revision: &str) -> Result<String> {
    repository_prefix(folder)?;
    let unknown = |_| Error::new(format!("git knows no revision `{revision}`; in a shallow clone, fetch it first"));
    let named = git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")], "");
    Ok(String::from_utf8_lossy(&named.map_err(unknown)?).trim().to_owned())
}

/// Runs a command that is given `-z`, and returns the fields of its output.
pub fn fields(folder: &Path, args: &[&str]) -> Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&git(folder, args, "")?).split_terminator('\0').map(str::to_owned).collect())
}

/// Whether a path of a tree stays inside it, which one from a stranger's branch need not.
pub fn stays_inside(path: &str) -> bool {
    Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

/// Hands each of a revision's blobs, which are given by id and path, to `take` with its path.
pub fn read_blobs(
    folder: &Path,
    revision: &str,
    blobs: &[(&str, &str)],
    mut take: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let ids: String = blobs.iter().flat_map(|(id, _)| [id, "\n"]).collect();
    let batch = git(folder, &["cat-file", "--batch=%(objectsize)"], &ids)?;
    let mut rest = &batch[..];
    for (_, path) in blobs {
        let missing = || Error::new(format!("git lacks {path} of `{revision}`; fetch it first"));
        let contents;
        (contents, rest) = next_object(rest).ok_or_else(missing)?;
        take(path, contents)?;
    }
    Ok(())
}

/// Copies what the revision held at these paths below `root` into a temporary folder. Links and submodules are left
/// out.
pub fn copy_revision(root: &Path, revision: &str, paths: &[&str]) -> Result<TempDir> {
    let listed = fields(root, &[&["ls-tree", "-r", "-z", &tree_of(root, revision)?, "--"], paths].concat())?;
    let blobs = listed.iter().filter_map(|entry| {
        let (description, path) = entry.split_once('\t')?;
        let is_regular_file = description.starts_with("100");
        (is_regular_file && stays_inside(path)).then_some((description.rsplit(' ').next()?, path))
    });
    let copy = interrupt::scratch_folder()?;
    let write = |path: &str, contents: &[u8]| files::write(&copy.path().join(path), contents);
    read_blobs(root, revision, &Vec::from_iter(blobs), write).map(|()| copy)
}

/// Splits the next object off git's batch output, where each is a line with its size, its bytes and a line end.
fn next_object(batch: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = batch.split_at(batch.iter().position(|byte| *byte == b'\n')? + 1);
    let (contents, rest) = rest.split_at_checked(String::from_utf8_lossy(size).trim().parse().ok()?)?;
    Some((contents, rest.get(1..)?))
}
