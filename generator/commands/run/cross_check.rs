//! Compares what each kernel wrote on the PTX machine with what it wrote on a GPU, or its machine code with its PTX.

use super::bundle::{Bundle, Launch};
use super::emulate::Unknown;
use super::judge::{self, Outputs};
use super::verdict::{Run, Verdict};
use crate::base::text;
use itertools::izip;
use serde::Serialize;

/// Where each of the two runs of a kernel took place, as a message says it.
pub type Places = [&'static str; 2];
pub const GPU_AND_MACHINE: Places = ["on the GPU", "on the machine"];
pub const PTX_AND_MACHINE_CODE: Places = ["in the PTX", "in the machine code"];

/// How far two runs agree, counted over all output buffers.
#[derive(Default, Serialize)]
pub struct Agreement {
    pub equal_bits: u64,
    pub different_bits: u64,
    /// The bits that are undefined or uncertain on the machine, or that depend on the order of threads.
    pub unspecified_bits: u64,
}

pub fn compare(
    bundle: &Bundle,
    places: Places,
    [reference, emulated]: [&[Run]; 2],
    unknown: &[Unknown],
) -> (Agreement, Vec<Verdict>) {
    let mut agreement = Agreement::default();
    let verdicts =
        izip!(bundle.kernels(), reference, emulated, unknown).map(|(kernel, reference, emulated, unknown)| {
            let program = &bundle.programs[kernel.program];
            match (reference, emulated) {
                (Ok(reference), Ok(emulated)) => {
                    let launches = izip!(&program.launches, reference, emulated, unknown);
                    let differences = launches.map(|(launch, a, b, c)| agreement.launch(launch, places, [a, b, c]));
                    differences.fold(None, Option::or).map_or(Verdict::Passed, Verdict::Failed)
                }
                (Err(skipped @ Verdict::Skipped(_)), _) | (_, Err(skipped @ Verdict::Skipped(_))) => skipped.clone(),
                (Err(Verdict::Passed), Err(Verdict::Passed)) | (Err(Verdict::Failed(_)), Err(Verdict::Failed(_))) => {
                    Verdict::Passed
                }
                _ => Verdict::Failed(format!("it ends in one way {}, and in another {}", places[0], places[1])),
            }
        });
    let verdicts = verdicts.collect();
    (agreement, verdicts)
}

impl Agreement {
    /// Counts the bits of one launch, and describes its first difference.
    fn launch(
        &mut self,
        launch: &Launch,
        [first, second]: Places,
        [reference, emulated, unknown]: [&Outputs; 3],
    ) -> Option<String> {
        let buffers = launch.buffers.iter().filter(|buffer| buffer.is_output());
        let differences = izip!(buffers, reference, emulated, unknown).map(|(buffer, reference, emulated, unknown)| {
            let format = buffer.format;
            let differs = |index: &usize| {
                let [reference, emulated, open] =
                    [reference, emulated, unknown].map(|bytes| format.read(bytes, *index));
                let different = (reference ^ emulated) & !open;
                self.unspecified_bits += u64::from(open.count_ones());
                self.different_bits += u64::from(different.count_ones());
                self.equal_bits += u64::from(format.bits() - (open | different).count_ones());
                different != 0
            };
            let mut different = (0..reference.len() / format.bytes()).filter(differs);
            let (index, count) = (different.next()?, text::count(1 + different.count(), "value"));
            let [reference, emulated] = [reference, emulated].map(|bytes| format.show(format.read(bytes, index)));
            let describe = |name| format!("{name} is {reference} {first} and {emulated} {second}; {count} in all");
            Some(judge::locate(launch, buffer, index, false, describe))
        });
        differences.fold(None, Option::or)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::run::bundle::{Buffer, Role};
    use crate::commands::run::format::Format;
    use crate::languages::Geometry;

    #[test]
    fn only_specified_bits_must_agree() {
        let (before, after, rules) = (vec![0; 2].into(), vec![0; 2].into(), Vec::new());
        let format = Format::Unsigned(8);
        let buffer = Buffer { name: "result".into(), role: Role::Result, format, pair: false, before, after, rules };
        let geometry = Geometry { threads: [2, 1, 1], blocks: [1; 3], cluster: None, dynamic_shared: 0 };
        let launch = Launch { geometry, rows: vec!["->".into()], buffers: vec![buffer] };
        let outputs = [[1, 6], [2, 7], [3, 2]].map(|bytes| vec![bytes.to_vec().into()]);
        let mut agreement = Agreement::default();
        assert_eq!(
            agreement.launch(&launch, GPU_AND_MACHINE, outputs.each_ref()).unwrap(),
            "row `->`\nthread 1's result is 6 on the GPU and 7 on the machine; 1 value in all"
        );
        assert_eq!((agreement.equal_bits, agreement.different_bits, agreement.unspecified_bits), (12, 1, 3));
    }
}
