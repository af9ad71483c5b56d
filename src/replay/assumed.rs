//! What a replay that begins within a generation takes on trust, and how that is checked.

use foldhash::HashMap;

use super::lanes::{Part, Replay};
use super::machine::{Machine, Need};
use super::step::{Change, NOBODY, Observer, Slot, Step};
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
    pub assumed_twice: bool,
    pub alive: Vec<Standing>,
    /// How many lanes have a goroutine on them at the start, and at the end.
    pub bound: (usize, usize),
}

impl<O: Observer> Replay<'_, O> {
    /// Takes a goroutine to have stood so since the slice began.
    pub(super) fn take_on_trust(
        &mut self,
        slot: Slot,
        standing: Standing,
        ticks: u64,
        observer: &mut O,
    ) {
        let Machine { goroutines, ready, clock, .. } = &mut self.machine;
        let Standing { id, seq, state } = standing;
        (goroutines[slot].seq, goroutines[slot].state) = (seq.unwrap_or(0), Some(state));
        goroutines.unpark(slot, ready);
        self.edges.assumed_twice |= self.edges.assumed.insert(id, standing).is_some();
        let time = clock.nanos(ticks.min(clock.last_ticks()));
        goroutines[slot]
            .show(observer, Step { time, slot, change: Change::Found { id, state, stack: 0 } });
    }

    /// Within a generation, a goroutine's status may lie behind. When no lane can run, the
    /// earliest event that waits for one whose number is unknown must be that goroutine's next.
    pub(super) fn assume(&mut self, observer: &mut O) -> bool {
        if self.part != Part::LaterSlice || !self.later.is_empty() {
            return false;
        }
        let (goroutines, assumed) = (&self.machine.goroutines, &self.edges.assumed);
        let is_unknown = |need: &Need| {
            let goroutine = &goroutines[need.slot];
            assumed.get(&goroutine.id).map_or(goroutine.state.is_none(), |at| at.seq.is_none())
        };
        let lowest =
            self.first_parked(is_unknown).and_then(|(_, need)| goroutines.first_parked(need.slot));
        let Some((Some(need), seq)) = lowest.map(|(lane, seq)| (self.parked[lane as usize], seq))
        else {
            return false;
        };
        let (Machine { goroutines, ready, .. }, last) = (&mut self.machine, seq.wrapping_sub(1));
        let goroutine = &mut goroutines[need.slot];
        if let Some(start) = self.edges.assumed.get_mut(&goroutine.id) {
            start.seq = Some(last.wrapping_sub(std::mem::replace(&mut goroutine.seq, last)));
            goroutines.unpark(need.slot, ready);
        } else {
            let standing = Standing { id: goroutine.id, seq: Some(last), state: need.state };
            self.take_on_trust(need.slot, standing, need.ticks, observer);
        }
        true
    }

    pub(super) fn edges(mut self) -> Edges {
        self.edges.alive = self.machine.goroutines.alive().collect();
        self.edges.bound.1 = self.lanes.iter().filter(|lane| lane.current != NOBODY).count();
        self.edges
    }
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
        held && !edges.assumed_twice
            && edges.alive.iter().all(is_new)
            && std::mem::replace(&mut bound, edges.bound.1) == edges.bound.0
    })
}
