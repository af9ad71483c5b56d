//! The frames of a generation's stacks.

use std::ops::Range;

use foldhash::HashMap;

use crate::memory::{MAPPED_BYTES, room_for};
use crate::wire::Parsed;
use crate::wire::table::{self, RawFrame};

const FEWEST_FRAME_BYTES: usize = 4;
const MOST_SEEN: usize = 1 << 13;
/// Bytes of table for each place in [`Frames::seen`].
const BYTES_PER_SEEN: usize = 128;

pub struct Frames {
    /// One for each PC. As in Go's reader, a PC's first frame stands for it in every stack.
    pub distinct: Vec<RawFrame>,
    by_pc: HashMap<u64, u32>,
    /// All stacks end to end, as indexes into `distinct`.
    pub lists: Vec<u32>,
    /// Frames by their first bytes, a power of two of them. Stacks share most of their frames,
    /// which are then known without being parsed.
    seen: Vec<Seen>,
}

#[derive(Clone, Copy)]
struct Seen {
    bytes: u128,
    /// All ones over the frame's bytes.
    mask: u128,
    length: u32,
    index: u32,
}

impl Frames {
    pub fn new(table_bytes: usize) -> Self {
        let unseen = Seen { bytes: 1, mask: 0, length: 0, index: 0 };
        let seen = vec![unseen; (table_bytes / BYTES_PER_SEEN).next_power_of_two().min(MOST_SEEN)];
        let lists =
            Vec::with_capacity(room_for::<u32>(table_bytes.min(MAPPED_BYTES) / FEWEST_FRAME_BYTES));
        Self { distinct: Vec::new(), by_pc: HashMap::default(), lists, seen }
    }

    /// Reads a stack's frames, and returns their range in `lists`.
    #[inline(always)]
    pub fn read<'a>(&mut self, mut input: &'a [u8], depth: u64) -> Parsed<'a, Range<usize>> {
        let start = self.lists.len();
        // The runtime writes an empty stack as one blank frame.
        if depth == 1
            && let (rest, frame) = table::frame(input)?
            && frame == RawFrame::default()
        {
            return Ok((rest, start..start));
        }
        let mut left = depth;
        let mut length = 0;
        while left > 0 {
            // Frames are mostly as long as the one before. Taking that on trust, the CPU goes on to
            // the next while it looks this one up.
            while left > 0
                && let Some(seen) = self.seen(input).filter(|seen| seen.length == length)
            {
                self.lists.push(seen.index);
                input = &input[length as usize..];
                left -= 1;
            }
            match self.seen(input) {
                _ if left == 0 => {}
                Some(seen) => length = seen.length,
                None => (input, left) = (self.parse(input)?.0, left - 1),
            }
        }
        Ok((input, start..self.lists.len()))
    }

    #[inline(always)]
    fn seen(&self, input: &[u8]) -> Option<Seen> {
        let ahead = u128::from_le_bytes(*input.first_chunk()?);
        Some(self.seen[self.place(ahead)]).filter(|seen| ahead & seen.mask == seen.bytes)
    }

    /// A frame has at least four bytes, and begins with the low bits of its PC.
    #[inline(always)]
    fn place(&self, ahead: u128) -> usize {
        ((ahead as u32).wrapping_mul(0x9e37_79b1) >> 16) as usize & (self.seen.len() - 1)
    }

    #[inline(never)]
    fn parse<'a>(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        let ahead = input.first_chunk().copied().map(u128::from_le_bytes);
        let (rest, frame) = table::frame(input)?;
        let index = *self.by_pc.entry(frame.pc).or_insert_with(|| {
            self.distinct.push(frame);
            self.distinct.len() as u32 - 1
        });
        let length = (input.len() - rest.len()) as u32;
        if let Some((ahead, spare)) = ahead.zip(u128::BITS.checked_sub(8 * length)) {
            let place = self.place(ahead);
            let mask = u128::MAX >> spare;
            self.seen[place] = Seen { bytes: ahead & mask, mask, length, index };
        }
        self.lists.push(index);
        Ok((rest, ()))
    }
}
