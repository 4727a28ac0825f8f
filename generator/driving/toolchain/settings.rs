//! Where ptxshim finds and keeps things on this machine. This is the only part of the library that reads the
//! environment.

use crate::base::error::{Error, Result};
use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Where a session finds and keeps things on this machine, and how much of it the session may use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The `ptxshim` program, which hosts LLVM and supervises other compilers. It must have this library's version.
    pub worker: PathBuf,
    /// The folder for installed toolchains and cached results. Many processes may share it.
    pub home: PathBuf,
    /// The conda channel from which pinned tools are installed, as a name or a URL.
    pub channel: String,
    /// The rustc whose LLVM a toolchain with `llvm = "rustc"` uses. A bare name is searched for on `PATH`.
    pub rustc: PathBuf,
    /// Whether a missing tool is an error, and is never downloaded.
    pub offline: bool,
    /// How long LLVM, ptxas or a host's compiler may take for one step on one module.
    pub timeout: Duration,
    /// How many modules are compiled at once. `None` means one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Whether workers inherit `LD_LIBRARY_PATH`. Otherwise it is set to the folder of their libLLVM.
    pub inherits_library_path: bool,
}

impl Settings {
    /// The default settings, with no environment variable read.
    pub fn new(worker: impl Into<PathBuf>, home: impl Into<PathBuf>) -> Self {
        Self {
            worker: worker.into(),
            home: home.into(),
            channel: "conda-forge".to_owned(),
            rustc: "rustc".into(),
            offline: false,
            timeout: Duration::from_secs(120),
            jobs: None,
            inherits_library_path: false,
        }
    }

    /// The settings of the command line, which follow `PTXSHIM_HOME`, `PTXSHIM_CHANNEL`, `RUSTC` and `LD_LIBRARY_PATH`.
    pub fn from_env(worker: impl Into<PathBuf>) -> Result<Self> {
        let chosen = env::var_os("PTXSHIM_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = chosen.or_else(|| Some(dirs::cache_dir()?.join("ptxshim")));
        let home = home.ok_or_else(|| Error::new("this user has no cache folder; set PTXSHIM_HOME"))?;
        let defaults = Self::new(worker, home);
        Ok(Self {
            channel: env::var("PTXSHIM_CHANNEL").unwrap_or(defaults.channel),
            rustc: env::var_os("RUSTC").map_or(defaults.rustc, PathBuf::from),
            // Cargo points the path at rustc's libraries, which must not stand in for a toolchain's own.
            inherits_library_path: env::var_os("CARGO").is_none(),
            ..defaults
        })
    }
}
