//! Runs NVIDIA's assembler, on one module or on many at once.

use crate::error::{Error, Result};
use crate::ptx;
use crate::spec::{PtxVersion, Sm};
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone)]
pub struct Ptxas {
    pub path: PathBuf,
}

/// ptxas's complaints, each with its line where it gave one.
#[derive(Clone, Debug)]
pub struct Rejection(pub Vec<(Option<usize>, String)>);

pub type Verdict = Result<(), Rejection>;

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

    /// The newest PTX version that a complaint asks for. It may settle others too: under an old version,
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
        f.write_str(&crate::text::join(distinct, "; "))
    }
}

/// What a run of ptxas left.
pub struct Assembled {
    /// Its standard error, with the resource report if `-v` was given.
    pub printed: String,
    pub cubin: Vec<u8>,
}

impl Ptxas {
    pub fn print(&self, flag: &str) -> Result<String> {
        let output =
            Command::new(&self.path).arg(flag).output().map_err(|cause| Error::io("run", &self.path, cause))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The outer error is ours or the machine's, and says nothing about the PTX.
    pub fn run(&self, text: &str, sm: Sm, flags: &[&str]) -> Result<Result<Assembled, Rejection>> {
        let run = || {
            let folder = tempfile::tempdir()?;
            std::fs::write(folder.path().join("module.ptx"), text)?;
            let mut command = Command::new(&self.path);
            command.current_dir(folder.path()).arg(format!("-arch={sm}")).args(flags).args([
                "module.ptx",
                "-o",
                "module.cubin",
            ]);
            let output = command.output()?;
            let printed = String::from_utf8_lossy(&output.stderr).into_owned();
            match std::os::unix::process::ExitStatusExt::signal(&output.status) {
                // ptxas 12.0 crashes after it has said what is wrong.
                Some(libc::SIGSEGV | libc::SIGABRT) if printed.contains("fatal") => Ok(Err(Rejection::parse(&printed))),
                Some(libc::SIGSEGV | libc::SIGABRT) => Ok(Err(Rejection(vec![(None, "ptxas crashed".to_owned())]))),
                Some(signal) => Err(std::io::Error::other(format!("it was killed by signal {signal}"))),
                None if output.status.success() => {
                    Ok(Ok(Assembled { printed, cubin: std::fs::read(folder.path().join("module.cubin"))? }))
                }
                None => Ok(Err(Rejection::parse(&printed))),
            }
        };
        run().map_err(|cause| Error::io("run", &self.path, cause))
    }

    pub fn assemble(&self, text: &str, sm: Sm) -> Result<Verdict> {
        Ok(self.run(text, sm, &[])?.map(drop))
    }

    /// Gives each headerless module the verdict that it would get alone, in as few runs as it can.
    pub fn assemble_each(&self, bodies: &[&str], sm: Sm, version: PtxVersion) -> Result<Vec<Verdict>> {
        let mut verdicts = vec![Ok(()); bodies.len()];
        let mut groups = vec![(0..bodies.len()).collect::<Vec<_>>()];
        while let Some(group) = groups.pop() {
            let mut text = ptx::header(version, sm);
            let mut first_lines = Vec::new();
            let mut line = text.lines().count() + 1;
            for &index in &group {
                first_lines.push(line);
                line += bodies[index].matches('\n').count() + 1;
                text.extend([bodies[index], "\n"]);
            }
            let rejection = match group[..] {
                [] => continue,
                [only] => {
                    verdicts[only] = self.assemble(&text, sm)?;
                    continue;
                }
                _ => match self.assemble(&text, sm)? {
                    Ok(()) => continue,
                    Err(rejection) => rejection,
                },
            };
            // A missing feature is the fault of its line alone. Anything else could come from a neighbour.
            let mut blamed = std::collections::BTreeMap::<usize, Vec<_>>::new();
            for (line, message) in rejection.0 {
                let owner = line.and_then(|line| first_lines.partition_point(|first| *first <= line).checked_sub(1));
                if let Some(owner) = owner.filter(|_| message.contains("requires") || message.contains("not supported"))
                {
                    blamed.entry(group[owner]).or_default().push((None, message));
                }
            }
            if blamed.is_empty() {
                groups.extend(group.chunks(group.len().div_ceil(2)).map(<[usize]>::to_vec));
            } else {
                groups.push(group.into_iter().filter(|index| !blamed.contains_key(index)).collect());
                blamed.into_iter().for_each(|(index, complaints)| verdicts[index] = Err(Rejection(complaints)));
            }
        }
        Ok(verdicts)
    }
}
