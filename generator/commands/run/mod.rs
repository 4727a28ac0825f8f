//! `ptxshim run` compiles behaviour tests into a bundle, which needs no GPU, and runs a bundle, which needs no
//! toolchain.

mod adapters;
mod assembler;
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
mod record;
mod reproducers;
mod rows;
mod runner;
mod sanitizer;
mod shared_memory;
mod summary;
mod tensor_maps;
mod verdict;

pub use assembler::Assembler;
pub use bundle::{Buffer, Bundle, CompiledModule, Finding, Kernel, Launch, Role, Rule, TestCase, Want};
pub use emulate::verdict as emulated_verdict;
pub use export::{Export, export};
pub use format::Format;
pub use generated::Generated;
pub use plan::plan;
pub use record::{Record, Runs};
pub use runner::{Request as RunnerRequest, Runner, Stop as RunnerStop, probe, serve};
pub use sanitizer::Sanitizer;
pub use summary::{Executor, NotExecuted, Settings, Summary, run};
pub use verdict::Verdict;
