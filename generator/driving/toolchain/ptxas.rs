//! Runs NVIDIA's assembler, on one module or on many at once.

use super::locate;
use crate::base::batch::bisect_batch;
use crate::base::error::{Error, Result};
use crate::base::process;
use crate::base::supervision::Supervision;
use crate::languages::{PtxVersion, Sm, ptx};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone)]
pub struct Ptxas {
    pub path: PathBuf,
    pub supervision: Supervision,
}

/// ptxas's complaints, each with its line where it gave one.
#[derive(Clone, Debug)]
pub struct Rejection(pub Vec<(Option<usize>, String)>);

pub type Verdict = Result<(), Rejection>;

/// How far ptxas takes a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Depth {
    /// ptxas checks every instruction against the target and the version, and stops. That takes an eighth of the time.
    Validate,
    Compile,
}

/// What is kept of a run of ptxas. A cubin can be as large as all of the module's variables.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Keep {
    Verdict,
    Cubin,
}

/// A kernel that does nothing. When ptxas is asked to compile it alone, it still validates the others.
const EMPTY_KERNEL: &str = "ptxshim_empty";

impl Rejection {
    fn parse(printed: &str) -> Self {
        let complaint = |line: &str| {
            let (place, message) = line.split_once("error   :").or_else(|| line.split_once("fatal   :"))?;
            let number =
                place.rsplit_once("line ").and_then(|(_, rest)| rest.trim_end_matches([';', ' ']).parse().ok());
            (!message.contains("assembly aborted")).then(|| (number, message.trim().to_owned()))
        };
        let complaints: Vec<_> = printed.lines().filter_map(complaint).collect();
        Self(if complaints.is_empty() { vec![(None, printed.trim().to_owned())] } else { complaints })
    }

    /// For each of the bodies that follow the header, the complaints about its lines.
    fn split_by_body(&self, header_lines: usize, bodies: &[&str]) -> Vec<Self> {
        let mut last_line = header_lines;
        let own = |body: &&str| {
            let lines = last_line + 1..=last_line + body.matches('\n').count() + 1;
            last_line = *lines.end();
            let inside = self.0.iter().filter(|(line, _)| line.is_some_and(|line| lines.contains(&line)));
            Self(inside.map(|(_, message)| (None, message.clone())).collect())
        };
        bodies.iter().map(own).collect()
    }

    /// Whether a feature is missing, which depends on one line alone. Any other error may be due to another module in
    /// the batch.
    fn lacks_feature(&self) -> bool {
        self.0.iter().any(|(_, message)| message.contains("requires") || message.contains("not supported"))
    }

    /// Whether the target lacks an instruction.
    pub fn needs_other_target(&self) -> bool {
        self.0.iter().any(|(_, message)| message.contains(".target"))
    }

    /// The newest PTX version that a complaint asks for. That may remove other complaints too: under an old version,
    /// ptxas also says that the 8-bit conversions of sm_89 need sm_90.
    pub fn needed_version(&self) -> Option<PtxVersion> {
        let needed =
            |message: &str| message.split_once("requires PTX ISA .version ")?.1.split(' ').next()?.parse().ok();
        self.0.iter().filter_map(|(_, message)| needed(message)).max()
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let distinct: indexmap::IndexSet<&str> = self.0.iter().map(|(_, message)| message.as_str()).collect();
        f.write_str(&itertools::join(distinct, "; "))
    }
}

/// The output of a run of ptxas that succeeded.
#[derive(Serialize, Deserialize)]
pub struct Assembled {
    /// ptxas's standard error, with the resource report if `-v` was given.
    pub printed: String,
    /// The machine code, which is empty unless [`Keep::Cubin`] asks for it.
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
}

/// A ptxas that has been started, and waits for its PTX. Starting is most of what a small module costs it.
pub struct Standby {
    path: PathBuf,
    process: process::Waiting,
    pub since: Instant,
}

