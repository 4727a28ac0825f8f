//! Reads and edits the IR that Julia emits. It works on tokens, since an old Julia's LLVM is older than the parser's.

use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::lower::codes::{self, Code};
use crate::languages::ir::{Item, ItemKind, Kind, Token, items, splice};
use crate::languages::{PtxVersion, Sm};
use itertools::Itertools;

/// Makes constants of the globals from which the shims read their target, as CUDA.jl does.
pub fn for_target(ir: &str, sm: Sm, ptx: PtxVersion) -> String {
    let features = sm.suffix.map_or(0, |suffix| if suffix == 'f' { 1 } else { 2 });
    let define = |item: Item| {
        let name = item.global_name()?;
        let value = match &*name {
            "sm_major" => sm.number / 10,
            "sm_minor" => sm.number % 10,
            "sm_features" => features,
            "ptx_major" => ptx.major.into(),
            "ptx_minor" => ptx.minor.into(),
            _ => return None,
        };
        let is_declared = item.kind == ItemKind::Global && item.tokens().any(|token| token.text == "external");
        is_declared.then(|| (item.span, format!("@{name} = private constant i32 {value}")))
    };
    splice(ir, items(ir).into_iter().filter_map(define))
}

/// Makes internal functions of the kernels that are not wanted, so that the optimiser drops them.
pub fn without_kernels(ir: &str, is_unwanted: impl Fn(&str) -> bool) -> String {
    let demote = |item: Item| {
        item.global_name().filter(|name| item.kind == ItemKind::Definition && is_unwanted(name))?;
        let convention = item.tokens().nth(1).filter(|token| token.text == "ptx_kernel")?;
        Some((convention.span, "internal".to_owned()))
    };
    splice(ir, items(ir).into_iter().filter_map(demote))
}

/// A call that must not remain in device code.
#[derive(Clone, Copy, PartialEq)]
pub enum ForbiddenCall {
    Refusal,
    /// Julia turns code that it cannot compile into an error at run time.
    DeferredError,
    Runtime,
}

impl ForbiddenCall {
    fn code(self) -> Code<'static> {
        if self == Self::Refusal { codes::SHIM_MISUSED } else { codes::UNDEFINED_FUNCTION }
    }
}

/// Finds the forbidden calls in a module's text.
pub fn forbidden_calls(ir: &str) -> Vec<(ForbiddenCall, Finding)> {
    let (items, mut found) = (items(ir), Vec::new());
    for function in items.iter().filter(|item| item.kind == ItemKind::Definition) {
        let tokens = function.tokens().collect_vec();
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let call = line.iter().skip_while(|token| token.text != "call");
            let mut globals = call.filter(|token| token.kind == Kind::Global).map(Token::name);
            let Some(callee) = globals.next() else { continue };
            let (kind, problem) = match callee.strip_prefix("ptxshim: ") {
                Some(message) => (ForbiddenCall::Refusal, message.to_owned()),
                None if callee.trim_start_matches('i') == "jl_error" => {
                    let message = globals.next().and_then(|name| string_constant(&items, &name));
                    let message = message.map_or(String::new(), |message| format!(": {message}"));
                    (ForbiddenCall::DeferredError, format!("a call of `jl_error` is left in the device code{message}"))
                }
                None if ["jl_", "ijl_", "julia."].iter().any(|prefix| callee.starts_with(prefix)) => (
                    ForbiddenCall::Runtime,
                    "it allocates or dispatches at run time, which needs Julia's runtime".to_owned(),
                ),
                None => continue,
            };
            let place = Place::function(&function.global_name().unwrap_or_default());
            found.push((kind, kind.code().finding(Outcome::Refused, place, problem)));
        }
    }
    found
}

/// The text that a global holds, on one line.
fn string_constant(items: &[Item], name: &str) -> Option<String> {
    let global = items.iter().find(|item| item.global_name().as_deref() == Some(name))?;
    let text = global.tokens().find(|token| token.kind == Kind::Bytes)?.name();
    Some(text.trim_end_matches('\0').split_whitespace().join(" "))
}
