//! NumPy's `.npy` files.

use crate::api::{Buffer, ElementType};
use crate::base::error::{Error, Result};
use crate::base::files;
use std::path::Path;
use strum::VariantArray;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy starts the data at a multiple of this.
const DATA_ALIGN: usize = 64;

/// NumPy's code for a type, without the byte order.
fn type_code(element: ElementType) -> String {
    let element = stored_type(element);
    let kind = match element {
        ElementType::Bool => 'b',
        _ if element.is_float() => 'f',
        _ if element.is_signed_integer() => 'i',
        _ => 'u',
    };
    format!("{kind}{}", element.size())
}

pub fn read(path: &Path) -> Result<Buffer> {
    decode(&files::read_module(path)?).map_err(|why| Error::io("read", path, why))
}

fn decode(file: &[u8]) -> Result<Buffer, String> {
    let (length, rest) = match file.strip_prefix(MAGIC).ok_or("it is no .npy file")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err("it has an unknown version of the .npy format".into()),
    };
    let (header, data) = rest.split_at_checked(length as usize).ok_or("it ends within its header")?;
    let header = String::from_utf8_lossy(header).replace('"', "'").replace(char::is_whitespace, "");
    let field = |start: &str, end: char| Some(header.split_once(start)?.1.split_once(end)?.0);

    let code = field("'descr':'", '\'').ok_or("its elements are no plain numbers; save a view of them as uint8")?;
    let plain = code.trim_start_matches(['<', '>', '|', '=']);
    // A complex number is a pair of floats, and the types that extend NumPy are saved as untyped bytes.
    let (plain, is_complex) = match plain {
        "c8" => ("f4", true),
        "c16" => ("f8", true),
        "V1" => ("u1", false),
        "V2" => ("u2", false),
        plain => (plain, false),
    };
    let element = ElementType::VARIANTS.iter().copied().find(|it| stored_type(*it) == *it && type_code(*it) == plain);
    let element = element.ok_or_else(|| format!("a kernel takes no elements of the type `{code}`"))?;
    let lengths = field("'shape':(", ')').ok_or("its header has no shape")?.split_terminator(',');
    let shape: Result<Vec<usize>, _> = lengths.map(str::parse).collect();
    let mut shape = shape.map_err(|_| "its header has a malformed shape")?;
    if header.contains("'fortran_order':True") && shape.iter().filter(|length| **length > 1).count() > 1 {
        return Err("it is in Fortran order; save `numpy.ascontiguousarray` of the array or of its transpose".into());
    }
    shape.extend(is_complex.then_some(2));
    let mut bytes = data.to_vec();
    if code.starts_with('>') {
        bytes.chunks_mut(element.size()).for_each(<[u8]>::reverse);
    }
    Buffer::from_bytes(element, &shape, bytes).map_err(|error| error.to_string())
}

/// The type that a file has for these elements. A type that NumPy lacks becomes unsigned integers with the same bits.
pub fn stored_type(element: ElementType) -> ElementType {
    match element {
        ElementType::Bf16 => ElementType::U16,
        ElementType::E4m3 | ElementType::E5m2 => ElementType::U8,
        other => other,
    }
}

pub fn encode(buffer: &Buffer) -> Vec<u8> {
    let size = buffer.element().size();
    let code = type_code(buffer.element());
    let order = if size == 1 { '|' } else { '<' };
    let shape = match buffer.shape() {
        [length] => format!("{length},"),
        lengths => itertools::join(lengths, ", "),
    };
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let length = (before + header.len() + 1).next_multiple_of(DATA_ALIGN) - before;
    let header = format!("{header:0$}\n", length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes(), buffer.bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), data].concat()
    }

    #[test]
    fn byte_orders_and_shapes_are_read() {
        let big = file("{'descr': '>i2', 'fortran_order': False, 'shape': (1, 2), }", &[1, 2, 255, 254]);
        let buffer = decode(&big).unwrap();
        assert_eq!((buffer.shape(), buffer.to_vec::<i16>().unwrap()), (&[1, 2][..], vec![258, -2]));
        assert_eq!(decode(&encode(&buffer)), Ok(buffer.clone()));
        assert_eq!(encode(&buffer).len(), 128 + 4);
    }

    #[test]
    fn what_cannot_be_read_is_explained() {
        let complaint = |header| decode(&file(header, &[0; 4])).unwrap_err();
        assert!(complaint("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2)}").contains("Fortran"));
        assert!(complaint("{'descr': '<u4', 'shape': (2,)}").contains("8 bytes, but 4"));
        assert!(complaint("{'descr': '|O', 'shape': (2,)}").contains("`|O`"));
        assert!(complaint("{'descr': '<u4', 'shape': (99999999999, 99999999999)}").contains("limit"));
        let whole = encode(&Buffer::of(&[1u32]));
        assert!((0..whole.len()).all(|length| decode(&whole[..length]).is_err()));
    }
}
