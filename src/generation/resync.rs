//! Finds where to go on after broken framing.

use std::ops::Range;

use crate::error::Failure;
use crate::limits;
use crate::source::Feed;
use crate::wire::Version;
use crate::wire::batch::{BatchHeader, END_OF_GENERATION, LONGEST_HEADER, batch_header};
use crate::wire::header::header;

const STEP_BYTES: u64 = 1 << 20;
/// How many more batches must follow one whose size is not padded.
const CHAIN: usize = 2;
/// A batch's time counts from boot, and so is a longer number than nearly any in an event.
const FEWEST_TICKS: u64 = 1 << 21;
/// Over an hour, on any clock.
const NEAR_TICKS: u64 = 1 << 38;

/// How a trace's batches are written.
#[derive(Clone, Copy)]
pub struct Framing {
    pub version: Version,
    /// One has had a padded size. The flight recorder of `golang.org/x/exp/trace` pads none.
    pub is_padded: bool,
}

pub struct Landing {
    pub at: u64,
    /// The generation of the batch here. `None` at another trace or the input's end.
    pub generation: Option<u64>,
}

/// The first batch, trace header or end of input in `range`. With no framing, no batch is sought.
pub fn within(
    feed: &mut Feed<'_>,
    framing: Option<Framing>,
    range: Range<u64>,
) -> Result<Option<Landing>, Failure> {
    let length = (range.end - range.start) as usize;
    let chained = if framing.is_some_and(|framing| !framing.is_padded) { CHAIN } else { 0 };
    let window = feed.window(
        range.start,
        length + LONGEST_HEADER + chained * (LONGEST_HEADER + limits::BATCH_BYTES as usize),
    )?;
    for index in 0..length.min(window.len() + 1) {
        let at = range.start + index as u64;
        let generation = match (&window[index..], framing) {
            ([], _) => None,
            (rest @ [b'g', ..], _) if header(rest).is_some() => None,
            (rest @ [1, ..], Some(Framing { version, is_padded })) => {
                match batch_header(rest, version) {
                    Ok((_, head)) if head.padded || (!is_padded && opens_chain(rest, version)) => {
                        Some(head.generation)
                    }
                    _ => continue,
                }
            }
            _ => continue,
        };
        return Ok(Some(Landing { at, generation }));
    }
    Ok(None)
}

/// Whether batches follow each other from here, in order and close in time, as events never seem to.
fn opens_chain(mut input: &[u8], version: Version) -> bool {
    let mut last = None::<BatchHeader>;
    for _ in 0..=CHAIN {
        let Ok((body, head)) = batch_header(input, version) else { return false };
        let is_next = |last: BatchHeader| {
            matches!(head.generation.checked_sub(last.generation), Some(0 | 1))
                && head.ticks.abs_diff(last.ticks) < NEAR_TICKS
        };
        if head.ticks < FEWEST_TICKS || !last.is_none_or(is_next) {
            return false;
        }
        // The window always has the next header, unless the input ends.
        let Some(rest) = body.get(head.size as usize..) else { return last.is_some() };
        input = rest.strip_prefix(&[END_OF_GENERATION]).unwrap_or(rest);
        if input.is_empty() || header(input).is_some() {
            return true;
        }
        last = Some(head);
    }
    true
}

/// As [`within`], from `from` on, discarding what it passes.
pub fn onward(
    feed: &mut Feed<'_>,
    framing: Option<Framing>,
    from: u64,
) -> Result<Landing, Failure> {
    for at in (from..from + limits::RESYNC_BYTES).step_by(STEP_BYTES as usize) {
        feed.discard(at)?;
        if let Some(landing) = within(feed, framing, at..at + STEP_BYTES)? {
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
