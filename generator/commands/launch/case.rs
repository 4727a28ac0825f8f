//! A launch with its files read, and with what is expected of it.

use super::comparison::Tolerance;
use super::syntax::Reader;
use crate::api::{Argument, Buffer, Launch, Options};
use crate::base::error::{Error, Result};
use crate::driving::lower::Input;
use crate::languages::Sm;
use crate::shims::spec::ListedLaunch;
use std::path::{Path, PathBuf};

pub struct Case {
    pub name: String,
    pub module: Input,
    pub options: Options,
    pub launch: Launch,
    pub toolchains: Vec<String>,
    pub targets: Vec<Sm>,
    pub expected: Vec<(String, Buffer)>,
    pub tolerance: Option<Tolerance>,
    pub may_differ: Vec<String>,
    /// The files that the case reads.
    pub files: Vec<PathBuf>,
}

impl Case {
    /// Reads the files of a launch, whose paths start from `folder`. Its own options are added to `options`.
    pub fn read(listed: &ListedLaunch, folder: &Path, mut options: Options) -> Result<Self> {
        let file = folder.join(&listed.file);
        let module = Input::read(&file)?;
        for library in &listed.link {
            options.link.extend(Input::read_library(&folder.join(library))?);
        }
        options.include.extend(listed.include.iter().map(|path| folder.join(path).display().to_string()));
        options.define.extend(listed.define.iter().cloned());

        let mut reader = Reader::new(folder);
        let mut launch = Launch {
            kernel: listed.kernel.clone(),
            grid: listed.grid.map_or([1; 3], |shape| shape.0),
            block: listed.block.map(|shape| shape.0),
            cluster: listed.cluster.map(|shape| shape.0),
            dynamic_shared: listed.shared,
            arguments: listed.arguments.iter().map(|text| reader.argument(text)).collect::<Result<_>>()?,
            max_steps: listed.max_steps.unwrap_or(Launch::MAX_STEPS),
            ..Launch::default()
        };
        for (name, text) in &listed.set {
            launch.variables.push((name.clone(), reader.contents(text)?));
        }
        let (buffers, mut expected) = (launch.buffer_names(), Vec::new());
        for (name, text) in &listed.expect {
            let Argument::Value(contents) = reader.contents(text)? else {
                return Err(Error::new(format!("`{name}` can be expected to hold numbers, but not `{text}`")));
            };
            if !buffers.contains(name) {
                launch.read_variables.push((name.clone(), contents.element()));
            }
            expected.push((name.clone(), contents));
        }
        Ok(Self {
            name: listed.name.clone(),
            module,
            options,
            launch,
            toolchains: listed.toolchains.clone(),
            targets: listed.targets.clone(),
            expected,
            tolerance: Tolerance::new(listed.rtol, listed.atol)?,
            may_differ: listed.may_differ.clone(),
            files: [reader.files, vec![file]].concat(),
        })
    }
}
