//! Reads the use of registers, stack and spills from ptxas's report. The normal form renumbers registers, so it cannot
//! show them.

use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::measure::measure_tool;
use crate::driving::toolchain::{Ptxas, Toolbox};
use crate::languages::{PtxVersion, Sm, ptx};
use crate::shims::spec::Tool;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};

const BATCH: usize = 64;

/// The note for each resource's growth, and the words that follow its number in ptxas's report.
pub const RESOURCES: [(&str, &str); 4] = [
    ("more bytes of spill stores", " bytes spill stores"),
    ("more bytes of spill loads", " bytes spill loads"),
    ("more bytes of stack", " bytes stack frame"),
    ("more registers", " registers"),
];

/// Each function's use of each resource, in the order of [`RESOURCES`].
pub type Usage = BTreeMap<String, [u64; RESOURCES.len()]>;

/// PTX in normal form, and the target to assemble it for.
pub type Subject<'a> = (&'a str, Sm);

/// Measures the resources of each subject. A subject that ptxas rejects has no entry.
pub fn measure<'a>(
    toolbox: &Toolbox,
    tool: &Tool,
    subjects: &IndexSet<Subject<'a>>,
) -> Result<HashMap<Subject<'a>, Usage>> {
    let identity = toolbox.identity(tool)?;
    let key = |subject: &Subject<'a>| ("resources", identity, *subject);
    let cached = |subject: &Subject<'a>| Some((*subject, toolbox.cache.get(&key(subject))?));
    let mut usages: HashMap<Subject, Usage> = Vec::from_iter(subjects).into_par_iter().filter_map(cached).collect();
    let mut pending: IndexMap<Sm, Vec<&str>> = IndexMap::new();
    for (text, sm) in subjects.iter().filter(|subject| !usages.contains_key(*subject)) {
        pending.entry(*sm).or_default().push(text);
    }
    if pending.is_empty() {
        return Ok(usages);
    }
    let ptxas = toolbox.ptxas(tool)?;
    let newest = measure_tool(toolbox, tool)?.ptxas.and_then(|facts| facts.ptx.last().copied());
    let Some(version) = newest else { return Ok(usages) };

    let total = subjects.len() - usages.len();
    let bar = progress::bar(format!("Measuring the resources of {}", text::count(total, "module")), total);
    let batches: Vec<_> =
        pending.iter().flat_map(|(sm, texts)| texts.chunks(BATCH).map(|batch| (*sm, batch))).collect();
    let run = |(sm, batch): (Sm, &[&'a str])| {
        let answers = bisect_batch(batch, &|texts| assemble(&ptxas, texts, sm, version))?;
        let found: Vec<(Subject<'a>, Usage)> =
            batch.iter().zip(answers).filter_map(|(text, usage)| Some(((*text, sm), usage?))).collect();
        found.iter().for_each(|(subject, usage)| toolbox.cache.put(&key(subject), usage));
        bar.inc(batch.len() as u64);
        Ok(found)
    };
    usages.extend(batches.into_par_iter().map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten());
    Ok(usages)
}

/// Assembles the texts together. Returns `None` if several are rejected, since they may only clash with each other.
fn assemble(ptxas: &Ptxas, texts: &[&str], sm: Sm, version: PtxVersion) -> Result<Option<Vec<Option<Usage>>>> {
    let bodies = texts.iter().enumerate().map(|(index, text)| ptx::assemblable(text, &format!("${index}")));
    let Ok(assembled) = ptxas.run(&(ptx::header(version, sm) + &bodies.collect::<String>()), sm, &["-v"])? else {
        return Ok((texts.len() == 1).then(|| vec![None]));
    };
    let mut usages = vec![Usage::new(); texts.len()];
    for section in assembled.printed.split("Function properties for ").skip(1) {
        let named = section.split_whitespace().next().and_then(|name| name.rsplit_once('$'));
        let Some((name, Ok(index))) = named.map(|(name, index)| (name, index.parse::<usize>())) else { continue };
        let number = |(_, unit): (&str, &str)| section.split_once(unit)?.0.rsplit(' ').next()?.parse().ok();
        if let Some(usage) = usages.get_mut(index) {
            usage.insert(name.to_owned(), RESOURCES.map(|resource| number(resource).unwrap_or(0)));
        }
    }
    Ok(Some(usages.into_iter().map(Some).collect()))
}
