//! Finds where to go on after broken framing.

use std::ops::Range;

use crate::error::Failure;
use crate::limits;
use crate::source::Feed;
use crate::wire::Version;
use crate::wire::batch::{LONGEST_HEADER, batch_header};
use crate::wire::header::header;

const STEP_BYTES: u64 = 1 << 20;

pub struct Landing {
    pub at: u64,
    /// The generation of the batch here. `None` at another trace or the input's end.
    pub generation: Option<u64>,
}

/// The first batch of this version, trace header or end of input in `range`.
pub fn within(
    feed: &mut Feed<'_>,
    version: Option<Version>,
    range: Range<u64>,
) -> Result<Option<Landing>, Failure> {
    let length = (range.end - range.start) as usize;
    let window = feed.window(range.start, length + LONGEST_HEADER)?;
    for index in 0..length.min(window.len() + 1) {
        let at = range.start + index as u64;
        let generation = match (&window[index..], version) {
            ([], _) => None,
            (rest @ [b'g', ..], _) if header(rest).is_some() => None,
            (rest @ [1, ..], Some(version)) => match batch_header(rest, version) {
                Ok((_, head)) if head.padded => Some(head.generation),
                _ => continue,
            },
            _ => continue,
        };
        return Ok(Some(Landing { at, generation }));
    }
    Ok(None)
}

/// As [`within`], from `from` on, discarding what it passes.
pub fn onward(
    feed: &mut Feed<'_>,
    version: Option<Version>,
    from: u64,
) -> Result<Landing, Failure> {
    for at in (from..from + limits::RESYNC_BYTES).step_by(STEP_BYTES as usize) {
        feed.discard(at)?;
        if let Some(landing) = within(feed, version, at..at + STEP_BYTES)? {
            return Ok(landing);
        }
    }
    if feed.is_stream() {
        return Err(Failure::Limit(format!(
            "the trace is corrupt before byte offset {from}, and no batch follows within the \
             limit of 256 MiB; to keep what came before, cut the trace there"
        )));
    }
    Ok(Landing { at: feed.reach(u64::MAX)?, generation: None })
}
