//! The functions of `include/libnvptx.h`, which documents them and what they require of their arguments.

#![allow(non_snake_case, clippy::missing_safety_doc)]

mod compiler;
mod host;

use compiler::{Answers, Compiler, List, Result};
use ptxshim::{BackEnd, Contraction, Lowered, Outcome, PtxVersion};
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

#[repr(C)]
pub struct CompileOptions {
    cpu: *const c_char,
    ptx_major: c_uint,
    ptx_minor: c_uint,
    is_64_bit: c_int,
    level: c_int,
    allows_contraction: c_int,
    _is_verbose: c_int,
}

#[repr(C)]
pub enum Severity {
    Error = 0,
    Remark = 2,
    Note = 3,
}

type Handler = unsafe extern "C" fn(Severity, *const c_char, *mut c_void);

pub struct Buffer(CString);

impl CompileOptions {
    fn back_end(&self) -> Result<BackEnd> {
        if self.is_64_bit == 0 {
            return Err("only nvptx64 is supported, so `Is64Bit` must be set".into());
        }
        let mut back_end = BackEnd::default();
        back_end.ptx = match (self.ptx_major, self.ptx_minor) {
            (0, 0) => None,
            (major, minor) => Some(format!("{major}.{minor}").parse::<PtxVersion>()?),
        };
        back_end.level = self.level.try_into().map_err(|_| format!("{} is no optimisation level", self.level))?;
        back_end.contraction = if self.allows_contraction == 0 { Contraction::Marked } else { Contraction::Fast };
        Ok(back_end)
    }
}

/// Turns a panic into an error, since it must not unwind into C.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("ptxshim has panicked, which is a bug".into()))
}

/// A message may quote a NUL of the module's.
fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\\00")).unwrap_or_default()
}

/// Stores a result, unless the caller has passed NULL for it.
unsafe fn give<T>(place: *mut T, value: impl FnOnce() -> T) {
    if !place.is_null() {
        // SAFETY: the caller passes NULL or a place that can be written.
        unsafe { place.write(value()) }
    }
}

unsafe fn compile(module: *const c_char, length: usize, options: *const CompileOptions) -> Result<Lowered> {
    // SAFETY: the caller passes NULL or valid options.
    let options = unsafe { options.as_ref() }.filter(|options| !options.cpu.is_null()).ok_or("no target is given")?;
    if module.is_null() || length == 0 {
        return Err("the module is empty".into());
    }
    // SAFETY: the caller passes a C string and `length` bytes, and neither is NULL.
    let (cpu, module) = unsafe { (CStr::from_ptr(options.cpu), std::slice::from_raw_parts(module.cast(), length)) };
    let (sm, back_end) = (cpu.to_string_lossy().parse()?, options.back_end()?);
    Compiler::shared()?.compile(module, sm, back_end)
}

fn diagnostics(compiled: &Result<Lowered>) -> Vec<(Severity, CString)> {
    match compiled {
        Err(error) => vec![(Severity::Error, c_string(error))],
        Ok(Lowered { notes, report, .. }) => {
            let untested = report.findings.iter().filter(|finding| finding.outcome == Outcome::Untested);
            let remarks = untested.map(|finding| (Severity::Remark, c_string(finding)));
            notes.iter().map(|note| (Severity::Note, c_string(note))).chain(remarks).collect()
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn NVPTXCompile(
    module: *const c_char,
    length: usize,
    options: *const CompileOptions,
    handler: Option<Handler>,
    context: *mut c_void,
    ptx: *mut *mut Buffer,
    message: *mut *mut c_char,
) -> c_int {
    // SAFETY: the caller passes what the header asks for.
    unsafe {
        let compiled = guarded(|| compile(module, length, options));
        if let Some(handler) = handler {
            for (severity, text) in diagnostics(&compiled) {
                handler(severity, text.as_ptr(), context);
            }
        }
        let buffer = |lowered: &Lowered| Box::into_raw(Box::new(Buffer(c_string(lowered.text()))));
        give(ptx, || compiled.as_ref().map_or(null_mut(), buffer));
        give(message, || compiled.as_ref().err().map_or(null_mut(), |error| c_string(error).into_raw()));
        compiled.is_err().into()
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn NVPTXGetBufferStart(buffer: Option<&Buffer>) -> *const c_char {
    buffer.map_or(null(), |buffer| buffer.0.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn NVPTXGetBufferSize(buffer: Option<&Buffer>) -> usize {
    buffer.map_or(0, |buffer| buffer.0.count_bytes())
}

#[unsafe(no_mangle)]
pub extern "C" fn NVPTXDisposeMemoryBuffer(buffer: Option<Box<Buffer>>) {
    drop(buffer);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn NVPTXDisposeMessage(message: *mut c_char) {
    if !message.is_null() {
        // SAFETY: the caller passes a message that `NVPTXCompile` made, and passes it only once.
        drop(unsafe { CString::from_raw(message) });
    }
}

/// A query cannot return an error, so the reason is printed.
fn answers() -> Option<&'static Answers> {
    let answers = guarded(|| Compiler::shared()?.answers());
    answers.inspect_err(|error| drop(writeln!(std::io::stderr(), "libnvptx: {error}"))).ok()
}

unsafe fn give_list(list: Option<&'static List>, count: *mut usize) -> *const *const c_char {
    // SAFETY: the caller passes NULL or a place that can be written.
    unsafe { give(count, || list.map_or(0, Vec::len)) };
    list.map_or(null(), |list| list.as_ptr().cast())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn NVPTXGetProcessors(count: *mut usize) -> *const *const c_char {
    // SAFETY: the caller passes NULL or a place that can be written.
    unsafe { give_list(answers().map(|answers| &answers.targets), count) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn NVPTXGetPTXVersions(count: *mut usize) -> *const *const c_char {
    // SAFETY: the caller passes NULL or a place that can be written.
    unsafe { give_list(answers().map(|answers| &answers.ptx_versions), count) }
}

#[unsafe(no_mangle)]
pub extern "C" fn NVPTXGetDataLayout(is_64_bit: c_int) -> *const c_char {
    if is_64_bit == 0 { null() } else { answers().map_or(null(), |answers| answers.data_layout.as_ptr()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn NVPTXGetLLVMVersion(major: *mut c_uint, minor: *mut c_uint, patch: *mut c_uint) {
    let version = answers().map_or([0; 3], |answers| answers.llvm);
    for (place, number) in [major, minor, patch].into_iter().zip(version) {
        // SAFETY: the caller passes NULL or a place that can be written.
        unsafe { give(place, || number) }
    }
}