impl Standby {
    /// The outer error is a failure to run ptxas, and says nothing about the PTX.
    pub fn run(self, text: &str) -> Result<Result<Assembled, Rejection>> {
        let output = self.process.finish(text.as_bytes()).map_err(|cause| Error::io("run", &self.path, cause))?;
        if let Some(why) = process::interruption(output.status) {
            return Err(Error::io("run", &self.path, format!("it {why}")));
        }
        let printed = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() && printed.contains("Memory allocation failure") {
            return Err(Error::io("run", &self.path, "it ran out of memory"));
        }
        Ok(match output.status.code() {
            Some(0) => Ok(Assembled { printed, cubin: output.stdout }),
            // ptxas 12.0 also crashes after it has said what is wrong.
            None if !printed.contains("fatal") => Err(Rejection(vec![(None, "ptxas crashed".to_owned())])),
            _ => Err(Rejection::parse(&printed)),
        })
    }
}

impl Ptxas {
    /// Only a wrapper script gets a supervisor. ptxas itself starts no other program, and runs too often to be given
    /// one.
    fn command(&self) -> Command {
        if locate::is_script(&self.path) {
            self.supervision.command(&self.path)
        } else {
            process::alone(&self.path, Some(self.supervision.timeout))
        }
    }

    pub fn print(&self, flag: &str) -> Result<String> {
        let output = self.command().arg(flag).output();
        Ok(String::from_utf8_lossy(&output.map_err(|cause| Error::io("run", &self.path, cause))?.stdout).into_owned())
    }

    /// Starts ptxas on pipes. It reads and writes no file, since a full disk would look like a rejection.
    pub fn start(&self, sm: Sm, flags: &[&str], keep: Keep) -> Result<Standby> {
        let cubin = if keep == Keep::Cubin { Stdio::piped() } else { Stdio::null() };
        let mut command = self.command();
        command.arg(format!("-arch={sm}")).args(flags).args(["/dev/fd/0", "-o", "/dev/fd/1"]);
        let process =
            process::Waiting::start(&mut command, cubin).map_err(|cause| Error::io("run", &self.path, cause))?;
        Ok(Standby { path: self.path.clone(), process, since: Instant::now() })
    }

    pub fn run(&self, text: &str, sm: Sm, flags: &[&str]) -> Result<Result<Assembled, Rejection>> {
        self.start(sm, flags, Keep::Verdict)?.run(text)
    }

    pub fn assemble(&self, text: &str, sm: Sm) -> Result<Verdict> {
        Ok(self.run(text, sm, &[])?.map(drop))
    }

    /// Gives each headerless module the verdict that it would get alone, in as few runs as it can.
    pub fn assemble_each(&self, bodies: &[&str], sm: Sm, version: PtxVersion, depth: Depth) -> Result<Vec<Verdict>> {
        let (mut header, mut flags) = (ptx::header(version, sm), Vec::new());
        if depth == Depth::Validate {
            header += &format!(".visible .entry {EMPTY_KERNEL}() {{ ret; }}\n");
            flags.extend(["--entry", EMPTY_KERNEL]);
        }
        let again = |bodies: &[&str]| self.assemble_each(bodies, sm, version, depth);
        bisect_batch(bodies, &|bodies| {
            let rejection = match self.run(&format!("{header}{}\n", bodies.join("\n")), sm, &flags)?.map(drop) {
                Err(rejection) if bodies.len() > 1 => rejection,
                verdict => return Ok(Some(vec![verdict; bodies.len()])),
            };
            let shares = rejection.split_by_body(header.lines().count(), bodies);
            let unblamed = bodies.iter().zip(&shares).filter(|(_, own)| own.0.is_empty()).map(|(body, _)| *body);
            let unblamed: Vec<&str> = unblamed.collect();
            if unblamed.len() == bodies.len() {
                return Ok(None);
            }
            let (mut others, mut verdicts) = (again(&unblamed)?.into_iter(), Vec::new());
            for (body, own) in bodies.iter().zip(shares) {
                match own {
                    _ if own.0.is_empty() => verdicts.extend(others.next()),
                    _ if own.lacks_feature() => verdicts.push(Err(own)),
                    _ => verdicts.extend(again(&[body])?),
                }
            }
            Ok(Some(verdicts))
        })
    }
}
