//! Results as text for people and for programs.

pub mod bisect;
pub mod catalogue;
pub mod check;
pub mod conform;
pub mod diff;
pub mod drift;
pub mod explain;
pub mod html;
pub mod junit;
pub mod launch;
pub mod layout;
pub mod lower;
pub mod markdown;
pub mod proof;
mod reasons;
pub mod run;
pub mod sarif;
pub mod style;
pub mod sweep;
pub mod test;
pub mod validate;
pub mod validation;
