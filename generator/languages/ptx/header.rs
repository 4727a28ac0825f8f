//! The `.version` and `.target` lines, and other directives outside the code.

use crate::languages::{PtxVersion, Sm};

pub fn header(version: PtxVersion, sm: Sm) -> String {
    format!(".version {version}\n.target {sm}\n.address_size 64\n")
}

pub fn version_of(ptx: &str) -> Option<PtxVersion> {
    ptx.lines().find_map(|line| line.strip_prefix(".version "))?.parse().ok()
}

pub fn target_of(ptx: &str) -> Option<Sm> {
    ptx.lines().find_map(|line| line.strip_prefix(".target "))?.split(',').next()?.parse().ok()
}

/// Rewrites the header of a back end that did not know the target or the version. Options such as `debug` stay.
pub fn set_header(ptx: &str, version: PtxVersion, sm: Sm) -> String {
    let (head, body) = split_header(ptx);
    let rewrite = |line: &str| match line.split_once(' ') {
        Some((".version", _)) => format!(".version {version}\n"),
        Some((".target", rest)) => format!(".target {sm}{}\n", rest.find(',').map_or("", |comma| &rest[comma..])),
        _ => format!("{line}\n"),
    };
    head.lines().map(rewrite).collect::<String>() + body
}

/// Removes `debug` from the `.target` line, or returns `None` if it is not there.
pub fn without_debug_flag(ptx: &str) -> Option<String> {
    let (head, body) = split_header(ptx);
    let line = head.lines().find(|line| line.starts_with(".target "))?;
    Some(head.replacen(line, line.strip_suffix(", debug")?, 1) + body)
}

/// Whether a file is PTX, which starts with its version.
pub fn is_module(source: &[u8]) -> bool {
    let start = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let mut lines = start.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let is_comment = |line: &[u8]| ["//", "/*", "*"].iter().any(|mark| line.starts_with(mark.as_bytes()));
    lines.find(|line| !line.is_empty() && !is_comment(line)).is_some_and(|line| line.starts_with(b".version"))
}

/// Splits PTX after its `.address_size` line, which ends the header.
pub fn split_header(ptx: &str) -> (&str, &str) {
    let end = ptx.find(".address_size").and_then(|start| Some(start + ptx[start..].find('\n')? + 1));
    ptx.split_at(end.unwrap_or(0))
}

/// Adds a directive such as `.maxntid 128` between a kernel's parameters and its body, unless it is there.
pub fn with_directive(ptx: &str, kernel: &str, directive: &str) -> Option<String> {
    let start = ptx.find(&format!(".entry {kernel}("))?;
    let (before, body) = ptx.split_at(start + ptx[start..].find("\n{")?);
    let is_there = before[start..].lines().any(|line| line.split(' ').next() == directive.split(' ').next());
    Some(if is_there { ptx.to_owned() } else { format!("{before}\n{directive}{body}") })
}

/// Returns the `file:line` of the source that a line of PTX came from, if it has debug information.
pub fn source_line(ptx: &str, line: usize) -> Option<String> {
    let before: Vec<&str> = ptx.lines().take(line).collect();
    let location =
        before.into_iter().rev().take_while(|text| *text != "{").find_map(|text| text.trim().strip_prefix(".loc"))?;
    let mut numbers = location.split_whitespace();
    let (file, line) = (numbers.next()?, numbers.next().filter(|line| *line != "0")?);
    let entry = ptx.lines().find(|text| text.split_whitespace().take(2).eq([".file", file]))?;
    Some(format!("{}:{line}", entry.rsplit('"').nth(1)?))
}
