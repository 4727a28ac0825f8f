//! The one path from a module to PTX: the front end optimises it, and the back end emits it.

use super::{Cpu, Failure, Llvm, RemoteModule};

/// A front-end and a back-end LLVM, which are often the same, set up for one GPU.
pub struct Compiler {
    pub front: Llvm,
    pub backend: Llvm,
    pub is_backend_older: bool,
    pub cpu: Cpu,
}

impl Compiler {
    /// A compiler with one LLVM in both roles.
    pub fn of(llvm: Llvm, cpu: Cpu) -> Self {
        Self { front: llvm.clone(), backend: llvm, is_backend_older: false, cpu }
    }

    /// What plain `opt` and `llc` make of text or bitcode.
    pub fn compile(&self, name: &str, source: &[u8], passes: &str) -> Result<String, Failure> {
        self.emit(self.optimise(name, source, passes)?)
    }

    /// Reads and verifies a module in the front end, and runs the passes, if there are any.
    pub fn optimise(&self, name: &str, source: &[u8], passes: &str) -> Result<RemoteModule, Failure> {
        let mut module = self.front.load(name, source, self.cpu)?;
        module.verify()?;
        if !passes.is_empty() {
            module.run_passes(passes)?;
        }
        Ok(module)
    }

    /// Runs the back end. A module that is loaded in another LLVM moves there as bitcode.
    pub fn emit(&self, mut module: RemoteModule) -> Result<String, Failure> {
        if module.is_loaded_for(&self.backend, self.cpu) {
            return module.emit_ptx();
        }
        let bitcode = module.bitcode()?;
        drop(module);
        self.emit_bitcode(&bitcode)
    }

    /// Runs the back end on bitcode that is already optimised and verified.
    pub fn emit_bitcode(&self, bitcode: &[u8]) -> Result<String, Failure> {
        const NAME: &str = "the optimised module";
        if !self.is_backend_older {
            return self.backend.load(NAME, bitcode, self.cpu)?.emit_ptx();
        }
        let adopted = self.backend.adopt(NAME, &mut self.front.load(NAME, bitcode, self.cpu)?, |text| text);
        let mut module = adopted.map_err(|obstacle| obstacle.failure)?.module;
        module.verify()?;
        module.emit_ptx()
    }
}
