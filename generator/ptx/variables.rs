//! Edits the declarations of variables in the PTX that LLVM wrote, which has each on a line of its own.

use super::tokens;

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
