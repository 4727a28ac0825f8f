//! Loads rustc's own LLVM, which needs no download, into the process of the tests.

use crate::driving::toolchain::{Settings, Toolbox};
use crate::rewriting::for_tests::{self as llvm, Context, LoadedModule, Machine};
use crate::shims::spec::{Project, Tool};
use std::sync::Once;

/// Parses text or bitcode for sm_80, and verifies it.
pub fn with_module<T>(source: impl AsRef<[u8]>, test: impl FnOnce(&LoadedModule) -> T) -> Result<T, String> {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let settings = Settings { offline: true, ..Settings::from_env(std::env::current_exe().unwrap()).unwrap() };
        let toolbox = Toolbox::open(Project::built_in(), settings).unwrap();
        llvm::load(&toolbox.llvm(&Tool::RustcLlvm).unwrap().library, crate::trampolines::SLOTS).unwrap();
    });
    let (context, machine) = (Context::new(), Machine::new("sm_80", "+ptx78").unwrap());
    let module = context.parse("test", source.as_ref(), &machine)?;
    module.verify().map(|()| test(&module))
}
