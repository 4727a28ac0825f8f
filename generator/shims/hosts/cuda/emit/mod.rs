//! Writes the header `ptxshim.cuh` and the kernels that test it.

mod function;
pub mod header;
pub mod kernels;
mod tiers;
