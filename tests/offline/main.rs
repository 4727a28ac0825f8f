//! End-to-end tests of the binary that need no toolchain besides Rust. One file for each behaviour.

#[path = "../support/mod.rs"]
pub mod support;

mod bundles;
mod catalogue;
mod command_line;
mod configuration;
mod conform;
mod dispatch;
mod generate;
mod identifiers;
mod install_notice;
mod launch;
mod library;
mod llc;
mod lost_files;
mod no_toolchains;
mod pages;
mod pipelines;
mod readme;
mod shim_lists;
mod stored_formats;
mod structure;
mod validate;

const MAY_DOWNLOAD: bool = false;
