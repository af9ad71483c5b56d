//! What a replay that begins within a generation takes on trust, and how that is checked.

use foldhash::HashMap;

use crate::wire::event::State;

/// Where a goroutine stands at some point.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub id: u64,
    /// The number of its last start or wake. The old format often leaves that out.
    pub seq: Option<u64>,
    pub state: State,
}

/// How a slice of a generation begins and ends.
#[derive(Default)]
pub struct Edges {
    /// By ID, where goroutines were taken to stand at the start. One whose number is not known
    /// has its events counted from zero.
    pub assumed: HashMap<u64, Standing>,
    pub alive: Vec<Standing>,
    /// How many lanes have a goroutine on them at the start, and at the end.
    pub bound: (usize, usize),
}

/// Whether each slice begins as those before it end.
pub fn agree<'e>(slices: impl IntoIterator<Item = &'e Edges>) -> bool {
    let mut standings: HashMap<u64, Standing> = HashMap::default();
    let mut bound = 0;
    slices.into_iter().all(|edges| {
        let mut uncounted = HashMap::default();
        let held = edges.assumed.values().all(|assumed| {
            let Some(actual) = standings.remove(&assumed.id) else { return false };
            uncounted
                .extend(actual.seq.filter(|_| assumed.seq.is_none()).map(|seq| (actual.id, seq)));
            actual.state == assumed.state && assumed.seq.is_none_or(|seq| actual.seq == Some(seq))
        });
        let is_new = |alive: &Standing| {
            let seq =
                alive.seq.map(|seq| seq.wrapping_add(*uncounted.get(&alive.id).unwrap_or(&0)));
            standings.insert(alive.id, Standing { seq, ..*alive }).is_none()
        };
        held && edges.alive.iter().all(is_new)
            && std::mem::replace(&mut bound, edges.bound.1) == edges.bound.0
    })
}
