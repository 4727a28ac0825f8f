//! Parses the values of `ci`'s options. It refuses those with which no pipeline could work.

use std::path::{Component, Path};

type Parsed = Result<String, &'static str>;

pub fn not_blank(text: &str) -> Parsed {
    if text.trim().is_empty() { Err("it is blank") } else { Ok(text.to_owned()) }
}

/// A value that the pipeline passes to another program, or to ptxshim again.
pub fn word(text: &str) -> Parsed {
    if text.starts_with('-') { Err("it would be taken for an option") } else { not_blank(text) }
}

/// A runner's label, or an agent's `KEY=VALUE` tag.
pub fn label(text: &str) -> Parsed {
    if text.split_once('=').is_some_and(|(key, value)| key.trim().is_empty() || value.trim().is_empty()) {
        return Err("a tag needs both a key and a value");
    }
    word(text.trim())
}

/// A branch's name, or a pattern for several.
pub fn branch(text: &str) -> Parsed {
    let has_bad_part = text.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    let name = word(text)?;
    if has_bad_part || text.contains([' ', '~', '^', ':']) || text.contains("..") {
        return Err("git allows no branch of that name");
    }
    Ok(name)
}

pub fn inside_repository(text: &str) -> Parsed {
    if Path::new(text).components().any(|part| matches!(part, Component::RootDir | Component::ParentDir)) {
        return Err("write it from the top of the repository, with no `..` and no `/` in front");
    }
    word(text)
}

/// A git URL or a folder, as `cargo install` takes them.
pub fn source(text: &str) -> Parsed {
    if text.ends_with(".whl") {
        Err("pass a wheel with `--wheel`")
    } else if text.contains("://") {
        url(text)
    } else if text.split('/').next().is_some_and(|first| first.contains(':')) {
        Err("Cargo takes a git address only as a URL, such as ssh://git@HOST/PATH")
    } else {
        word(text)
    }
}

/// A wheel's path, its URL or a requirement, as pip takes them.
pub fn wheel(text: &str) -> Parsed {
    match not_blank(text)? {
        wheel if is_requirement(&wheel) || after_name(&wheel).is_some_and(|rest| rest.starts_with('@')) => Ok(wheel),
        wheel if wheel.contains("://") => url(&wheel),
        wheel if wheel.contains('*') => Err("name one file, and no pattern"),
        wheel if wheel.ends_with(".whl") => word(&wheel),
        _ => Err("expected the path of a .whl file, a URL, or a requirement such as ptxshim==0.1.0"),
    }
}

/// Whether a `--wheel` value is a requirement such as `ptxshim==0.1`, which pip looks up in a package index.
pub fn is_requirement(text: &str) -> bool {
    after_name(text).is_some_and(|rest| rest.is_empty() || rest.starts_with(['=', '<', '>', '~', '!']))
}

fn after_name(text: &str) -> Option<&str> {
    text.strip_prefix("ptxshim").map(str::trim_start)
}

fn url(text: &str) -> Parsed {
    match reqwest::Url::parse(text) {
        Ok(url) if url.path().len() > 1 && !text.contains(' ') => word(text),
        _ => Err("it is no complete URL"),
    }
}
