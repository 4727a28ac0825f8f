//! Starts workers, keeps them between modules, and notices when one dies or hangs.

use super::{Failure, RemoteModule};
use crate::base::cache::Cache;
use crate::base::error::Error;
use crate::base::files::MODULE_LIMIT;
use crate::base::process;
use crate::rewriting::Intrinsic;
use crate::rewriting::protocol::{Cpu, Request, VERSION};
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Idle workers beyond this many for each thread are stopped, oldest first, to bound memory.
const IDLE_PER_THREAD: usize = 4;

pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    /// The workers that have been killed, and not yet waited for.
    dismissed: Mutex<Vec<Worker>>,
    /// The `ptxshim` program that workers run.
    program: PathBuf,
    inherits_library_path: bool,
    timeout: Duration,
    /// Where workers keep what their repairs have probed.
    cache: Cache,
}

impl Pool {
    pub fn new(program: PathBuf, inherits_library_path: bool, timeout: Duration, cache: Cache) -> Arc<Self> {
        Arc::new(Self {
            idle: Mutex::default(),
            dismissed: Mutex::default(),
            program,
            inherits_library_path,
            timeout,
            cache,
        })
    }

    /// Kills the idle workers, without waiting for them to exit.
    pub fn dismiss_idle(&self) {
        let mut idle = std::mem::take(&mut *self.idle.lock().expect("no holder panics"));
        idle.iter_mut().for_each(|worker| drop(worker.child.kill()));
        self.dismissed.lock().expect("no holder panics").extend(idle);
    }
}

/// A libLLVM with its process-wide options.
#[derive(Clone)]
pub struct Llvm {
    pub library: PathBuf,
    options: Vec<String>,
    pool: Arc<Pool>,
}

impl Llvm {
    pub fn new(library: PathBuf, pool: &Arc<Pool>) -> Self {
        Self { library, options: Vec::new(), pool: pool.clone() }
    }

    pub fn with_options(self, options: &[String]) -> Self {
        Self { options: options.to_vec(), ..self }
    }

    /// What `opt -print-pipeline-passes` would print.
    pub fn spell_out(&self, pipeline: &str) -> Result<String, Error> {
        let arguments = [&[format!("--spell-out={pipeline}"), "--".to_owned()], &self.options[..]].concat();
        self.print(&arguments).map_err(|why| Error::new(format!("cannot list the passes of `{pipeline}`: {why}")))
    }

    /// Parses text or bitcode in a worker. `name` appears in LLVM's messages.
    pub fn load(&self, name: &str, source: &[u8], cpu: Cpu) -> Result<RemoteModule, Failure> {
        let mut lease = self.lease()?;
        lease.ask::<()>(&Request::Load { name: name.to_owned(), source: source.to_vec().into(), cpu })?;
        Ok(RemoteModule::new(lease, cpu))
    }

    pub fn intrinsics(&self) -> Result<Vec<Intrinsic>, Failure> {
        self.lease()?.ask(&Request::ListIntrinsics)
    }

    /// What `llc -mcpu=help --version` would print.
    pub fn description(&self) -> Result<String, Error> {
        self.print(&["--describe".to_owned()])
    }

    fn print(&self, arguments: &[String]) -> Result<String, Error> {
        let output = self.command(Some(self.pool.timeout)).args(arguments).output();
        let output = output.map_err(|cause| self.cannot_start(&cause))?;
        let printed = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() { Ok(printed) } else { Err(self.unusable(printed.trim())) }
    }

    fn unusable(&self, why: impl std::fmt::Display) -> Error {
        Error::new(format!("the library {} {why}", self.library.display()))
    }

    fn cannot_start(&self, cause: &std::io::Error) -> Error {
        let (program, library) = (self.pool.program.display(), self.library.display());
        Error::new(format!("cannot start a worker for {library} with {program}: {cause}"))
    }

    fn command(&self, limit: Option<Duration>) -> Command {
        let mut command = process::alone(&self.pool.program, limit);
        command.arg("worker").arg(&self.library);
        if !self.pool.inherits_library_path
            && let Some(folder) = self.library.parent()
        {
            command.env("LD_LIBRARY_PATH", folder);
        }
        command
    }

    fn lease(&self) -> Result<Lease, Failure> {
        let mut idle = self.pool.idle.lock().expect("no holder panics");
        idle.retain_mut(|worker| matches!(worker.child.try_wait(), Ok(None)));
        let waiting = idle.iter().rposition(|worker| worker.hosts(self));
        let waiting = waiting.map(|position| idle.remove(position));
        drop(idle);
        let worker = waiting.map_or_else(|| self.start(), Ok)?;
        Ok(Lease { worker: Some(worker), pool: self.pool.clone() })
    }

