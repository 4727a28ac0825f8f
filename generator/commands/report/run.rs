//! The outcome of `ptxshim run`.

use super::style::{BAD, BOLD, GOOD, WARNING};
use crate::base::text;
use crate::commands::run::{Executor, Finding, NotExecuted, Summary};
use indexmap::{IndexMap, IndexSet};
use std::fmt::Write;

pub fn findings(findings: &[Finding]) -> String {
    let mut groups: IndexMap<_, IndexSet<&str>> = IndexMap::new();
    for finding in findings {
        groups.entry((&finding.name, finding.tool, &finding.message)).or_default().insert(&finding.contexts);
    }
    let mut out = String::new();
    for ((name, tool, message), contexts) in groups {
        let under = tool.map_or(String::new(), |tool| format!(" under {}", tool.name()));
        let (contexts, message) = (itertools::join(contexts, "; "), text::indent(message, "  "));
        let _ = writeln!(out, "{BAD}failed{BAD:#} {BOLD}{name}{BOLD:#}{under}: {contexts}\n{message}");
    }
    out
}

pub fn not_executed(title: &str, entries: &[NotExecuted]) -> String {
    let mut out = String::new();
    let mut reasons: IndexMap<&str, Vec<&str>> = IndexMap::new();
    entries.iter().for_each(|entry| reasons.entry(&entry.reason).or_default().push(&entry.shim));
    for (reason, shims) in reasons {
        let _ = writeln!(out, "{WARNING}{title}{WARNING:#}: {reason}\n  {}", shims.join(", "));
    }
    out
}

pub fn terminal(summary: &Summary) -> String {
    let mut out = findings(&summary.findings) + &not_executed("not executed", &summary.not_executed);
    let Summary { gpu, seed, shims, executed, lowerings, .. } = summary;
    let sanitizer =
        summary.sanitizer.as_ref().map_or(String::new(), |version| format!(", compute-sanitizer {version}"));
    let device = gpu.as_ref().map(|gpu| format!("{} ({}), driver for CUDA {}", gpu.name, gpu.sm, gpu.driver));
    let ptxas = summary.ptxas.as_ref().map_or(String::new(), |version| format!(", machine code of ptxas {version}"));
    let _ =
        writeln!(out, "{}{ptxas}{sanitizer}, seed {seed}", device.as_deref().unwrap_or("The PTX machine, with no GPU"));
    for (sm, count) in &summary.left_out {
        let _ = writeln!(out, "  {WARNING}{count} left out{WARNING:#}: this ptxas lacks their instructions for {sm}");
    }
    for pass in &summary.passes {
        let _ = writeln!(
            out,
            "{:9}  {}: {} passed, {} failed, {} skipped",
            match pass.on {
                Executor::Gpu => pass.tool.map_or("plain", |tool| tool.name()),
                Executor::Machine => "emulated",
                Executor::Both => "compared",
            },
            text::count(pass.kernels, "kernel"),
            pass.passed,
            pass.failed,
            pass.skipped
        );
        for (reason, count) in &pass.skipped_because {
            let _ = writeln!(out, "  {WARNING}{count} skipped{WARNING:#}: {reason}");
        }
    }
    if let Some(bits) = &summary.cross_check {
        let (equal, different, open) = (bits.equal_bits, bits.different_bits, bits.unspecified_bits);
        let sides = if gpu.is_some() { "GPU and the machine" } else { "PTX and the machine code" };
        let _ = writeln!(out, "The {sides} agree in {equal} bits and differ in {different}; {open} are unspecified");
    }
    if summary.shims == 0 && summary.cross_check.is_some() {
        return out;
    }
    let style = if summary.findings.is_empty() { GOOD } else { BAD };
    let (shims, lowerings) = (text::count(*shims, "shim"), text::count(*lowerings, "lowering"));
    let _ =
        writeln!(out, "{style}{executed} of {shims} passed in every distinct lowering ({lowerings} in all){style:#}");
    out
}
