//! Finds, installs and runs the tools that a matrix names.

mod conda;
mod downloads;
mod facts;
mod install;
mod installer;
pub mod locate;
mod ptxas;
mod sass;
mod toolbox;

pub use facts::FactStore;
pub use installer::Installer;
pub use ptxas::{Depth, Ptxas, Rejection, Standby};
pub use sass::machine_code;
pub use toolbox::{Settings, Toolbox};
