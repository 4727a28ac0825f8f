//! Cuts a module of independent kernels apart, so that many can be compiled at once and still judged alone.

use std::collections::HashMap;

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
