//! Gets the user's module and libraries into the front-end LLVM, with the meaning that their dialect gives them. What
//! that LLVM cannot read is read by another, and downgraded or upgraded.

use super::codes::{self, Code};
use super::pipeline::Lowering;
use super::{backport, libraries, meaning, warnings};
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
    /// Where it was downgraded, the module as the newer LLVM has it. Validation against that covers the downgrade too.
    pub original: Option<RemoteModule>,
}

pub fn read(lowering: &Lowering) -> Result<Read> {
    let Lowering { job, context, .. } = lowering;
    if ptx::is_module(job.source) {
        let message = "it is PTX, which is what ptxshim writes; give it the LLVM IR that this was compiled from";
        return Err(lowering.refusal(codes::UNREADABLE_IR, Place::default(), message.to_owned()));
    }
    let before = lowering.trace.borrow().findings.clone();
    let refusal = match natively(lowering, job.source) {
        Ok(module) => return Ok(Read { module, original: None }),
        Err(error) => error,
    };
    let may_be_age = [codes::UNREADABLE_IR, codes::INVALID_IR, codes::UNLINKABLE_LIBRARY].map(|code| code.name);
    if !lowering.trace.borrow().refusals().any(|finding| may_be_age.contains(&&*finding.code)) {
        return Err(refusal);
    }
    let mut outcome = Err(refusal);
    for (reader, major) in lowering.references()?.readers(context.llvm.major, writer(lowering))? {
        lowering.trace.borrow_mut().findings = before.clone();
        lowering.provisional.take();
        lowering.notes.take();
        outcome = if major < context.llvm.major {
            upgraded(lowering, &reader, major)
        } else {
            match gather(lowering, &reader, major, job.source) {
                Ok(module) => return downgraded(lowering, &reader, module),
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

/// LLVM reads all older bitcode, but not all older text.
fn upgraded(lowering: &Lowering, writer: &Tool, major: u64) -> Result<Read> {
    let bitcode = lowering.parse(writer, major, &dialect::hide_relaxed(lowering.job.source))?.bitcode()?;
    Ok(Read { module: natively(lowering, &bitcode)?, original: None })
}

fn natively(lowering: &Lowering, source: &[u8]) -> Result<RemoteModule> {
    let (front, major) = (&lowering.context.toolchain.front, lowering.context.llvm.major);
    let mut module = gather(lowering, front, major, source)?;
    let declared = module.undefined()?;
    for name in declared.iter().filter(|name| downgrade::has_older_spelling(name)) {
        if module.declaration(name)?.is_some_and(|declaration| !declaration.is_known) {
            return Err(too_new(lowering, major, format!("it has no `{name}`")));
        }
    }
    if let Some(translation) = meaning::translation(lowering, &mut module, front)? {
        let text = translation.apply(&module.text()?);
        drop(module);
        module = lowering.parse(front, major, text.as_bytes())?;
    }
    lowering.verify(front, &mut module).map(|()| module)
}

fn downgraded(lowering: &Lowering, reader: &Tool, mut newer: RemoteModule) -> Result<Read> {
    let (front, name) = (&lowering.context.toolchain.front, lowering.job.name);
    let translation = meaning::translation(lowering, &mut newer, front)?;
    let translate = |text: String| translation.map(|it| it.apply(&text)).unwrap_or(text);
    let module = lowering.adopt(front, &mut newer, translate)?;
    if let Some(translation) = meaning::translation(lowering, &mut newer, reader)? {
        let text = translation.apply(&newer.text()?);
        newer = lowering.llvm(reader)?.load(name, text.as_bytes(), lowering.context.target.into())?;
    }
    Ok(Read { module, original: Some(newer) })
}

/// Reads the module in one LLVM, restates it, and links in the libraries that come with it.
fn gather(lowering: &Lowering, tool: &Tool, major: u64, source: &[u8]) -> Result<RemoteModule> {
    let job = lowering.job;
    // An older LLVM may read such bitcode without a word, and take a new flag for another.
    if let Some(producer) = bitcode::producer(source).filter(|producer| *producer > major) {
        return Err(too_new(lowering, major, format!("it is bitcode of LLVM {producer}")));
    }
    let source = dialect::hide_relaxed(source);
    let mut module = lowering.parse(tool, major, &source)?;
    let triple = module.triple()?;
    if !triple.starts_with("nvptx64") {
        let message = format!("its target triple is `{triple}`, and only nvptx64 modules can be lowered");
        return Err(lowering.refusal(codes::WRONG_TRIPLE, Place::default(), message));
    }
    let provenance = module.provenance()?;
    lowering.is_debug_build.set(provenance.asks_for_debugging());
    if job.is_checking && *tool == lowering.context.toolchain.front && !provenance.is_compiled() {
        warnings::of_upgrades(lowering, &mut module, &source)?;
    }
    if let Some(text) = module.restate(&source, meaning::dialect(lowering, &provenance), lowering.context.target.sm)? {
        drop(module);
        module = lowering.parse(tool, major, text.as_bytes())?;
    }
    libraries::link_users(lowering, &mut module, major, &provenance)?;
    Ok(module)
}

fn too_new(lowering: &Lowering, major: u64, cause: String) -> Error {
    let way_out = "with a newer LLVM in the matrix, and installed, it is downgraded";
    lowering.refusal(
        codes::UNREADABLE_IR,
        Place::default(),
        format!("LLVM {major} cannot read the module, since {cause}; {way_out}"),
    )
}

impl Lowering<'_> {
    /// For what ptxshim's own LLVMs wrote.
    pub fn load(&self, tool: &Tool, source: &[u8]) -> Result<RemoteModule> {
        let mut module =
            self.llvm(tool)?.load(self.job.name, source, self.context.target.into()).map_err(|failure| {
                self.rejection(codes::COMPILER_FAILURE, failure, |complaint| {
                    let message = format!("LLVM {} cannot read back what its optimiser wrote", self.major_of(tool));
                    (Place::default(), format!("{message}; try another `--passes`, or another LLVM\n{complaint}"))
                })
            })?;
        self.verify(tool, &mut module).map(|()| module)
    }

    /// Moves the optimised module to the back end of a split toolchain.
    pub fn hand_over(&self, mut module: RemoteModule) -> Result<RemoteModule> {
        let backend = &self.context.toolchain.backend;
        match self.context.backend.major < self.context.llvm.major {
            true => self.adopt(backend, &mut module, |text| text),
            false => self.load(backend, &module.bitcode()?),
        }
    }

    fn adopt(&self, older: &Tool, newer: &mut RemoteModule, edit: impl Fn(String) -> String) -> Result<RemoteModule> {
        let major = self.major_of(older);
        let mut adopted =
            self.llvm(older)?.adopt(self.job.name, newer, edit).map_err(|Obstacle { place, failure }| {
                self.rejection(codes::UNREADABLE_IR, failure, |why| {
                    (place, format!("the module cannot be downgraded to LLVM {major}: {why}"))
                })
            })?;
        self.verify(older, &mut adopted.module)?;
        let message = format!("the module is too new for LLVM {major}, and is downgraded");
        self.found(codes::DOWNGRADED, Outcome::Warning, Place::default(), message);
        self.trace.borrow_mut().downgraded.extend(adopted.constructs);
        Ok(adopted.module)
    }

    /// Of the toolchain's front end or back end.
    fn major_of(&self, tool: &Tool) -> u64 {
        if *tool == self.context.toolchain.front { self.context.llvm.major } else { self.context.backend.major }
    }

    fn parse(&self, tool: &Tool, major: u64, source: &[u8]) -> Result<RemoteModule> {
        let name = self.job.name;
        self.llvm(tool)?.load(name, source, self.context.target.into()).map_err(|failure| {
            let text = String::from_utf8_lossy(source);
            let function = failure.position_in(name).and_then(|(line, _)| ir::function_at_line(&text, line));
            let cause = "it is damaged, or too new for that version; correct it, or install a newer LLVM of the matrix";
            self.rejection(codes::UNREADABLE_IR, failure, |complaint| {
                let place = function.map_or_else(Place::default, |name| Place::function(&name));
                (place, format!("LLVM {major} cannot read the module, since {cause}\n{complaint}"))
            })
        })
    }

    fn verify(&self, tool: &Tool, module: &mut RemoteModule) -> Result<()> {
        if module.verify().is_ok() {
            return Ok(());
        }
        backport::hide_invalid(self, module, tool)?;
        module.verify().map_err(|failure| {
            self.rejection(codes::INVALID_IR, failure, |complaint| {
                (Place::default(), format!("LLVM {} finds it invalid: {complaint}", self.major_of(tool)))
            })
        })
    }

    fn rejection(&self, code: Code, failure: Failure, explain: impl FnOnce(&str) -> (Place, String)) -> Error {
        match failure {
            Failure::Unavailable(error) => error,
            _ => {
                let (place, message) = explain(&failure.to_string());
                self.refusal(code, place, message)
            }
        }
    }
}
