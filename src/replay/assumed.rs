//! What a replay that begins within a generation takes on trust, and how that is checked.

use foldhash::HashMap;

use super::step::Standing;
use crate::id_map::IdMap;

/// How a slice of a generation begins and ends.
#[derive(Default)]
pub struct Edges {
    /// By ID, where goroutines were taken to stand at the start. One whose number is not known
    /// has its events counted from zero.
    pub assumed: HashMap<u64, Standing>,
    pub assumed_twice: bool,
    pub alive: Vec<Standing>,
    /// How many lanes have a goroutine on them at the start, and at the end.
    pub bound: (usize, usize),
}

/// Where the goroutines stand after a generation's slices so far.
#[derive(Default)]
pub struct Standings {
    alive: IdMap<Standing>,
    bound: usize,
}

impl Standings {
    /// Moves on past the next slice, and says whether it begins as those before it end.
    pub fn agree(&mut self, edges: &Edges) -> bool {
        let mut uncounted = HashMap::default();
        let held = edges.assumed.values().all(|assumed| {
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
        held && !edges.assumed_twice
            && edges.alive.iter().all(is_new)
            && std::mem::replace(&mut self.bound, edges.bound.1) == edges.bound.0
    }
}
