//! Compares what each kernel wrote on the PTX machine with what it wrote on a GPU.

use super::bundle::{Bundle, Launch};
use super::emulate::Unknown;
use super::judge::{self, Outputs};
use super::verdict::{Run, Verdict};
use crate::base::text;
use itertools::izip;
use serde::Serialize;

/// How far the machine and the GPU agree, counted over all output buffers.
#[derive(Default, Serialize)]
pub struct Agreement {
    pub equal_bits: u64,
    pub different_bits: u64,
    /// The bits that are undefined or uncertain on the machine, or that depend on the order of threads.
    pub unspecified_bits: u64,
}

pub fn compare(bundle: &Bundle, on_gpu: &[Run], emulated: &[Run], unknown: &[Unknown]) -> (Agreement, Vec<Verdict>) {
    let mut agreement = Agreement::default();
    let verdicts = izip!(bundle.kernels(), on_gpu, emulated, unknown).map(|(kernel, on_gpu, emulated, unknown)| {
        let program = &bundle.programs[kernel.program];
        match (on_gpu, emulated) {
            (Ok(on_gpu), Ok(emulated)) => {
                let launches = izip!(&program.launches, on_gpu, emulated, unknown);
                let differences = launches.map(|(launch, a, b, c)| agreement.launch(launch, [a, b, c]));
                differences.fold(None, Option::or).map_or(Verdict::Passed, Verdict::Failed)
            }
            (Err(skipped @ Verdict::Skipped(_)), _) | (_, Err(skipped @ Verdict::Skipped(_))) => skipped.clone(),
            (Err(Verdict::Passed), Err(Verdict::Passed)) | (Err(Verdict::Failed(_)), Err(Verdict::Failed(_))) => {
                Verdict::Passed
            }
            _ => Verdict::Failed("it ends in one way on the GPU, and in another on the machine".into()),
        }
    });
    let verdicts = verdicts.collect();
    (agreement, verdicts)
}

impl Agreement {
    /// Counts the bits of one launch, and describes its first difference.
    fn launch(&mut self, launch: &Launch, [on_gpu, emulated, unknown]: [&Outputs; 3]) -> Option<String> {
        let buffers = launch.buffers.iter().filter(|buffer| buffer.is_output());
        let differences = izip!(buffers, on_gpu, emulated, unknown).map(|(buffer, on_gpu, emulated, unknown)| {
            let format = buffer.format;
            let differs = |index: &usize| {
                let [on_gpu, emulated, open] = [on_gpu, emulated, unknown].map(|bytes| format.read(bytes, *index));
                let different = (on_gpu ^ emulated) & !open;
                self.unspecified_bits += u64::from(open.count_ones());
                self.different_bits += u64::from(different.count_ones());
                self.equal_bits += u64::from(format.bits() - (open | different).count_ones());
                different != 0
            };
            let mut different = (0..on_gpu.len() / format.bytes()).filter(differs);
            let (index, count) = (different.next()?, text::count(1 + different.count(), "value"));
            let [on_gpu, emulated] = [on_gpu, emulated].map(|bytes| format.show(format.read(bytes, index)));
            let describe =
                |name| format!("{name} is {on_gpu} on the GPU and {emulated} on the machine; {count} in all");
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
            agreement.launch(&launch, outputs.each_ref()).unwrap(),
            "row `->`\nthread 1's result is 6 on the GPU and 7 on the machine; 1 value in all"
        );
        assert_eq!((agreement.equal_bits, agreement.different_bits, agreement.unspecified_bits), (12, 1, 3));
    }
}
