//! The body that a behaviour test may run in place of a plain call.

use super::{BehaviourTest, Diagnostic, Effects, Invocation, IrType, SYMBOL_PREFIX, Type};
use crate::ir::{self, Op, global_names};
use std::borrow::Cow;

/// What a driver gets besides the test's parameters, each an `i32`.
pub const DRIVER_PARAMS: [&str; 3] = ["THREAD", "LANE", "BLOCK"];

impl BehaviourTest {
    /// The symbols of the shims that its driver names.
    pub fn driver_shims(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.driver.iter().flat_map(|driver| global_names(driver)).filter(|name| name.starts_with(SYMBOL_PREFIX))
    }

    /// Verifies its driver, and gives the calls of intrinsics in it.
    pub fn driver_intrinsics(&self) -> Result<Vec<Invocation>, Diagnostic> {
        let Some(text) = &self.driver else { return Ok(Vec::new()) };
        let own = self.params.iter().map(|param| (param.name.as_str(), (&param.ty.ir()).into()));
        let params = own.chain(DRIVER_PARAMS.map(|name| (name, ir::Type::Int(32))));
        let returns = IrType::of_results(self.results.iter().map(Type::ir).collect());
        let calls = ir::Body::parse(text, params).and_then(|body| {
            body.verify(&(&returns).into())?;
            let is_intrinsic =
                |op: &Op| matches!(op, Op::Call(call) if call.name().is_some_and(|it| it.starts_with("llvm.")));
            let calls = body.instructions().filter(|instruction| is_intrinsic(&instruction.op));
            calls.map(|call| Invocation::read(text, call, Effects::UNKNOWN)).collect()
        });
        calls.map_err(|error| self.location.ir_error(text, error))
    }
}
