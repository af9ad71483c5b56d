//! Remembers where the waits of a site go, so that most waits skip the filters and the sums' keys.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::wait::{Route, Site};
use crate::symbols::{FrameId, NameId};

const FEWEST_PLACES: usize = 1 << 9;
/// Sites by waker's stack can be as many as the waits.
const MOST_PLACES: usize = 1 << 19;
/// A context leaves this many low bits free, for a kind and a span.
const CONTEXT_SHIFT: u32 = 4;

/// Stands for the part of a site that outlasts a stretch: its goroutine, task and region.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Context(u32);

impl Context {
    pub const NONE: Self = Self(0);
}

/// What a [`Context`] stands for.
type Lasting = (FrameId, NameId, NameId, bool, bool);

/// A site that begins and ends in the trace, and has no owner. With a context in it, it is never zero.
type Key = [u64; 2];

/// An open-addressed cache, which starts afresh and larger when it is half full. A general map
/// costs twice as much to ask.
pub struct Routes {
    contexts: HashMap<Lasting, Context>,
    /// Goroutines are often started many at a time.
    last: (Lasting, Context),
    /// A power of two of them.
    places: Vec<(Key, Route)>,
    used: usize,
    seeds: Key,
    /// All ones if the waker's stack matters.
    waker_mask: u32,
}

impl Routes {
    pub fn new(by_waker: bool) -> Self {
        let contexts = HashMap::default();
        let seeds = [0, 1].map(|index| contexts.hasher().hash_one(index));
        let waker_mask = if by_waker { u32::MAX } else { 0 };
        Self { contexts, last: Default::default(), places: Vec::new(), used: 0, seeds, waker_mask }
    }

    /// `NONE` once the numbers have run out.
    #[inline(always)]
    pub fn context(&mut self, site: &Site) -> Context {
        let key = (site.entry, site.task, site.region, site.system, site.in_scope);
        if self.last.0 == key {
            return self.last.1;
        }
        let context = self.contexts.get(&key).copied().unwrap_or_else(|| {
            let next = u32::try_from((self.contexts.len() as u64 + 1) << CONTEXT_SHIFT);
            *self.contexts.entry(key).or_insert(next.map_or(Context::NONE, Context))
        });
        self.last = (key, context);
        context
    }

    #[inline(always)]
    pub fn key(&self, context: Context, site: &Site, ran: bool) -> Key {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        [
            pair(site.waker_stack.0 & self.waker_mask, site.stack.0),
            pair(context.0 | (site.kind as u32) << 1 | u32::from(ran), site.reason.0),
        ]
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Route> {
        self.probe(key).ok()
    }

    /// The key's route, or else the place where it would go.
    #[inline(always)]
    fn probe(&self, key: Key) -> Result<Route, usize> {
        let product = u128::from(key[0] ^ self.seeds[0]) * u128::from(key[1] ^ self.seeds[1]);
        let mut place = (product ^ product >> 64) as usize;
        loop {
            place &= self.places.len().wrapping_sub(1);
            match self.places.get(place) {
                Some(&([low, high], route)) if low == key[0] && high == key[1] => return Ok(route),
                None | Some(([_, 0], _)) => return Err(place),
                Some(_) => place += 1,
            }
        }
    }

    pub fn put(&mut self, key: Key, route: Route) {
        if 2 * (self.used + 1) > self.places.len() {
            let size = (4 * self.places.len()).clamp(FEWEST_PLACES, MOST_PLACES);
            (self.places, self.used) = (vec![Default::default(); size], 0);
        }
        if let Err(place) = self.probe(key) {
            self.places[place] = (key, route);
            self.used += 1;
        }
    }

    /// A sink's routes last until it commits or rolls back.
    pub fn forget(&mut self) {
        // The next generation is likely to need as many.
        self.places.clear();
        self.places
            .resize((3 * self.used).next_power_of_two().min(MOST_PLACES), Default::default());
        self.used = 0;
    }
}
