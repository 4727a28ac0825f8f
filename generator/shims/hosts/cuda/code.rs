//! Writes C++ names, strings and blocks.

use crate::shims::emit::names::{self, Keywords};
#[cfg(feature = "cli")]
use itertools::Itertools;

#[derive(Clone, Default)]
pub struct Cpp;

impl Keywords for Cpp {
    /// The keywords of C++, the header's own names, and the macros of the C library and GNU C++ that look like ordinary
    /// names.
    const SORTED: &[&str] = &[
        "alignas",
        "alignof",
        "and",
        "and_eq",
        "asm",
        "assert",
        "auto",
        "bf16",
        "bf16x2",
        "bit_cast",
        "bitand",
        "bitor",
        "bool",
        "break",
        "case",
        "catch",
        "char",
        "char16_t",
        "char32_t",
        "char8_t",
        "class",
        "co_await",
        "co_return",
        "co_yield",
        "compl",
        "concept",
        "const",
        "const_cast",
        "consteval",
        "constexpr",
        "constinit",
        "continue",
        "decltype",
        "default",
        "delete",
        "detail",
        "do",
        "double",
        "dynamic_cast",
        "else",
        "enum",
        "errno",
        "explicit",
        "export",
        "extern",
        "f16",
        "f16x2",
        "false",
        "float",
        "for",
        "friend",
        "goto",
        "i16",
        "i32",
        "i64",
        "i8",
        "if",
        "inline",
        "int",
        "linux",
        "long",
        "mutable",
        "namespace",
        "new",
        "noexcept",
        "not",
        "not_eq",
        "nullptr",
        "offsetof",
        "operator",
        "or",
        "or_eq",
        "private",
        "protected",
        "ptxshim",
        "public",
        "register",
        "reinterpret_cast",
        "requires",
        "return",
        "short",
        "signed",
        "sizeof",
        "static",
        "static_assert",
        "static_cast",
        "stderr",
        "stdin",
        "stdout",
        "struct",
        "switch",
        "template",
        "this",
        "thread_local",
        "throw",
        "true",
        "try",
        "typedef",
        "typeid",
        "typename",
        "typeof",
        "u16",
        "u32",
        "u64",
        "u8",
        "union",
        "unix",
        "unsigned",
        "using",
        "virtual",
        "void",
        "volatile",
        "wchar_t",
        "while",
        "xor",
        "xor_eq",
    ];
}

pub type Names = names::Names<Cpp>;

pub fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        // Unlike a hexadecimal escape, an octal one ends after three digits.
        c if c.is_ascii_control() => format!("\\{:03o}", c as u8),
        c => c.to_string(),
    };
    // Two question marks may start a trigraph.
    format!("\"{}\"", String::from_iter(text.chars().map(escape)).replace("??", "?\\?"))
}

/// Splits code into its outermost statements, each with its line break.
#[cfg(feature = "cli")]
fn statements(code: &str) -> Vec<String> {
    let lines = Vec::from_iter(code.lines());
    lines.chunk_by(|_, next| next.starts_with([' ', '}'])).map(|lines| lines.join("\n") + "\n").collect()
}

/// Writes `if constexpr` as [`choose`] does, with the statements that start or end every arm written once.
#[cfg(feature = "cli")]
pub fn choose_constant(arms: &[(String, String)]) -> String {
    let all = Vec::from_iter(arms.iter().map(|(_, code)| statements(code)));
    let shortest = all.iter().map(Vec::len).min().unwrap_or(0);
    let start = (0..shortest).take_while(|at| all.iter().map(|it| &it[*at]).all_equal()).count();
    let is_shared = |back: &usize| all.iter().map(|it| &it[it.len() - back]).all_equal();
    let mut end = (1..=shortest - start).take_while(is_shared).count();
    // The statements after the branches could not see a variable that is declared inside them.
    let declares_nothing = |statement: &String| {
        ["asm(", "asm volatile(", "PTXSHIM_CONVERGENT ", "ptxshim::"].iter().any(|it| statement.starts_with(it))
    };
    if !all.iter().flat_map(|it| &it[start..it.len() - end]).all(declares_nothing) {
        end = 0;
    }
    let own = |((condition, _), it): (&(String, String), &Vec<String>)| {
        (condition.clone(), it[start..it.len() - end].concat().trim_end().to_owned())
    };
    let branches = choose("if constexpr", &Vec::from_iter(arms.iter().zip(&all).map(own)));
    let (before, after) = (all[0][..start].concat(), all[0][all[0].len() - end..].concat());
    format!("{before}{branches}\n{after}").trim_end().to_owned()
}

/// Writes `if (a) {…} else if (b) {…} else {…}`. The last arm's condition is not tested.
pub fn choose(keyword: &str, arms: &[(String, String)]) -> String {
    let Some(((_, last), earlier @ [_, ..])) = arms.split_last() else {
        return arms.first().map(|(_, only)| only.clone()).unwrap_or_default();
    };
    let tested =
        earlier.iter().map(|(condition, code)| format!("{keyword} ({condition}) {}", crate::shims::emit::braced(code)));
    itertools::join(tested.chain((!last.is_empty()).then(|| crate::shims::emit::braced(last))), " else ")
}
