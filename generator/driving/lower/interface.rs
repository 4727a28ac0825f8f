//! Compares how foreign PTX declares its kernels with what the IR states. Running a kernel would show none of this,
//! since it concerns the driver and the host.

use crate::base::finding::{Finding, Outcome, Place};
use crate::languages::Sm;
use crate::languages::ir::{self, Metadata, Value};
use crate::languages::ptx::Listing;
use itertools::Itertools;
use std::collections::HashMap;

/// Each launch bound's name in the IR, the start of its annotations for the axes, and its directive in PTX.
const BOUNDS: [(&str, &str, &str); 3] = [
    ("nvvm.reqntid", "reqntid", ".reqntid"),
    ("nvvm.maxntid", "maxntid", ".maxntid"),
    ("nvvm.cluster_dim", "cluster_dim_", ".reqnctapercluster"),
];

const FIRST_SM_WITH_CLUSTERS: u16 = 90;
const LARGEST_ALIGNMENT: u64 = 128;

/// The keys and values that `!nvvm.annotations` has for one function.
type Annotations<'a> = [(&'a str, u64)];

pub fn differences(module: &ir::Module, ptx: &Listing, sm: Sm) -> Vec<Finding> {
    let (annotations, mut findings) = (annotations(module), Vec::new());
    for kernel in ptx.functions().filter(|function| function.header.contains(&".entry")) {
        let Some(function) = module.functions.get(kernel.name) else { continue };
        let annotations = annotations.get(kernel.name).map_or(&[][..], Vec::as_slice);
        let (bounds, parameters) = (
            lost_bounds(function, annotations, &kernel.header, sm),
            wrong_parameters(function, annotations, &kernel.header),
        );
        findings.extend(bounds.into_iter().chain(parameters).map(|(code, message)| Finding {
            code: code.to_owned(),
            outcome: Outcome::Refused,
            message,
            place: Place::function(kernel.name),
            counterexample: None,
        }));
    }
    findings
}

fn annotations(module: &ir::Module) -> HashMap<&str, Vec<(&str, u64)>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for row in module.metadata.rows("nvvm.annotations") {
        let [Metadata::Value(subject), pairs @ ..] = row else { continue };
        let Value::Global(name) = &subject.value else { continue };
        for pair in pairs.chunks(2) {
            if let [Metadata::String(key), Metadata::Value(value)] = pair {
                all.entry(&**name).or_default().extend(value.unsigned().map(|value| (&**key, value as u64)));
            }
        }
    }
    all
}

/// The lengths of up to three axes. An axis that is left out has length 1.
fn shape<'a>(lengths: impl Iterator<Item = &'a str>) -> [u64; 3] {
    let mut lengths = lengths.map_while(|length| length.trim().parse().ok()).fuse();
    std::array::from_fn(|_| lengths.next().unwrap_or(1))
}

fn lost_bounds(
    function: &ir::Function,
    annotations: &Annotations,
    header: &[&str],
    sm: Sm,
) -> Vec<(&'static str, String)> {
    let declared = |directive: &str| {
        let start = header.iter().position(|token| *token == directive)? + 1;
        Some(shape(header[start..].iter().copied().filter(|token| *token != ",")))
    };
    let lost = BOUNDS.into_iter().filter_map(|(attribute, prefix, directive)| {
        let axis = |axis| annotations.iter().find(|(key, _)| key.strip_prefix(prefix) == Some(axis)).map(|it| it.1);
        let annotated = ["x", "y", "z"].map(axis);
        let stated = match function.attributes.text(attribute) {
            Some(lengths) => shape(lengths.split(',')),
            None if annotated == [None; 3] => return None,
            None => annotated.map(|length| length.unwrap_or(1)),
        };
        let is_moot = match directive {
            // PTX does not allow both, and an exact size says more.
            ".maxntid" => declared(".reqntid").is_some(),
            ".reqnctapercluster" => sm.number < FIRST_SM_WITH_CLUSTERS,
            _ => false,
        };
        let is_kept = is_moot || stated.contains(&0) || declared(directive) == Some(stated);
        let lengths = stated.iter().join(", ");
        (!is_kept).then(|| format!("the PTX lacks `{directive} {lengths}`, which the IR asks for"))
    });
    lost.map(|message| ("launch-bounds-ignored", message)).collect()
}

fn wrong_parameters(
    function: &ir::Function,
    annotations: &Annotations,
    header: &[&str],
) -> Vec<(&'static str, String)> {
    let declarations = Vec::from_iter(header.split(|token| *token == ".param").skip(1));
    if declarations.len() != function.parameters.len() {
        return Vec::new();
    }
    let wrong =
        function.parameters.iter().zip(declarations).zip(1..).filter_map(|((parameter, declaration), number)| {
            if declaration.windows(2).any(|pair| pair == [".ptr", ".shared"]) {
                let message = format!("parameter {number} is `.ptr .shared`, and the driver loads no such module");
                return Some(("parameter-type", message));
            }
            // Only an aggregate's declaration starts with its alignment. A pointer's `.align` is about what it points to.
            let [".align", declared, ..] = declaration else { return None };
            // The annotation has the parameter's number in its upper half.
            let annotated = annotations.iter().find(|(key, value)| *key == "align" && value >> 16 == number);
            let stated = parameter.attributes.int("alignstack").or(annotated.map(|(_, value)| value & 0xffff))?;
            (declared.parse::<u64>().ok()? < stated.min(LARGEST_ALIGNMENT)).then(|| {
                (
                    "parameter-alignment",
                    format!("parameter {number} is aligned to {declared} bytes, and to {stated} in the IR"),
                )
            })
        });
    wrong.collect()
}
