//! Runs a launch on a real GPU.

use super::Case;
use crate::api::{Buffer, End, Launched, LowerError, Plan, Request, Session};
use crate::base::error::Error;
use crate::base::interrupt;
use crate::commands::run::{Runner, RunnerRequest, RunnerStop};
use crate::execution::machine::PtxProgram;
use serde_bytes::ByteBuf;
use std::fs::File;
use std::time::Duration;

/// Each launch has a process of its own, so that a fault in one cannot reach the next.
pub fn launch(session: &Session, case: &Case, request: &Request, limit: Duration) -> Result<Launched, LowerError> {
    let folder = interrupt::scratch_folder()?;
    let log = folder.path().join("printed");
    let (mut runner, gpu) = Runner::printing_to(File::create(&log).map_err(|cause| Error::io("create", &log, cause))?)?;
    if let Some(why) = gpu.cannot_run(request.sm) {
        return Err(LowerError::UnsupportedTarget(Error::refusal(why)));
    }
    let compiled = session.compile(&case.module, request)?;
    let (plan, arrays) = Plan::new(&case.launch, &PtxProgram::load(&compiled.ptx, |_| None), compiled.target)?;
    let contents = arrays.buffers.values().map(|buffer| ByteBuf::from(buffer.bytes())).collect();
    let reply = runner
        .ask(&RunnerRequest::Load { ptx: compiled.ptx, optimises: true })
        .and_then(|_| runner.ask(&RunnerRequest::Planned { plan, buffers: contents, limit }));
    let printed = std::fs::read(&log).map_err(|cause| Error::io("read", &log, cause))?;
    let mut launched = Launched::new(End::Finished, String::from_utf8_lossy(&printed).into_owned(), Default::default());
    match reply {
        Ok(outputs) => {
            for ((name, before), bytes) in arrays.buffers.into_iter().chain(arrays.variables).zip(outputs) {
                launched.buffers.insert(name, Buffer::from_bytes(before.element(), before.shape(), bytes.into_vec())?);
            }
        }
        Err(RunnerStop::Fault(what)) => launched.end = End::Stopped(format!("the driver reports: {what}")),
        Err(RunnerStop::Hang(limit)) => {
            launched.end = End::Stopped(format!("the kernel does not end within {limit:?}"))
        }
        Err(RunnerStop::Crash) => launched.end = End::Stopped("the process that holds the GPU ended".into()),
    }
    launched.notes = [compiled.notes, vec![format!("it ran on the {}, with no sanitizer", gpu.name)]].concat();
    Ok(launched)
}
