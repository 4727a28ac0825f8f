//! Runs clang or nvcc.

use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::base::{files, interrupt, process};
use crate::driving::lower::rejects_source;
use crate::driving::toolchain::{Toolbox, locate};
use crate::shims::dispatch::Context;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::{HostSpec, Tool};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub struct Driver {
    pub host: CudaHost,
    pub prefix: PathBuf,
    pub supervision: Supervision,
}

/// The compiler's output, or its error messages.
pub type Compiled = Result<String, String>;

fn joined(flag: &str, path: &Path) -> OsString {
    [OsStr::new(flag), path.as_os_str()].into_iter().collect()
}

impl Driver {
    pub fn of(host: CudaHost, toolbox: &Toolbox, tool: &Tool) -> Result<Self> {
        Ok(Self { host, prefix: toolbox.installer.prefix(tool)?, supervision: toolbox.supervision() })
    }

    pub fn program(&self) -> Result<PathBuf> {
        locate::program(&self.prefix, self.host.profile().key)
    }

    /// The flags that lead an installed compiler to the headers and the host compiler that came with it.
    fn own_flags(&self) -> Vec<OsString> {
        let own = |name: &str| Some(self.prefix.join("ptxshim").join(name)).filter(|path| path.exists());
        match self.host {
            CudaHost::Nvcc => Vec::from_iter(own("g++").map(|path| joined("--compiler-bindir=", &path))),
            CudaHost::Clang => {
                let flags = [
                    ("--cuda-path=", "cuda"),
                    ("--sysroot=", "sysroot"),
                    ("-stdlib++-isystem", "c++"),
                    ("-stdlib++-isystem", "c++-target"),
                ];
                flags.into_iter().filter_map(|(flag, name)| Some(joined(flag, &own(name)?))).collect()
            }
        }
    }

    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Compiled> {
        let (program, name) = (self.program()?, self.host.profile().key);
        let mut command = self.supervision.command(&program);
        let output = command.args(arguments).output().map_err(|cause| Error::io("run", &program, cause))?;
        if output.status.success() {
            return Ok(Ok(String::from_utf8_lossy(&output.stdout).into_owned()));
        }
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.code() == Some(1) && !said.contains("PLEASE submit a bug report") {
            return Ok(Err(rejects_source(name, &said)));
        }
        let said = itertools::join(said.lines().filter(|line| !line.trim().is_empty()).take(12), "\n");
        Ok(Err(match process::interruption(output.status) {
            Some(why) => format!("{name} {why}"),
            None => format!("{name} ended with {}: {said}", output.status),
        }))
    }

    /// Compiles a file, which can include `ptxshim.cuh` with the text `header`.
    pub fn compile_file(&self, file: &Path, header: &str, flags: &[String]) -> Result<Compiled> {
        let folder = interrupt::scratch_folder()?;
        files::write(&folder.path().join(crate::shims::hosts::cuda::emit::header::NAME), header.as_bytes())?;
        let output = folder.path().join("output");
        let file = if file.to_string_lossy().starts_with(['-', '@']) { &Path::new(".").join(file) } else { file };
        let paths = [joined("-I", folder.path()), "-o".into(), output.clone().into(), file.into()];
        let arguments = ["-std=c++17".into()].into_iter().chain(self.own_flags()).chain(flags.iter().map(Into::into));
        let unmention = |text: &str| text.replace(&format!("{}/", folder.path().display()), "");
        match self.run(arguments.chain(paths))? {
            Ok(_) => {
                // Preprocessed text is in the source's own encoding.
                let written = std::fs::read(&output).map_err(|cause| Error::io("read", &output, cause))?;
                Ok(Ok(unmention(
                    &written
                        .utf8_chunks()
                        .map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()))
                        .collect::<String>(),
                )))
            }
            Err(said) => Ok(Err(unmention(&said))),
        }
    }

    pub fn compile(&self, source: &str, header: &str, flags: &[String]) -> Result<Compiled> {
        let folder = interrupt::scratch_folder()?;
        let file = folder.path().join("kernels.cu");
        files::write(&file, source.as_bytes())?;
        let compiled = self.compile_file(&file, header, flags)?;
        Ok(compiled.map_err(|said| said.replace(&format!("{}/", folder.path().display()), "")))
    }

    /// The flags that compile only the device code, to PTX.
    pub fn device_flags(&self, context: &Context) -> Vec<String> {
        let (sm, ptx) = (context.target.sm, context.target.ptx);
        let flags = match self.host {
            CudaHost::Nvcc => format!("--ptx -arch={sm} -Wno-deprecated-gpu-targets"),
            CudaHost::Clang => format!(
                "-x cuda --cuda-device-only --cuda-gpu-arch={sm} --cuda-feature=+{} -DPTXSHIM_PTX={}{} -O3 -S -nocudalib -Wno-unknown-cuda-version",
                ptx.feature(),
                ptx.major,
                ptx.minor
            ),
        };
        flags.split(' ').map(str::to_owned).collect()
    }
}
