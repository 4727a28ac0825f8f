//! Splits a batch into its kernels, and renames symbols so that modules can be assembled together.

use super::{Listing, tokens};
use crate::languages::DYNAMIC_SHARED;
use std::collections::{HashMap, HashSet};

const KERNEL_START: &str = "\n.visible .entry ";
const KERNEL_END: &str = "\n}";

/// Returns each kernel's text by its name, or `None` if the kernels share anything but what [`declarations_for`] gives.
pub fn independent_kernels(ptx: &str) -> Option<HashMap<&str, &str>> {
    const DECLARATIONS: [&str; 8] = [".visible", ".entry", ".extern", ".weak", ".func", ".global", ".const", ".shared"];
    let is_declaration = |line: &str| DECLARATIONS.iter().any(|word| line.starts_with(word));
    let mut lines = ptx.lines().filter(|line| !line.contains(DYNAMIC_SHARED));
    if lines.any(|line| is_declaration(line) && !line.starts_with(KERNEL_START.trim_start())) {
        return None;
    }
    let bounds: Vec<usize> = ptx.match_indices(KERNEL_START).map(|(start, _)| start).chain([ptx.len()]).collect();
    let kernels = bounds.windows(2).map(|bounds| &ptx[bounds[0]..bounds[1]]);
    kernels.map(|kernel| Some((kernel[KERNEL_START.len()..].split_once('(')?.0, kernel))).collect()
}

/// Splits PTX into modules that each have up to `size` of its kernels and all of its other items. Returns none if
/// splitting would not save work.
pub fn in_parts(ptx: &str, size: usize) -> Vec<String> {
    let mut pieces = ptx.split(KERNEL_START);
    let (mut rest, mut kernels) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let Some((kernel, after)) = piece.split_once(KERNEL_END) else { return Vec::new() };
        kernels.push(format!("{KERNEL_START}{kernel}{KERNEL_END}"));
        let has_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("//");
        rest.extend(after.lines().filter(has_code).flat_map(|line| ["\n", line]));
    }
    let is_worth_it = kernels.len() > size && rest.len() * kernels.len().div_ceil(size) < ptx.len();
    if !is_worth_it {
        return Vec::new();
    }
    kernels.chunks(size).map(|kernels| rest.clone() + &kernels.concat()).collect()
}

/// Returns the declarations that must precede some [independent kernels](independent_kernels).
pub fn declarations_for(kernels: &str) -> String {
    let declaration = || format!(".extern .shared .align 128 .b8 {DYNAMIC_SHARED}[];\n");
    kernels.contains(DYNAMIC_SHARED).then(declaration).unwrap_or_default()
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
