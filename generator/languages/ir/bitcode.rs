//! Reads the blocks of a bitcode file that lie outside its module, without LLVM.

use llvm_bitcode::BitStreamReader;
use llvm_bitcode::bitcode::{RecordIter, Signature};
use llvm_bitcode::read::BlockItem;
use std::ops::Range;

const IDENTIFICATION_BLOCK: u32 = 13;
const STRING_TABLE_BLOCK: u32 = 23;

pub fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(b"BC\xC0\xDE") || source.starts_with(b"\xDE\xC0\x17\x0B")
}

/// Reads the first record of a top-level block.
fn first_record<'a, T>(source: &'a [u8], id: u32, read: impl FnOnce(RecordIter<'_, 'a>) -> Option<T>) -> Option<T> {
    if !is_bitcode(source) {
        return None;
    }
    let (_, stream) = Signature::parse(source)?;
    let mut reader = BitStreamReader::new();
    let mut top = reader.iter_bitcode(stream);
    loop {
        match top.try_next().ok()?? {
            BlockItem::Block(mut block) if block.id == id => return read(block.next_record().ok()??),
            _ => {}
        }
    }
}

/// The major version of the LLVM that wrote the bitcode.
pub fn producer(source: &[u8]) -> Option<u64> {
    let name = first_record(source, IDENTIFICATION_BLOCK, |mut record| record.string_utf8().ok())?;
    name.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

/// The byte range of the string table, which holds the names of functions and variables back to back.
pub fn string_table(source: &[u8]) -> Option<Range<usize>> {
    let table = first_record(source, STRING_TABLE_BLOCK, |mut record| record.blob().ok())?;
    let start = table.as_ptr().addr() - source.as_ptr().addr();
    Some(start..start + table.len())
}
