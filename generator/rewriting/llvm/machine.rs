//! The NVPTX back end, set up for one GPU and PTX version.

use crate::shims::dispatch::DEFAULT_LEVEL;
use inkwell::OptimizationLevel;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};

pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

pub struct Machine {
    pub(super) inner: TargetMachine,
    /// The name of the GPU, followed by the target features and the optimisation level.
    pub name: String,
    pub data_layout: String,
}

impl Machine {
    pub fn new(cpu: &str, features: &str) -> Result<Self, String> {
        Self::at_level(cpu, features, DEFAULT_LEVEL)
    }

    /// The back end with the optimisation level of `llc -O`.
    pub fn at_level(cpu: &str, features: &str, level: u8) -> Result<Self, String> {
        Self::for_triple(&TargetTriple::create(TRIPLE), cpu, features, level)
    }

    /// The back end for the CPU that this LLVM runs on.
    pub fn host() -> Result<Self, String> {
        Self::for_triple(&TargetMachine::get_default_triple(), "", "", DEFAULT_LEVEL)
    }

    fn for_triple(triple: &TargetTriple, cpu: &str, features: &str, level: u8) -> Result<Self, String> {
        let target = Target::from_triple(triple).map_err(|error| error.to_string())?;
        let name = format!("{cpu}{features} -O{level}");
        let level = match level {
            0 => OptimizationLevel::None,
            1 => OptimizationLevel::Less,
            2 => OptimizationLevel::Default,
            _ => OptimizationLevel::Aggressive,
        };
        let inner = target.create_target_machine(triple, cpu, features, level, RelocMode::Default, CodeModel::Default);
        let inner = inner.ok_or_else(|| format!("LLVM has no back end for {cpu}"))?;
        let data_layout = inner.get_target_data().get_data_layout().as_str().to_string_lossy().into_owned();
        Ok(Self { inner, name, data_layout })
    }
}
