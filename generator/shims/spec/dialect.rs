//! The same IR means different things from different front ends.

use serde::{Deserialize, Serialize};

/// What a module's atomics and floating-point operations mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum, schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Dialect {
    /// What LLVM's language reference says
    Llvm,
    /// Clang's CUDA: a `seq_cst` update is relaxed and device-wide, as `atomicAdd` is
    Cuda,
    /// NVIDIA's NVVM IR: before sm_100 a `monotonic` update is device-wide, and a multiply and an add may be fused
    Nvvm,
    /// Triton's with `enable_fp_fusion`: a multiply and an add may be fused
    Triton,
}
