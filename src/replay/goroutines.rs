//! The goroutines of one replay, in dense slots, with the threads parked on each.

use super::step::{Observer, Slot, Standing, Step};
use crate::limits;
use crate::memory::IdMap;
use crate::memory::{BufferPool, room_for};
use crate::wire::event::State;

pub type ThreadIndex = u32;
const NO_THREAD: ThreadIndex = ThreadIndex::MAX;

/// A goroutine as the replay knows it, with its observer's track.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Goroutine<T> {
    pub id: u64,
    /// The number of its last start or wake.
    pub seq: u64,
    /// `None` for one that threads wait for but that has not appeared.
    pub state: Option<State>,
    /// The root of a heap of the threads parked here, by the number that each needs.
    parked: ThreadIndex,
    /// The number after which that thread's event is due.
    awaited_seq: u64,
    pub track: T,
}

impl<T: Default> Goroutine<T> {
    fn unseen(id: u64) -> Self {
        Self {
            id,
            seq: 0,
            state: None,
            parked: NO_THREAD,
            awaited_seq: u64::MAX,
            track: T::default(),
        }
    }

    #[inline(always)]
    pub fn show(&mut self, observer: &mut impl Observer<Track = T>, step: Step) {
        observer.observe(&mut self.track, self.id, step);
    }

    /// Whether a thread is parked for its next event.
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.awaited_seq <= self.seq
    }
}

/// A thread's node in a skew heap. Thousands of threads may park on one goroutine, so neither
/// parking nor waking may look at them all.
#[derive(Clone, Copy)]
struct Parking {
    seq: u64,
    children: [ThreadIndex; 2],
}

pub struct Goroutines<T> {
    slots: Vec<Goroutine<T>>,
    free: Vec<Slot>,
    by_id: IdMap,
    parking: Vec<Parking>,
}

impl<T: Send + 'static> Goroutines<T> {
    /// Moves into spare lists, before it has any goroutine.
    pub fn reuse(&mut self, buffers: &BufferPool) {
        let mut slots = buffers.lend();
        slots.append(&mut self.slots);
        self.slots = slots;
        self.by_id.reuse(buffers);
    }

    pub fn retire(mut self, buffers: &BufferPool) {
        buffers.keep(&mut self.slots);
        self.by_id.retire(buffers);
    }
}

impl<T: Copy + Default> Goroutines<T> {
    pub fn new(threads: usize) -> Self {
        Self {
            slots: vec![Goroutine::unseen(0)],
            free: Vec::new(),
            by_id: IdMap::default(),
            parking: vec![Parking { seq: 0, children: [NO_THREAD; 2] }; threads],
        }
    }

    /// The slot for `id`, if it is quick to find.
    #[inline(always)]
    pub fn at_home(&self, id: u64) -> Option<Slot> {
        self.by_id.at_home(id)
    }

    /// As [`Self::slot`], for one that is most likely new. A free slot is as that would leave it,
    /// but for what its goroutine's first step sets.
    #[inline(always)]
    pub fn new_slot(&mut self, id: u64) -> Option<Slot> {
        match self.free.last() {
            Some(&slot) if self.by_id.move_in(id, slot) => {
                self[slot].id = id;
                self.free.pop()
            }
            _ => self.slot(id),
        }
    }

    /// The slot for `id`, which is made if need be. `None` past the limit on goroutines.
    #[cold]
    #[inline(never)]
    pub fn slot(&mut self, id: u64) -> Option<Slot> {
        if let Some(&mut slot) = self.by_id.get(id) {
            return Some(slot);
        }
        let slot = self.free.pop().unwrap_or(self.slots.len() as Slot);
        if slot as usize > limits::GOROUTINES {
            return None;
        }
        if self.slots.len() == self.slots.capacity() {
            // Doubling would take a third of a gigabyte past the limit.
            let room = room_for::<Goroutine<T>>(2 * self.slots.len()).min(limits::GOROUTINES + 1);
            self.slots.reserve_exact(room - self.slots.len());
        }
        match self.slots.get_mut(slot as usize) {
            Some(free) => *free = Goroutine::unseen(id),
            None => self.slots.push(Goroutine::unseen(id)),
        }
        self.by_id.add(id, slot);
        Some(slot)
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: Slot) {
        self[slot].state = None;
        // Threads may wait for the ID to be given out again.
        if self[slot].parked == NO_THREAD {
            self.by_id.remove(self[slot].id);
            self.free.push(slot);
        }
    }

    pub fn alive(&self) -> Vec<Standing> {
        let mut alive = Vec::with_capacity(room_for::<Standing>(self.by_id.len()));
        let standing =
            |g: &Goroutine<T>| Some(Standing { id: g.id, seq: Some(g.seq), state: g.state? });
        alive.extend(self.slots.iter().filter_map(standing));
        alive
    }

    /// Parks `thread` until event `seq` of this goroutine is due.
    #[inline(always)]
    pub fn park(&mut self, thread: ThreadIndex, slot: Slot, seq: u64) {
        self.parking[thread as usize] = Parking { seq, children: [NO_THREAD; 2] };
        self.set_parked(slot, self[slot].parked, thread);
    }

    /// The parked thread that needs this goroutine first, and the number that it needs.
    #[inline(always)]
    pub fn first_parked(&self, slot: Slot) -> Option<(ThreadIndex, u64)> {
        let thread = self[slot].parked;
        Some((thread, self.parking.get(thread as usize)?.seq))
    }

    /// Moves the threads whose event is now due to `ready`.
    #[cold]
    #[inline(never)]
    pub fn unpark(&mut self, slot: Slot, ready: &mut Vec<ThreadIndex>) {
        let due = self[slot].seq.wrapping_add(1);
        while let Some((thread, _)) = self.first_parked(slot).filter(|&(_, seq)| seq <= due) {
            let [left, right] = self.parking[thread as usize].children;
            self.set_parked(slot, left, right);
            ready.push(thread);
        }
    }

    #[inline(always)]
    fn set_parked(&mut self, slot: Slot, a: ThreadIndex, b: ThreadIndex) {
        self[slot].parked =
            if a == NO_THREAD || b == NO_THREAD { a.min(b) } else { self.meld(a, b) };
        self[slot].awaited_seq =
            self.first_parked(slot).map_or(u64::MAX, |(_, seq)| seq.saturating_sub(1));
    }

    fn meld(&mut self, mut a: ThreadIndex, mut b: ThreadIndex) -> ThreadIndex {
        let mut root = NO_THREAD;
        let mut parent = NO_THREAD;
        loop {
            let seq = |thread: ThreadIndex| self.parking[thread as usize].seq;
            if a == NO_THREAD || (b != NO_THREAD && seq(b) < seq(a)) {
                (a, b) = (b, a);
            }
            match self.parking.get_mut(parent as usize) {
                Some(parent) => parent.children[0] = a,
                None => root = a,
            }
            if b == NO_THREAD {
                return root;
            }
            let children = &mut self.parking[a as usize].children;
            children.swap(0, 1);
            parent = a;
            a = children[0];
        }
    }
}

impl<T> std::ops::Index<Slot> for Goroutines<T> {
    type Output = Goroutine<T>;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Goroutine<T> {
        &self.slots[slot as usize]
    }
}

impl<T> std::ops::IndexMut<Slot> for Goroutines<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Goroutine<T> {
        // A plain index would load the length, for its message.
        self.slots.get_mut(slot as usize).expect("a slot is never taken away")
    }
}
