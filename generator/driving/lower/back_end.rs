//! Runs the back end alone, as `llc` does, on a module that its compiler has already optimised.

use super::job::Job;
use crate::base::error::{Error, Result};
use crate::driving::toolchain::Toolbox;
use crate::languages::PtxVersion;
use crate::shims::dispatch::{Context, DEFAULT_LEVEL, Target};
use crate::shims::spec::Dialect;

/// The options of a back end that runs alone. The defaults are those of `llc`.
///
/// No optimiser runs, and what the caller's optimiser has done wrong cannot be undone. Every other repair applies, and
/// the PTX is validated against the module as it arrives. PTX may name functions and variables that are linked later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BackEnd {
    /// The newest PTX version that the output may have. With `None`, it has the oldest that suits the GPU and the code.
    pub ptx: Option<PtxVersion>,
    /// The code generator's optimisation level, from 0 to 3.
    pub level: u8,
    /// Which multiplications and additions may be fused.
    pub contraction: Contraction,
    /// Answers to `__nvvm_reflect`, such as `("__CUDA_FTZ", 1)`. They beat the module's flags, and the last one wins.
    pub reflection: Vec<(String, u32)>,
    /// More options for LLVM, each with its dash, such as `-nvptx-short-ptr`. LLVM ignores one that it does not know.
    pub llvm_options: Vec<String>,
}

/// Which multiplications and additions a back end may fuse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Contraction {
    /// Those that have the flag `contract`.
    #[default]
    Marked,
    /// Any, as with `-nvptx-fma-level=1`, which leaves most of the choice to ptxas.
    Allowed,
    /// Any, as with `-fp-contract=fast`, where LLVM fuses what it can first.
    Fast,
}

impl Default for BackEnd {
    fn default() -> Self {
        Self {
            ptx: None,
            level: DEFAULT_LEVEL,
            contraction: Contraction::default(),
            reflection: Vec::new(),
            llvm_options: Vec::new(),
        }
    }
}

/// LLVM writes no older version unless it is asked to.
const OLDEST_DEFAULT_PTX: PtxVersion = PtxVersion { major: 6, minor: 0 };

impl BackEnd {
    /// All the options that LLVM is given.
    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        let contraction = match self.contraction {
            Contraction::Marked => None,
            Contraction::Allowed => Some("-nvptx-fma-level=1"),
            Contraction::Fast => Some("-nvptx-fma-level=2"),
        };
        contraction.map(str::to_owned).into_iter().chain(self.llvm_options.iter().cloned())
    }

    /// The job with no optimiser. Contraction is the caller's choice, whichever compiler wrote the module.
    pub(super) fn job<'a>(&self, job: &Job<'a>) -> Job<'a> {
        let dialect = match (job.dialect, self.contraction) {
            (Some(stated @ (Dialect::Cuda | Dialect::Nvvm)), _) => stated,
            (_, Contraction::Fast) => Dialect::Triton,
            _ => Dialect::Llvm,
        };
        Job { passes: "", dialect: Some(dialect), ..*job }
    }

    /// The context in which the toolchain's back end also reads the module, with this PTX version and level.
    pub(super) fn context(&self, toolbox: &Toolbox, context: &Context) -> Result<Context> {
        if self.level > 3 {
            return Err(Error::new(format!("the optimisation level is {}, and must be from 0 to 3", self.level)));
        }
        let (toolchain, sm, lock) = (&context.toolchain, context.target.sm, toolbox.lock());
        let limit = self.ptx.map_or(context.target.ptx_limit, |ptx| ptx.min(context.target.ptx_limit));
        let mut target = Context::new(toolchain, sm, Some(limit), &lock)?.target;
        if self.ptx.is_none() {
            let ptxas = lock.tools.get(&toolchain.ptxas.id()).and_then(|facts| facts.ptxas.as_ref());
            let first = ptxas.and_then(|facts| facts.targets.get(&sm).copied()).unwrap_or(limit);
            let oldest = Context::new(toolchain, sm, Some(first.max(OLDEST_DEFAULT_PTX).min(limit)), &lock)?.target;
            target = Target { ptx_limit: target.ptx_limit, ..oldest };
        }
        Ok(Context { target: Target { level: self.level, ..target }, ..context.without_front_end() })
    }
}
