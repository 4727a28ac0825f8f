//! The arguments and the answer of a launch.

use super::frame::{Blobs, Message};
use crate::api::{Argument, Buffer, ElementType, End, Launch, Launched};
use crate::base::error::Result;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
pub struct LaunchCall {
    kernel: Option<String>,
    grid: [u32; 3],
    block: Option<[u32; 3]>,
    cluster: Option<[u32; 3]>,
    shared: u32,
    max_steps: Option<u64>,
    /// The name and the blob of each buffer.
    buffers: Vec<(String, usize)>,
    arguments: Vec<Given>,
    variables: Vec<(String, Given)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Given {
    /// A buffer's name, and an offset in bytes.
    Pointer(String, usize),
    /// The type of the elements, and the blob that holds them.
    Value(ElementType, usize),
    Struct(Vec<Given>),
}

impl Given {
    fn read(self, blobs: &mut Blobs) -> Result<Argument> {
        Ok(match self {
            Self::Pointer(buffer, offset) => Argument::Pointer { buffer, offset },
            Self::Value(element, blob) => Argument::Value(elements(element, blobs.take(blob)?)?),
            Self::Struct(fields) => Argument::Struct(fields.into_iter().map(|it| it.read(blobs)).try_collect()?),
        })
    }
}

fn elements(element: ElementType, bytes: Vec<u8>) -> Result<Buffer> {
    Buffer::from_bytes(element, &[bytes.len() / element.size()], bytes)
}

impl LaunchCall {
    pub fn read(self, blobs: &mut Blobs) -> Result<Launch> {
        let Self { kernel, grid, block, cluster, shared, max_steps, buffers, arguments, variables } = self;
        let buffer = |(name, blob)| Ok((name, elements(ElementType::U8, blobs.take(blob)?)?));
        Ok(Launch {
            kernel,
            grid,
            block,
            cluster,
            dynamic_shared: shared,
            max_steps: max_steps.unwrap_or(Launch::MAX_STEPS),
            buffers: buffers.into_iter().map(buffer).collect::<Result<_>>()?,
            arguments: arguments.into_iter().map(|it| it.read(blobs)).try_collect()?,
            variables: variables.into_iter().map(|(name, it)| it.read(blobs).map(|it| (name, it))).try_collect()?,
            read_variables: Vec::new(),
        })
    }
}

/// The blobs are the buffers in the call's order, if the kernel has finished.
pub fn answer(launched: &Launched) -> Message {
    let (end, reason) = match &launched.end {
        End::Finished => ("finished", None),
        End::Stopped(why) => ("stopped", Some(why)),
        End::Unsupported(why) => ("unsupported", Some(why)),
    };
    let Launched { defects, printed, notes, steps, .. } = launched;
    let body =
        json!({ "end": end, "reason": reason, "defects": defects, "printed": printed, "notes": notes, "steps": steps });
    Message { body, blobs: Blobs(launched.buffers().map(|(_, buffer)| buffer.bytes().to_vec()).collect()) }
}
