//! Reads `llc`'s command line, which follows LLVM's rules: a flag has one dash or two, and its value follows `=` or is
//! the next argument.

#[cfg(test)]
mod tests;

use crate::base::error::{Error, Result};
use crate::driving::lower::{BackEnd, Contraction};
use crate::languages::{PtxVersion, Sm};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The path that stands for standard input or output.
pub const STANDARD_STREAM: &str = "-";

#[derive(Debug, PartialEq)]
pub enum Call {
    Version,
    Compile(Compilation),
}

#[derive(Debug, PartialEq)]
pub struct Compilation {
    pub input: PathBuf,
    pub output: PathBuf,
    pub sm: Sm,
    pub back_end: BackEnd,
}

/// The flags that have been read so far.
#[derive(Default)]
struct Flags {
    output: Option<PathBuf>,
    sm: Option<Sm>,
    /// The GPUs that `-mattr` names as features. rustc lists those that its `-mcpu` implies.
    implied: Vec<Sm>,
    back_end: BackEnd,
}

/// LLVM's own switches that the PTX is validated under like any other, and that are handed on.
const SWITCHES: [&str; 2] = ["nvptx-short-ptr", "nvptx-mad-wide-opt"];

const FLAGS_WITH_VALUES: [&str; 10] =
    ["o", "O", "mtriple", "march", "mcpu", "mattr", "filetype", "fp-contract", "nvptx-fma-level", "nvvm-reflect-add"];

pub fn parse(arguments: &[OsString]) -> Result<Call> {
    let (mut flags, mut inputs, mut arguments) = (Flags::default(), Vec::new(), arguments.iter());
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        let flag = text.strip_prefix("--").or_else(|| text.strip_prefix('-')).filter(|flag| !flag.is_empty());
        let Some(flag) = flag else {
            inputs.push(PathBuf::from(argument));
            continue;
        };
        let refusal = |flag: &str, why: &str| Error::new(format!("cannot honour `{flag}`: {why}"));
        let (name, value) = match (flag.split_once('='), flag.strip_prefix('O')) {
            (Some((name, value)), _) => (name, Some(value)),
            (None, Some(level)) => ("O", Some(level)),
            (None, None) => (flag, None),
        };
        match (name, value) {
            ("version", None) => return Ok(Call::Version),
            (_, None | Some("0" | "1" | "true" | "false")) if SWITCHES.contains(&name) => {
                flags.back_end.llvm_options.push(format!("-{flag}"));
            }
            _ if !FLAGS_WITH_VALUES.contains(&name) => {
                return Err(refusal(&text, "`ptxshim llc --help` lists the flags that are understood"));
            }
            (_, Some(value)) => flags.set(name, value.into()).map_err(|why| refusal(&text, &why))?,
            (_, None) => {
                let value = arguments.next().ok_or_else(|| refusal(&text, "it needs a value"))?;
                let both = format!("{text} {}", value.display());
                flags.set(name, value.clone()).map_err(|why| refusal(&both, &why))?;
            }
        }
    }
    flags.finish(inputs).map(Call::Compile)
}

impl Flags {
    fn set(&mut self, name: &str, value: OsString) -> Result<(), String> {
        let back_end = &mut self.back_end;
        match (name, &*value.to_string_lossy()) {
            ("o", _) => self.output = Some(value.clone().into()),
            ("O", level @ ("0" | "1" | "2" | "3")) => back_end.level = level.parse().expect("a digit"),
            ("O", _) => return Err("the levels are 0 to 3".into()),
            ("march", "nvptx64") | ("filetype", "asm") => {}
            ("mtriple", triple) if triple.split('-').next() == Some("nvptx64") && !triple.ends_with("nvcl") => {}
            ("march" | "mtriple", _) => return Err("the only target is nvptx64-nvidia-cuda".into()),
            ("filetype", _) => return Err("the output is PTX, which is `-filetype=asm`".into()),
            ("mcpu", sm) => self.sm = Some(sm.parse()?),
            ("mattr", features) => return list(features).try_for_each(|feature| self.enable(feature)),
            ("fp-contract", "fast") => back_end.contraction = Contraction::Fast,
            ("fp-contract", "on") => back_end.contraction = Contraction::Marked,
            ("fp-contract", _) => return Err("it must be `fast` or `on`, since `llvm.fmuladd` is always fused".into()),
            ("nvptx-fma-level", level @ ("0" | "1" | "2")) => back_end.llvm_options.push(format!("-{name}={level}")),
            ("nvptx-fma-level", _) => return Err("the levels are 0 to 2".into()),
            ("nvvm-reflect-add", answers) => {
                for answer in list(answers) {
                    let number = |(question, number): (&str, &str)| Some((question.to_owned(), number.parse().ok()?));
                    back_end.reflection.push(answer.split_once('=').and_then(number).ok_or("write it as NAME=NUMBER")?);
                }
            }
            _ => unreachable!("`{name}` is not among the flags with values"),
        }
        Ok(())
    }

    /// Applies one entry of `-mattr`. As in LLVM, the newest PTX version that is named holds.
    fn enable(&mut self, feature: &str) -> Result<(), String> {
        let name = feature.strip_prefix('+').unwrap_or(feature);
        match PtxVersion::from_feature(name) {
            Some(version) => self.back_end.ptx = self.back_end.ptx.max(Some(version)),
            None if name.starts_with("sm_") => self.implied.push(name.parse()?),
            None => return Err(format!("`{feature}` is no PTX version, such as `+ptx78`")),
        }
        Ok(())
    }

    fn finish(self, inputs: Vec<PathBuf>) -> Result<Compilation> {
        let sm = self.sm.ok_or_else(|| Error::new("name the GPU, as in `-mcpu=sm_80`"))?;
        if let Some(later) = self.implied.iter().find(|implied| !sm.includes(**implied)) {
            return Err(Error::new(format!("cannot honour `-mattr=+{later}` with `-mcpu={sm}`; name one GPU")));
        }
        let input = match &inputs[..] {
            [] => PathBuf::from(STANDARD_STREAM),
            [input] => input.clone(),
            [_, second, ..] => return Err(Error::new(format!("`{}` is a second input; give one", second.display()))),
        };
        Ok(Compilation {
            output: self.output.unwrap_or_else(|| default_output(&input)),
            input,
            sm,
            back_end: self.back_end,
        })
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').filter(|entry| !entry.is_empty())
}

/// `llc` writes `k.s` for `k.ll` or `k.bc`, and `k.o.s` for `k.o`.
fn default_output(input: &Path) -> PathBuf {
    if input == Path::new(STANDARD_STREAM) {
        return input.to_owned();
    }
    let is_ir = input.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
    let mut name = if is_ir { input.with_extension("") } else { input.to_owned() }.into_os_string();
    name.push(".s");
    name.into()
}
