//! Rewrites the calls that come out wrong even where they stand alone. Validation compiles each intrinsic alone to
//! learn what it means, so it relies on these too.

use super::{intrinsic_sites, is_listed};
use crate::base::error::Result;
use crate::base::finding::Outcome;
use crate::driving::lower::codes::{INTRINSIC_MISCOMPILED, INTRINSIC_RETYPED};
use crate::driving::lower::{Lowering, Trace};
use crate::driving::measure::Fault;
use crate::driving::worker::RemoteModule;
use crate::languages::IrType;
use crate::rewriting::dialect::{ABSOLUTE_VALUES, RETYPED_TO_BFLOAT};
use crate::rewriting::{CallSite, Substitute};
use crate::shims::emit::ir::numbered_params;
use crate::shims::spec::{BodyWriter, Call, Effects, Operand};
use indexmap::IndexMap;
use itertools::Itertools;

/// The code that replaces a call. Its arguments are `%argument0` and so on.
struct Correction {
    declaration: String,
    body: BodyWriter,
    /// What goes wrong without the correction, or `None` if it is only a precaution.
    fault: Option<String>,
}

impl Correction {
    /// Ends `body` by returning what `call` gives for `first` and the original's other arguments.
    fn calling(call: &Call, first: &str, mut body: BodyWriter, fault: Option<String>) -> Self {
        let argument = |index, _: &IrType| if index == 0 { first.to_owned() } else { format!("%argument{index}") };
        body.call(call.invocation(argument, Effects::default()));
        body.ret(&call.returns, "%result");
        Self { declaration: call.declaration(), body, fault }
    }
}

/// Whether the front end's parser makes of the call an `llvm.abs` that is poison for the least integer.
fn upgrades_to_poison(lowering: &Lowering, call: &Call) -> Result<bool> {
    let Correction { declaration, body, .. } =
        Correction::calling(&call.without_constants(), "%argument0", BodyWriter::default(), None);
    let sample = format!("{declaration}\n{}", definition("sample", call, body));
    let (front, target) = (&lowering.context.toolchain.front, lowering.context.target);
    Ok(lowering.llvm(front)?.load("sample", sample.as_bytes(), target.into())?.text()?.contains("i1 true"))
}

fn wrapping_absolute_value(lowering: &Lowering, call: &Call) -> Result<Option<Correction>> {
    let ty = &call.returns;
    if !ABSOLUTE_VALUES.contains(&&*call.name)
        || !matches!(&call.arguments[..], [(own @ IrType::Int(_), _)] if own == ty)
    {
        return Ok(None);
    }
    let fault = format!("this LLVM upgrades `{}` to code that gives poison for the least integer", call.name);
    let fault = upgrades_to_poison(lowering, call)?.then_some(fault);
    let arguments = vec![(ty.clone(), None), (IrType::Int(1), Some(0))];
    let wrapping = Call { name: format!("llvm.abs.{}", ty.mangled()), returns: ty.clone(), arguments };
    Ok(Some(Correction::calling(&wrapping, "%argument0", BodyWriter::default(), fault)))
}

fn generic_address(site: &CallSite, call: &Call, space: u32) -> Option<Correction> {
    let (stem, pointer) = (call.name.strip_suffix(&format!(".p{space}"))?, IrType::Pointer(space));
    let (mut generic, mut body) = (Call { name: format!("{stem}.p0"), ..call.clone() }, BodyWriter::default());
    generic.arguments[0].0 = IrType::Pointer(0);
    body.instruction(format!("%generic = addrspacecast {pointer} %argument0 to ptr"));
    let fault = format!("the back end takes the `{pointer}` of `{}` for a generic address", call.name);
    Some(Correction::calling(&generic, "%generic", body, site.is_known.then_some(fault)))
}

/// A clamped extension from the whole width or more changes nothing.
fn whole_width_extension(call: &Call) -> Correction {
    let mut body = BodyWriter::default();
    body.ret(&call.returns, "%argument0");
    let fault = format!("ptxas miscompiles the instruction of `{}` for a constant width of 32 or more", call.name);
    Correction { declaration: String::new(), body, fault: Some(fault) }
}

