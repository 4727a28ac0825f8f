//! Finds the functions and variables that the PTX uses and nothing defines. ptxas only warns of such a variable, and
//! gives the module a zeroed one of its own.

use super::Lowering;
use super::checks::{Candidate, Report};
use super::codes::{UNDEFINED_FUNCTION, UNDEFINED_VARIABLE};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome, Place};
use crate::base::symbol;
use crate::languages::ptx::{Function, Item, Listing};
use crate::rewriting::linking::LIBDEVICE_PREFIX;

/// The device runtime's own functions, which ptxas resolves.
pub const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

pub fn check(lowering: &Lowering, candidate: &Candidate) -> Result<Report> {
    Ok(Report { rejection: first(lowering, candidate.ptx)?, ..Report::default() })
}

fn first(lowering: &Lowering, ptx: &str) -> Result<Option<Finding>> {
    if !ptx.contains(".extern") {
        return Ok(None);
    }
    let (module, relocatable) = (Listing::parse(ptx), lowering.job.relocatable);
    let is_unresolvable = |name: &&str| !SYSTEM_CALLS.contains(name) && (!relocatable || name.contains('.'));
    if let Some(name) = module.extern_functions().into_iter().find(is_unresolvable) {
        let message = if name.starts_with("llvm.") {
            format!("the intrinsic `{name}` is too new for this LLVM; avoid it, or use a later toolchain")
        } else if name.starts_with(LIBDEVICE_PREFIX) && lowering.ptxas()?.is_none() {
            format!("`{name}` is in libdevice, which comes with ptxas; install that, or pass it with `--link`")
        } else {
            defined_nowhere(name, "called")
        };
        return Ok(Some(UNDEFINED_FUNCTION.finding(
            Outcome::Refused,
            user(&module, name).unwrap_or_default(),
            message,
        )));
    }
    if relocatable {
        return Ok(None);
    }
    let mut undefined = extern_variables(&module).filter(|name| !module.defined_names().any(|it| it == *name));
    Ok(undefined.find_map(|name| {
        Some(UNDEFINED_VARIABLE.finding(Outcome::Refused, user(&module, name)?, defined_nowhere(name, "used")))
    }))
}

fn defined_nowhere(name: &str, verb: &str) -> String {
    format!(
        "`{}` is {verb} but defined nowhere; pass its library with `--link`, or `--relocatable` to link it later{}",
        symbol::readable(name),
        symbol::demangle(name).map_or(String::new(), |_| format!("\n  symbol: {name}"))
    )
}

/// The variables that are declared `.extern`, except for shared arrays without a size, which are dynamic shared memory.
fn extern_variables<'a>(module: &Listing<'a>) -> impl Iterator<Item = &'a str> {
    module.items.iter().filter_map(|item| match item {
        Item::Declaration(tokens) => match tokens[..] {
            [".extern", ".func", ..] | [".extern", ".shared", .., "[", "]"] => None,
            [".extern", ..] => tokens.iter().take_while(|token| **token != "[").last().copied(),
            _ => None,
        },
        Item::Function(_) => None,
    })
}

/// The first function that names the symbol, or no function if only an initial value does.
fn user(module: &Listing, name: &str) -> Option<Place> {
    let names_it = |function: &&Function| function.instructions().any(|it| it.operands.contains(&name));
    let starts_with_it =
        |item: &Item| matches!(item, Item::Declaration(tokens) if tokens.contains(&"=") && tokens.contains(&name));
    let function = module.functions().find(names_it).map(|function| Place::function(function.name));
    function.or_else(|| module.items.iter().any(starts_with_it).then(Place::default))
}
