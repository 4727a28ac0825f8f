//! The headers that come before a `.cu` file, so that clang reads it as nvcc does.

use crate::base::error::{Error, Result};
use crate::base::{embedded, files, interrupt};
use crate::driving::lower::Job;
use itertools::iproduct;
use std::path::Path;
use tempfile::TempDir;

/// Clang includes this header before anything else, and it defines `atomicAdd` and its kin with the builtins.
const FIRST_HEADER: &str = "__clang_cuda_runtime_wrapper.h";

/// The folder of `templates/` whose headers are searched after all others.
const LAST_RESORT: &str = "cuda/include/";

/// This mark is in the name of each function that wraps a relaxed builtin.
pub const RELAXED_MARK: &str = "__ptxshim_relaxed_";

/// A scratch folder that holds the headers.
pub struct Prelude(TempDir);

impl Prelude {
    pub fn write(job: &Job) -> Result<Self> {
        let folder = interrupt::scratch_folder()?;
        let before = [relaxed_atomics(), unsigned_atomics(), fast_math()].concat();
        let includes = format!("#include_next <{FIRST_HEADER}>\n#include <__ptxshim_nvcc.h>\n");
        let first = before + &without_short_macros(includes, job);
        files::write(&folder.path().join(FIRST_HEADER), without_lines(first, job).as_bytes())?;
        for (path, text) in embedded::TEMPLATES.iter().filter(|(path, _)| path.starts_with(LAST_RESORT)) {
            files::write(&folder.path().join(path), text.as_bytes())?;
        }
        Ok(Self(folder))
    }

    /// Lets clang find a header by its name, after all others.
    pub fn add_last_resort(&self, header: &Path) -> Result<()> {
        let link = self.0.path().join(LAST_RESORT).join(header.file_name().unwrap_or_default());
        std::os::unix::fs::symlink(header, &link).map_err(|cause| Error::io("create", &link, cause))
    }

    pub fn flags(&self) -> [String; 2] {
        let folder = self.0.path();
        [format!("-I{}", folder.display()), format!("-idirafter{}", folder.join(LAST_RESORT).display())]
    }

    /// Takes the folder's name out of clang's output, which is then the same in every run.
    pub fn unmention(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.0.path().display()), "")
    }
}

/// Clang includes headers that nvcc does not, whose parameters have names such as `N`. So the command line's macros are
/// hidden from them, except those that may configure a header: `NDEBUG`, and each name with an underscore.
fn without_short_macros(text: String, job: &Job) -> String {
    let flags = job.build.iter().flat_map(|build| &build.flags).chain(job.preprocessor_flags);
    let names = flags.filter_map(|flag| flag.strip_prefix("-D")?.split(['=', '(']).next());
    let is_short = |name: &&str| *name != "NDEBUG" && name.chars().all(|it| it.is_ascii_alphanumeric());
    names.filter(is_short).fold(text, |text, name| {
        format!("#pragma push_macro(\"{name}\")\n#undef {name}\n{text}#pragma pop_macro(\"{name}\")\n")
    })
}

/// nvcc's `--use_fast_math` replaces these functions with their intrinsics.
fn fast_math() -> String {
    let names = ["sinf", "cosf", "tanf", "sincosf", "logf", "log2f", "log10f", "expf", "exp10f", "powf"];
    let macros = names.map(|name| format!("#define __nv_{name} __nv_fast_{name}\n")).concat();
    format!("#ifdef PTXSHIM_FAST_MATH\n{macros}#endif\n")
}

/// Keeps a header's functions out of the line tables, so that an inlined `atomicAdd` gets the line that calls it. Most
/// back ends do not record in the PTX where code was inlined.
pub fn without_lines(header: String, job: &Job) -> String {
    if !job.line_tables {
        return header;
    }
    let attribute = "__attribute__((nodebug)), apply_to = hasType(functionType)";
    format!("#pragma clang attribute push({attribute})\n{header}\n#pragma clang attribute pop\n")
}

/// Clang writes its relaxed, device-wide builtins as it writes a true `seq_cst` update. These macros move each into a
/// function of its own, whose name tells them apart until it is inlined.
fn relaxed_atomics() -> String {
    let integers = iproduct!(["add", "sub", "and", "or", "xor", "xchg", "cas", "min", "max"], ["i", "l", "ll"]);
    let unsigned = iproduct!(["min", "max"], ["ui", "ul", "ull"]);
    let others = [("add", "f"), ("add", "d"), ("inc", "ui"), ("dec", "ui"), ("cas", "us")];
    let wrap = |(operation, suffix)| {
        let (builtin, wrapper) =
            (format!("__nvvm_atom_{operation}_gen_{suffix}"), format!("{RELAXED_MARK}{operation}_{suffix}"));
        format!(
            "template <class... __T> static __attribute__((device, always_inline)) auto {wrapper}(__T... __a) -> decltype({builtin}(__a...)) {{ return {builtin}(__a...); }}\n\
             #define {builtin} {wrapper}\n"
        )
    };
    integers.chain(unsigned).chain(others).map(wrap).collect()
}

/// Clang compiles its scoped minimum and maximum of unsigned words to the signed instruction, and the IR keeps no trace
/// of the sign.
fn unsigned_atomics() -> String {
    let words = [("ui", "int", 32, 'r'), ("ul", "long", 64, 'l'), ("ull", "long long", 64, 'l')];
    let replace = |(scope, operation, (suffix, ty, bits, register))| {
        let name = format!("atom_{scope}_{operation}_gen_{suffix}");
        format!(
            r#"static inline __attribute__((device, always_inline))
unsigned {ty} __ptxshim_{name}(volatile unsigned {ty} *__at, unsigned {ty} __value) {{
  unsigned {ty} __old;
  asm volatile("atom.{scope}.{operation}.u{bits} %0, [%1], %2;" : "={register}"(__old) : "l"(__at), "{register}"(__value) : "memory");
  return __old;
}}
#define __nvvm_{name} __ptxshim_{name}
"#
        )
    };
    iproduct!(["cta", "sys"], ["min", "max"], words).map(replace).collect()
}
