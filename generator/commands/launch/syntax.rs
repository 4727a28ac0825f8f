//! Reads arguments as the command line and the matrix write them. docs/launch.md has the forms.

use super::npy;
use crate::api::{Argument, Buffer, ElementType, Number};
use crate::base::error::{Error, Result};
use crate::shims::spec::unknown;
use itertools::Itertools;
use std::path::{Path, PathBuf};
use strum::VariantArray;

const DEEPEST: usize = 16;
const MOST_DIMENSIONS: usize = 32;

pub struct Reader<'a> {
    /// The folder that paths start from.
    folder: &'a Path,
    /// The files that have been read.
    pub files: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, files: Vec::new() }
    }

    pub fn argument(&mut self, text: &str) -> Result<Argument> {
        self.nested(text, 0).map_err(|error| Error::new(format!("in `{text}`: {error}")))
    }

    /// Reads what a variable or a buffer holds, so an array stands for its elements and not for a pointer to them.
    pub fn contents(&mut self, text: &str) -> Result<Argument> {
        Ok(match self.argument(text)? {
            Argument::Buffer { name: None, contents } => Argument::Value(contents),
            other => other,
        })
    }

    fn nested(&mut self, text: &str, depth: usize) -> Result<Argument> {
        if depth > DEEPEST {
            return Err(Error::new(format!("arguments nest at most {DEEPEST} deep")));
        }
        let text = text.trim();
        if let Some(inside) = text.strip_prefix("tensormap(").and_then(|rest| rest.strip_suffix(')')) {
            return self.tensor_map(inside, depth);
        }
        if let Some(rest) = text.strip_prefix('{') {
            let inside = rest.strip_suffix('}').ok_or_else(|| Error::new("a struct ends with `}`"))?;
            return fields(inside).map(|field| self.nested(field, depth + 1)).try_collect().map(Argument::Struct);
        }
        if let Some(pointer) = text.strip_prefix('@') {
            let (buffer, offset) = pointer.split_once('+').unwrap_or((pointer, "0"));
            return Ok(Argument::Pointer { buffer: buffer.to_owned(), offset: count(offset)? });
        }
        if let Some(array) = text.strip_prefix("value:") {
            return self.array(array).map(Argument::Value);
        }
        match (text.split_once('='), text.split_once(':')) {
            (Some((name, array)), _) if is_name(name) => Ok(Argument::named(name, self.array(array)?)),
            (_, Some((element, value))) if is_name(element) && !text.ends_with(".npy") => {
                let element = element_type(element)?;
                Buffer::from_bytes(element, &[], number(element, value)?).map(Argument::Value)
            }
            _ => self.array(text).map(Argument::from),
        }
    }

    fn tensor_map(&mut self, text: &str, depth: usize) -> Result<Argument> {
        let malformed =
            || Error::new("expected a buffer, a box and perhaps a swizzle, as in `tensormap(a.npy,[64,64],128)`");
        let (tensor, sizes, swizzle) = match fields(text).map(str::trim).collect_vec()[..] {
            [tensor, sizes] => (tensor, sizes, "0"),
            [tensor, sizes, swizzle] => (tensor, sizes, swizzle),
            _ => return Err(malformed()),
        };
        let sizes = sizes.strip_prefix('[').and_then(|sizes| sizes.strip_suffix(']')).ok_or_else(malformed)?;
        Ok(Argument::TensorMap {
            tensor: self.nested(tensor, depth + 1)?.into(),
            box_shape: sizes.split(',').map(|size| size.trim().parse()).try_collect().map_err(|_| malformed())?,
            swizzle: swizzle.parse().map_err(|_| malformed())?,
        })
    }

    fn array(&mut self, text: &str) -> Result<Buffer> {
        if text.ends_with(".npy") {
            let path = self.folder.join(text);
            self.files.push(path.clone());
            return npy::read(&path);
        }
        let (ty, values) = text.split_once(':').unwrap_or((text, "0"));
        let Some((element, lengths)) = ty.strip_suffix(']').and_then(|ty| ty.split_once('[')) else {
            return Err(Error::new("expected a .npy file, a buffer such as `f32[64]`, or a scalar such as `i32:5`"));
        };
        let (element, shape): (_, Vec<usize>) = (element_type(element)?, lengths.split(',').map(count).try_collect()?);
        if shape.len() > MOST_DIMENSIONS {
            return Err(Error::new(format!("a buffer has at most {MOST_DIMENSIONS} dimensions")));
        }
        let length = Buffer::zeroed(element, &shape)?.numbers().len();
        let bytes = if let Some(list) = values.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            if fields(list).count() != length {
                return Err(Error::new(format!("{ty} takes {length} values, not {}", fields(list).count())));
            }
            fields(list).map(|value| number(element, value)).flatten_ok().try_collect()?
        } else if let Some(first) = values.strip_suffix("..") {
            let first: i64 = first.parse().map_err(|_| Error::new(format!("`{first}` is no integer to count from")))?;
            let values = (i128::from(first)..).take(length);
            values.map(|value| encoded(element, Number::Integer(value))).flatten_ok().try_collect()?
        } else {
            number(element, values)?.repeat(length)
        };
        Buffer::from_bytes(element, &shape, bytes)
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Splits a list at the commas that are outside all brackets.
fn fields(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split_terminator(move |c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ',' && depth == 0
    })
}

