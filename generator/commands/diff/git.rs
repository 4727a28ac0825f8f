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

/// Copies what the revision held at these paths below `root` into a temporary folder. Links and submodules are left
/// out.
pub fn copy_revision(root: &Path, revision: &str, paths: &[&str]) -> Result<TempDir> {
    repository_prefix(root)?;
    let unknown = |_| Error::new(format!("git knows no revision `{revision}`; in a shallow clone, fetch it first"));
    let named = git(root, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{tree}}")], "");
    let tree = String::from_utf8_lossy(&named.map_err(unknown)?).trim().to_owned();
    let listed = git(root, &[&["ls-tree", "-r", "-z", &tree, "--"], paths].concat(), "")?;
    let listed = String::from_utf8_lossy(&listed);
    let blob = |entry| {
        let (description, path) = str::split_once(entry, '\t')?;
        let is_regular_file = description.starts_with("100");
        let stays_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        (is_regular_file && stays_inside).then_some((format!("{}\n", description.rsplit(' ').next()?), path))
    };
    let (ids, paths): (String, Vec<&str>) = listed.split('\0').filter_map(blob).unzip();

    let copy = interrupt::scratch_folder()?;
    let batch = git(root, &["cat-file", "--batch=%(objectsize)"], &ids)?;
    let mut rest = &batch[..];
    for path in paths {
        let missing = || Error::new(format!("git lacks {path} of `{revision}`; fetch it first"));
        let contents;
        (contents, rest) = next_object(rest).ok_or_else(missing)?;
        files::write(&copy.path().join(path), contents)?;
    }
    Ok(copy)
}

/// Splits the next object off git's batch output, where each is a line with its size, its bytes and a line end.
fn next_object(batch: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = batch.split_at(batch.iter().position(|byte| *byte == b'\n')? + 1);
    let (contents, rest) = rest.split_at_checked(String::from_utf8_lossy(size).trim().parse().ok()?)?;
    Some((contents, rest.get(1..)?))
}
