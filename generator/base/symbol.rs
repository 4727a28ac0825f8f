//! Demangles symbols, so that messages name functions as their authors wrote them.

use std::borrow::Cow;

/// Demangles a Rust or C++ symbol. Returns `None` for any other name.
pub fn demangle(symbol: &str) -> Option<String> {
    match rustc_demangle::try_demangle(symbol) {
        // The alternate format leaves out the hash.
        Ok(path) => Some(format!("{path:#}")),
        // A name without `_Z` could be misread as a mangled type: `f` would become `float`.
        Err(_) if symbol.starts_with("_Z") => cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok(),
        Err(_) => None,
    }
}

/// The demangled name for a message, or the symbol itself if it is not mangled.
pub fn readable(symbol: &str) -> Cow<'_, str> {
    demangle(symbol).map_or(symbol.into(), Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn mangled_names_are_read_and_others_stay() {
        assert_eq!(readable("_Z5saxpyifPf"), "saxpy(int, float, float*)");
        assert_eq!(readable("_ZN4core9panicking5panic17h0123456789abcdefE"), "core::panicking::panic");
        assert_eq!(readable("_RNvNtCs1234_4core9panicking9panic_fmt"), "core::panicking::panic_fmt");
        ["f", "i", "Run", "_Z", "_Zero"].into_iter().for_each(|name| assert_eq!(readable(name), name));
    }
}
