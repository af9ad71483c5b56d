//! Remembers where the waits of a site go, so that most waits skip the filters and the sums' keys.

use super::wait::{Route, Site};

const FEWEST_PLACES: usize = 1 << 8;
const MOST_PLACES: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
struct Entry {
    key: [u32; 7],
    /// `None` for a site that the filters refuse.
    route: Option<Route>,
}

/// A direct-mapped cache, for sites inside the trace that have no owner.
pub struct Routes {
    /// A power of two of them.
    entries: Vec<Entry>,
    /// Entries of this era that were pushed out.
    evictions: usize,
    /// Part of every key, so that counting it up empties the cache.
    era: u32,
    /// All ones if the waker's stack matters.
    waker_mask: u32,
}

impl Routes {
    pub fn new(by_waker: bool) -> Self {
        let entries = vec![Entry::default(); FEWEST_PLACES];
        Self { entries, evictions: 0, era: 1, waker_mask: if by_waker { u32::MAX } else { 0 } }
    }

    /// A sink's routes last until it commits or rolls back.
    pub fn forget(&mut self) {
        (self.era, self.evictions) = (self.era + 1, 0);
        if self.era == 1 << 24 {
            *self = Self::new(self.waker_mask != 0);
        }
    }

    #[inline(always)]
    pub fn get(&mut self, site: &Site, find: impl FnOnce() -> Option<Route>) -> Option<Route> {
        let flags = self.era << 8
            | (site.span as u32) << 5
            | (site.kind as u32) << 2
            | u32::from(site.system) << 1
            | u32::from(site.in_scope);
        let waker = site.waker_stack.0 & self.waker_mask;
        let key =
            [site.stack.0, waker, site.reason.0, site.entry.0, site.task.0, site.region.0, flags];
        let weights = [
            0x9e37_79b1,
            0x85eb_ca6b,
            0xc2b2_ae35,
            0x27d4_eb2f,
            0x1656_67b1,
            0xcc9e_2d51,
            0x1b87_3593,
        ];
        let sum = key
            .iter()
            .zip(weights)
            .fold(0u32, |sum, (id, weight)| sum.wrapping_add(id.wrapping_mul(weight)));
        let place = (sum >> (32 - MOST_PLACES.ilog2())) as usize & (self.entries.len() - 1);
        let entry = &self.entries[place];
        if entry.key.iter().zip(key).all(|(ours, theirs)| *ours == theirs) {
            return entry.route;
        }
        self.put(place, Entry { key, route: find() })
    }

    #[cold]
    fn put(&mut self, place: usize, entry: Entry) -> Option<Route> {
        let [.., flags] = std::mem::replace(&mut self.entries[place], entry).key;
        self.evictions += usize::from(flags >> 8 == self.era);
        if self.evictions > self.entries.len() && self.entries.len() < MOST_PLACES {
            (self.entries, self.evictions) = (vec![Entry::default(); 4 * self.entries.len()], 0);
        }
        entry.route
    }
}
