//! The body that a behaviour test may run in place of a plain call.

use super::{BehaviourTest, Diagnostic, Effects, Invocation};
use crate::languages::SYMBOL_PREFIX;
use crate::languages::ir::{self, Op, global_names};
use std::borrow::Cow;

/// The `i32` parameters that a driver gets besides those of its test.
pub const DRIVER_PARAMS: [&str; 3] = ["THREAD", "LANE", "BLOCK"];

impl BehaviourTest {
    /// The symbols of the shims that the test's driver names.
    pub fn driver_shims(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.driver.iter().flat_map(|driver| global_names(driver)).filter(|name| name.starts_with(SYMBOL_PREFIX))
    }

    /// The intrinsic calls in the test's driver. A driver that is not valid IR is left to LLVM, so that it fails only
    /// its own test.
    pub fn driver_intrinsics(&self) -> Result<Vec<Invocation>, Diagnostic> {
        let Some(text) = &self.driver else { return Ok(Vec::new()) };
        let own = self.params.iter().map(|param| (param.name.as_str(), param.ty.ir()));
        let params = own.chain(DRIVER_PARAMS.map(|name| (name, ir::Type::Int(32))));
        let Ok(body) = ir::Body::parse(text, params) else { return Ok(Vec::new()) };
        let is_intrinsic =
            |op: &Op| matches!(op, Op::Call(call) if call.name().is_some_and(|it| it.starts_with("llvm.")));
        let calls = body.instructions().filter(|instruction| is_intrinsic(&instruction.op));
        calls
            .map(|call| {
                Invocation::read(text, call, Effects::UNKNOWN).map_err(|error| self.location.ir_error(text, error))
            })
            .collect()
    }
}
