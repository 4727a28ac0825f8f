//! rustc's own LLVM, which needs no download, in the process of the tests.

use crate::llvm;
use crate::spec::{Project, Tool};
use crate::toolchain::{Settings, Toolbox};
use std::sync::Once;
use std::time::Duration;

pub fn load() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let settings = Settings { offline: true, timeout: Duration::from_secs(60) };
        let toolbox = Toolbox::open(Project::built_in(), settings).unwrap();
        llvm::load(&toolbox.llvm(&Tool::RustcLlvm).unwrap().library).unwrap();
    });
}
