//! The NVPTX back end, set up for one GPU and PTX version.

use inkwell::OptimizationLevel;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

pub struct Machine {
    pub(super) inner: TargetMachine,
    /// The name of the GPU followed by the target features.
    pub name: String,
    pub data_layout: String,
}

impl Machine {
    pub fn new(cpu: &str, features: &str) -> Result<Self, String> {
        Self::for_triple(&TargetTriple::create(TRIPLE), cpu, features)
    }

    /// The back end for the CPU that this LLVM runs on.
    pub fn host() -> Result<Self, String> {
        Self::for_triple(&TargetMachine::get_default_triple(), "", "")
    }

    fn for_triple(triple: &TargetTriple, cpu: &str, features: &str) -> Result<Self, String> {
        let target = Target::from_triple(triple).map_err(|error| error.to_string())?;
        let level = OptimizationLevel::Default;
        let inner = target.create_target_machine(triple, cpu, features, level, RelocMode::Default, CodeModel::Default);
        let inner = inner.ok_or_else(|| format!("LLVM has no back end for {cpu}"))?;
        let data_layout = inner.get_target_data().get_data_layout().as_str().to_string_lossy().into_owned();
        Ok(Self { inner, name: format!("{cpu}{features}"), data_layout })
    }
}
