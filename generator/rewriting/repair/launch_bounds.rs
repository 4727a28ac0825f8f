//! Launch bounds, which moved from `!nvvm.annotations` to function attributes. A new LLVM upgrades the old spelling as
//! it parses. An old one ignores the new spelling, and has no spelling at all for the bounds of a cluster.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::PtxVersion;
use crate::rewriting::llvm::Value;
use std::collections::HashMap;

pub const REPAIR: Repair = Repair {
    code: "launch-bounds-ignored",
    summary: "The back end ignores a kernel's launch bounds",
    stages: &[Stage::Late],
    run,
};

struct Bound {
    attribute: &'static str,
    /// The annotation keys, one for each dimension.
    annotations: &'static [&'static str],
    directive: &'static str,
    least_sm: u16,
}

const BOUNDS: [Bound; 6] = [
    Bound {
        attribute: "nvvm.maxntid",
        annotations: &["maxntidx", "maxntidy", "maxntidz"],
        directive: ".maxntid",
        least_sm: 0,
    },
    Bound {
        attribute: "nvvm.reqntid",
        annotations: &["reqntidx", "reqntidy", "reqntidz"],
        directive: ".reqntid",
        least_sm: 0,
    },
    Bound { attribute: "nvvm.minctasm", annotations: &["minctasm"], directive: ".minnctapersm", least_sm: 0 },
    Bound { attribute: "nvvm.maxnreg", annotations: &["maxnreg"], directive: ".maxnreg", least_sm: 0 },
    Bound {
        attribute: "nvvm.maxclusterrank",
        annotations: &["maxclusterrank"],
        directive: ".maxclusterrank",
        least_sm: 90,
    },
    Bound {
        attribute: "nvvm.cluster_dim",
        annotations: &["cluster_dim_x", "cluster_dim_y", "cluster_dim_z"],
        directive: CLUSTER_SIZE,
        least_sm: 90,
    },
];

const CLUSTER_SIZE: &str = ".reqnctapercluster";
const BLOCKS_ARE_CLUSTERS: &str = "nvvm.blocksareclusters";

/// NVVM IR's name for the annotation `maxclusterrank`.
const MAX_BLOCKS: &str = "cluster_max_blocks";

/// The number of each annotation, by function and key.
type Annotations<'c> = HashMap<(Value<'c>, String), u32>;

impl Bound {
    fn attribute_probe(&self) -> String {
        format!("define ptx_kernel void @probe() \"{}\"=\"2\" {{\nret void\n}}", self.attribute)
    }

    fn annotation_probe(&self) -> String {
        let annotation =
            format!("!nvvm.annotations = !{{!0}}\n!0 = !{{ptr @probe, !\"{}\", i32 2}}", self.annotations[0]);
        format!("define ptx_kernel void @probe() {{\nret void\n}}\n{annotation}")
    }

    fn directives(&self, sizes: &[u32]) -> Vec<String> {
        let (stated, explicit) =
            (format!("{} {}", self.directive, itertools::join(sizes, ", ")), ".explicitcluster".to_owned());
        match (self.directive, sizes) {
            // A size of zero leaves the choice to the launch.
            (CLUSTER_SIZE, [0, ..]) => vec![explicit],
            (CLUSTER_SIZE, _) => vec![explicit, stated],
            _ => vec![stated],
        }
    }
}

fn run(job: &mut Job) -> Result<(), String> {
    // The list is reversed so that the first of two annotations with one key is kept.
    let annotations = job.module.annotations().into_iter().rev();
    let annotations: Annotations = annotations.map(|(on, key, number)| ((on, key), number as u32)).collect();
    for kernel in job.module.kernels().into_iter().filter(|kernel| !kernel.is_declaration()) {
        // Up to LLVM 20 annotations are cached by address, so a kernel at a deleted function's address may seem to have none.
        kernel.set_kernel_convention();
        let mut stated = Vec::new();
        for bound in &BOUNDS {
            let under = |key: &str| annotations.get(&(kernel, key.to_owned())).copied();
            let find =
                |key: &&str| if *key == "maxclusterrank" { under(key).or(under(MAX_BLOCKS)) } else { under(key) };
            let Some(sizes) = stated_sizes(job, kernel, bound, &Vec::from_iter(bound.annotations.iter().map(find)))
            else {
                continue;
            };
            stated.push(bound.directive);
            if job.request.sm.number >= bound.least_sm {
                restate(job, kernel, bound, &sizes, &annotations)?;
            } else if bound.directive == CLUSTER_SIZE && sizes.iter().any(|size| *size > 1) {
                job.require_sm(bound.least_sm, kernel, "a cluster of several blocks");
            }
        }
        if kernel.string_attribute(BLOCKS_ARE_CLUSTERS).is_some() {
            count_clusters(job, kernel, &stated)?;
        }
    }
    Ok(())
}

