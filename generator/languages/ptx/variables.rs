//! Edits the declarations of variables in the PTX that LLVM wrote, which has each on a line of its own.

use super::tokens;
use std::borrow::Cow;

/// Gives the `.extern` declaration of a variable the type of its definition, as ptxas demands.
pub fn declared_as_defined(text: &str, name: &str) -> String {
    let declarator = |line: &'_ str| Some(line.split(['=', ';']).next()?.split_once(' ')?.1.trim_end().to_owned());
    let declares = |line: &&str| {
        line.starts_with('.') && declarator(line).is_some_and(|declarator| tokens(&declarator).contains(&name))
    };
    let is_extern = |line: &&str| line.starts_with(".extern");
    let definition = text.lines().filter(declares).find(|line| !is_extern(line)).and_then(declarator);
    let restated = |line: &str| match &definition {
        Some(definition) if is_extern(&line) && declares(&line) => format!(".extern {definition};\n"),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(restated).collect()
}

/// The number of elements in all of a module's global arrays.
pub fn global_elements(text: &str) -> u64 {
    let declarations = text.lines().filter(|line| line.starts_with('.') && line.contains(".global "));
    let length = |line: &str| line.split_once('[')?.1.split_once(']')?.0.parse::<u64>().ok();
    declarations.filter_map(length).fold(0, u64::saturating_add)
}

/// Writes `name-4` in an initial value as `name+-4`, which is the only negative offset that ptxas reads.
pub fn with_added_offsets(text: &str) -> String {
    let restated = |line: &str| {
        let is_variable = line.starts_with('.') && (line.contains(".global ") || line.contains(".const "));
        let (true, Some((declarator, value))) = (is_variable, line.split_once(" = ")) else { return line.to_owned() };
        let mut written = format!("{declarator} = ");
        for character in value.chars() {
            if character == '-' && written.ends_with(|last: char| last.is_alphanumeric() || "_$)".contains(last)) {
                written.push('+');
            }
            written.push(character);
        }
        written
    };
    text.split_inclusive('\n')
        .map(|line| if line.contains('-') { restated(line).into() } else { Cow::from(line) })
        .collect()
}
