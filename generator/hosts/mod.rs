//! One folder for each host.

#[cfg(feature = "cli")]
pub mod julia;
pub mod rust;
