use std::fmt;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that stopped ptxshim. Its text is written for the user, and names the cause.
#[derive(Clone)]
pub struct Error {
    message: String,
    is_refusal: bool,
}

impl Error {
    /// Reports a wrong call, a wrong configuration or a missing tool.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: false }
    }

    /// Reports that valid input cannot be compiled correctly for a toolchain and target.
    pub(crate) fn refusal(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: true }
    }

    pub(crate) fn io(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Whether the call was valid, but the code cannot be compiled correctly for that toolchain and target.
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// A build script that returns the error prints it with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
