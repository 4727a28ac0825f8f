//! Reads and writes LLVM IR and PTX, and names the targets, address spaces and launch shapes that both speak of.

pub mod consistency;
mod geometry;
pub mod ir;
#[cfg(feature = "cli")]
pub mod ptx;
mod space;
mod symbols;
mod target;

pub use geometry::Geometry;
/// Code that also has LLVM's or a shim's `Type` in scope uses this name for [`ir::Type`].
pub use ir::Type as IrType;
pub use space::Space;
pub use symbols::{DYNAMIC_SHARED, HIDING_PREFIX, SYMBOL_PREFIX};
#[cfg(feature = "cli")]
pub(crate) use target::Level;
pub use target::{PtxVersion, Sm};
