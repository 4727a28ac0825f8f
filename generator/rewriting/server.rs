//! The worker's side: `ptxshim worker LIBRARY`, with a socket as standard input.

use super::protocol::{Cpu, Operation, Request, TYPED_POINTERS, VERSION};
use crate::base::cache::{Cache, Digest};
use crate::rewriting::conservative;
use crate::rewriting::llvm::{self, Context, LoadedModule, Machine, Slots};
use crate::rewriting::passes::{calls, culprit, inline, linking, provenance, reflect, restate, revert, upgrade};
use crate::rewriting::repair;
use serde::Serialize;
use serde_bytes::ByteBuf;
use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// Prints the GPUs and PTX versions that the library knows, and its version, as `llc` would.
pub fn describe(library: &Path, slots: Slots) -> Result<(), String> {
    llvm::load(library, slots)?;
    Machine::new("help", "")?;
    llvm::set_options(&["--version".to_owned()]);
    Ok(())
}

/// Prints the passes that a pipeline stands for, as `opt` would.
pub fn spell_out(library: &Path, slots: Slots, options: &[String], pipeline: &str) -> Result<(), String> {
    llvm::load(library, slots)?;
    llvm::set_options(&[&["-print-pipeline-passes".to_owned()], options].concat());
    llvm::print_pipeline(&Machine::new("", "")?, pipeline)
}

struct Channel(BufReader<UnixStream>);

impl Channel {
    fn receive(&mut self) -> io::Result<Request> {
        rmp_serde::from_read(&mut self.0).map_err(io::Error::other)
    }

    fn answer<T: Serialize>(&mut self, answer: Result<T, String>) -> io::Result<()> {
        self.0.get_mut().write_all(&rmp_serde::to_vec(&answer).map_err(io::Error::other)?)
    }
}

/// Answers requests until the parent closes the socket.
pub fn serve(library: &Path, slots: Slots, options: &[String], cache: Option<Cache>) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut channel = Channel(BufReader::new(socket));
    llvm::forbid_core_dumps();
    let loaded = llvm::load(library, slots).map(|()| llvm::set_options(options));
    channel.answer(loaded.clone().map(|()| VERSION))?;
    loaded.map_err(io::Error::other)?;
    if let Some(cache) = cache {
        // A probe's verdict also depends on this program's PTX machine and rewrites.
        let identity = |file: &Path| Digest::of_file(file).map_err(io::Error::other);
        let files = (identity(library)?, identity(&std::env::current_exe()?)?);
        repair::cache_probes_in(cache, Digest::of(&(files, options)));
    }

    let mut machines: HashMap<Cpu, Machine> = HashMap::new();
    let mut request = channel.receive()?;
    loop {
        match request {
            Request::Load { name, source, cpu } => {
                let machine = match machines.entry(cpu) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(
                        Machine::at_level(&cpu.sm.to_string(), &format!("+{}", cpu.ptx.feature()), cpu.level)
                            .map_err(io::Error::other)?,
                    ),
                };
                let is_typed = source.starts_with(TYPED_POINTERS.as_bytes());
                let context = if is_typed { Context::with_opaque_pointers(false) } else { Context::new() };
                let mut parsed = context.parse(&name, &repair::hide_markers(&source), machine);
                channel.answer(parsed.as_ref().map(drop).map_err(Clone::clone))?;
                request = channel.receive()?;
                while let (Ok(module), Request::OnModule(operation)) = (&mut parsed, &request) {
                    perform(module, operation, &mut channel)?;
                    request = channel.receive()?;
                }
                continue;
            }
            Request::ListIntrinsics => channel.answer(Ok(llvm::list_intrinsics()))?,
            Request::OnModule(_) => channel.answer::<()>(Err("no module is loaded".into()))?,
        }
        request = channel.receive()?;
    }
}

fn perform(module: &mut LoadedModule, operation: &Operation, channel: &mut Channel) -> io::Result<()> {
    match operation {
        Operation::Triple => channel.answer(Ok(module.triple())),
        Operation::Provenance => channel.answer(Ok(provenance::of(module))),
        Operation::DataLayout => channel.answer(Ok(module.data_layout())),
        Operation::Link { name, source } => channel.answer(module.link(name, &repair::hide_markers(source))),
        Operation::Restate { source, dialect, sm } => {
            channel.answer(restate::restate(module, &repair::hide_markers(source), *dialect, *sm))
        }
        Operation::LinkLibraries(request) => {
            let mut request = request.clone();
            for library in &mut request.libraries {
                if let Cow::Owned(hidden) = repair::hide_markers(&library.source) {
                    library.source = hidden.into();
                }
            }
            channel.answer(linking::link(module, &request))
        }
        Operation::SettleWeakReferences { defined_later } => {
            module
                .settle_weak_references(|name| defined_later.as_ref().is_none_or(|it| it.iter().any(|it| it == name)));
            channel.answer(Ok(()))
        }
        Operation::StripDebugInformation => {
            module.strip_debug_information();
            channel.answer(Ok(()))
        }
        Operation::InternaliseHidden => {
            module.internalise_hidden();
            channel.answer(Ok(()))
        }
        Operation::Undefined => {
            let declared = module.functions().into_iter().filter(|function| function.is_declaration());
            channel.answer(Ok(Vec::from_iter(declared.map(llvm::Value::name))))
        }
        Operation::HasInlineAssembly => channel.answer(Ok(module.has_inline_assembly())),
        Operation::Upgrades(source) => channel.answer(Ok(upgrade::list(module, source))),
        Operation::Rename(names) => channel.answer(Ok(revert::rename(module, names))),
        Operation::AddAttributes(text) => channel.answer(revert::add_attributes(module, text)),
        Operation::Override(text) => channel.answer(revert::apply_override(module, text)),
        Operation::Verify => channel.answer(module.verify()),
        Operation::RunPasses(pipeline) => channel.answer(module.run_passes(pipeline)),
        Operation::FoldReflect(sm, answers) => channel.answer(Ok(reflect::fold(module, *sm, answers))),
        Operation::ListCalls => channel.answer(Ok(calls::list(module))),
        Operation::Declared(name) => channel.answer(Ok(calls::declaration(module, name))),
        Operation::Annotate(attributes) => channel.answer(calls::annotate(module, attributes)),
        Operation::RemoveTags => {
            calls::remove_tags(module);
            channel.answer(Ok(()))
        }
        Operation::SetHidden(names, is_hidden) => channel.answer(calls::set_hidden(module, names, *is_hidden)),
        Operation::Substitute(substitutes) => channel.answer(calls::substitute(module, substitutes)),
        Operation::AllowOptimisation => {
            calls::allow_optimisation(module);
            channel.answer(Ok(()))
        }
        Operation::Inline => channel.answer(inline::inline_helpers(module)),
        Operation::Repair(request) => channel.answer(repair::run(module, request)),
        Operation::MakeConservative(names, form) => channel.answer(conservative::rewrite(module, names, *form)),
        Operation::FindCulprit => channel.answer(Ok(culprit::find(module))),
        Operation::Layouts { on_host } => channel.answer(llvm::layouts(module, *on_host)),
        Operation::EmitPtx => channel.answer(module.emit_ptx()),
        Operation::EmitBitcode => channel.answer(Ok(ByteBuf::from(module.to_bitcode()))),
        Operation::EmitText => channel.answer(Ok(module.to_text())),
    }
}
