//! Overlays a project's lock on the built-in one. The facts about intrinsics are most of each, and are parsed on
//! request.

use super::Lock;
use super::source::{FORMAT, Source};
use crate::base::error::{Error, Result};
use crate::base::{embedded, text};
use std::path::Path;
use std::sync::Arc;

pub const LOCK_FILE: &str = "ptxshim.lock";

/// The lock files, the project's first, each with its parsed contents other than the intrinsics.
pub struct StoredLock(Vec<(Arc<Source>, Lock)>);

impl StoredLock {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let own = path.filter(|path| path.exists()).map(Source::read).transpose()?;
        if let Some((own, line)) = own.as_ref().and_then(|own| Some((own, text::conflict_line(&own.text)?))) {
            return Err(Error::new(format!(
                "{0}:{line}: the lock has the conflict markers of a merge\n\
                 Take either side, as with `git checkout --theirs {0}`, and run `ptxshim generate` to complete it.",
                own.name
            )));
        }
        let built_in = Source::new(format!("built-in {LOCK_FILE}"), embedded::LOCK);
        let sources = own.filter(|own| own.text != built_in.text).into_iter().chain([built_in]);
        let open = |source| parse_tables(&source, "", |intrinsic| intrinsic.is_none()).map(|rest| (source, rest));
        sources.map(open).collect::<Result<_>>().map(Self)
    }

    /// Whether the project has a file that differs from the built-in lock.
    pub fn has_own(&self) -> bool {
        self.0.len() > 1
    }

    /// Reads the lock with the facts about those intrinsics whose names are wanted.
    pub fn read(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Lock> {
        let (mut merged, start) = (None::<Lock>, format!("format = {FORMAT}\n"));
        for (source, rest) in &self.0 {
            let mut lock = rest.clone();
            lock.intrinsics.extend(parse_tables(source, &start, |name| name.is_some_and(&is_wanted))?.intrinsics);
            match &mut merged {
                Some(own) => own.borrow_from(lock),
                None => merged = Some(lock),
            }
        }
        Ok(merged.unwrap_or_default())
    }
}

/// Parses the tables that `keep` accepts. It is given the name of the intrinsic that a table is about, if any.
fn parse_tables(source: &Arc<Source>, start: &str, keep: impl Fn(Option<&str>) -> bool) -> Result<Lock> {
    let (mut kept, mut is_kept) = (start.to_owned(), keep(None));
    for line in source.text.split_inclusive('\n') {
        let header = line.trim_start().strip_prefix('[').map(|header| header.trim_start_matches('['));
        if let Some(call) = header.and_then(|header| header.strip_prefix("intrinsic.")) {
            is_kept = keep(call.split(['@', '(']).find(|piece| piece.starts_with("llvm.")));
        } else if header.is_some_and(|header| header.starts_with("tool.") || header.starts_with("wrappers")) {
            is_kept = keep(None);
        }
        if is_kept {
            kept.push_str(line);
        }
    }
    // Only the whole file gives an error its true line.
    Lock::parse(&Source::new(&source.name, &kept)).or_else(|_| Lock::parse(source))
}