fn count(text: &str) -> Result<usize> {
    text.trim().parse().map_err(|_| Error::new(format!("`{text}` is no number of elements")))
}

fn element_type(name: &str) -> Result<ElementType> {
    name.parse().map_err(|_| {
        let known = ElementType::VARIANTS.iter().map(ToString::to_string).collect_vec();
        Error::new(unknown("type", name, &known.iter().map(String::as_str).collect_vec()))
    })
}

fn encoded(element: ElementType, number: Number) -> Result<Vec<u8>> {
    element.encode(number).ok_or_else(|| Error::new(format!("{number} is out of the range of {element}")))
}

/// The bytes of a number. Hexadecimal digits give the bits themselves, of a float too.
fn number(element: ElementType, text: &str) -> Result<Vec<u8>> {
    let (text, size) = (text.trim(), element.size());
    let malformed = || Error::new(format!("`{text}` is no {element}"));
    if let Some(digits) = text.strip_prefix("0x") {
        let bytes = u64::from_str_radix(digits, 16).map_err(|_| malformed())?.to_le_bytes();
        return if bytes[size..].iter().all(|byte| *byte == 0) { Ok(bytes[..size].to_vec()) } else { Err(malformed()) };
    }
    let number = match (element, text.parse::<bool>()) {
        (ElementType::Bool, Ok(truth)) => Some(Number::Integer(truth.into())),
        // Rounding to a double first could give the neighbour of the nearest `f32`.
        (ElementType::F32, _) if let Ok(single @ f32::MIN..=f32::MAX) = text.parse() => {
            Some(Number::Float(single.into()))
        }
        _ if element.is_float() => text.parse().ok().map(Number::Float),
        _ => text.parse().ok().map(Number::Integer),
    };
    encoded(element, number.ok_or_else(malformed)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Argument> {
        Reader::new(Path::new("")).contents(text)
    }

    #[test]
    fn numbers_have_their_types_bytes() {
        for (text, bytes) in [
            ("i16:-2", &[254, 255][..]),
            ("f16:1", &[0, 0x3c]),
            ("bf16:0x3f80", &[0x80, 0x3f]),
            ("bool:true", &[1]),
            ("u8[2,2]:3..", &[3, 4, 5, 6]),
            ("i8[2]:[1, -1]", &[1, 255]),
            ("u8[3]:7", &[7, 7, 7]),
        ] {
            assert!(matches!(read(text), Ok(Argument::Value(value)) if value.bytes() == bytes), "{text}");
        }
    }

    #[test]
    fn a_number_is_never_changed_to_fit() {
        for (text, complaint) in [
            ("u8:256", "out of the range"),
            ("u32:-1", "out of the range"),
            ("f16:1e6", "out of the range"),
            ("f32:1e60", "out of the range"),
            ("u8[300]:0..", "256 is out of the range"),
            ("i32:1.5", "`1.5` is no i32"),
            ("u8:0x100", "is no u8"),
            ("u8[2]:[1]", "takes 2 values"),
            ("f32[99999999999]", "limit"),
            ("256", "a scalar such as"),
            ("{u8:1", "ends with"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(complaint), "{text}");
        }
    }
}
