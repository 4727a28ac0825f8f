//! The lowering and call forms that dispatch chooses for a variant. Contexts with equal choices get equal code.

use crate::languages::{IrType, PtxVersion};
use crate::shims::spec::{Body, BodyWriter, Callee, Effects, Invocation, Lowering, LoweringKind, Variant};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Choice {
    /// A position in the variant's lowerings.
    pub lowering: usize,
    /// The form of each of the lowering's `calls`.
    pub calls: Vec<CallForm>,
    /// The least version that the header must state, for this code and the shims that it calls.
    pub least_ptx: Option<PtxVersion>,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallForm {
    pub route: Route,
    pub effects: Effects,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// The front end knows the intrinsic, and the back end selects it.
    Direct,
    /// Only the back end knows the intrinsic, so its declaration spells out the attributes.
    Module,
    /// The call is replaced by this inline PTX, which was derived from the reference LLVM.
    Inline(String),
}

/// How a cell is lowered, from the nearest to the native instruction to the furthest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Form {
    Direct,
    Module,
    Inline,
    Emulated,
    Refused,
}

impl Form {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of(lowering: &Lowering, calls: &[CallForm]) -> Self {
        if lowering.kind == LoweringKind::Emulation {
            return Self::Emulated;
        }
        let mut invocations = lowering.cases.iter().flat_map(|case| case.body.invocations());
        let written = invocations.any(|call| matches!(call.callee, Callee::Asm { .. })).then_some(Self::Inline);
        let routes = calls.iter().map(|call| match call.route {
            Route::Direct => Self::Direct,
            Route::Module => Self::Module,
            Route::Inline(_) => Self::Inline,
        });
        routes.chain(written).max().unwrap_or(Self::Direct)
    }
}

impl Choice {
    pub fn lowering<'a>(&self, variant: &'a Variant) -> &'a Lowering {
        &variant.lowerings[self.lowering]
    }

    /// The form of an intrinsic call in one of the lowering's bodies.
    pub fn form_of(&self, variant: &Variant, invocation: &Invocation) -> Option<&CallForm> {
        let call = invocation.call()?;
        self.calls.get(self.lowering(variant).calls.iter().position(|known| *known == call)?)
    }

    /// The code for each of the variant's combinations, with derived PTX in place and measured effects on the calls.
    pub fn bodies(&self, variant: &Variant) -> Arc<[Body]> {
        let mut known = variant.resolved.0.lock().expect("no holder panics");
        if let Some((_, bodies)) = known.iter().find(|(choice, _)| choice == self) {
            return bodies.clone();
        }
        let resolve = |body: &Body| {
            body.with_calls(variant, |writer, call| match self.form_of(variant, call) {
                Some(form) => form.write(writer, call),
                None => writer.call(call.clone()),
            })
        };
        let bodies: Arc<[Body]> = self.lowering(variant).cases.iter().map(|case| resolve(&case.body)).collect();
        known.push((self.clone(), bodies.clone()));
        bodies
    }
}

/// Caches a variant's bodies for each choice. Every host asks for the same few, and writing one means parsing it.
#[derive(Debug, Default)]
pub struct ResolvedBodies(Mutex<Vec<(Choice, Arc<[Body]>)>>);

// The cache follows from the rest of its variant, so a copy starts empty and a hash leaves it out.
impl Clone for ResolvedBodies {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Hash for ResolvedBodies {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl CallForm {
    pub fn write(&self, writer: &mut BodyWriter, invocation: &Invocation) {
        // LLVM has left `convergent` off some warp operations, so the shim's declared effects count too.
        let has_effect_on_lanes = invocation.effects.convergent && self.effects.has_side_effects();
        let effects = Effects { convergent: self.effects.convergent || has_effect_on_lanes, ..self.effects };
        match &self.route {
            Route::Inline(code) => {
                let operands: Vec<_> =
                    invocation.operands.iter().filter(|operand| operand.constant().is_none()).cloned().collect();
                let result = invocation.result.clone().unwrap_or_else(|| writer.claim("%unused"));
                writer.asm(&result, &invocation.returns, code, &operands, effects);
            }
            _ => {
                let is_unordered = self.needs_compiler_barrier(invocation);
                let compiler_barrier = |writer: &mut BodyWriter| {
                    let effects = Effects { memory: true, ..Effects::default() };
                    is_unordered.then(|| writer.asm("", &IrType::Void, "", &[], effects))
                };
                compiler_barrier(writer);
                writer.call(Invocation { effects, ..invocation.clone() });
                compiler_barrier(writer);
            }
        }
    }

    /// Whether a shim counts on the call to order memory, though it is neither a barrier nor an access. LLVM gives
    /// `nanosleep` all memory, but with `nosync`, which hides the module's own variables from it.
    fn needs_compiler_barrier(&self, invocation: &Invocation) -> bool {
        let (stated, own) = (invocation.effects, self.effects);
        let has_pointer = invocation.operands.iter().any(|operand| matches!(operand.ty, IrType::Pointer(_)));
        stated.memory && !stated.convergent && own.memory && own.convergent && !has_pointer
    }
}
