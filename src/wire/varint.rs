//! Base-128 numbers, of which nearly all of a trace is made.

use super::{Malformed, Parsed, reject};

const CONTINUES: u64 = 0x8080_8080_8080_8080;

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
    Err(nom::Err::Incomplete(nom::Needed::Unknown))
}

/// `N` varints in a row.
///
/// A branch on each one's length would often mispredict. Most events' arguments fit in eight
/// bytes, so they are cut from one load with no branch at all.
#[inline(always)]
pub fn varints<const N: usize>(input: &[u8]) -> Parsed<'_, [u64; N]> {
    if let Some(word) = input.first_chunk().copied().map(u64::from_le_bytes) {
        // The lowest set bit of `ends[i]` is in the last byte of varint `i`.
        let mut ends = [!word & CONTINUES; N];
        for i in 1..N {
            ends[i] = ends[i - 1] & ends[i - 1].wrapping_sub(1);
        }
        if ends[N - 1] != 0 {
            let bits = payload(word);
            let mut values = [0; N];
            let mut used = 0;
            for i in 0..N {
                let upto = ends[i].trailing_zeros() as usize / 8 + 1;
                values[i] = (bits & ((1 << (7 * upto)) - 1)) >> (7 * used);
                used = upto;
            }
            return Ok((&input[used..], values));
        }
    }
    one_by_one(input)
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

/// The low seven bits of each byte, side by side.
#[inline(always)]
fn payload(word: u64) -> u64 {
    let pairs = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let fours = (pairs & 0x0000_3fff_0000_3fff) | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    (fours & 0x0fff_ffff) | (fours >> 32) << 28
}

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
        (any::<u64>(), prop_oneof![0..64, 44..64]).prop_map(|(value, shift)| value >> shift)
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
            tail in prop::collection::vec(any::<u8>(), 0..9),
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
