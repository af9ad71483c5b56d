//! Entries of the string and stack tables, which both formats lay out alike.

use nom::Parser;
use nom::bytes::streaming::{tag, take};
use nom::sequence::preceded;

use super::varint::{varint, varints};
use super::{Malformed, Parsed, reject};
use crate::limits;

const STACK: u8 = 3;
const STRING: u8 = 5;

pub enum Entry<'a> {
    String {
        id: u64,
        bytes: &'a [u8],
    },
    /// The input goes on with `depth` of [`frame`].
    Stack {
        id: u64,
        depth: u64,
    },
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RawFrame {
    pub pc: u64,
    pub function: u64,
    pub file: u64,
    pub line: u64,
}

/// One entry of a table batch of Go 1.22 or later.
pub fn entry(input: &[u8]) -> Parsed<'_, Entry<'_>> {
    preceded(tag(&[STACK][..]), stack).or(preceded(tag(&[STRING][..]), string)).parse(input)
}

pub(super) fn string(input: &[u8]) -> Parsed<'_, Entry<'_>> {
    (varint, text).map(|(id, bytes)| Entry::String { id, bytes }).parse(input)
}

pub(super) fn text(input: &[u8]) -> Parsed<'_, &[u8]> {
    match varint(input)? {
        (rest, length @ ..=limits::STRING_BYTES) => take(length as usize)(rest),
        _ => reject(Malformed::LongString),
    }
}

pub(super) fn stack(input: &[u8]) -> Parsed<'_, Entry<'_>> {
    match varints(input)? {
        (rest, [id, depth @ ..=limits::FRAMES]) => Ok((rest, Entry::Stack { id, depth })),
        _ => reject(Malformed::DeepStack),
    }
}

#[inline(always)]
pub fn frame(input: &[u8]) -> Parsed<'_, RawFrame> {
    let (rest, [pc, function, file, line]) = varints(input)?;
    Ok((rest, RawFrame { pc, function, file, line }))
}
