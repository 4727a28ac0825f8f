//! The one session that all calls share, which keeps its workers warm.

use crate::{c_string, host};
use ptxshim::{BackEnd, Input, Lowered, Matrix, Options, Request, Session, Settings, Sm};
use std::env;
use std::ffi::{CString, c_char, c_uint};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Compiler {
    session: Session,
    toolchain: String,
    options: Options,
    /// The process that opened the session. A fork has none of the session's threads, and opens its own.
    process: u32,
    answers: OnceLock<Answers>,
}

/// The first bytes of C strings that are never freed. In memory this is C's array of `const char *`.
pub type List = Vec<&'static c_char>;

/// What the queries return.
pub struct Answers {
    pub targets: List,
    pub ptx_versions: List,
    pub data_layout: CString,
    pub llvm: [c_uint; 3],
}

impl Compiler {
    /// Opens the session on first use. After a failure, the next call tries again.
    pub fn shared() -> Result<&'static Self> {
        static SHARED: Mutex<Option<&Compiler>> = Mutex::new(None);
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        match *shared {
            Some(compiler) if compiler.process == std::process::id() => Ok(compiler),
            _ => Ok(*shared.insert(Box::leak(Box::new(Self::open()?)))),
        }
    }

    fn open() -> Result<Self> {
        let (matrix, settings) = (Matrix::from_env()?, Settings::from_env(worker()?)?);
        Ok(Self {
            toolchain: matrix.toolchain_from_env()?.to_owned(),
            options: options()?,
            session: host::with_sigpipe_blocked(|| Session::open(matrix, settings))?,
            process: std::process::id(),
            answers: OnceLock::new(),
        })
    }

    pub fn compile(&self, module: &[u8], sm: Sm, back_end: BackEnd) -> Result<Lowered> {
        let mut request = Request::new(&self.toolchain, sm);
        (request.options, request.back_end) = (self.options.clone(), Some(back_end));
        Ok(self.session.lower(&Input::new("the module", module), &request)?)
    }

    pub fn answers(&self) -> Result<&Answers> {
        if let Some(answers) = self.answers.get() {
            return Ok(answers);
        }
        let description = self.session.describe(&self.toolchain)?;
        let (llvm, versions) = (&description.llvm, description.ptx_versions.iter());
        Ok(self.answers.get_or_init(|| Answers {
            targets: list(description.targets.iter().map(Sm::to_string)),
            ptx_versions: list(versions.map(|version| format!("ptx{}{}", version.major, version.minor))),
            data_layout: c_string(&description.data_layout),
            llvm: [llvm.major, llvm.minor, llvm.patch].map(|number| number as c_uint),
        }))
    }
}

fn list(names: impl Iterator<Item = String>) -> List {
    // SAFETY: a C string has at least its NUL, and this one is never freed.
    names.map(|name| unsafe { &*c_string(name).into_raw() }).collect()
}

fn options() -> Result<Options> {
    let mut options = Options::default();
    options.validate_machine_code = match &*env::var_os("PTXSHIM_VALIDATE").unwrap_or_default().to_string_lossy() {
        "" | "sass" => true,
        "ptx" => false,
        other => return Err(format!("PTXSHIM_VALIDATE is `{other}`, and must be `ptx` or `sass`").into()),
    };
    Ok(options)
}

/// The path is made absolute, since the caller may change its folder.
fn worker() -> Result<PathBuf> {
    let path = match env::var_os("PTXSHIM_WORKER").filter(|path| !path.is_empty()) {
        Some(named) => PathBuf::from(named),
        None => {
            host::library_path().ok_or("libnvptx cannot find itself; set PTXSHIM_WORKER")?.with_file_name("ptxshim")
        }
    };
    let way_out = "put the ptxshim program beside libnvptx, or name it in PTXSHIM_WORKER";
    Ok(path.canonicalize().map_err(|cause| format!("cannot find {}: {cause}; {way_out}", path.display()))?)
}
