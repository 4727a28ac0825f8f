//! `ptxshim run`: behaviour tests to a bundle, which needs no GPU, and a bundle to a report, which needs no toolchain.

mod adapters;
mod bundle;
mod compile;
mod cross_check;
mod device;
mod emulate;
mod execute;
mod export;
mod folder;
mod format;
mod generated;
mod harness;
mod integrity;
mod judge;
mod launch;
mod lowerings;
mod plan;
mod reproducers;
mod rows;
mod runner;
mod sanitizer;
mod summary;
mod verdict;

pub use bundle::{Buffer, Bundle, CompiledModule, Finding, Kernel, Launch, Program, Role, Rule, Want};
pub use export::{Export, export};
pub use format::Format;
pub use generated::generated;
pub use plan::plan;
pub use runner::{probe, serve};
pub use sanitizer::Sanitizer;
pub use summary::{Executor, NotExecuted, Settings, Summary, run};
