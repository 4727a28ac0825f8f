//! Every intrinsic that an LLVM has, and concrete calls of them.

use super::probe::Prober;
use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::languages::{IrType, ir};
use crate::rewriting::Intrinsic;
use crate::shims::spec::{Call, Knowledge, Tool};

/// The types that are tried in place of each overloaded one.
const OVERLOAD_TYPES: [&str; 12] = [
    "ptr",
    "ptr addrspace(1)",
    "ptr addrspace(3)",
    "i16",
    "i32",
    "i64",
    "half",
    "bfloat",
    "float",
    "double",
    "<2 x half>",
    "<2 x bfloat>",
];

/// Past this many overloaded types, the combinations are too many to try.
const OVERLOAD_LIMIT: usize = 2;

pub fn list_intrinsics(toolbox: &Toolbox, tool: &Tool) -> Result<Vec<Intrinsic>> {
    toolbox.cache.get_or(&("intrinsics", toolbox.identity(tool)?), || Ok(toolbox.llvm(tool)?.intrinsics()?))
}

/// The intrinsic that a full name such as `llvm.nvvm.ldu.global.i.i32.p1` is an instance of.
pub fn base_of<'a>(listed: &'a [Intrinsic], name: &str) -> Option<&'a Intrinsic> {
    let find = |stem: &str| {
        listed.binary_search_by(|intrinsic| intrinsic.name.as_str().cmp(stem)).ok().map(|index| &listed[index])
    };
    let stems = name.rmatch_indices('.').map(|(dot, _)| &name[..dot]);
    find(name).or_else(|| stems.filter_map(find).find(|intrinsic| intrinsic.overloads > 0))
}

/// A call for each combination of overloaded types that the verifier accepts. Immediates are left open.
pub(super) fn instances(prober: &Prober, intrinsic: &Intrinsic) -> Result<Vec<Call>> {
    let mut candidates = vec![(intrinsic.name.clone(), intrinsic.ty.clone())];
    for slot in 0..intrinsic.overloads.min(OVERLOAD_LIMIT) {
        let types = OVERLOAD_TYPES.iter().filter_map(|ty| IrType::parse_passable(ty));
        let placeholder = format!("%any{slot}");
        let fill = |(name, signature): &(String, String), ty: IrType| {
            let filled = ir::replace_tokens(signature, |token| (token.text == placeholder).then(|| ty.to_string()));
            (format!("{name}.{}", ty.mangled()), filled)
        };
        candidates = candidates.iter().flat_map(|candidate| types.clone().map(|ty| fill(candidate, ty))).collect();
    }
    let mut calls = Vec::new();
    for (name, signature) in candidates {
        let Some(call) = Call::of_type(name, &signature) else { continue };
        if intrinsic.overloads == 0 || prober.knowledge(&call)? == Knowledge::Known {
            calls.push(call);
        }
    }
    Ok(calls)
}

/// The call with these values for its immediates, in turn.
pub fn with_immediates(call: &Call, immediates: &[usize], values: impl IntoIterator<Item = i64>) -> Call {
    let mut call = call.clone();
    for (index, value) in immediates.iter().zip(values) {
        if let Some((IrType::Int(bits), constant)) = call.arguments.get_mut(*index) {
            *constant = Some(if *bits == 1 { value.min(1) } else { value });
        }
    }
    call
}
