//! Base-128 numbers, of which nearly all of a trace is made.

use super::{Malformed, Parsed, reject};

const CONTINUES: u64 = 0x8080_8080_8080_8080;
/// Varints of up to this many bytes take the fast path.
const SHORT: usize = 5;
/// What the continuation bits add to a varint of each length, if its bytes are summed whole.
const CARRIES: [u64; SHORT] = [0, 0x80, 0x4080, 0x20_4080, 0x1020_4080];
const INCOMPLETE: nom::Err<Malformed> = nom::Err::Incomplete(nom::Needed::Unknown);

#[inline]
pub fn varint(input: &[u8]) -> Parsed<'_, u64> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate() {
        if index == 9 && byte > 1 {
            return reject(Malformed::WideNumber);
        }
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((&input[index + 1..], value));
        }
    }
    Err(INCOMPLETE)
}

/// An event's first byte, which says what it is.
#[inline(always)]
pub fn kind(input: &[u8]) -> Parsed<'_, u8> {
    input.split_first().map(|(&kind, rest)| (rest, kind)).ok_or(INCOMPLETE)
}

/// Up to five varints in a row.
///
/// Each use is inlined, so the CPU learns the usual length of each argument of each event, and
/// runs ahead to the next event. Decoding with no branch, from one wide load or by a vector
/// shuffle, measures slower: the next event's address then has to wait for it.
#[inline(always)]
pub fn varints<const N: usize>(input: &[u8]) -> Parsed<'_, [u64; N]> {
    let mut values = [0; N];
    let used = match short_varints(input, &mut values) {
        Some(used) => used,
        None => {
            // Returning this whole would keep the fast path's result in memory too.
            let (rest, long) = one_by_one(input)?;
            values = long;
            return Ok((rest, values));
        }
    };
    Ok((&input[used..], values))
}

#[inline(always)]
fn short_varints<const N: usize>(input: &[u8], values: &mut [u64; N]) -> Option<usize> {
    // With this much at hand, no read below needs a bounds check.
    let bytes = input.first_chunk::<{ 5 * SHORT }>()?;
    let mut used = 0;
    macro_rules! each {
        ($($index:literal)*) => {$(
            if let Some(value) = values.get_mut($index) {
                (used, *value) = short_varint(bytes, used)?;
            }
        )*};
    }
    // A loop is unrolled too late for the values to stay in registers.
    each!(0 1 2 3 4);
    Some(used)
}

#[inline(always)]
fn short_varint(bytes: &[u8; 5 * SHORT], at: usize) -> Option<(usize, u64)> {
    let mut value = 0;
    macro_rules! groups {
        ($($group:literal)*) => {$(
            value += u64::from(bytes[at + $group]) << (7 * $group);
            if bytes[at + $group] < 0x80 {
                return Some((at + $group + 1, value - CARRIES[$group]));
            }
        )*};
    }
    groups!(0 1 2 3 4);
    None
}

/// Steps over one to three varints, with no branch on how many.
#[inline(always)]
pub fn skip_varints(input: &[u8], count: u8) -> Parsed<'_, ()> {
    if let Some(word) = input.first_chunk().copied().map(u64::from_le_bytes) {
        let mut ends = !word & CONTINUES;
        ends &= ends.wrapping_sub(u64::from(count > 1));
        ends &= ends.wrapping_sub(u64::from(count > 2));
        if ends != 0 {
            return Ok((&input[ends.trailing_zeros() as usize / 8 + 1..], ()));
        }
    }
    (0..count).try_fold((input, ()), |(rest, ()), _| Ok((varint(rest)?.0, ())))
}

#[cold]
#[inline(never)]
fn one_by_one<const N: usize>(mut input: &[u8]) -> Parsed<'_, [u64; N]> {
    let mut values = [0; N];
    for value in &mut values {
        (input, *value) = varint(input)?;
    }
    Ok((input, values))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_width() -> impl Strategy<Value = u64> {
        (any::<u64>(), prop_oneof![0..64, 36..64, 50..64]).prop_map(|(value, shift)| value >> shift)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn reads_what_protobuf_writes(
            values in prop::array::uniform3(any_width()),
            tail in prop::collection::vec(any::<u8>(), 0..40),
        ) {
            let mut bytes = Vec::new();
            for value in values {
                prost::encoding::encode_varint(value, &mut bytes);
            }
            bytes.extend(&tail);
            prop_assert_eq!(varints::<3>(&bytes), Ok((&tail[..], values)));
            prop_assert_eq!(skip_varints(&bytes, 3), Ok((&tail[..], ())));
        }
    }

    #[test]
    fn refuses_a_sixty_fifth_bit() {
        let bytes = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x02];
        assert_eq!(varint(&bytes), reject(Malformed::WideNumber));
    }
}
