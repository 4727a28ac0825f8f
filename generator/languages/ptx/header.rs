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

/// The file's number, the line and the column that stand at the start of a text.
fn position(text: &str) -> Option<[u32; 3]> {
    let mut numbers = text.split([' ', '\t', ',']).filter(|word| !word.is_empty()).map_while(|word| word.parse().ok());
    Some([numbers.next()?, numbers.next()?, numbers.next().unwrap_or(0)])
}

/// Returns the `file:line` of the source that a line of PTX came from, if it has debug information.
///
/// Code that was inlined from another file than its function's, such as `atomicAdd`, gets the line that calls it.
pub fn source_line(ptx: &str, line: usize) -> Option<String> {
    let before: Vec<&str> = ptx.lines().take(line).collect();
    let body = before.into_iter().rev().take_while(|text| *text != "{");
    let mut locations =
        body.filter_map(|text| text.trim().strip_prefix(".loc").filter(|rest| position(rest).is_some()));
    let mut location = locations.next();
    let mut frames = vec![position(location?)?];
    // An earlier `.loc` for the call says where that was inlined in turn.
    while let Some(call) = location.and_then(|text| position(text.split_once("inlined_at")?.1)) {
        frames.push(call);
        location = locations.find(|text| position(text) == Some(call));
    }
    let [file, _, _] = frames.last()?;
    let [_, line, _] = frames.iter().find(|[own, line, _]| own == file && *line != 0)?;
    let entry = ptx.lines().find(|text| text.split_whitespace().take(2).eq([".file", &file.to_string()]))?;
    Some(format!("{}:{line}", entry.rsplit('"').nth(1)?.trim_start_matches("./")))
}

#[test]
fn inlined_code_gets_its_innermost_line_in_the_kernels_file() {
    let ptx = "{\n.loc 1 9 3\n.loc 1 4 5, function_name $a, inlined_at 1 9 3\n.loc 2 107 3, function_name $b, inlined_at 1 4 5\n\
               atom;\n}\n.file 1 \"k.cu\"\n.file 2 \"atomics.h\"\n";
    assert_eq!(source_line(ptx, 5).as_deref(), Some("k.cu:4"));
    assert_eq!(source_line(ptx, 2).as_deref(), Some("k.cu:9"));
}