/// The back end folds constants too, so a NaN that the optimiser has left in a conversion must not look like one.
fn opaque_nan(site: &CallSite, call: &Call) -> Option<Correction> {
    let [(ty @ (IrType::FLOAT | IrType::DOUBLE), _)] = &call.arguments[..] else { return None };
    if !site.takes_nan || !site.is_known || !matches!(call.returns, IrType::Int(32 | 64)) {
        return None;
    }
    let (mut body, nan) = (BodyWriter::default(), Operand { ty: ty.clone(), value: "%argument0".to_owned() });
    body.asm("%opaque", ty, &format!("mov.{} $0, $1;", ty.mangled()), &[nan], Effects::default());
    Some(Correction::calling(call, "%opaque", body, None))
}

fn definition(name: &str, call: &Call, body: BodyWriter) -> String {
    format!("define {} @{name}({}) alwaysinline {{\n{}\n}}\n", call.returns, numbered_params(call), body.finish())
}

/// Replaces each call for which `correct` has a correction, and says whether there was any.
fn apply(
    trace: &mut Trace,
    module: &mut RemoteModule,
    sites: &[CallSite],
    correct: impl Fn(&CallSite, &Call) -> Result<Option<Correction>>,
) -> Result<bool> {
    let mut substitutes = IndexMap::new();
    for (site, call) in sites.iter().filter_map(|site| Some((site, site.call.as_ref()?))) {
        let Some(Correction { declaration, body, fault }) = correct(site, call)? else { continue };
        if let Some(fault) = fault {
            trace.found(INTRINSIC_MISCOMPILED, Outcome::Repaired, site.place.clone(), fault);
        }
        let name = format!("ptxshim.correction.{}", substitutes.len());
        let text = format!("{declaration}\n{}", definition(&name, call, body));
        substitutes.entry(call).or_insert(Substitute { call: call.clone(), name, text });
    }
    if substitutes.is_empty() {
        return Ok(false);
    }
    module.substitute(substitutes.into_values().collect())?;
    Ok(true)
}

/// Corrects the calls that were hidden from the parser, which would have upgraded them wrongly.
pub fn before_optimiser(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    sites: &[CallSite],
) -> Result<()> {
    let is_retyped =
        |site: &&CallSite| site.is_hidden && RETYPED_TO_BFLOAT.contains(&site.callee.trim_end_matches("x2"));
    for site in sites.iter().filter(is_retyped).duplicates_by(|site| &site.callee) {
        let Some(call) = site.call.as_ref().filter(|call| matches!(call.returns, IrType::Int(_))) else { continue };
        if !is_listed(lowering, call)? {
            let message =
                format!("`{}` takes `bfloat` in this LLVM, which crashes as it upgrades two calls", call.name);
            trace.found(INTRINSIC_RETYPED, Outcome::Repaired, site.place.clone(), message);
        }
    }
    apply(trace, module, sites, |_, call| wrapping_absolute_value(lowering, call)).map(drop)
}

/// Corrects the calls that the back end or ptxas gets wrong, and returns the module's calls of intrinsics afterwards.
pub fn before_back_end(trace: &mut Trace, module: &mut RemoteModule) -> Result<Vec<CallSite>> {
    let sites = intrinsic_sites(module)?;
    let correct = |site: &CallSite, call: &Call| {
        Ok(match Fault::of(call) {
            Some(Fault::AddressSpace(space)) => generic_address(site, call, space),
            Some(Fault::WholeWidth) => Some(whole_width_extension(call)),
            // The revert `rotate-amount-lost` overrides the rotates.
            Some(Fault::RotateAmount) => None,
            None => opaque_nan(site, call),
        })
    };
    if apply(trace, module, &sites, correct)? { intrinsic_sites(module) } else { Ok(sites) }
}
