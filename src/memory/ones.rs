//! A short list of positions, kept as the bits of one number.

/// The positions of the bits that are set, the lowest first.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(position as usize)
    })
}
