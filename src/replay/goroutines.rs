//! The goroutines of one replay, in dense slots, with the lanes parked on each.

use foldhash::HashMap;

use super::step::{NOBODY, Slot};
use crate::limits;
use crate::wire::event::State;

pub type LaneId = u32;
const NO_LANE: LaneId = LaneId::MAX;

#[derive(Clone, Copy)]
pub struct Goroutine {
    pub id: u64,
    /// The number of its last start or wake.
    pub seq: u64,
    /// `None` for one that lanes wait for but that has not appeared.
    pub state: Option<State>,
    /// The root of a heap of the lanes parked here, by the number that each needs.
    parked: LaneId,
}

/// Where a goroutine stands at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    pub id: u64,
    pub seq: u64,
    pub state: State,
}

/// A lane's node in a skew heap. Thousands of lanes may park on one goroutine, so neither
/// parking nor waking may look at them all.
#[derive(Clone, Copy)]
struct Parking {
    seq: u64,
    children: [LaneId; 2],
}

pub struct Goroutines {
    slots: Vec<Goroutine>,
    free: Vec<Slot>,
    /// Slots by the low bits of the ID. IDs are handed out in turn, so they seldom collide.
    direct: Box<[Slot]>,
    /// Those that a collision pushed out of `direct`.
    displaced: HashMap<u64, Slot>,
    parking: Vec<Parking>,
}

impl Goroutines {
    /// `bytes` is the size of the events to come.
    pub fn new(lanes: usize, bytes: usize) -> Self {
        let direct = (bytes / 64).clamp(16, 1 << 14).next_power_of_two();
        Self {
            slots: vec![Goroutine { id: 0, seq: 0, state: None, parked: NO_LANE }],
            free: Vec::new(),
            direct: vec![NOBODY; direct].into(),
            displaced: HashMap::default(),
            parking: vec![Parking { seq: 0, children: [NO_LANE; 2] }; lanes],
        }
    }

    #[inline(always)]
    fn home(&self, id: u64) -> usize {
        id as usize & (self.direct.len() - 1)
    }

    /// The slot for `id`, which is made if need be. `None` past the limit on goroutines.
    #[inline(always)]
    pub fn slot(&mut self, id: u64) -> Option<Slot> {
        let slot = self.direct[self.home(id)];
        if self[slot].id == id && slot != NOBODY { Some(slot) } else { self.move_home(id) }
    }

    #[inline(never)]
    fn move_home(&mut self, id: u64) -> Option<Slot> {
        let home = self.home(id);
        let resident = self.direct[home];
        let slot = match self.displaced.get(&id) {
            Some(&slot) if resident != NOBODY => return Some(slot),
            Some(_) => self.displaced.remove(&id)?,
            None => self.allocate(id)?,
        };
        if resident != NOBODY {
            self.displaced.insert(self[resident].id, resident);
        }
        self.direct[home] = slot;
        Some(slot)
    }

    #[inline(always)]
    fn allocate(&mut self, id: u64) -> Option<Slot> {
        let goroutine = Goroutine { id, seq: 0, state: None, parked: NO_LANE };
        if let Some(slot) = self.free.pop() {
            self[slot] = goroutine;
            return Some(slot);
        }
        self.slots.push(goroutine);
        (self.slots.len() <= limits::GOROUTINES + 1).then_some(self.slots.len() as Slot - 1)
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: Slot) {
        self[slot].state = None;
        // Lanes may wait for the ID to be given out again.
        if self[slot].parked == NO_LANE {
            let id = self[slot].id;
            let home = self.home(id);
            if self.direct[home] == slot {
                self.direct[home] = NOBODY;
            } else {
                self.displaced.remove(&id);
            }
            self.free.push(slot);
        }
    }

    pub fn alive(&self) -> impl Iterator<Item = Standing> {
        self.slots.iter().filter_map(|g| Some(Standing { id: g.id, seq: g.seq, state: g.state? }))
    }

    /// Parks `lane` until event `seq` of this goroutine is due.
    pub fn park(&mut self, lane: LaneId, slot: Slot, seq: u64) {
        self.parking[lane as usize] = Parking { seq, children: [NO_LANE; 2] };
        self[slot].parked = self.meld(self[slot].parked, lane);
    }

    /// The parked lane that needs this goroutine first, and the number that it needs.
    pub fn first_parked(&self, slot: Slot) -> Option<(LaneId, u64)> {
        let lane = self[slot].parked;
        Some((lane, self.parking.get(lane as usize)?.seq))
    }

    /// Moves the lanes whose event is now due to `ready`.
    #[inline(always)]
    pub fn unpark(&mut self, slot: Slot, ready: &mut Vec<LaneId>) {
        if self[slot].parked != NO_LANE {
            self.unpark_due(slot, ready);
        }
    }

    #[inline(never)]
    fn unpark_due(&mut self, slot: Slot, ready: &mut Vec<LaneId>) {
        let due = self[slot].seq.wrapping_add(1);
        while let Some((lane, _)) = self.first_parked(slot).filter(|&(_, seq)| seq <= due) {
            let [left, right] = self.parking[lane as usize].children;
            self[slot].parked = self.meld(left, right);
            ready.push(lane);
        }
    }

    fn meld(&mut self, mut a: LaneId, mut b: LaneId) -> LaneId {
        let (mut root, mut parent) = (NO_LANE, NO_LANE);
        loop {
            let seq = |lane: LaneId| self.parking[lane as usize].seq;
            if a == NO_LANE || (b != NO_LANE && seq(b) < seq(a)) {
                (a, b) = (b, a);
            }
            match self.parking.get_mut(parent as usize) {
                Some(parent) => parent.children[0] = a,
                None => root = a,
            }
            if b == NO_LANE {
                return root;
            }
            let children = &mut self.parking[a as usize].children;
            children.swap(0, 1);
            (parent, a) = (a, children[0]);
        }
    }
}

impl std::ops::Index<Slot> for Goroutines {
    type Output = Goroutine;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Goroutine {
        &self.slots[slot as usize]
    }
}

impl std::ops::IndexMut<Slot> for Goroutines {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Goroutine {
        &mut self.slots[slot as usize]
    }
}
