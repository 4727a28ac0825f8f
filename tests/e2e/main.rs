//! End-to-end tests of the binary on real toolchains, one file for each behaviour.

mod changed_project;
mod support;

mod backporting;
mod bisect;
mod catalogue;
mod check;
mod configuration;
mod contracts;
mod cuda_example;
mod dispatch;
mod drift;
mod generate;
mod installing;
mod julia_host;
mod julia_override;
mod layout;
mod libraries;
mod pipelines;
mod repairs;
mod reverts;
mod review;
mod run_bundles;
mod rust_build_script;
mod rust_library;
mod rust_support;
mod rust_translation;
mod sarif;
mod shards;
mod shim_cases;
mod shim_lists;
mod snapshots;
mod targets;
mod workers;
