//! The calls, each of which is one call of the library. Their answers are the command line's JSON reports.

use super::frame::{Blobs, Message};
use super::launch::{self, LaunchCall};
use crate::api::{Comparison, LowerError, Options, Request, Session};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::commands::report;
use crate::driving::lower::{BackEnd, Contraction, Emit, Input};
use crate::languages::{PtxVersion, Sm};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::json;
use std::path::PathBuf;

pub struct Service {
    pub session: Session,
    /// The toolchain of a call that names none, or why there is no such toolchain.
    pub default_toolchain: Result<String>,
    /// Parses the command line's options for modules.
    pub read_options: fn(&[String]) -> Result<Options>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Call {
    Lower { module: Module, sm: Sm, how: How, emit: String, back_end: Option<BackEndCall>, ptxas_flags: Vec<String> },
    Check { modules: Vec<Module>, toolchains: Vec<String>, targets: Vec<Sm>, how: How },
    Validate { module: Module, ptx: Module, how: How, fuses: bool },
    Launch { module: Module, sm: Sm, how: How, launch: LaunchCall },
    Identity { how: How },
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Module {
    File(PathBuf),
    Blob { name: String, index: usize },
}

/// How a module is compiled.
#[derive(Deserialize)]
struct How {
    toolchain: Option<String>,
    options: Vec<String>,
    link: Vec<Module>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BackEndCall {
    ptx: Option<PtxVersion>,
    #[serde(default)]
    fuses: bool,
    #[serde(default)]
    llvm_options: Vec<String>,
}

impl From<BackEndCall> for BackEnd {
    fn from(BackEndCall { ptx, fuses, llvm_options }: BackEndCall) -> Self {
        let contraction = if fuses { Contraction::Fast } else { Contraction::Marked };
        Self { ptx, contraction, llvm_options, ..Self::default() }
    }
}

impl Module {
    fn read(self, blobs: &mut Blobs) -> Result<Input> {
        match self {
            Self::File(path) => Input::read(&path),
            Self::Blob { name, index } => Ok(Input::new(name, blobs.take(index)?)),
        }
    }
}

impl Service {
    pub(super) fn answer(&self, Message { body, mut blobs }: Message) -> Result<Message> {
        let (session, blobs) = (&self.session, &mut blobs);
        match serde_json::from_value(body).map_err(|cause| Error::new(cause.to_string()))? {
            Call::Lower { module, sm, how, emit, back_end, ptxas_flags } => {
                let emit = Emit::from_str(&emit, false).map_err(|why| Error::new(format!("`emit`: {why}")))?;
                let back_end = back_end.map(BackEnd::from);
                let request = Request { emit, back_end, ptxas_flags, ..self.request(sm, how, blobs)? };
                session.lower(&module.read(blobs)?, &request).map_or_else(refusal, |lowered| {
                    let body = report::lower::json(Some(&lowered), &lowered.report, false);
                    Ok(Message { body, blobs: Blobs(vec![lowered.output, lowered.ptx.into_bytes()]) })
                })
            }
            Call::Check { modules, toolchains, targets, how } => {
                let modules: Vec<Input> = modules.into_iter().map(|it| it.read(blobs)).collect::<Result<_>>()?;
                let toolchains = Vec::from_iter(toolchains.iter().map(String::as_str));
                let checked = session.check(&modules, &toolchains, &targets, &self.options(how, blobs)?)?;
                Ok(report::check::json(&checked).into())
            }
            Call::Validate { module, ptx, how, fuses } => {
                let (toolchain, options) = (self.toolchain(&how)?, self.options(how, blobs)?);
                let comparison = Comparison { toolchain, allows_contraction: fuses, options };
                let validated = session.validate(&module.read(blobs)?, &ptx.read(blobs)?, &comparison)?;
                Ok(report::validate::json(&validated).into())
            }
            Call::Launch { module, sm, how, launch } => {
                let (request, launch) = (self.request(sm, how, blobs)?, launch.read(blobs)?);
                let launched = session.launch(&module.read(blobs)?, &request, &launch);
                launched.map_or_else(refusal, |launched| Ok(launch::answer(&launched)))
            }
            Call::Identity { how } => {
                let tools = session.identity(&self.toolchain(&how)?)?;
                let words = how.options.clone();
                let Options { link, validation_depth, validate_machine_code, .. } = self.options(how, blobs)?;
                let libraries = Vec::from_iter(link.iter().map(|library| &library.source));
                let identity = Digest::of(&(tools, words, libraries, validation_depth, validate_machine_code));
                Ok(json!({ "identity": identity.hex() }).into())
            }
        }
    }

    fn toolchain(&self, how: &How) -> Result<String> {
        how.toolchain.clone().map_or_else(|| self.default_toolchain.clone(), Ok)
    }

    fn options(&self, how: How, blobs: &mut Blobs) -> Result<Options> {
        let mut options = (self.read_options)(&how.options)?;
        for library in how.link {
            match library {
                Module::File(path) => options.link.extend(Input::read_library(&path)?),
                blob => options.link.push(blob.read(blobs)?),
            }
        }
        Ok(options)
    }

    fn request(&self, sm: Sm, how: How, blobs: &mut Blobs) -> Result<Request> {
        let request = Request::new(self.toolchain(&how)?, sm);
        Ok(Request { options: self.options(how, blobs)?, ..request })
    }
}

/// A refusal is answered with its report, and the reasons as `refusal`. Any other failure is an error.
fn refusal(error: LowerError) -> Result<Message> {
    match error {
        LowerError::Refused(refusal) => {
            let mut body = report::lower::json(None, &refusal.report, false);
            body["refusal"] = refusal.message.into();
            Ok(body.into())
        }
        LowerError::UnsupportedTarget(error) | LowerError::Failed(error) => Err(error),
    }
}
