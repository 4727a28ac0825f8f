//! Finds, installs and runs the tools that a matrix names.

mod conda;
mod downloads;
mod facts;
mod install;
mod installer;
pub mod locate;
mod ptxas;
mod sass;
mod settings;
mod toolbox;

pub use facts::FactStore;
pub use installer::Installer;
pub use ptxas::{Assembled, Depth, Ptxas, Rejection, Standby};
pub use sass::{assemble, disassemble, machine_code, nvdisasm_for, opcodes, opcodes_by_kernel, read_cubin};
pub use settings::Settings;
pub use toolbox::Toolbox;
