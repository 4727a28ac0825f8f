//! CUDA files, with the flags that their project compiles them with.

use crate::base::error::Result;
use crate::driving::hosts;
use crate::driving::lower::Input;
use crate::languages::Sm;

impl Input {
    /// Whether this is CUDA C++, by its extension or by the command that compiles it.
    pub fn is_cuda(&self) -> bool {
        hosts::is_cuda(self)
    }

    /// Has the file compiled as CUDA C++, with these flags for clang after those that it has. It is an error if one
    /// cannot be honoured.
    pub fn with_clang_flags(mut self, flags: &[String]) -> Result<Self> {
        hosts::add_clang_flags(self.build.get_or_insert_default(), flags).map(|()| self)
    }

    /// The GPUs that the file's flags name.
    pub fn targets(&self) -> &[Sm] {
        self.build.as_ref().map_or(&[], |build| &build.targets)
    }
}
