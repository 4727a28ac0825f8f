//! What a lit-style suite does with a module: `opt | llc`, then ptxas.

use crate::stopwatch::run;
use crate::workspace::install;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Baseline {
    opt: PathBuf,
    llc: PathBuf,
    ptxas: PathBuf,
}

pub struct Target<'a> {
    /// The `-mcpu` and `-mattr` flags of `opt` and `llc`.
    pub flags: [&'a str; 2],
    pub version: &'a str,
    pub sm: &'a str,
}

impl Baseline {
    /// Installs the tools of the front end and the back end, given their major versions of LLVM.
    pub fn new(front: u32, backend: u32) -> Self {
        let program = |major: u32, name: &str| install(&format!("llvm-tools-{major}")).join("bin").join(name);
        Self {
            opt: program(front, "opt"),
            llc: program(backend, "llc"),
            ptxas: install("ptxas-12.9").join("bin/ptxas"),
        }
    }

    /// Compiles and assembles a module, and leaves the PTX beside it.
    pub fn compile(&self, module: &Path, target: &Target) {
        let mut opt = Command::new(&self.opt);
        opt.arg("-passes=default<O2>").args(target.flags).arg(module).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut opt = opt.spawn().expect("opt starts");
        let emitted = run(Command::new(&self.llc).args(target.flags).stdin(opt.stdout.take().expect("a pipe")));
        assert!(opt.wait().expect("opt was started").success(), "opt fails on {}", module.display());

        let (_, body) = emitted.split_once(".address_size").expect("PTX has a header");
        let (ptx, Target { version, sm, .. }) = (module.with_extension("ptx"), target);
        std::fs::write(&ptx, format!(".version {version}\n.target {sm}\n.address_size{body}")).expect("a new file");
        run(Command::new(&self.ptxas)
            .arg(format!("-arch={sm}"))
            .arg(ptx)
            .arg("-o")
            .arg(module.with_extension("cubin")));
    }
}
