//! What a replay that begins within a generation takes on trust, and how that is checked.

use foldhash::HashMap;

use super::step::Standing;
use crate::memory::SmallIdMap;
use crate::memory::make_room;

/// How a slice of a generation begins and ends.
#[derive(Default)]
pub struct Edges {
    /// Where goroutines were taken to stand at the start.
    pub assumed: Vec<Standing>,
    /// By ID, the index of each of those whose number is not known. Its events are counted from zero.
    pub unnumbered: HashMap<u64, usize>,
    pub alive: Vec<Standing>,
    /// How many threads have a goroutine on them at the start, and at the end.
    pub bound: (usize, usize),
}

impl Edges {
    pub fn assume(&mut self, standing: Standing) {
        self.unnumbered.extend(standing.seq.is_none().then_some((standing.id, self.assumed.len())));
        make_room(&mut self.assumed, 1);
        self.assumed.push(standing);
    }
}

/// Where the goroutines stand after a generation's slices so far.
#[derive(Default)]
pub struct Standings {
    alive: SmallIdMap<Standing>,
    bound: usize,
}

impl Standings {
    /// Moves on past the next slice, and says whether it begins as those before it end.
    pub fn agree(&mut self, edges: &Edges) -> bool {
        let mut uncounted = HashMap::default();
        // One that was assumed twice is not found the second time.
        let held = edges.assumed.iter().all(|assumed| {
            let Some(actual) = self.alive.remove(assumed.id) else { return false };
            uncounted
                .extend(actual.seq.filter(|_| assumed.seq.is_none()).map(|seq| (actual.id, seq)));
            actual.state == assumed.state && assumed.seq.is_none_or(|seq| actual.seq == Some(seq))
        });
        let is_new = |alive: &Standing| {
            let seq =
                alive.seq.map(|seq| seq.wrapping_add(*uncounted.get(&alive.id).unwrap_or(&0)));
            self.alive.insert(alive.id, Standing { seq, ..*alive }).is_none()
        };
        held && edges.alive.iter().all(is_new)
            && std::mem::replace(&mut self.bound, edges.bound.1) == edges.bound.0
    }
}
