//! Parses, checks and prints LLVM IR text, without LLVM. No other code parses IR text.
//!
//! [`lex`] and [`items`] serve a caller that wants only names or places. [`Module::parse`] and [`Body::parse`] give the
//! typed form, [`Body::verify`] checks it, and [`structure`] recovers conditionals and loops from it.

mod attribute;
#[cfg(feature = "cli")]
pub mod bitcode;
mod error;
mod graph;
mod instruction;
mod lexer;
mod literal;
mod liveness;
mod loops;
mod metadata;
mod module;
mod outline;
mod parser;
mod printer;
mod structure;
#[cfg(test)]
pub mod tests;
mod types;
mod typing;
mod value;
mod verifier;

pub use attribute::*;
pub use error::*;
pub use graph::*;
pub use instruction::*;
pub use lexer::*;
pub use literal::to_double;
pub use metadata::*;
pub use module::*;
pub use outline::*;
pub use parser::Parser;
pub use printer::*;
pub use structure::*;
pub use types::*;
pub use value::*;
