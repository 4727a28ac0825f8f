//! Reads the CUDA files of a `compile_commands.json`.

use super::{Translation, clang, from_here, nvcc, words};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::driving::lower::{Build, Input};
use itertools::Itertools;
use serde::Deserialize;
use std::path::{Path, PathBuf};

const FILE_NAME: &str = "compile_commands.json";

/// The CUDA files of a build, with the commands that compile them.
pub struct CompileCommands {
    path: PathBuf,
    commands: Vec<Command>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

struct Command {
    folder: PathBuf,
    file: PathBuf,
    words: Vec<String>,
}

impl CompileCommands {
    /// Reads a `compile_commands.json`, or the one in a build folder.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_file() { path.to_owned() } else { path.join(FILE_NAME) };
        if !path.exists() {
            let advice =
                "there is none; configure with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`, or build under Bear";
            return Err(Error::io("read", &path, advice));
        }
        let text = files::read_module(&path)?;
        let entries: Vec<Entry> = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
            .map_err(|cause| Error::io("read", &path, cause))?;
        let mut commands = Vec::new();
        for Entry { directory, file, command, arguments } in entries {
            let words = match (arguments, command) {
                (Some(words), _) => Ok(words),
                (None, Some(command)) => words::split(&command),
                (None, None) => Err("it has neither `arguments` nor `command`".to_owned()),
            };
            let words =
                words.map_err(|why| Error::io("read", &path, format!("in the entry of {}, {why}", file.display())))?;
            let folder = path.with_file_name("").join(directory);
            if compiles_cuda(&file, &words) {
                commands.push(Command { file: from_here(&folder.join(file)), folder, words });
            }
        }
        Ok(Self { path, commands })
    }

    /// Every CUDA file, once for each way in which it is compiled.
    pub fn inputs(&self) -> Result<Vec<Input>> {
        match self.commands.is_empty() {
            true => Err(Error::new(format!("{} compiles no CUDA file", self.path.display()))),
            false => self.translate(self.commands.iter()),
        }
    }

    /// One file, once for each way in which it is compiled. The list is empty if the build does not have it as CUDA.
    pub fn inputs_of(&self, file: &Path) -> Result<Vec<Input>> {
        self.translate(self.commands.iter().filter(|command| files::is_same(&command.file, file)))
    }

    /// The path of the `compile_commands.json`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn translate<'a>(&self, commands: impl Iterator<Item = &'a Command>) -> Result<Vec<Input>> {
        let translate = |command: &'a Command| {
            let (file, path) = (command.file.display(), self.path.display());
            let build =
                command.build().map_err(|why| Error::new(format!("in {path}, the command for {file}: {why}")))?;
            Ok((&command.file, build))
        };
        let read = |(file, build): (&PathBuf, Build)| {
            let source = std::fs::read(file).map_err(|cause| Error::io("read", file, cause))?;
            Ok(Input { build: Some(build), ..Input::new(file.display().to_string(), source) })
        };
        commands.map(translate).collect::<Result<Vec<_>>>()?.into_iter().unique().map(read).collect()
    }
}

/// Bear also records the runs of the host's preprocessor that nvcc starts, which name the same file.
fn compiles_cuda(file: &Path, words: &[String]) -> bool {
    let separate = words.iter().tuple_windows().filter(|(flag, _)| *flag == "-x" || *flag == "--x").map(|it| &**it.1);
    let joined = words.iter().filter_map(|word| Some(word.strip_prefix("-x")?.trim_start_matches('=')));
    match separate.chain(joined).filter(|language| !language.is_empty()).last() {
        _ if words.iter().any(|word| word == "-E" || word == "-cc1") => false,
        Some(language) => ["cu", "cuda"].contains(&language),
        None => file.extension().is_some_and(|extension| extension == "cu"),
    }
}

impl Command {
    fn build(&self) -> Result<Build, String> {
        let is =
            |word: &str, name: &str| Path::new(word).file_name().is_some_and(|it| it.to_string_lossy().contains(name));
        // A launcher such as ccache may come before the compiler.
        let mut programs = self.words.iter().take_while(|word| !word.starts_with('-'));
        let position = programs.position(|word| is(word, "nvcc") || is(word, "clang"));
        let position = position.ok_or("its compiler is neither nvcc nor clang")?;
        let (compiler, mut build) = (&self.words[position], Build::default());
        let words = words::with_response_files(self.words[position + 1..].to_vec(), &self.folder)?;
        let translation = &mut Translation { build: &mut build, folder: &self.folder };
        if is(compiler, "nvcc") {
            nvcc::read(translation, words)?;
            self.toolkit_of(compiler).iter().for_each(|root| translation.toolkit(root));
        } else {
            clang::read(translation, words)?;
        }
        // The project's compiler finds the libraries of this machine, which clang's own system root lacks.
        let multiarch = format!("/usr/include/{}-linux-gnu", std::env::consts::ARCH);
        for folder in ["/usr/local/include", &multiarch, "/usr/include"] {
            translation.path_flag("-idirafter", Path::new(folder));
        }
        Ok(build)
    }

    /// The folder above nvcc's, if that nvcc is on this machine.
    fn toolkit_of(&self, nvcc: &str) -> Option<PathBuf> {
        let program = match nvcc.contains('/') {
            true => self.folder.join(nvcc),
            false => {
                std::env::split_paths(&std::env::var_os("PATH")?).map(|it| it.join(nvcc)).find(|it| it.is_file())?
            }
        };
        Some(program.canonicalize().ok()?.parent()?.parent()?.to_owned())
    }
}
