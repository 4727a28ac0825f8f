//! Spells out a pipeline such as `default<O2>`, as `opt -print-pipeline-passes` does.
//!
//! The C API cannot, and a toolchain need not have `opt`. So this calls the C++ functions that `opt` calls, on zeroed
//! memory that is larger than any of their objects. It runs in a process of its own, which frees nothing: if an LLVM
//! has changed them, only that process fails.

use super::Machine;
use super::library::symbol;
use std::ffi::c_void;

type Object = *mut c_void;

const NEW_BUILDER: &str = "_ZN4llvm11PassBuilderC1EPNS_13TargetMachineENS_21PipelineTuningOptionsE";
/// The mangled parameters that follow [`NEW_BUILDER`] in LLVM 22, 16 and 15.
const BUILDER_PARAMETERS: [&str; 3] = [
    "St8optionalINS_10PGOOptionsEEPNS_28PassInstrumentationCallbacksENS_18IntrusiveRefCntPtrINS_3vfs10FileSystemEEE",
    "St8optionalINS_10PGOOptionsEEPNS_28PassInstrumentationCallbacksE",
    "NS_8OptionalINS_10PGOOptionsEEEPNS_28PassInstrumentationCallbacksE",
];
const NEW_TUNING: &str = "_ZN4llvm21PipelineTuningOptionsC1Ev";
const PARSE: &str = "_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManagerINS_6ModuleENS_15AnalysisManagerIS2_JEEEJEEENS_9StringRefE";
const PRINT: &str = "_ZN4llvm11PassManagerINS_6ModuleENS_15AnalysisManagerIS1_JEEEJEE13printPipelineERNS_11raw_ostreamENS_12function_refIFNS_9StringRefES8_EEE";
const ADD_NAME: &str = "_ZN4llvm28PassInstrumentationCallbacks18addClassToPassNameENS_9StringRefES1_";
const GET_NAME: &str = "_ZN4llvm28PassInstrumentationCallbacks23getPassNameForClassNameENS_9StringRefE";
const STANDARD_ERROR: &str = "_ZN4llvm4errsEv";

const OBJECT_WORDS: usize = 1 << 14;

#[derive(Clone, Copy)]
#[repr(C)]
struct StringRef(*const u8, usize);

/// Any structure that is passed and returned through memory: `PipelineTuningOptions`, `Error`.
#[repr(C)]
struct InMemory([usize; 32]);

/// A `function_ref`, with what its callback needs.
#[repr(C)]
struct Callback<'a>(extern "C" fn(&Names, StringRef) -> StringRef, &'a Names);

impl StringRef {
    fn new(text: &str) -> Self {
        Self(text.as_ptr(), text.len())
    }
}

fn zeroed() -> &'static mut [u32] {
    Vec::leak(vec![0; OBJECT_WORDS])
}

fn object() -> Object {
    zeroed().as_mut_ptr().cast()
}

/// A `PassInstrumentationCallbacks`, in which the builder notes the name of each pass's class.
struct Names {
    object: Object,
    get: unsafe extern "C" fn(Object, StringRef) -> StringRef,
}

impl Names {
    /// Creates the object by hand, since its constructor is inline. Zeros will do, except for the entry size of a
    /// `StringMap`, so each likely size is tried.
    unsafe fn new() -> Option<Self> {
        const WORDS_BEFORE_ENTRY_SIZE: usize = 5;
        let add: unsafe extern "C" fn(Object, StringRef, StringRef) = unsafe { symbol(ADD_NAME) }?;
        let get = unsafe { symbol(GET_NAME) }?;
        let (class, name) = (StringRef::new("ProbePass"), StringRef::new("probe"));
        let scratch = zeroed();
        unsafe { add(scratch.as_mut_ptr().cast(), class, name) };
        let map = scratch.iter().position(|word| *word != 0)? & !1;
        [0, 24, 32, 40].into_iter().find_map(|entry_size| {
            let words = zeroed();
            words[map + WORDS_BEFORE_ENTRY_SIZE] = entry_size;
            let names = Self { object: words.as_mut_ptr().cast(), get };
            unsafe { add(names.object, class, name) };
            (unsafe { (names.get)(names.object, class) }.1 == name.1).then_some(names)
        })
    }

    extern "C" fn of_class(&self, class: StringRef) -> StringRef {
        // SAFETY: the object is live, and LLVM passes a live string.
        match unsafe { ((self.get)(self.object, class), std::slice::from_raw_parts(class.0, class.1)) } {
            // Older back ends do not register the name of their own pass.
            (StringRef(_, 0), b"NVVMReflectPass") => StringRef::new("nvvm-reflect"),
            (StringRef(_, 0), _) => class,
            (name, _) => name,
        }
    }
}

/// Prints a pipeline's passes to standard error. LLVM must have been given `-print-pipeline-passes`, or it keeps no
/// names.
pub fn print_pipeline(machine: &Machine, pipeline: &str) -> Result<(), String> {
    // SAFETY: each type below is that of the C++ function, whose mangled name spells its parameters. A constructor
    // with one parameter fewer ignores the last register.
    let print = || unsafe {
        let new_builder: unsafe extern "C" fn(Object, Object, InMemory, Object, Object, Object) =
            BUILDER_PARAMETERS.iter().find_map(|parameters| symbol(&format!("{NEW_BUILDER}{parameters}")))?;
        let new_tuning: unsafe extern "C" fn(&mut InMemory) = symbol(NEW_TUNING)?;
        let parse: unsafe extern "C" fn(Object, Object, StringRef) -> InMemory = symbol(PARSE)?;
        let print: unsafe extern "C" fn(Object, Object, Callback) = symbol(PRINT)?;
        let standard_error: unsafe extern "C" fn() -> Object = symbol(STANDARD_ERROR)?;

        let (names, builder, passes, mut tuning) = (Names::new()?, object(), object(), InMemory([0; 32]));
        new_tuning(&mut tuning);
        let (no_profile, no_file_system) = (object(), object());
        new_builder(builder, machine.inner.as_mut_ptr().cast(), tuning, no_profile, names.object, no_file_system);
        // The lowest bit of an `Error` says only whether it was looked at.
        if parse(builder, passes, StringRef::new(pipeline)).0[0] > 1 {
            return Some(Err("it does not accept that pipeline".to_owned()));
        }
        print(passes, standard_error(), Callback(Names::of_class, &names));
        Some(Ok(()))
    };
    print().unwrap_or_else(|| Err("it does not export its pass builder".to_owned()))
}
