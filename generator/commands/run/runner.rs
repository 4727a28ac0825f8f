//! The process that holds the GPU. A kernel that faults or hangs ends it, and the next kernel gets a new one.

use std::fs::File;
use std::io::{BufReader, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::device::{Argument, Device, Gpu};
use super::judge::Outputs;
use super::sanitizer::Session;
use super::tensor_maps::PlacedMap;
use crate::api::Plan;
use crate::base::error::{Error, Result};
use crate::base::process;
use crate::languages::Geometry;

/// The hidden command that calls [`serve`].
const COMMAND: &str = "gpu-runner";

#[derive(Serialize, Deserialize)]
pub enum Request {
    Load {
        ptx: String,
        optimises: bool,
    },
    LoadCubin(ByteBuf),
    Launch {
        kernel: String,
        geometry: Geometry,
        arguments: Vec<Argument>,
        maps: Vec<PlacedMap>,
        slack: usize,
        limit: Duration,
    },
    /// A user's launch. The reply has the buffers, and then the variables that the plan reads.
    Planned {
        plan: Plan,
        buffers: Vec<ByteBuf>,
        limit: Duration,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Stop {
    /// The driver reported an error.
    Fault(String),
    Hang(Duration),
    /// The process ended without an answer.
    Crash,
}

pub type Reply = Result<Outputs, Stop>;

fn send(to: &mut impl Write, message: &impl Serialize) -> std::io::Result<()> {
    to.write_all(&rmp_serde::to_vec(message).expect("plain data"))?;
    to.flush()
}

/// Answers requests until the input ends or one fails.
pub fn serve() -> std::io::Result<()> {
    // The driver writes what a kernel prints to standard output, so the replies move to a descriptor of their own.
    let mut replies = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    // SAFETY: both descriptors are open, and nothing has been written to them.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
    let opened = Device::open();
    send(&mut replies, &opened.as_ref().map(|(_, gpu)| gpu))?;
    let Ok((mut device, _)) = opened else { return Ok(()) };
    while let Ok(request) = rmp_serde::from_read(std::io::stdin().lock()) {
        let reply: Reply = match request {
            Request::Load { ptx, optimises } => {
                device.load(format!("{ptx}\0").as_bytes(), optimises).map(|()| Vec::new())
            }
            Request::LoadCubin(cubin) => device.load(&cubin, true).map(|()| Vec::new()),
            Request::Launch { kernel, geometry, arguments, maps, slack, limit } => {
                with_watchdog(limit, &replies, || device.launch(&kernel, &geometry, arguments, &maps, slack))
            }
            Request::Planned { plan, buffers, limit } => {
                with_watchdog(limit, &replies, || device.launch_planned(&plan, buffers))
            }
        }
        .map_err(Stop::Fault);
        // SAFETY: a null stream flushes all of C's streams, which hold what the kernel printed.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        send(&mut replies, &reply)?;
        if reply.is_err() {
            break;
        }
    }
    Ok(())
}

/// Exits the process if `work` takes too long, since nothing else stops a running kernel.
fn with_watchdog<T>(limit: Duration, mut replies: &File, work: impl FnOnce() -> T) -> T {
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if finished.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = send(&mut replies, &Reply::Err(Stop::Hang(limit)));
                // SAFETY: ends the process. `exit` would run the driver's handlers, which wait for the kernel.
                unsafe { libc::_exit(1) }
            }
        });
        let result = work();
        drop(running);
        result
    })
}

/// Describes the GPU that a runner would use.
pub fn probe() -> Result<Gpu> {
    Runner::start(None).map(|(_, gpu)| gpu)
}

pub struct Runner {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Runner {
    pub(super) fn start(sanitizer: Option<&Session>) -> Result<(Self, Gpu)> {
        let advice =
            "`ptxshim run --emulate` needs none, and `--export DIR` writes a bundle for a computer that has one";
        Self::open(sanitizer, Stdio::inherit(), advice)
    }

    /// Starts a runner whose kernels print into the file.
    pub fn printing_to(file: File) -> Result<(Self, Gpu)> {
        Self::open(None, file.into(), "without `--gpu`, the launch needs none")
    }

    fn open(sanitizer: Option<&Session>, printed: Stdio, advice: &str) -> Result<(Self, Gpu)> {
        let own = std::env::current_exe().map_err(|cause| Error::new(format!("cannot find this program: {cause}")))?;
        let mut command = sanitizer.map_or_else(|| Ok(process::alone(&own, None)), |session| session.command(&own))?;
        let started = command.arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(printed).spawn();
        let mut child = started.map_err(|cause| Error::io("start", command.get_program().as_ref(), cause))?;
        let mut runner = Self { replies: BufReader::new(child.stdout.take().expect("a pipe")), child };
        let greeting: Result<Gpu, String> =
            rmp_serde::from_read(&mut runner.replies).unwrap_or_else(|_| Err("the process that opens it ended".into()));
        greeting.map(|gpu| (runner, gpu)).map_err(|why| match sanitizer {
            Some(session) => session.cannot_start(&why),
            None => Error::new(format!("no NVIDIA GPU can be used here: {why}\n{advice}")),
        })
    }

    pub fn ask(&mut self, request: &Request) -> Reply {
        send(self.child.stdin.as_mut().expect("a pipe"), request).map_err(|_| Stop::Crash)?;
        rmp_serde::from_read(&mut self.replies).unwrap_or(Err(Stop::Crash))
    }
}

impl Drop for Runner {
    /// Closes the runner's input and waits for it, so that a sanitizer has written its whole log.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
