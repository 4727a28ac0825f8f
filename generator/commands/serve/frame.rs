//! The frames of the protocol, which are alike in both directions.
//!
//! A frame is one line of JSON with `id`, `sizes` and `body`, followed by one blob of bytes for each size. The body
//! refers to a blob by its index. An answer has the `id` of its call, and answers come in any order.

use crate::base::error::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{self, BufRead, Read, Write};

pub struct Message {
    pub body: Value,
    pub blobs: Blobs,
}

impl From<Value> for Message {
    fn from(body: Value) -> Self {
        Self { body, blobs: Blobs(Vec::new()) }
    }
}

pub struct Blobs(pub Vec<Vec<u8>>);

impl Blobs {
    /// Moves a blob out. The body refers to each only once.
    pub fn take(&mut self, index: usize) -> Result<Vec<u8>> {
        self.0.get_mut(index).map(std::mem::take).ok_or_else(|| Error::new(format!("the call has no blob {index}")))
    }
}

#[derive(Deserialize)]
struct Header {
    id: u64,
    sizes: Vec<u64>,
    body: Value,
}

/// Reads the next frame, and returns its `id` and message. Returns `None` once the stream has ended, even within a frame.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<(u64, Message)>> {
    let mut line = Vec::new();
    input.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Ok(None);
    }
    let Header { id, sizes, body } = serde_json::from_slice(&line)?;
    let mut blobs = Vec::new();
    for size in sizes {
        let mut blob = Vec::new();
        if (input.by_ref().take(size).read_to_end(&mut blob)? as u64) < size {
            return Ok(None);
        }
        blobs.push(blob);
    }
    Ok(Some((id, Message { body, blobs: Blobs(blobs) })))
}

pub fn write(output: &mut impl Write, id: u64, Message { body, blobs }: &Message) -> io::Result<()> {
    let header = json!({ "id": id, "sizes": Vec::from_iter(blobs.0.iter().map(Vec::len)), "body": body });
    output.write_all(format!("{header}\n").as_bytes())?;
    blobs.0.iter().try_for_each(|blob| output.write_all(blob))?;
    output.flush()
}
