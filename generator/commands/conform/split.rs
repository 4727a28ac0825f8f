//! Splits the PTX of a module of many programs into each program's part.

use super::program::{DIGITS, PREFIX};
use crate::languages::PtxVersion;
use crate::languages::ptx::{self, Listing};
use std::collections::HashMap;

/// One program's PTX, as a module with no header.
#[derive(Clone)]
pub struct Code {
    pub version: PtxVersion,
    pub body: String,
}

/// The functions and variables at the top level, without comments.
pub fn items(body: &str) -> Vec<String> {
    let (mut items, mut item, mut depth) = (Vec::new(), String::new(), 0);
    let lines = body.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim_end());
    for line in lines.filter(|line| !line.is_empty()) {
        item.extend([line, "\n"]);
        depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
        if depth == 0 && line.ends_with([';', '}']) {
            items.push(std::mem::take(&mut item));
        }
    }
    items
}

fn owner(item: &str) -> Option<&str> {
    item.get(item.find(PREFIX)?..)?.get(..PREFIX.len() + DIGITS)
}

/// Returns each program's code in the order of the symbols. An item of no program, such as a routine that a repair
/// added, goes with each program that names it.
pub fn by_program(text: &str, symbols: impl Iterator<Item = String>, default_version: PtxVersion) -> Vec<Code> {
    let items = items(ptx::split_header(text).1);
    let mut owned = HashMap::<Option<&str>, String>::new();
    for item in &items {
        owned.entry(owner(item)).or_default().push_str(item);
    }
    let common = owned.remove(&None).unwrap_or_default();
    let common_names = Vec::from_iter(Listing::parse(&common).defined_names());
    let version = ptx::version_of(text).unwrap_or(default_version);
    let code = |symbol: String| {
        let own = owned.get(&Some(&*symbol)).cloned().unwrap_or_default();
        let needs_common = common_names.iter().any(|name| own.contains(name));
        Code { version, body: if needs_common { format!("{common}{own}") } else { own } }
    };
    symbols.map(code).collect()
}

impl Code {
    /// A text that is equal for code that differs only in how its registers and labels are numbered.
    pub fn normal_form(&self) -> String {
        ptx::normal_form(&Listing::parse(&self.body), |_| true)
    }
}
