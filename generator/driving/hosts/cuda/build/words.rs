//! Splits a compiler's command line into words, and reads its response files.

use crate::base::files;
use std::path::Path;

/// A command that reads more response files than this is taken to read one of them from itself.
const MOST_RESPONSE_FILES: usize = 256;

pub fn split(text: &str) -> Result<Vec<String>, String> {
    shlex::split(&text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
        .ok_or_else(|| "a quotation is not closed".to_owned())
}

/// Replaces each `@FILE`, and each of nvcc's `--options-file FILE,…`, with the words of the file.
pub fn with_response_files(mut words: Vec<String>, folder: &Path) -> Result<Vec<String>, String> {
    let is_option = |word: &str| ["--options-file", "-optf"].contains(&word);
    let (mut expanded, mut count) = (Vec::new(), 0);
    words.reverse();
    while let Some(word) = words.pop() {
        let names = match (word.strip_prefix('@'), word.split_once('=')) {
            (Some(name), _) => vec![name.to_owned()],
            (None, Some((option, names))) if is_option(option) => list(names),
            _ if is_option(&word) => list(&words.pop().ok_or_else(|| lacks_value(&word))?),
            _ => {
                expanded.push(word);
                continue;
            }
        };
        for path in names.iter().rev().map(|name| folder.join(name)) {
            count += 1;
            if count > MOST_RESPONSE_FILES {
                return Err(format!("the response file {} includes itself", path.display()));
            }
            let text = files::read_text(&path).map_err(|error| error.to_string())?;
            words.extend(split(&text).map_err(|why| format!("in {}, {why}", path.display()))?.into_iter().rev());
        }
    }
    Ok(expanded)
}

/// Splits one of nvcc's lists at each comma that is neither escaped nor in double quotes.
pub fn list(text: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.peek() == Some(&',') => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => {
                is_quoted ^= character == '"';
                item.push(character);
            }
        }
    }
    items.into_iter().chain([item]).filter(|item| !item.is_empty()).collect()
}

pub fn lacks_value(flag: &str) -> String {
    format!("`{flag}` lacks its value")
}
