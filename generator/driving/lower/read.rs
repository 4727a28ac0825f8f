//! Gets the user's module and libraries into the front-end LLVM, with the meaning that their dialect gives them. What
//! that LLVM cannot read is read by another, and downgraded or upgraded.

use super::codes::{self, Code};
use super::{Lowering, Trace, backport, libraries, meaning, warnings};
use crate::base::error::{Error, Result};
use crate::base::finding::{Outcome, Place};
use crate::driving::measure::version_after;
use crate::driving::worker::{Failure, Obstacle, RemoteModule};
use crate::languages::ir::{self, bitcode};
use crate::languages::ptx;
use crate::rewriting::dialect;
use crate::rewriting::downgrade;
use crate::shims::spec::Tool;

pub struct Read {
    pub module: RemoteModule,
    /// The module as the newer LLVM has it, if it was downgraded. Validation against that covers the downgrade too.
    pub original: Option<RemoteModule>,
    /// Whether the module asks for full debugging, and not only for line tables.
    pub is_debug_build: bool,
}

pub fn read(lowering: &Lowering, trace: &mut Trace) -> Result<Read> {
    let Lowering { job, context, .. } = lowering;
    if ptx::is_module(job.source) {
        let message = "it is PTX, which is what ptxshim writes; give it the LLVM IR that this was compiled from";
        return Err(trace.refusal(codes::UNREADABLE_IR, Place::default(), message.to_owned()));
    }
    let before = trace.findings.clone();
    let refusal = match natively(lowering, trace, job.source) {
        Ok(read) => return Ok(read),
        Err(error) => error,
    };
    let may_be_version_mismatch =
        [codes::UNREADABLE_IR, codes::INVALID_IR, codes::UNLINKABLE_LIBRARY].map(|code| code.name);
    if !trace.refusals().any(|finding| may_be_version_mismatch.contains(&&*finding.code)) {
        return Err(refusal);
    }
    let mut outcome = Err(refusal);
    for (reader, major) in lowering.references()?.readers(context.llvm.major, writer(lowering))? {
        trace.findings = before.clone();
        trace.provisional.clear();
        trace.notes.clear();
        outcome = if major < context.llvm.major {
            upgraded(lowering, trace, &reader, major)
        } else {
            match gather(lowering, trace, &reader, major, job.source) {
                Ok(newer) => return downgraded(lowering, trace, &reader, newer),
                Err(error) => Err(error),
            }
        };
        if !outcome.as_ref().is_err_and(Error::is_refusal) {
            break;
        }
    }
    outcome
}

/// The version of the LLVM that wrote the module, if it says.
fn writer(lowering: &Lowering) -> Option<u64> {
    bitcode::producer(lowering.job.source).or_else(|| {
        let text = String::from_utf8_lossy(lowering.job.source);
        let strings = ir::lex(&text).filter(|token| token.text.contains(" version "));
        let identities = Vec::from_iter(strings.map(|token| token.text.to_owned()));
        let lock = lowering.toolbox.lock();
        let of_host = libraries::authors(lowering, &identities).into_iter().find_map(|tool| lock.tools.get(&tool.id()));
        let of_host = of_host.and_then(|facts| Some(facts.llvm.as_ref()?.version.major));
        of_host.or_else(|| identities.iter().filter_map(|it| Some(version_after(it, "clang version ")?.major)).max())
    })
}

/// Converts old text to bitcode with the LLVM that wrote it. LLVM reads all older bitcode, but not all older text.
fn upgraded(lowering: &Lowering, trace: &mut Trace, writer: &Tool, major: u64) -> Result<Read> {
    let bitcode = lowering.parse(trace, writer, major, &dialect::hide_relaxed(lowering.job.source))?.bitcode()?;
    natively(lowering, trace, &bitcode)
}

/// Reads the module with the front-end LLVM itself.
fn natively(lowering: &Lowering, trace: &mut Trace, source: &[u8]) -> Result<Read> {
    let (front, major) = (&lowering.context.toolchain.front, lowering.context.llvm.major);
    let Read { mut module, is_debug_build, .. } = gather(lowering, trace, front, major, source)?;
    let declared = module.undefined()?;
    for name in declared.iter().filter(|name| downgrade::has_older_spelling(name)) {
        if module.declaration(name)?.is_some_and(|declaration| !declaration.is_known) {
            return Err(too_new(trace, major, format!("it has no `{name}`")));
        }
    }
    if let Some(translation) = meaning::translation(lowering, trace, &mut module, front)? {
        let text = translation.apply(&module.text()?);
        drop(module);
        module = lowering.parse(trace, front, major, text.as_bytes())?;
    }
    lowering.verify(trace, front, &mut module)?;
    Ok(Read { module, original: None, is_debug_build })
}

fn downgraded(lowering: &Lowering, trace: &mut Trace, reader: &Tool, newer: Read) -> Result<Read> {
    let Read { module: mut newer, is_debug_build, .. } = newer;
    let (front, name) = (&lowering.context.toolchain.front, lowering.job.name);
    let translation = meaning::translation(lowering, trace, &mut newer, front)?;
    let translate = |text: String| translation.map(|it| it.apply(&text)).unwrap_or(text);
    let module = lowering.adopt(trace, front, &mut newer, translate)?;
    if let Some(translation) = meaning::translation(lowering, trace, &mut newer, reader)? {
        let text = translation.apply(&newer.text()?);
        newer = lowering.llvm(reader)?.load(name, text.as_bytes(), lowering.context.target.into())?;
    }
    Ok(Read { module, original: Some(newer), is_debug_build })
}