    fn start(&self) -> Result<Worker, Failure> {
        let spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            ours.set_read_timeout(Some(self.pool.timeout))?;
            ours.set_write_timeout(Some(self.pool.timeout))?;
            let log = tempfile::tempfile()?;
            let mut command = self.command(None);
            command.arg("--cache").arg(&self.pool.cache.folder).arg("--").args(&self.options);
            let child = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(log.try_clone()?).spawn()?;
            let (library, options, timeout) = (self.library.clone(), self.options.clone(), self.pool.timeout);
            std::io::Result::Ok(Worker { child, stream: BufReader::new(ours), log, library, options, timeout })
        };
        let mut worker = spawn().map_err(|cause| Failure::Unavailable(self.cannot_start(&cause)))?;
        match worker.receive::<String>() {
            Ok(version) if version == VERSION => Ok(worker),
            Ok(version) => {
                let program = self.pool.program.display();
                Err(Failure::Unavailable(Error::new(format!(
                    "the worker {program} is ptxshim {version}, not {VERSION}"
                ))))
            }
            Err(Failure::Rejected(why)) => Err(Failure::Unavailable(self.unusable(why))),
            Err(Failure::Crashed(why)) => Err(Failure::Unavailable(self.unusable(format!("cannot be started: {why}")))),
            Err(other) => Err(other),
        }
    }
}

struct Worker {
    child: Child,
    stream: BufReader<UnixStream>,
    /// The worker's standard error.
    log: File,
    library: PathBuf,
    options: Vec<String>,
    timeout: Duration,
}

impl Worker {
    fn hosts(&self, llvm: &Llvm) -> bool {
        self.library == llvm.library && self.options == llvm.options
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let encoded = rmp_serde::to_vec(request).expect("a request is plain data");
        match self.stream.get_mut().write_all(&encoded) {
            Ok(()) => self.receive(),
            Err(cause) => Err(self.explain_exit(cause.kind())),
        }
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Failure> {
        if let Err(cause) = self.stream.fill_buf() {
            let kind = cause.kind();
            return if kind == ErrorKind::Interrupted { self.receive() } else { Err(self.explain_exit(kind)) };
        }
        // A few lines of IR can stand for gigabytes of PTX.
        let mut reply = self.stream.by_ref().take(MODULE_LIMIT);
        match rmp_serde::from_read::<_, Result<T, String>>(&mut reply) {
            Ok(answer) => answer.map_err(Failure::Rejected),
            Err(_) if reply.limit() == 0 => {
                Err(Failure::Crashed(format!("LLVM's output is larger than the limit of {} MiB", MODULE_LIMIT >> 20)))
            }
            Err(_) => Err(self.explain_exit(ErrorKind::UnexpectedEof)),
        }
    }

    fn explain_exit(&mut self, cause: ErrorKind) -> Failure {
        if matches!(cause, ErrorKind::WouldBlock | ErrorKind::TimedOut) {
            return Failure::Interrupted(format!(
                "LLVM did not finish in {} s; `--timeout` sets that limit",
                self.timeout.as_secs()
            ));
        }
        // A process that has closed its socket is already exiting, and keeps its own status.
        let _ = self.child.kill();
        let status = self.child.wait().ok();
        Failure::of_exit(status, &self.take_log())
    }

    fn take_log(&mut self) -> String {
        let mut log = Vec::new();
        let _ = self.log.rewind().and_then(|()| self.log.read_to_end(&mut log));
        let _ = self.log.set_len(0).and_then(|()| self.log.rewind());
        String::from_utf8_lossy(&log).into_owned()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Sole use of a worker, which goes back to the pool if it is still alive.
pub(super) struct Lease {
    worker: Option<Worker>,
    pool: Arc<Pool>,
}

impl Lease {
    pub fn hosts(&self, llvm: &Llvm) -> bool {
        self.worker.as_ref().is_some_and(|worker| worker.hosts(llvm))
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Failure> {
        let worker = self.worker.as_mut().ok_or_else(|| Failure::Interrupted("LLVM's process has ended".into()))?;
        let answer = worker.ask(request);
        if !matches!(answer, Ok(_) | Err(Failure::Rejected(_))) {
            self.worker = None;
        }
        answer
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut idle = self.pool.idle.lock().expect("no holder panics");
        idle.extend(self.worker.take());
        let surplus = (idle.len() > IDLE_PER_THREAD * rayon::current_num_threads()).then(|| idle.remove(0));
        // Unlock the pool first, since stopping a worker takes a while.
        drop((idle, surplus));
    }
}
