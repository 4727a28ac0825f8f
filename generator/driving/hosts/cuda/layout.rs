//! Asks the host's C++ compiler how it lays types out.

use super::driver::Driver;
use crate::base::error::{Error, Result};
use crate::languages::ir::Type;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::layout::Extent;

/// This is added to each answer, since the compiler would write a zero as padding.
const BIAS: u64 = 1;

pub fn layouts(driver: &Driver, types: &[Type]) -> Result<Vec<Extent>> {
    let (mut items, mut questions) = (Vec::new(), Vec::new());
    for ty in types {
        let name = declare(ty, &mut items);
        let fields = ty.fields().len();
        let offsets = (0..fields).map(|field| format!("__builtin_offsetof({name}, field{field})"));
        questions
            .push(Vec::from_iter([format!("sizeof({name})"), format!("alignof({name})")].into_iter().chain(offsets)));
    }
    let answers = itertools::join(questions.iter().flatten().map(|question| format!("{question} + {BIAS}")), ", ");
    let source = format!("{}\nunsigned long long answers[] = {{{answers}}};\n", items.join("\n"));
    let flags = if driver.host == CudaHost::Clang { "-x c++ -S -w" } else { "-x c++ -c -Xcompiler -S" };
    let failure = |why: &str| Error::io("ask for a layout from", &driver.prefix, why);
    let assembly = driver
        .compile(&source, "", &Vec::from_iter(flags.split(' ').map(str::to_owned)))?
        .map_err(|why| failure(&why))?;
    let number = |line: &str| line.trim().strip_prefix(".quad")?.split_whitespace().next()?.parse::<u64>().ok();
    let mut numbers = assembly.lines().filter_map(number).map(|number| number - BIAS);
    let extent = |asked: &Vec<String>| Extent::from_numbers(&Vec::from_iter(numbers.by_ref().take(asked.len())));
    questions.iter().map(extent).collect::<Option<_>>().ok_or_else(|| failure("its output holds no answer"))
}

/// Spells the type in C++, and adds the declarations that it needs to `items`.
fn declare(ty: &Type, items: &mut Vec<String>) -> String {
    let definition = match ty {
        Type::Int(8) => return "char".to_owned(),
        Type::Int(16) | &Type::HALF => return "short".to_owned(),
        Type::Int(32) => return "int".to_owned(),
        Type::Int(64) => return "long long".to_owned(),
        Type::Int(_) => return "__int128".to_owned(),
        &Type::FLOAT => return "float".to_owned(),
        &Type::DOUBLE => return "double".to_owned(),
        Type::Array(length, element) => format!("{}[{length}]", declare(element, items)),
        Type::Struct(body) => {
            let fields =
                body.fields.iter().enumerate().map(|(index, field)| format!("{} field{index};", declare(field, items)));
            format!("struct {{ {} }}", itertools::join(fields, " "))
        }
        // `parse_type` leaves no other type than a pointer.
        _ => return "void*".to_owned(),
    };
    items.push(format!("using Type{} = {definition};", items.len()));
    format!("Type{}", items.len() - 1)
}
