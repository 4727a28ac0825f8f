//! Runs a user's kernel on the PTX machine: `compile` gives the PTX, `plan` checks the launch against it, and
//! `emulate` runs it.

mod buffer;
mod compile;
mod element;
mod emulate;
mod launched;
mod names;
mod plan;
mod request;
mod shape;
mod tiling;

pub use buffer::Buffer;
pub use element::{Element, ElementType};
pub use launched::{End, Launched};
pub use request::{Argument, Launch};

pub(crate) use element::Number;
pub(crate) use launched::Mark;
pub(crate) use plan::Plan;

use super::{LowerError, Request, Session};
use crate::driving::lower::Input;
use crate::execution::machine::PtxProgram;

impl Session {
    /// Compiles a module, and runs one of its kernels on the PTX machine with the sanitizers on. It needs no GPU.
    ///
    /// The module is anything that [`lower`](Self::lower) takes, a `.cu` file for an nvcc toolchain, or PTX. PTX has a
    /// target of its own, so the request only chooses the ptxas that checks it. A launch that does not suit the kernel
    /// is [`LowerError::Failed`]. What goes wrong while the kernel runs is no error, and is in the result.
    ///
    /// ```
    /// use ptxshim::{Buffer, Input, Launch, Matrix, Request, Session, Settings};
    ///
    /// # let home = tempfile::tempdir()?;
    /// # let settings = Settings::new(concat!(env!("OUT_DIR"), "/../../../ptxshim"), home.path());
    /// let session = Session::open(Matrix::built_in()?, settings)?;
    /// let module = Input::new("scale.ll", r#"
    ///     target triple = "nvptx64-nvidia-cuda"
    ///     declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    ///     define ptx_kernel void @scale(ptr %values, float %factor) {
    ///       %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    ///       %own = getelementptr float, ptr %values, i32 %thread
    ///       %value = load float, ptr %own
    ///       %scaled = fmul float %value, %factor
    ///       store float %scaled, ptr %own
    ///       ret void
    ///     }"#);
    /// let launch = Launch::new("scale", 1, 3, vec![Buffer::of(&[1f32, 2.0, 3.0]).into(), 0.5f32.into()]);
    /// let launched = session.launch(&module, &Request::new("local", "sm_80".parse()?), &launch)?;
    /// assert!(launched.is_clean());
    /// assert_eq!(launched.buffer("arg0")?.to_vec::<f32>()?, [0.5, 1.0, 1.5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn launch(&self, module: &Input, request: &Request, launch: &Launch) -> Result<Launched, LowerError> {
        self.threads.install(|| {
            let compiled = self.compile(module, request)?;
            let program = PtxProgram::load(&compiled.ptx, |_| None);
            let (plan, arrays) = Plan::new(launch, &program, compiled.target)?;
            let mut launched = emulate::run(&program, &plan, arrays, launch.max_steps)?;
            launched.notes.splice(..0, compiled.notes);
            Ok(launched)
        })
    }
}
