//! Gives the goroutines of a replay their lives and edges in the timeline.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::Follower;
use crate::replay::Slot;
use crate::symbols::{NameId, StackId};
use crate::waits::timeline::{Edge, Life, Link, Origin};
use crate::waits::track::{BLOCKED_AT_EDGES, SEATED, Shortcut, Track};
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

impl Seat {
    /// That of the life at `index`.
    #[inline(always)]
    pub fn new(index: u32, &Life { id, entry, last, .. }: &Life) -> Self {
        let is_named = entry != NameId::NONE;
        Self {
            id,
            life: index,
            edge: ABSENT,
            last,
            waker: Link::NOBODY,
            state: State::Running,
            is_named,
            activity: None,
        }
    }
}

/// Seats by slot.
pub struct Seats<S> {
    pub list: Vec<Seat>,
    /// With a shortcut few slots have a seat, so this says where in the list each one's is.
    places: Vec<u32>,
    shortcut: PhantomData<S>,
}

impl<S: Shortcut> Seats<S> {
    pub fn new() -> Self {
        Self { list: Vec::new(), places: Vec::new(), shortcut: PhantomData }
    }

    #[inline(always)]
    fn place(&self, slot: Slot) -> usize {
        (if S::KEEPS_ALL { slot } else { self.places[slot as usize] }) as usize
    }

    #[inline(always)]
    pub fn put(&mut self, slot: Slot, seat: Seat) {
        if !S::KEEPS_ALL {
            self.places.resize(self.places.len().max(slot as usize + 1), u32::MAX);
            let place = &mut self.places[slot as usize];
            *place = (self.list.len() as u32).min(*place);
        }
        let place = self.place(slot);
        if self.list.len() <= place {
            // Given `seat`, this call would keep it in memory, and reading it back stalls.
            crate::memory::cold_path();
            self.list.resize(place + 1, Seat::new(ABSENT, &Life::new(0, 0)));
        }
        self.list[place] = seat;
    }
}

impl<S: Shortcut> Index<Slot> for Seats<S> {
    type Output = Seat;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Seat {
        &self.list[self.place(slot)]
    }
}

impl<S: Shortcut> IndexMut<Slot> for Seats<S> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Seat {
        let place = self.place(slot);
        &mut self.list[place]
    }
}

/// The slots that have had a goroutine in this timeline. Of a million, each part has few.
#[derive(Default)]
pub struct Touched(Vec<u64>);

impl Touched {
    #[inline(always)]
    pub fn add(&mut self, slot: Slot) {
        let word = slot as usize / 64;
        if self.0.len() <= word {
            crate::memory::cold_path();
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
    /// Gives a life to one that has done without so far: one with a short record, or one created in this slice.
    #[inline(always)]
    pub(super) fn seat_late(&mut self, track: &mut Track, (slot, id): (Slot, u64)) {
        if !S::KEEPS_ALL && track.flags & SEATED == 0 {
            crate::memory::cold_path();
            if track.flags & BLOCKED_AT_EDGES != 0 {
                return self.seat_blocked(track, slot);
            }
            track.flags |= SEATED;
            self.unseated -= 1;
            let (entry, role) = self.entry(id, track.start);
            self.seat(slot, Life { entry, role, ..Life::new(id, track.since) });
        }
    }

    #[inline(always)]
    pub(super) fn seat(&mut self, slot: Slot, life: Life) {
        let index = self.timeline.add_life(life);
        self.touched.add(slot);
        self.seats.put(slot, Seat::new(index, &Life { last: Link::start(index), ..life }));
    }

    /// A seated goroutine's life. One that is absent is found anew.
    pub(super) fn life(&mut self, slot: Slot) -> &mut Life {
        let Seat { id, life, state, .. } = self.seats[slot];
        if life == ABSENT {
            self.seat(slot, Life::new(id, 0));
            self.edge(slot).origin = Origin::Found { state, stack: StackId::NONE, time: 0 };
        }
        &mut self.timeline.lives[self.seats[slot].life as usize]
    }

    pub(super) fn edge(&mut self, slot: Slot) -> &mut Edge {
        let Seat { life, edge, .. } = &mut self.seats[slot];
        let edges = &mut self.timeline.edges;
        if *edge == ABSENT {
            *edge = edges.len() as u32;
            edges.push(Edge {
                life: *life,
                origin: Origin::Created,
                last_early: Link::NOBODY,
                ran: false,
                tail: None,
            });
        }
        &mut edges[*edge as usize]
    }
}
