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

pub use attribute::{Argument, Attribute, Attributes};
pub use error::{IrError, Span};
use graph::Graph;
pub use instruction::{
    Access, Atomic, BinaryOp, Call, CastOp, Flag, Flags, FloatPredicate, Instruction, IntPredicate, Op, Ordering, RmwOp,
};
pub use lexer::{Kind, Lexer, Token, lex};
pub use literal::to_double;
pub use metadata::{Attachments, Metadata, MetadataTable};
pub use module::{Block, Body, Function, Linkage, Local, Module, Parameter, Variable};
pub use outline::{
    Item, ItemKind, after_result, arguments, bracketed, function_at_line, function_names, global_names, items,
    line_and_column, lines, replace_tokens, span_of, splice, split_at_commas,
};
pub use parser::Parser;
pub use printer::{escape, portable_float, quoted};
pub use structure::{Edge, Label, Node, Route, structure};
pub use types::{FloatType, FunctionType, Name, StructType, Type, without_types};
pub use value::{BlockId, InlineAsm, LocalId, Operand, Value, replace_asm_operands};
