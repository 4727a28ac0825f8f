//! Finds a kernel or a variable by the name that its author gave it.

use crate::base::error::{Error, Result};
use crate::base::{symbol, text};
use itertools::Itertools;

/// The number of names that an error lists.
const LISTED: usize = 12;

/// Removes each outermost pair of brackets, with what is between them.
fn without_brackets(name: &str, open: char, close: char) -> String {
    let mut depth = 0;
    let is_outside = |c: &char| {
        depth += i32::from(*c == open) - i32::from(*c == close);
        depth == 0 && *c != close
    };
    name.chars().filter(is_outside).collect()
}

/// The names that a symbol answers to, most exact first. For `void ns::scale<float>(float*)`, the last three are
/// `ns::scale<float>`, `ns::scale` and `scale`.
fn spellings(symbol: &str) -> [String; 5] {
    let whole = symbol::readable(symbol);
    let call = whole.strip_prefix("void ").unwrap_or(&whole).replace("(anonymous namespace)::", "");
    let instance = without_brackets(&call, '(', ')');
    let path = without_brackets(&instance, '<', '>');
    let last = path.rsplit("::").next().unwrap_or_default().to_owned();
    [symbol.to_owned(), call, instance, path, last]
}

pub fn list(symbols: &[&str]) -> String {
    let names = symbols.iter().take(LISTED).map(|symbol| format!("`{}`", spellings(symbol)[1])).join(", ");
    if symbols.len() > LISTED { format!("{names} and {} more", symbols.len() - LISTED) } else { names }
}

/// The one symbol that the name stands for. `noun` says what the symbols are.
pub fn find<'a>(noun: &str, name: &str, symbols: &[&'a str]) -> Result<&'a str> {
    let all = symbols.iter().map(|symbol| spellings(symbol)).collect_vec();
    let squeezed = |name: &str| name.strip_prefix("void ").unwrap_or(name).replace(' ', "");
    for level in 0..5 {
        let places = all.iter().positions(|spellings| squeezed(&spellings[level]) == squeezed(name));
        match &places.map(|index| symbols[index]).collect_vec()[..] {
            [] => {}
            [symbol] => return Ok(symbol),
            several => {
                return Err(Error::new(format!("several {noun}s are named `{name}`; choose among {}", list(several))));
            }
        }
    }
    let hint = match text::suggestion(name, all.iter().map(|spellings| spellings[4].as_str())) {
        _ if symbols.is_empty() => "; it has none".to_owned(),
        none if none.is_empty() => format!("; it has {}", list(symbols)),
        hint => hint,
    };
    Err(Error::new(format!("the module has no {noun} `{name}`{hint}")))
}

#[test]
fn a_name_is_as_exact_as_it_needs_to_be() {
    let symbols = ["_ZN2ns5scaleIfEEvPT_", "_ZN2ns5scaleIdEEvPT_", "_Z3addPi", "_Z3addPf", "add", "_ZN2ns4fillEv"];
    let found = |name| find("kernel", name, &symbols).map_err(|error| error.to_string());
    assert_eq!(found("add"), Ok("add"));
    assert_eq!(found("add(float *)"), Ok("_Z3addPf"));
    assert_eq!(found("ns::scale<double>"), Ok("_ZN2ns5scaleIdEEvPT_"));
    assert_eq!(found("fill"), Ok("_ZN2ns4fillEv"));
    assert!(found("scale").unwrap_err().contains("choose among `ns::scale<float>(float*)`, `ns::scale<double>"));
    assert!(found("fil").unwrap_err().contains("`fill`"));
}