/// Reads the module in one LLVM, restates it, and links in the libraries that come with it.
fn gather(lowering: &Lowering, trace: &mut Trace, tool: &Tool, major: u64, source: &[u8]) -> Result<Read> {
    let job = lowering.job;
    // An older LLVM may read such bitcode without a word, and take a new flag for another.
    if let Some(producer) = bitcode::producer(source).filter(|producer| *producer > major) {
        return Err(too_new(trace, major, format!("it is bitcode of LLVM {producer}")));
    }
    let source = dialect::hide_relaxed(source);
    let mut module = lowering.parse(trace, tool, major, &source)?;
    let triple = module.triple()?;
    if !triple.starts_with("nvptx64") {
        let message = format!("its target triple is `{triple}`, and only nvptx64 modules can be lowered");
        return Err(trace.refusal(codes::WRONG_TRIPLE, Place::default(), message));
    }
    let provenance = module.provenance()?;
    if job.is_checking && *tool == lowering.context.toolchain.front && !provenance.is_compiled() {
        warnings::of_upgrades(trace, &mut module, &source)?;
    }
    if let Some(text) =
        module.restate(&source, meaning::dialect(lowering, trace, &provenance), lowering.context.target.sm)?
    {
        drop(module);
        module = lowering.parse(trace, tool, major, text.as_bytes())?;
    }
    libraries::link_users(lowering, trace, &mut module, major, &provenance)?;
    Ok(Read { module, original: None, is_debug_build: provenance.asks_for_debugging() })
}

fn too_new(trace: &mut Trace, major: u64, cause: String) -> Error {
    let way_out = "with a newer LLVM in the matrix, and installed, it is downgraded";
    trace.refusal(
        codes::UNREADABLE_IR,
        Place::default(),
        format!("LLVM {major} cannot read the module, since {cause}; {way_out}"),
    )
}

impl Lowering<'_> {
    /// Loads and verifies bitcode that one of the toolchain's LLVMs wrote.
    pub fn load(&self, trace: &mut Trace, tool: &Tool, source: &[u8]) -> Result<RemoteModule> {
        let mut module =
            self.llvm(tool)?.load(self.job.name, source, self.context.target.into()).map_err(|failure| {
                rejection(trace, codes::COMPILER_FAILURE, failure, |complaint| {
                    let message = format!("LLVM {} cannot read back what its optimiser wrote", self.major_of(tool));
                    (Place::default(), format!("{message}; try another `--passes`, or another LLVM\n{complaint}"))
                })
            })?;
        self.verify(trace, tool, &mut module).map(|()| module)
    }

    /// Moves the optimised module to the back end of a split toolchain.
    pub fn hand_over(&self, trace: &mut Trace, mut module: RemoteModule) -> Result<RemoteModule> {
        let backend = &self.context.toolchain.backend;
        match self.context.backend.major < self.context.llvm.major {
            true => self.adopt(trace, backend, &mut module, |text| text),
            false => self.load(trace, backend, &module.bitcode()?),
        }
    }

    fn adopt(
        &self,
        trace: &mut Trace,
        older: &Tool,
        newer: &mut RemoteModule,
        edit: impl Fn(String) -> String,
    ) -> Result<RemoteModule> {
        let major = self.major_of(older);
        let mut adopted =
            self.llvm(older)?.adopt(self.job.name, newer, edit).map_err(|Obstacle { place, failure }| {
                rejection(trace, codes::UNREADABLE_IR, failure, |why| {
                    (place, format!("the module cannot be downgraded to LLVM {major}: {why}"))
                })
            })?;
        self.verify(trace, older, &mut adopted.module)?;
        let message = format!("the module is too new for LLVM {major}, and is downgraded");
        trace.found(codes::DOWNGRADED, Outcome::Warning, Place::default(), message);
        trace.downgraded.extend(adopted.constructs);
        Ok(adopted.module)
    }

    /// The major version of `tool`, which is the toolchain's front end or back end.
    fn major_of(&self, tool: &Tool) -> u64 {
        if *tool == self.context.toolchain.front { self.context.llvm.major } else { self.context.backend.major }
    }

    fn parse(&self, trace: &mut Trace, tool: &Tool, major: u64, source: &[u8]) -> Result<RemoteModule> {
        let name = self.job.name;
        self.llvm(tool)?.load(name, source, self.context.target.into()).map_err(|failure| {
            let text = String::from_utf8_lossy(source);
            let function = failure.position_in(name).and_then(|(line, _)| ir::function_at_line(&text, line));
            let cause = "it is damaged, or too new for that version; correct it, or install a newer LLVM of the matrix";
            rejection(trace, codes::UNREADABLE_IR, failure, |complaint| {
                let place = function.map_or_else(Place::default, |name| Place::function(&name));
                (place, format!("LLVM {major} cannot read the module, since {cause}\n{complaint}"))
            })
        })
    }

    fn verify(&self, trace: &mut Trace, tool: &Tool, module: &mut RemoteModule) -> Result<()> {
        if module.verify().is_ok() {
            return Ok(());
        }
        backport::hide_invalid(self, trace, module, tool)?;
        module.verify().map_err(|failure| {
            rejection(trace, codes::INVALID_IR, failure, |complaint| {
                (Place::default(), format!("LLVM {} finds it invalid: {complaint}", self.major_of(tool)))
            })
        })
    }
}

/// Turns LLVM's failure into a refusal, unless no worker could be started. `explain` gets LLVM's complaint.
fn rejection(trace: &mut Trace, code: Code, failure: Failure, explain: impl FnOnce(&str) -> (Place, String)) -> Error {
    if let Failure::Unavailable(error) = failure {
        return error;
    }
    let (place, message) = explain(&failure.to_string());
    trace.refusal(code, place, message)
}
