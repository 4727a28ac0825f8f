//! Writes the kernels that `test` compiles for a shim, as a Julia script.

use super::syntax;
use crate::shims::emit::kernels::{Kernel, Shape};
use crate::shims::emit::render;
use crate::shims::spec::{Param, Shim, Type, register_types};
use serde_json::json;

pub fn script(shim: &Shim, kernels: &[Kernel]) -> String {
    render("julia/kernels", &json!({ "kernels": kernels.iter().map(|kernel| data(shim, kernel)).collect::<Vec<_>>() }))
}

fn data(shim: &Shim, kernel: &Kernel) -> serde_json::Value {
    let (mut params, mut values, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for (index, param) in kernel.variant.params.iter().enumerate() {
        if let Some(constant) = kernel.constant(&param.name) {
            arguments.push(format!("Val({})", syntax::immediate(param, constant)));
            continue;
        }
        if kernel.repeats_argument(index) {
            arguments.extend_from_within(index - 1..);
            continue;
        }
        let register = match (&param.ty, register_types(&param.ty.ir())[0].bits()) {
            (Type::Bool | Type::F16 | Type::Pointer { .. }, Some(bits)) => {
                Type::Int { bits: bits as u32, signed: false }
            }
            (same, _) => same.clone(),
        };
        params.push(format!("register{index}::{}", syntax::type_name(&register)));
        if register == param.ty {
            arguments.push(format!("register{index}"));
            continue;
        }
        values.push(format!("argument{index} = from_register({}, register{index})", syntax::type_name(&param.ty)));
        arguments.push(format!("argument{index}"));
    }
    let argument = |(param, scalars): (&Param, &[String])| match param.array {
        Some(_) => syntax::tuple(scalars),
        None => scalars.concat(),
    };
    let arguments = Vec::from_iter(kernel.variant.grouped(&arguments).map(argument));
    let is_tuple = kernel.variant.results.len() > 1 || kernel.variant.returns_array;
    // Julia takes far longer to compile a call for each register than one call for all.
    let (results, stored) = (&kernel.variant.results, kernel.stored_results());
    let is_stored_whole = is_tuple
        && stored.len() == results.len()
        && results.iter().all(|ty| *ty == results[0] && ty.ir().bits() == Some(32));
    let stores = stored[..if is_stored_whole { 1 } else { stored.len() }].iter().map(|index| {
        let value = if is_tuple && !is_stored_whole { format!("result[{}]", index + 1) } else { "result".to_owned() };
        json!({ "value": value, "offset": 8 * (index + usize::from(kernel.shape != Shape::Plain)) })
    });
    json!({
        "name": kernel.name,
        "params": params,
        "values": values,
        "call": format!("result = PTXShims.{}({})", syntax::name(&shim.name), arguments.join(", ")),
        "is_plain": kernel.shape == Shape::Plain,
        "is_hoist": kernel.shape == Shape::Hoist,
        "is_sink": kernel.shape == Shape::Sink,
        "stores": stores.collect::<Vec<_>>(),
    })
}
