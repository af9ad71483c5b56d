//! Picks items of a short list with no branch, as the bits of one number.

use super::streamed;

/// The most items that one number has bits for.
pub const CHUNK: usize = u64::BITS as usize;

/// A bit for each item that passes a test, with the first as the lowest. It is for a test that is hard to
/// predict, on one chunk of a long list. While the picks are dealt with, the next chunks come from memory.
#[inline(always)]
pub fn sift<T>(chunk: &[T], test: impl Fn(&T) -> bool) -> u64 {
    let bits = streamed(chunk).fold(0, |bits, item| 2 * bits + u64::from(test(item)));
    first_lowest(bits, chunk.len())
}

/// Turns so many bits around that were shifted in one by one.
#[inline(always)]
pub fn first_lowest(bits: u64, count: usize) -> u64 {
    bits.reverse_bits().unbounded_shr((CHUNK - count) as u32)
}

/// The positions of the bits that are set, the lowest first.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(position as usize)
    })
}
