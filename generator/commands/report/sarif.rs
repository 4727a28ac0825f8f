//! The findings of `ptxshim check` as SARIF 2.1.0, which code-scanning services show beside the source.

use super::validation;
use crate::base::finding::Outcome;
use crate::base::symbol;
use crate::driving::check::{Checked, FileFinding};
use crate::driving::lower::Input;
use crate::driving::lower::codes::Code;
use crate::languages::ir::{ItemKind, items, line_and_column};
use indexmap::IndexSet;
use serde_json::{Value, json};

/// `allows_repairs` makes what `lower` repairs a warning, as it does for the exit status.
pub fn log(checked: &Checked, inputs: &[Input], codes: &[Code], allows_repairs: bool) -> Value {
    let used: IndexSet<&str> = checked.findings.iter().map(|found| found.finding.code.as_str()).collect();
    let rule = |name: &&str| {
        let summary = codes.iter().find(|code| code.name == *name).map_or(*name, |code| code.summary);
        json!({ "id": name, "shortDescription": { "text": summary.trim().replace('\n', " ") } })
    };
    let result = |FileFinding { file, finding, contexts }: &FileFinding| {
        let contexts = checked.grid.describe(contexts.iter().map(|(toolchain, sm)| (toolchain.as_str(), *sm)));
        let is_repaired = finding.outcome == Outcome::Repaired;
        let is_error = finding.outcome == Outcome::Refused || (is_repaired && !allows_repairs);
        let remedy = if is_repaired { " `ptxshim lower` repairs it." } else { "" };
        let source = inputs.iter().find(|input| input.name == *file).map_or(&[][..], |input| &input.source);
        let function = &finding.place.function;
        let in_module = (file.as_str(), definition_line(source, function).unwrap_or(1));
        let in_source = finding.place.line.as_deref().and_then(|place| {
            let (file, line) = place.rsplit_once(':')?;
            Some((file, line.parse().ok().filter(|line| *line > 0)?))
        });
        let (path, line) = in_source.unwrap_or(in_module);
        let named = json!({ "name": function, "fullyQualifiedName": symbol::readable(function), "kind": "function" });
        let functions = Vec::from_iter((!function.is_empty()).then_some(named));
        json!({
            "ruleId": finding.code,
            "ruleIndex": used.get_index_of(finding.code.as_str()),
            "level": if is_error { "error" } else { "warning" },
            "message": { "text": plain(&format!("{}\nWith {contexts}.{remedy}", finding.message)) },
            "locations": [{
                "physicalLocation": { "artifactLocation": { "uri": uri(path) }, "region": { "startLine": line } },
                "logicalLocations": functions,
            }],
            "analysisTarget": { "uri": uri(file) },
            "properties": { "contexts": contexts, "mended": is_repaired },
        })
    };
    let skipped = checked.cells.iter().filter_map(|cell| Some(format!("skipped: {}", cell.skipped.as_ref()?)));
    let untested = checked.is_validation_off.then(|| format!("untested: {}", validation::IS_OFF));
    let omissions: IndexSet<String> = skipped.chain(untested).collect();
    let notification = |level: &str, text: &str| json!({ "level": level, "message": { "text": plain(text) } });
    let mut notifications = Vec::from_iter(omissions.iter().map(|text| notification("warning", text)));
    notifications.extend(validation::machine_shares(checked).iter().map(|text| notification("note", text)));
    let rules: Vec<Value> = used.iter().map(rule).collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "ptxshim", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": notifications,
            }],
            "results": checked.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

/// Escapes brackets, since `[a](b)` in a SARIF message would be a link.
fn plain(text: &str) -> String {
    text.replace("](", "] (")
}

fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.trim_start_matches("./").bytes().map(encode).collect::<String>()
}

/// The line, from 1, at which a function is defined in textual IR. Bitcode has no lines.
fn definition_line(source: &[u8], function: &str) -> Option<usize> {
    let text = std::str::from_utf8(source).ok()?;
    let mut definitions = items(text).into_iter().filter(|item| item.kind == ItemKind::Definition);
    let definition = definitions.find(|item| item.global_name().as_deref() == Some(function))?;
    Some(line_and_column(text, definition.span.range().start).0)
}
