//! Runs Julia, with nothing but its standard library: to compile scripts for the device, and to ask it about types.

use crate::base::embedded;
use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::base::{files, interrupt, process};
use crate::driving::toolchain::{Toolbox, locate};
use crate::languages::ir::Type;
use crate::shims::spec::Tool;
use crate::shims::spec::layout::Extent;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// How the complaint starts if Julia itself fails, and not the script.
pub const STOPPED: &str = "Julia stopped";

/// The folder of the Julia driver's source, relative to `templates/`.
const DRIVER_FOLDER: &str = "julia/driver/";

/// From this many scripts, specialising Julia's compiler for the device takes less time than it saves.
const SCRIPTS_WORTH_COMPILING: usize = 200;

pub struct Runner {
    pub path: PathBuf,
    /// The time limit for Julia's start, and again for each script.
    pub supervision: Supervision,
}

pub struct Script<'a> {
    /// The script's path, relative to which it includes other files.
    pub name: &'a str,
    pub source: &'a [u8],
}

impl Runner {
    pub fn at(prefix: &Path, supervision: Supervision) -> Result<Self> {
        Ok(Self { path: locate::program(prefix, "julia")?, supervision })
    }

    pub fn of(toolbox: &Toolbox, julia: &Tool) -> Result<Self> {
        Self::at(&toolbox.installer.prefix(julia)?, toolbox.supervision())
    }

    /// The command that starts Julia. It interprets the driver rather than compiling it, since nearly all of it runs
    /// once.
    fn command(&self) -> Command {
        let mut command = self.supervision.command(&self.path);
        command.args(["--startup-file=no", "--compiled-modules=no", "--compile=min", "-O0", "-g0", "--color=no"]);
        command.env("JULIA_LOAD_PATH", "@stdlib").env("OPENBLAS_NUM_THREADS", "1").stdin(Stdio::null());
        for inherited in ["JULIA_PROJECT", "JULIA_LLVM_ARGS", "JULIA_NUM_THREADS", "LD_LIBRARY_PATH"] {
            command.env_remove(inherited);
        }
        command
    }

    fn run(&self, command: &mut Command) -> Result<Output> {
        command.output().map_err(|cause| Error::io("run", &self.path, cause))
    }

    /// Runs Julia code, and returns what it prints.
    pub fn evaluate(&self, code: &str) -> Result<String> {
        let output = self.run(self.command().args(["-e", code]))?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::io("run", &self.path, error_message(&output))),
        }
    }

    /// Asks Julia for each type's layout. A struct is written as a tuple, which Julia lays out alike.
    pub fn layouts(&self, types: &[Type]) -> Result<Vec<Extent>> {
        let ask = |ty: &Type| {
            let fields = ty.fields().len();
            let numbers =
                format!("sizeof(T), Base.datatype_alignment(T), (Int(fieldoffset(T, i)) for i in 1:{fields})...");
            format!("let T = {}; println(join(({numbers}), ' ')) end", type_name(ty))
        };
        let printed = self.evaluate(&itertools::join(types.iter().map(ask), "\n"))?;
        let read = |line: &str| {
            Extent::from_numbers(&line.split(' ').map(|word| word.parse().ok()).collect::<Option<Vec<_>>>()?)
        };
        let extents =
            printed.lines().map(read).collect::<Option<Vec<_>>>().filter(|extents| extents.len() == types.len());
        extents.ok_or_else(|| Error::io("understand", &self.path, printed.trim()))
    }

    /// Compiles each script's exported functions as kernels, given the text of PTXShims.jl. A script gives LLVM IR
    /// for every target at once, or Julia's complaint. Julia is started again only if a script kills it.
    pub fn compile(&self, shims: &str, scripts: &[Script], line_tables: bool) -> Result<Vec<Result<String, String>>> {
        let mut compiled = Vec::new();
        while compiled.len() < scripts.len() {
            let pending = &scripts[compiled.len()..];
            let folder = driver_folder(shims, pending)?;
            let (driver, seconds) = (folder.path().join("main.jl"), self.supervision.timeout.as_secs().to_string());
            let mut command = self.command();
            command.args((pending.len() >= SCRIPTS_WORTH_COMPILING).then_some("--compile=yes"));
            command.args(line_tables.then_some("-g1"));
            let output = self.run(command.arg(driver).arg(seconds).args(pending.iter().map(|script| script.name)))?;
            let answers: Vec<_> = (1..=pending.len()).map_while(|number| answer(folder.path(), number)).collect();
            let blamed = if answers.is_empty() { pending.len() } else { usize::from(answers.len() < pending.len()) };
            compiled.extend(answers);
            compiled.extend(std::iter::repeat_n(Err(format!("{STOPPED}: {}", error_message(&output))), blamed));
        }
        Ok(compiled)
    }
}

fn driver_folder(shims: &str, scripts: &[Script]) -> Result<tempfile::TempDir> {
    let folder = interrupt::scratch_folder()?;
    let driver = embedded::TEMPLATES.iter().filter_map(|(path, text)| Some((path.strip_prefix(DRIVER_FOLDER)?, *text)));
    for (name, text) in driver.chain([("PTXShims.jl", shims)]) {
        files::write(&folder.path().join(name), text.as_bytes())?;
    }
    for (number, script) in (1..).zip(scripts) {
        files::write(&folder.path().join(format!("{number}.jl")), script.source)?;
    }
    Ok(folder)
}

fn answer(folder: &Path, number: usize) -> Option<Result<String, String>> {
    let read = |extension: &str| std::fs::read_to_string(folder.join(format!("{number}.{extension}"))).ok();
    // The module must be the same in every run, for its check to be recalled.
    let ir = read("ll").map(|ir| ir.replace(&*folder.to_string_lossy(), "."));
    ir.map(Ok).or_else(|| read("error").map(Err))
}

/// Julia's error message, without the stack trace.
fn error_message(output: &Output) -> String {
    if let Some(why) = process::interruption(output.status) {
        return format!("it {why}");
    }
    let printed = String::from_utf8_lossy(&output.stderr);
    let message = printed.trim().lines().take_while(|line| *line != "Stacktrace:").take(8);
    format!("{} ({})", itertools::join(message, "\n"), output.status)
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Int(bits) => format!("Int{bits}"),
        &Type::HALF => "Float16".into(),
        &Type::FLOAT => "Float32".into(),
        &Type::DOUBLE => "Float64".into(),
        Type::Array(length, element) => format!("NTuple{{{length},{}}}", type_name(element)),
        Type::Struct(body) => format!("Tuple{{{}}}", itertools::join(body.fields.iter().map(type_name), ",")),
        // `parse_type` leaves no other type than a pointer.
        _ => "Ptr{Cvoid}".into(),
    }
}
