//! Gives the goroutines of a replay their lives and edges in the timeline.

use super::Follower;
use crate::replay::Slot;
use crate::symbols::{NameId, StackId};
use crate::waits::timeline::{Edge, Life, Link, Origin};
use crate::waits::track::{SEATED, Shortcut, Track};
use crate::wire::event::{Activity, State};

/// Where in the timeline a goroutine is. A wake needs its waker's too, so a track cannot hold it.
#[derive(Clone, Copy)]
pub struct Seat {
    pub id: u64,
    /// `ABSENT` from one timeline's end until the goroutine next does something.
    pub life: u32,
    pub edge: u32,
    pub last: Link,
    /// Who made it runnable.
    pub waker: Link,
    /// Its state when it became absent.
    pub state: State,
    /// It is present, and its life has an entry function.
    pub is_named: bool,
    /// The work for the runtime that it is in, with the stack at which that began.
    pub activity: Option<(Activity, u32)>,
}

pub const ABSENT: u32 = u32::MAX;

/// The slots that have had a goroutine in this timeline. Of a million, each part has few.
#[derive(Default)]
pub struct Touched(Vec<u64>);

impl Touched {
    #[inline(always)]
    pub fn add(&mut self, slot: Slot) {
        let word = slot as usize / 64;
        if self.0.len() <= word {
            std::hint::cold_path();
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (slot % 64);
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let words = (0..).step_by(64).zip(&self.0).filter(|&(_, &word)| word != 0);
        words.flat_map(|(first, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        })
    }
}

impl<S: Shortcut> Follower<'_, S> {
    /// Gives a life to one that was created in this slice, unless it has one.
    #[inline(always)]
    pub(super) fn seat_newborn(&mut self, track: &mut Track, (slot, id): (Slot, u64)) {
        if !S::KEEPS_ALL && track.flags & SEATED == 0 {
            std::hint::cold_path();
            track.flags |= SEATED;
            self.unseated -= 1;
            let (entry, role) = self.entry(id, track.start);
            self.seat(slot, Life { entry, role, ..Life::new(id, track.since) });
        }
    }

    #[inline(always)]
    pub(super) fn seat(&mut self, slot: Slot, life: Life) {
        let (id, is_named) = (life.id, life.entry != NameId::NONE);
        let life = self.timeline.add_life(life);
        self.touched.add(slot);
        let (last, waker, state) = (Link::start(life), Link::NOBODY, State::Running);
        let seat = Seat { id, life, edge: ABSENT, last, waker, state, is_named, activity: None };
        if self.seats.len() <= slot as usize {
            self.seats.resize(slot as usize + 1, seat);
        }
        self.seats[slot as usize] = seat;
    }

    /// A seated goroutine's life. One that is absent is found anew.
    pub(super) fn life(&mut self, slot: Slot) -> &mut Life {
        let Seat { id, life, state, .. } = self.seats[slot as usize];
        if life == ABSENT {
            self.seat(slot, Life::new(id, 0));
            self.edge(slot).origin = Origin::Found { state, stack: StackId::NONE, time: 0 };
        }
        &mut self.timeline.lives[self.seats[slot as usize].life as usize]
    }

    pub(super) fn edge(&mut self, slot: Slot) -> &mut Edge {
        let (Seat { life, edge, .. }, edges) =
            (&mut self.seats[slot as usize], &mut self.timeline.edges);
        if *edge == ABSENT {
            *edge = edges.len() as u32;
            let (origin, last_early) = (Origin::Created, Link::NOBODY);
            edges.push(Edge { life: *life, origin, last_early, ran: false, tail: None });
        }
        &mut edges[*edge as usize]
    }
}
