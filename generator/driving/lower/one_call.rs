//! Gives the evaluator the meaning of an NVVM intrinsic or of inline PTX, by compiling one call of it.

use super::job::{Assembly, Job};
use super::lower;
use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::Context;

/// Compiles a module of one call with no optimiser, so that the PTX is the back end's own for it, or else the
/// back-port. Returns `None` if the call is refused.
pub fn compile_one_call(toolbox: &Toolbox, context: &Context, text: &str) -> Result<Option<String>> {
    let compiler = (toolbox.own_identity()?, toolbox.identity(&context.toolchain.backend)?);
    toolbox.cache.get_or(&("compiled alone", compiler, context.target.sm, context.target.ptx_limit, text), || {
        let job = Job { passes: "", assembly: Assembly::Deferred, ..Job::new("one call", text.as_bytes()) };
        match lower(toolbox, context, &job).0 {
            Ok(lowered) => Ok(Some(lowered.text())),
            Err(error) if error.is_refusal() => Ok(None),
            Err(error) => Err(error),
        }
    })
}
