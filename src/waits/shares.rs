//! Adds time up by culprit.

use super::wait::Share;
use crate::symbols::StackId;

const PLACES: usize = 1 << 10;

/// Sums by culprit, in order of first appearance.
pub struct Shares {
    pub list: Vec<Share>,
    /// By a culprit's low bits, where in `list` the first with those bits is, if it is there.
    places: Box<[u32; PLACES]>,
}

impl Default for Shares {
    fn default() -> Self {
        Self { list: Vec::new(), places: Box::new([0; PLACES]) }
    }
}

impl Shares {
    #[inline(always)]
    pub fn add(&mut self, culprit: StackId, nanos: u64) {
        let low_bits = |culprit: StackId| culprit.0 as usize % PLACES;
        let place = &mut self.places[low_bits(culprit)];
        let known = match self.list.get_mut(*place as usize) {
            Some(share) if share.culprit == culprit => Some(share),
            Some(share) if low_bits(share.culprit) == low_bits(culprit) => {
                self.list.iter_mut().find(|share| share.culprit == culprit)
            }
            _ => {
                *place = self.list.len() as u32;
                None
            }
        };
        match known {
            Some(share) => share.nanos += nanos,
            None => self.list.push(Share { culprit, nanos }),
        }
    }
}
