//! The kernels that `test` compiles, as a user would write them in Rust.

use crate::languages::Space;
use crate::shims::emit::braced;
use crate::shims::emit::kernels::{Kernel, Shape};
use crate::shims::hosts::rust::boundary::{self, RUN_TIME_SUFFIX};
use crate::shims::hosts::rust::code::Code;
use crate::shims::hosts::rust::flags::FEATURES;
use crate::shims::spec::Type;

/// Hides where an address comes from. Otherwise the back end assumes that a kernel's pointer is global.
const OPAQUE: &str = r#"#[inline(always)]
unsafe fn opaque(mut address: u64) -> u64 {
    core::arch::asm!("/* {0} */", inout(reg64) address, options(pure, nomem, nostack));
    address
}
"#;

/// Writes a crate that holds these kernels and the module that they call.
pub fn kernels<'a>(module: &str, kernels: impl IntoIterator<Item = &'a Kernel<'a>>) -> String {
    let kernels = itertools::join(kernels.into_iter().map(kernel), "\n\n");
    format!("#![no_std]\n#![feature(abi_ptx, {FEATURES})]\n\n{module}\n{OPAQUE}\n{kernels}\n")
}

fn kernel(kernel: &Kernel) -> String {
    let variant = kernel.variant;
    let mut params = vec!["out: *mut u64".to_owned()];
    if kernel.shape != Shape::Plain {
        params.push("side: u32".to_owned());
    }
    let (mut constants, mut arguments) = (Vec::new(), Vec::new());
    for (index, param) in variant.params.iter().enumerate() {
        if let Some(constant) = kernel.constant(&param.name) {
            constants.push(constant);
            arguments.push(None);
            continue;
        }
        if kernel.repeats_argument(index) {
            arguments.extend_from_within(index - 1..);
            continue;
        }
        let name = format!("operand_{index}");
        params.push(format!("{name}: {}", register(&param.ty)));
        arguments.push(Some(match &param.ty {
            Type::Bool => format!("{name} != 0"),
            Type::F16 => format!("f16::from_bits({name})"),
            Type::Pointer { space: Space::Generic, .. } => format!("opaque({name}) as *mut _"),
            Type::Pointer { space, .. } => format!("ptxshim::space::from_{}({name}).cast()", space.name()),
            _ => name,
        }));
    }
    let passed = variant.grouped(&arguments).filter(|(_, scalars)| scalars[0].is_some());
    let arguments = Vec::from_iter(passed.map(|(param, it)| boundary::argument(param, it.iter().flatten().cloned())));
    let name = boundary::function_name(variant, if kernel.combination.is_none() { RUN_TIME_SUFFIX } else { "" });
    let call = format!("ptxshim::{name}::<{}>({})", itertools::join(constants, ", "), arguments.join(", "));

    // The stores have different widths, so that the optimiser cannot merge the arms of a branch.
    let [narrow, wide] = ["out.cast::<u32>().write_volatile(1)", "out.write_volatile(1)"];
    let mut code = Code::default();
    let result = match kernel.shape {
        Shape::Plain => call,
        Shape::Hoist => format!(
            "if side == 0 {{ let result = {call}; {narrow}; result }} else {{ let result = {call}; {wide}; result }}"
        ),
        Shape::Sink => format!("if side == 0 {{ {narrow}; {call} }} else {{ {wide}; {call} }}"),
        Shape::Thread => format!(
            "{{ let left = side == 0; if left {{ {narrow} }} let result = {call}; if left {{ {wide} }} result }}"
        ),
    };
    code.bind("result", result);
    for index in kernel.stored_results() {
        let ty = &variant.results[index];
        let field = boundary::result(variant, "result", index);
        let (register, slot) = (register(ty), index + usize::from(kernel.shape != Shape::Plain));
        let bits = match ty {
            Type::F16 => format!("{field}.to_bits()"),
            Type::Pointer { space, .. } if *space != Space::Generic => {
                format!("ptxshim::space::to_{}({field} as *mut u8)", space.name())
            }
            _ => format!("{field} as {register}"),
        };
        code.push(format!("*(out.add({slot}) as *mut {register}) = {bits};"));
    }
    format!(
        "#[no_mangle]\npub unsafe extern \"ptx-kernel\" fn {}({}) {}",
        kernel.name,
        params.join(", "),
        braced(&code.finish(None))
    )
}

/// The type in which a kernel passes a value. As for the other hosts, a pointer is its address within its space.
fn register(ty: &Type) -> String {
    match ty {
        Type::Bool => "u32".to_owned(),
        Type::F16 => "u16".to_owned(),
        Type::Pointer { .. } => "u64".to_owned(),
        _ => boundary::rust_type(ty, true),
    }
}
