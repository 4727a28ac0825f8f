//! Finds, installs and runs the tools that a matrix names.

mod beyond;
mod conda;
pub mod cuda_headers;
mod downloads;
mod facts;
mod install;
mod install_notice;
mod installer;
mod joined;
pub mod locate;
mod nvdisasm;
mod ptxas;
mod sass;
mod settings;
mod toolbox;

pub use beyond::targets_beyond;
pub use facts::FactStore;
pub use install_notice::Wanted;
pub use installer::Installer;
pub use nvdisasm::{disassemble, disassemble_pooled, nvdisasm_for};
pub use ptxas::{Assembled, Depth, Keep, Ptxas, Rejection, Standby};
pub use sass::{assemble, machine_code, opcodes, opcodes_by_kernel, why_no_machine_code};
pub use settings::Settings;
pub use toolbox::Toolbox;
