//! The normal form with spelling folded away, in which snapshots are stored.
//!
//! Lines get their [chosen spelling](respelt), floats live in the integer registers, and a kernel loads its arguments first.

use super::{register_class, respelt, tokens};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// Folds the spelling out of a text in normal form. Lines that are not PTX, such as refusals, stay as they are.
pub fn canonical_form(normal: &str) -> String {
    let (mut text, mut lines) = (String::new(), normal.lines());
    while let Some(first) = lines.next() {
        let mut item = vec![respelt(first)];
        if first.starts_with('.') && first.ends_with('{') {
            item.extend(lines.by_ref().take_while_inclusive(|line| *line != "}").map(respelt));
            if tokens(first).contains(&".entry") {
                hoist_argument_loads(&mut item[1..]);
            }
            renumber_registers(&mut item);
        }
        text.extend(item.iter().flat_map(|line| [line, "\n"]));
    }
    text
}

/// Returns a register's class, where floats share the integers' classes as they do from LLVM 21 on.
pub fn untyped_register_class(token: &str) -> Option<&'static str> {
    register_class(token).map(|class| match class {
        "%f" => "%r",
        "%fd" => "%rd",
        other => other,
    })
}

/// Moves the argument loads of the entry block to its start, in the order of the arguments.
///
/// A kernel's arguments are read-only, so a load may move up as long as no earlier line names its registers.
fn hoist_argument_loads(body: &mut [String]) {
    let declarations = body.iter().take_while(|line| line.starts_with("    .")).count();
    let entry_length = body.iter().take_while(|line| !line.contains("$L")).count().max(declarations);
    let entry = &mut body[declarations..entry_length];
    let (mut named, mut places) = (HashSet::new(), Vec::new());
    for line in entry.iter() {
        let words = tokens(line);
        let registers = words.iter().copied().filter(|word| register_class(word).is_some()).collect_vec();
        let is_movable = !registers.is_empty() && registers.iter().all(|register| !named.contains(register));
        places.push(if is_movable { loaded_argument(&words) } else { None });
        named.extend(registers);
    }
    let sorted = places.into_iter().zip(entry.to_vec()).sorted_by_key(|(place, _)| (place.is_none(), *place));
    entry.iter_mut().zip(sorted).for_each(|(line, (_, moved))| *line = moved);
}

/// Returns the argument's index and the offset in it if the line is an unguarded load of an argument.
fn loaded_argument(words: &[&str]) -> Option<(u32, u32)> {
    let (name, offset) = match words {
        [opcode, ..] if !opcode.starts_with("ld.param") => return None,
        [.., "[", name, "]", ";"] => (name, "0"),
        [.., "[", name, "+", offset, "]", ";"] => (name, *offset),
        _ => return None,
    };
    Some((name.strip_prefix("arg")?.parse().ok()?, offset.parse().ok()?))
}

/// Numbers a function's registers by first use again.
fn renumber_registers(function: &mut [String]) {
    let (mut renamed, mut counts) = (HashMap::<String, String>::new(), HashMap::<&str, usize>::new());
    for line in function {
        let (mut text, mut copied) = (String::new(), 0);
        for token in tokens(line) {
            let Some(class) = untyped_register_class(token) else { continue };
            let name = renamed.entry(token.to_owned()).or_insert_with(|| {
                let count = counts.entry(class).or_default();
                *count += 1;
                format!("{class}{count}")
            });
            // Tokens are slices of the line.
            let start = token.as_ptr().addr() - line.as_ptr().addr();
            text.extend([&line[copied..start], name]);
            copied = start + token.len();
        }
        *line = text + &line[copied..];
    }
}

#[cfg(test)]
mod tests {
    use super::canonical_form;

    fn kernel(parameters: &str, body: &str) -> String {
        let lines = body
            .split("; ")
            .map(|line| if line.ends_with(':') { format!("{line}\n") } else { format!("    {line};\n") });
        format!("k_shared is refused: it needs sm_70\n.entry k({parameters}) {{\n{}}}\n", String::from_iter(lines))
    }

    #[test]
    fn two_compilers_texts_of_one_kernel_become_equal() {
        let old = kernel(
            ".param .u64 .ptr .global .align 1 arg0, .param .f32 arg1",
            "ld.param.f32 %f1, [arg1]; mov.u32 %r1, %tid.x; ld.param.u64 %rd1, [arg0]; st.v2.f32 [%rd1+0], {%f1, %r1}",
        );
        let new = kernel(
            ".param .b64 arg0, .param .b32 arg1",
            "ld.param.b64 %rd1, [arg0]; ld.param.b32 %r1, [arg1]; mov.b32 %r2, %tid.x; st.v2.b32 [%rd1], {%r1, %r2}",
        );
        assert_eq!(canonical_form(&old), new);
        assert_eq!(canonical_form(&new), new);
    }

    #[test]
    fn a_load_stays_if_moving_it_could_change_a_register() {
        for body in [
            "mov.b32 %r1, 1; ld.param.b32 %r1, [arg0]",
            "mov.b32 %r1, 1; @%p1 ld.param.b32 %r2, [arg0]",
            "mov.b32 %r1, 1; $L1:; ld.param.b32 %r2, [arg0]",
            "call (retval0), f; ld.param.b32 %r1, [retval0]",
        ] {
            let text = kernel(".param .b32 arg0", body);
            assert_eq!(canonical_form(&text), text);
        }
    }
}
