//! Base-128 numbers, of which nearly all of a trace is made.

use super::{Malformed, Parsed, reject};

/// Varints of up to this many bytes take the fast path.
const SHORT: usize = 5;
const ALL_ONES: [u8; 10] = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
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

/// An event's first byte, and room for five short varints.
type Window = [u8; 1 + 5 * SHORT];

#[inline(always)]
pub fn window(input: &[u8]) -> Option<&Window> {
    input.first_chunk()
}

/// Up to five varints in a row.
#[inline(always)]
pub fn varints<const N: usize>(input: &[u8]) -> Parsed<'_, [u64; N]> {
    match window(input).and_then(|window| short_varints(window, 0)) {
        Some((end, values)) => Ok((&input[end..], values)),
        None => {
            // Returning this whole would keep the fast path's result in memory too.
            let (rest, values) = one_by_one(input)?;
            Ok((rest, values))
        }
    }
}

/// The varints from `at`, which is 0 or 1, and where they end. `None` if one is not short.
///
/// Each use is inlined, so the CPU learns the usual length of each argument of each event, and
/// runs ahead to the next event. Decoding with no branch, from one wide load or by a vector
/// shuffle, measures slower: the next event's address then has to wait for it.
#[inline(always)]
pub fn short_varints<const N: usize>(window: &Window, mut at: usize) -> Option<(usize, [u64; N])> {
    let mut values = [0; N];
    macro_rules! each {
        ($($index:literal)*) => {$(
            if let Some(value) = values.get_mut($index) {
                (at, *value) = short_varint(window, at)?;
            }
        )*};
    }
    // A loop is unrolled too late for the values to stay in registers.
    each!(0 1 2 3 4);
    Some((at, values))
}

#[inline(always)]
fn short_varint(window: &Window, at: usize) -> Option<(usize, u64)> {
    let mut value = 0;
    macro_rules! groups {
        ($($group:literal)*) => {$(
            let byte = u64::from(window[at + $group]);
            if byte < 0x80 {
                return Some((at + $group + 1, value | byte << (7 * $group)));
            }
            value |= (byte & 0x7f) << (7 * $group);
        )*};
    }
    groups!(0 1 2 3);
    let last = u64::from(window[at + SHORT - 1]);
    (last < 0x80).then_some((at + SHORT, value | last << (7 * (SHORT - 1))))
}

#[cold]
#[inline(never)]
fn one_by_one<const N: usize>(mut input: &[u8]) -> Parsed<'_, [u64; N]> {
    let mut values = [0; N];
    for value in &mut values {
        // Nearly every status has this for its thread.
        (input, *value) = match input.strip_prefix(&ALL_ONES) {
            Some(rest) => (rest, u64::MAX),
            None => varint(input)?,
        };
    }
    Ok((input, values))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_width() -> impl Strategy<Value = u64> {
        (prop_oneof![9 => any::<u64>(), 1 => Just(u64::MAX)], prop_oneof![0..64, 36..64, 50..64])
            .prop_map(|(value, shift)| value >> shift)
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
        }
    }

    #[test]
    fn refuses_a_sixty_fifth_bit() {
        let bytes = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x02];
        assert_eq!(varint(&bytes), reject(Malformed::WideNumber));
    }
}
