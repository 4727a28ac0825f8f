//! compute-sanitizer: finding it, running under it, and reading its reports.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use semver::Version;

use crate::base::error::{Error, Result};
use crate::base::{files, interrupt, process};
use crate::shims::spec::SanitizerTool;

const PROGRAM: &str = "compute-sanitizer";
const VERSION_LIMIT: Duration = Duration::from_secs(60);
const LINE_PREFIX: &str = "=========";

pub struct Sanitizer {
    program: PathBuf,
    pub version: Version,
}

/// One tool's run, with a log for each process.
pub struct Session<'a> {
    sanitizer: &'a Sanitizer,
    pub tool: SanitizerTool,
    logs: tempfile::TempDir,
}

impl Sanitizer {
    /// Takes the given program, or else looks on the `PATH` and in the CUDA toolkit.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let toolkit = std::env::var_os("CUDA_HOME").map_or("/usr/local/cuda".into(), PathBuf::from);
        let places =
            given.map_or_else(|| vec![PROGRAM.into(), toolkit.join("bin").join(PROGRAM)], |path| vec![path.to_owned()]);
        let found = places.into_iter().find_map(|program| {
            Some((process::alone(&program, Some(VERSION_LIMIT)).arg("--version").output().ok()?, program))
        });
        let (output, program) = found.ok_or_else(|| match given {
            Some(path) => Error::io("start", path, "it is not a program"),
            None => Error::new(format!(
                "{PROGRAM} is neither on the PATH nor in $CUDA_HOME/bin; name it with --sanitizer PATH"
            )),
        })?;
        let version = version_in(&String::from_utf8_lossy(&output.stdout));
        Ok(Self {
            version: version
                .ok_or_else(|| Error::io("use", &program, format!("it does not print {PROGRAM}'s version")))?,
            program,
        })
    }

    pub fn session(&self, tool: SanitizerTool) -> Result<Session<'_>> {
        Ok(Session { sanitizer: self, tool, logs: interrupt::scratch_folder()? })
    }
}

/// Reads the version from a banner such as `Version 2025.3.1.0 (build …)`.
fn version_in(banner: &str) -> Option<Version> {
    let (_, rest) = banner.split_once("Version ")?;
    let mut parts = rest.split_whitespace().next()?.split('.').map(|part| part.parse().ok());
    Some(Version::new(parts.next()??, parts.next()??, parts.next().flatten().unwrap_or(0)))
}

impl Session<'_> {
    pub fn command(&self, application: &Path) -> Result<Command> {
        let log = tempfile::Builder::new().prefix("log").disable_cleanup(true).tempfile_in(&self.logs);
        let log = log.map_err(|cause| Error::io("write in", self.logs.path(), cause))?;
        let mut command = process::command(application, &self.sanitizer.program, None);
        command.args([
            "--tool",
            self.tool.name(),
            "--print-limit",
            "0",
            "--show-backtrace",
            "no",
            "--report-api-errors",
            "no",
        ]);
        command.arg("--log-file").arg(log.path()).arg(application);
        Ok(command)
    }

    pub fn cannot_start(&self, why: &str) -> Error {
        let reports = self.reports().unwrap_or_default().join("\n");
        Error::new(
            format!("{PROGRAM} {} cannot run {} here: {why}\n{reports}", self.sanitizer.version, self.tool.name())
                .trim_end(),
        )
    }

    /// Everything that the tool has reported so far.
    pub fn reports(&self) -> Result<Vec<String>> {
        let logs =
            files::entries(self.logs.path())?.iter().map(|path| files::read_text(path)).collect::<Result<Vec<_>>>()?;
        Ok(logs.iter().flat_map(|log| reports_in(log)).collect())
    }
}

/// Splits a log into reports. A report is an unindented line and the indented lines below it.
fn reports_in(log: &str) -> Vec<String> {
    let mut reports: Vec<String> = Vec::new();
    for line in log.lines().filter_map(|line| line.strip_prefix(LINE_PREFIX)).filter(|line| !line.trim().is_empty()) {
        match reports.last_mut() {
            Some(report) if line.starts_with("  ") => *report += &format!("\n  {}", line.trim()),
            _ => reports.push(line.trim().to_owned()),
        }
    }
    let framing = ["COMPUTE-SANITIZER", "ERROR SUMMARY", "RACECHECK SUMMARY", "Target application returned an error"];
    reports.retain(|report| !framing.iter().any(|start| report.starts_with(start)));
    reports
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_splits_into_reports_without_its_framing() {
        let log = "\
========= COMPUTE-SANITIZER
========= Error: Race reported between Write access at run_race_4_0+0x420
=========     and Read access at run_race_4_0+0x430 [256 hazards]
========= 
========= Barrier error detected. Invalid arguments.
=========     at run_mask_5_0+0x1a0
========= 
========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)
";
        let race = "Error: Race reported between Write access at run_race_4_0+0x420\n  and Read access at run_race_4_0+0x430 [256 hazards]";
        assert_eq!(reports_in(log), [race, "Barrier error detected. Invalid arguments.\n  at run_mask_5_0+0x1a0"]);
    }

    #[test]
    fn an_exclusion_covers_the_version_that_the_tool_prints() {
        let version = version_in("Copyright (c) 2020-2025\nVersion 2025.3.1.0 (build 1) (public-release)").unwrap();
        let covers = |keys: &str| {
            let exclusion: crate::shims::spec::Exclusion = toml::from_str(&format!("reason = ''\n{keys}")).unwrap();
            exclusion.covers(&version, SanitizerTool::Racecheck)
        };
        assert!(
            ["version = '2025.3'", "version = '2025.3.1.0'", "version = '<2026'\ntools = ['racecheck']"].map(covers)
                == [true; 3]
        );
        assert!(["version = '2025.2'", "version = '2025'\ntools = ['memcheck']"].map(covers) == [false; 2]);
    }
}
