//! End-to-end tests of the binary on every toolchain of the matrix, which they install. One file for each behaviour.

#[path = "../support/mod.rs"]
pub mod support;

mod backporting;
mod batching;
mod bisect;
mod caching;
mod cargo;
mod catalogue;
mod check;
mod command_line;
mod conform;
mod contracts;
mod cuda_example;
mod cuda_host;
mod cuda_projects;
mod downgrading;
mod drift;
mod emulate;
mod foreign_ptx;
mod front_ends;
mod getting_started;
mod hostile_callers;
mod installing;
mod interruptions;
mod julia_host;
mod julia_override;
mod launch;
mod layout;
mod libraries;
mod llvm_library;
mod lock;
mod machine_code;
mod opcodes;
mod pending_snapshots;
mod pipelines;
mod repairs;
mod reverts;
mod review;
mod run_bundles;
mod run_record;
mod rust_build_script;
mod rust_library;
mod rust_support;
mod rust_translation;
mod sarif;
mod schemas;
mod shards;
mod shim_cases;
mod snapshots;
mod stored_formats;
mod targets;
mod validation;
mod whole_programs;
mod workers;

const MAY_DOWNLOAD: bool = true;
