//! Launch bounds, which moved from `!nvvm.annotations` to function attributes. A new LLVM upgrades the old spelling as
//! it parses. An old one ignores the new spelling, and has no spelling at all for the bounds of a cluster.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::finding::Outcome;
use crate::llvm::Value;
use std::collections::HashMap;

pub const REPAIR: Repair = Repair {
    code: "launch-bounds-ignored",
    summary: "The back end ignores a kernel's launch bounds",
    stages: &[Stage::Late],
    run,
};

struct Bound {
    attribute: &'static str,
    /// One key for each dimension.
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
    // Reversed, so that the first of two annotations with one key is kept.
    let annotations = job.module.annotations().into_iter().rev();
    let annotations: HashMap<_, _> = annotations.map(|(on, key, number)| ((on, key), number as u32)).collect();
    for kernel in job.module.kernels().into_iter().filter(|kernel| !kernel.is_declaration()) {
        // Up to LLVM 20 annotations are cached by address, so a kernel at a deleted function's address may seem to have none.
        kernel.set_kernel_convention();
        for bound in BOUNDS.iter().filter(|bound| job.request.sm.number >= bound.least_sm) {
            let find = |key: &&str| annotations.get(&(kernel, (*key).to_owned())).copied();
            restate(job, kernel, bound, &bound.annotations.iter().map(find).collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

fn restate<'c>(
    job: &mut Job<'_, 'c>,
    kernel: Value<'c>,
    bound: &Bound,
    annotated: &[Option<u32>],
) -> Result<(), String> {
    let (name, attribute) = (bound.attribute, kernel.string_attribute(bound.attribute));
    let parse = |list: &String| list.split(',').map(|size| size.trim().parse().ok()).collect::<Option<Vec<u32>>>();
    let Some(attributed) =
        attribute.as_ref().map_or(Some(Vec::new()), parse).filter(|sizes| sizes.len() <= annotated.len())
    else {
        let wanted = if annotated.len() == 1 { "a number" } else { "one to three numbers with commas between them" };
        job.found(Outcome::Refused, kernel, format!("`{name}` is {:?}; write {wanted}", attribute.unwrap_or_default()));
        return Ok(());
    };
    // Where both are there the annotation wins, as in LLVM's own upgrade.
    let stated: Vec<Option<u32>> =
        annotated.iter().enumerate().map(|(axis, size)| size.or(attributed.get(axis).copied())).collect();
    let Some(last) = stated.iter().rposition(Option::is_some) else { return Ok(()) };
    if attribute.is_some() && probe::emits(job.module, bound.attribute_probe(), bound.directive)? {
        return Ok(());
    }
    // Even a back end that reads annotations may have cached this kernel's while it optimised.
    let sizes: Vec<u32> = stated[..=last].iter().map(|size| size.unwrap_or(1)).collect();
    job.report.directives.extend(bound.directives(&sizes).into_iter().map(|directive| (kernel.name(), directive)));
    if !probe::emits(job.module, bound.annotation_probe(), bound.directive)? {
        job.found(Outcome::Repaired, kernel, format!("the back end cannot write `{}`", bound.directive));
        return Ok(());
    }
    for ((key, size), _) in bound.annotations.iter().zip(attributed).zip(annotated).filter(|(_, known)| known.is_none())
    {
        job.module.annotate(kernel, key, size);
        job.found(Outcome::Repaired, kernel, format!("the back end ignores the attribute `{name}`"));
    }
    Ok(())
}
