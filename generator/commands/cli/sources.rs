//! The options that say how a CUDA file is compiled.

use crate::api::CompileCommands;
use crate::base::error::{Error, Result};
use crate::driving::lower::Input;
use indexmap::IndexSet;
use std::path::{Path, PathBuf};

#[derive(Default, clap::Args)]
pub struct Sources {
    /// Compile CUDA files as the compile_commands.json in this folder says
    #[arg(short = 'p', value_name = "BUILD_DIR")]
    pub build: Option<PathBuf>,
    /// More flags for clang, which compiles CUDA files
    #[arg(last = true, value_name = "CLANG_FLAGS")]
    pub flags: Vec<String>,
}

impl Sources {
    /// Reads the files, or with none of them every CUDA file of the build.
    pub fn read<'a>(&self, files: impl IntoIterator<Item = &'a Path>) -> Result<Vec<Input>> {
        let files: IndexSet<&Path> = files.into_iter().collect();
        let commands = self.build.as_deref().map(CompileCommands::read).transpose()?;
        let mut inputs = match &commands {
            Some(commands) if files.is_empty() => commands.inputs()?,
            _ => Vec::new(),
        };
        for file in files {
            let listed = commands.as_ref().map_or(Ok(Vec::new()), |commands| commands.inputs_of(file))?;
            if !listed.is_empty() {
                inputs.extend(listed);
                continue;
            }
            let input = Input::read(file)?;
            if let (Some(commands), true) = (&commands, input.is_cuda()) {
                return Err(Error::new(format!("{} has no command for {}", commands.path().display(), input.name)));
            }
            inputs.push(input);
        }
        if !self.flags.is_empty() && !inputs.iter().any(Input::is_cuda) {
            return Err(Error::new("the words after `--` are flags for clang, but no file is CUDA C++"));
        }
        let with_flags = |input: Input| if input.is_cuda() { input.with_clang_flags(&self.flags) } else { Ok(input) };
        inputs.into_iter().map(with_flags).collect()
    }

    /// Reads one file, which the build must compile in one way.
    pub fn read_one(&self, file: &Path) -> Result<Input> {
        match <[Input; 1]>::try_from(self.read([file])?) {
            Ok([input]) => Ok(input),
            Err(all) => Err(Error::new(format!(
                "the build compiles {} in {} ways; leave out `-p`, and give the flags of one after `--`",
                file.display(),
                all.len()
            ))),
        }
    }
}
