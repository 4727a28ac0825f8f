//! Finds, installs and runs the tools that a matrix names.

mod conda;
mod facts;
mod install;
mod installer;
mod julia;
mod locate;
mod ptxas;
mod rustc;
mod sass;
mod toolbox;

pub use facts::FactStore;
pub use installer::Installer;
pub use julia::{Julia, Script};
pub use ptxas::{Depth, Ptxas, Rejection, Standby};
pub use rustc::Rustc;
pub use sass::machine_code;
pub use toolbox::{Settings, Toolbox};
