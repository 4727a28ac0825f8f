//! Reads the members of an `ar` archive, also of a thin one, which holds only their paths.

use crate::base::error::{Error, Result};
use crate::base::files;
use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

const MAGIC: &[u8] = b"!<arch>\n";
const THIN_MAGIC: &[u8] = b"!<thin>\n";

const HEADER_SIZE: usize = 60;

/// A member's name and contents.
type Member = (String, Vec<u8>);

/// The members of the file at `path`, which holds `bytes`, or `None` if it is no archive.
pub fn members(path: &Path, bytes: &[u8]) -> Result<Option<Vec<Member>>> {
    if bytes.starts_with(MAGIC) {
        return stored_members(path, bytes).map(Some);
    }
    let Some(headers) = bytes.strip_prefix(THIN_MAGIC) else { return Ok(None) };
    let names = thin_names(headers).ok_or_else(|| Error::io("read", path, "the archive is damaged"))?;
    let (mut members, mut seen) = (Vec::new(), HashSet::new());
    for name in names.into_iter().filter(|name| seen.insert(name.clone())) {
        let file = path.with_file_name("").join(&name);
        match files::read_module(&file)? {
            // A thin archive names an ordinary one once for each of its members.
            nested if nested.starts_with(MAGIC) => members.extend(stored_members(&file, &nested)?),
            source => members.push((name, source)),
        }
    }
    Ok(Some(members))
}

fn stored_members(path: &Path, bytes: &[u8]) -> Result<Vec<Member>> {
    let read = |mut entry: ar::Entry<&[u8]>| {
        let mut source = Vec::new();
        if entry.read_to_end(&mut source)? as u64 != entry.header().size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok((String::from_utf8_lossy(entry.header().identifier()).into_owned(), source))
    };
    let (mut archive, mut members) = (ar::Archive::new(bytes), Vec::new());
    while let Some(entry) = archive.next_entry() {
        members.push(entry.and_then(read).map_err(|cause| Error::io("read", path, cause))?);
    }
    Ok(members)
}

/// The paths of a thin archive's members. Only its symbol table and its table of names have contents, and a member's
/// header has an offset into the latter.
fn thin_names(mut rest: &[u8]) -> Option<Vec<String>> {
    let (mut table, mut names): (&[u8], _) = (&[], Vec::new());
    while !rest.is_empty() {
        let header = std::str::from_utf8(rest.get(..HEADER_SIZE)?).ok()?;
        rest = &rest[HEADER_SIZE..];
        match header.get(..16)?.split(' ').next()? {
            special @ ("/" | "/SYM64/" | "//") => {
                let size: usize = header.get(48..58)?.trim_end().parse().ok()?;
                let contents = rest.get(..size)?;
                rest = rest.get(size.next_multiple_of(2)..).unwrap_or_default();
                if special == "//" {
                    table = contents;
                }
            }
            reference => {
                let offset: usize = reference.strip_prefix('/')?.split(':').next()?.parse().ok()?;
                let line = table.get(offset..)?.split(|byte| *byte == b'\n').next()?;
                names.push(String::from_utf8(line.strip_suffix(b"/")?.to_vec()).ok()?);
            }
        }
    }
    Some(names)
}
