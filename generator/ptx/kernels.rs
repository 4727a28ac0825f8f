//! Splits a batch into its kernels, and renames symbols so that modules can be assembled together.

use super::{Listing, tokens};
use std::collections::{HashMap, HashSet};

const KERNEL_START: &str = "\n.visible .entry ";

/// The text of each kernel by its name, if the PTX holds nothing that they could share.
pub fn independent_kernels(ptx: &str) -> Option<HashMap<&str, &str>> {
    const DECLARATIONS: [&str; 8] = [".visible", ".entry", ".extern", ".weak", ".func", ".global", ".const", ".shared"];
    let is_declaration = |line: &str| DECLARATIONS.iter().any(|word| line.starts_with(word));
    if ptx.lines().any(|line| is_declaration(line) && !line.starts_with(KERNEL_START.trim_start())) {
        return None;
    }
    let bounds: Vec<usize> = ptx.match_indices(KERNEL_START).map(|(start, _)| start).chain([ptx.len()]).collect();
    let kernels = bounds.windows(2).map(|bounds| &ptx[bounds[0]..bounds[1]]);
    kernels.map(|kernel| Some((kernel[KERNEL_START.len()..].split_once('(')?.0, kernel))).collect()
}

/// Adds `suffix` to the name of each function and variable that the PTX defines.
pub fn with_suffixed_names(ptx: &str, suffix: &str) -> String {
    let defined: HashSet<&str> = Listing::parse(ptx).defined_names().collect();
    let (mut renamed, mut copied) = (String::new(), 0);
    for name in tokens(ptx).into_iter().filter(|token| defined.contains(token)) {
        let end = name.as_ptr().addr() - ptx.as_ptr().addr() + name.len();
        renamed.extend([&ptx[copied..end], suffix]);
        copied = end;
    }
    renamed + &ptx[copied..]
}
