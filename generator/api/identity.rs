//! The key under which a caller may cache what a session lowers.

use super::Session;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::files;
use itertools::Itertools;

impl Session {
    /// A digest of all that a toolchain's output depends on besides the module and the request: ptxshim, the tools, the
    /// matrix and the project's shims and reverts.
    pub(crate) fn identity(&self, toolchain: &str) -> Result<Digest> {
        self.threads.install(|| {
            let (toolbox, project) = (&self.toolbox, self.project());
            let tools = project.matrix.toolchain(toolchain)?.tools();
            let tools: Vec<Digest> = tools.into_iter().map(|tool| toolbox.identity(tool)).try_collect()?;
            let shims = project.shims_folder().map_or(Ok(Vec::new()), |folder| files::tree(&folder))?;
            let own_files = project.matrix_path.iter().chain(&shims);
            let own_files: Vec<Digest> = own_files.map(|path| Digest::of_file(path)).try_collect()?;
            Ok(Digest::of(&(toolbox.own_identity()?, toolchain, tools, own_files)))
        })
    }
}