/// Returns the bound's size in each dimension, if the kernel states it. A malformed attribute is refused.
fn stated_sizes(job: &mut Job, kernel: Value, bound: &Bound, annotated: &[Option<u32>]) -> Option<Vec<u32>> {
    let (name, attribute) = (bound.attribute, kernel.string_attribute(bound.attribute));
    let parse = |list: &String| list.split(',').map(|size| size.trim().parse().ok()).collect::<Option<Vec<u32>>>();
    let Some(attributed) =
        attribute.as_ref().map_or(Some(Vec::new()), parse).filter(|sizes| sizes.len() <= annotated.len())
    else {
        let wanted = if annotated.len() == 1 { "a number" } else { "one to three numbers with commas between them" };
        job.found(Outcome::Refused, kernel, format!("`{name}` is {:?}; write {wanted}", attribute.unwrap_or_default()));
        return None;
    };
    // An annotation wins over the attribute, as in LLVM's own upgrade.
    let stated: Vec<Option<u32>> =
        annotated.iter().enumerate().map(|(axis, size)| size.or(attributed.get(axis).copied())).collect();
    let last = stated.iter().rposition(Option::is_some)?;
    Some(stated[..=last].iter().map(|size| size.unwrap_or(1)).collect())
}

fn restate<'c>(
    job: &mut Job<'_, 'c>,
    kernel: Value<'c>,
    bound: &Bound,
    sizes: &[u32],
    annotations: &Annotations<'c>,
) -> Result<(), String> {
    let has_attribute = kernel.string_attribute(bound.attribute).is_some();
    if has_attribute && probe::emits(job.module, bound.attribute_probe(), bound.directive)? {
        return Ok(());
    }
    // Even a back end that reads annotations may have cached this kernel's while it optimised.
    job.report.directives.extend(bound.directives(sizes).into_iter().map(|directive| (kernel.name(), directive)));
    if !probe::emits(job.module, bound.annotation_probe(), bound.directive)? {
        job.found_for_ptx(kernel, format!("the back end cannot write `{}`", bound.directive));
        return Ok(());
    }
    let ignored =
        if has_attribute { format!("the attribute `{}`", bound.attribute) } else { format!("`{MAX_BLOCKS}`") };
    for (key, size) in bound.annotations.iter().zip(sizes) {
        let is_stated_otherwise = has_attribute || *key == "maxclusterrank";
        if is_stated_otherwise && !annotations.contains_key(&(kernel, (*key).to_owned())) {
            job.module.annotate(kernel, key, *size);
            job.found(Outcome::Repaired, kernel, format!("the back end ignores {ignored}"));
        }
    }
    Ok(())
}

/// Makes the launch's grid count clusters. `stated` has the directives of the kernel's bounds.
fn count_clusters(job: &mut Job, kernel: Value, stated: &[&str]) -> Result<(), String> {
    let what = format!("`{BLOCKS_ARE_CLUSTERS}`");
    if ![".reqntid", CLUSTER_SIZE].iter().all(|needed| stated.contains(needed)) {
        job.found(
            Outcome::Refused,
            kernel,
            format!("{what} needs `nvvm.reqntid` and `nvvm.cluster_dim` too; state both"),
        );
        return Ok(());
    }
    let attributes = format!(r#""{BLOCKS_ARE_CLUSTERS}" "nvvm.reqntid"="32" "nvvm.cluster_dim"="2""#);
    let probe = format!("define ptx_kernel void @probe() {attributes} {{\nret void\n}}");
    if job.require_sm(90, kernel, &what)
        && job.require_ptx(PtxVersion { major: 9, minor: 0 }, kernel, &what)
        && !probe::emits(job.module, probe, ".blocksareclusters")?
    {
        kernel.remove_string_attribute(BLOCKS_ARE_CLUSTERS);
        job.report.directives.push((kernel.name(), ".blocksareclusters".to_owned()));
        job.found_for_ptx(kernel, "the back end cannot write `.blocksareclusters`".to_owned());
    }
    Ok(())
}

/// Whether a function attribute or an annotation with this key is a launch bound.
pub fn is_bound(key: &str) -> bool {
    [BLOCKS_ARE_CLUSTERS, MAX_BLOCKS].contains(&key)
        || BOUNDS.iter().any(|bound| bound.attribute == key || bound.annotations.contains(&key))
}
