//! Loads a libLLVM at run time, and points the program's trampolines into it.

use inkwell::llvm_sys::support;
use inkwell::targets::{InitializationConfig, Target};
use std::ffi::{CString, c_void};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The name of each of LLVM's C functions, with the address that its trampoline jumps to.
pub type Slots = &'static [(&'static str, &'static AtomicPtr<c_void>)];

extern "C" fn do_nothing() {}

static LIBRARY: OnceLock<libloading::Library> = OnceLock::new();

/// Looks up a function of the loaded library. `T` must be its type.
pub(super) unsafe fn symbol<T: Copy>(name: &str) -> Option<T> {
    unsafe { LIBRARY.get()?.get::<T>(name) }.ok().map(|symbol| *symbol)
}

/// Opens the library for the life of the process. The error completes "the library …".
pub fn load(path: &Path, slots: Slots) -> Result<(), String> {
    // SAFETY: this runs the library's initialisers, in a process whose only job is to host it.
    let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
        format!(
            "cannot be loaded: {}",
            std::error::Error::source(&error).map_or(error.to_string(), |cause| cause.to_string())
        )
    })?;
    LIBRARY.get_or_init(|| library);
    // SAFETY: only the address is read.
    let find = |name: &str| unsafe { symbol::<*mut c_void>(name) };
    find("LLVMContextCreate").ok_or("is not LLVM: it has no C API")?;
    find("LLVMInitializeNVPTXTarget").ok_or("is an LLVM built without the NVPTX target")?;
    for (name, slot) in slots {
        let address = match *name {
            // inkwell does not free the buffer, so prefer the older function, which takes ownership of it.
            "LLVMParseIRInContext2" => find("LLVMParseIRInContext").or_else(|| find(name)),
            // Only LLVM 15 and 16 have both typed and opaque pointers.
            "LLVMContextSetOpaquePointers" => find(name).or(Some(do_nothing as *mut c_void)),
            _ => find(name),
        };
        address.into_iter().for_each(|address| slot.store(address, Ordering::Relaxed));
    }
    Target::initialize_nvptx(&InitializationConfig::default());
    // The host's target is initialised far enough to give its data layout, if the library has that target.
    let host = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };
    for part in ["TargetInfo", "Target", "TargetMC"] {
        // SAFETY: each is a function without parameters or a result.
        if let Some(initialise) = unsafe { symbol::<extern "C" fn()>(&format!("LLVMInitialize{host}{part}")) } {
            initialise();
        }
    }
    Ok(())
}

/// Sets options as on `opt`'s command line, for the whole process. LLVM prints any complaint to standard error.
pub fn set_options(options: &[String]) {
    let words = ["ptxshim"].into_iter().chain(options.iter().map(String::as_str));
    let owned: Vec<CString> = words.filter_map(|word| CString::new(word).ok()).collect();
    let pointers: Vec<_> = owned.iter().map(|word| word.as_ptr()).collect();
    // SAFETY: the array holds that many live strings.
    unsafe { support::LLVMParseCommandLineOptions(pointers.len() as i32, pointers.as_ptr(), c"".as_ptr()) };
}
