//! A map from the IDs that Go's runtime hands out in turn, for goroutines and tasks.

use foldhash::HashMap;

use crate::memory::{BufferPool, room_for};

const FEWEST_HOMES: usize = 1 << 12;

/// For a map outside the hot loop, which is made or copied for each generation.
pub type SmallIdMap<T> = IdMap<T, 256>;

/// An ID's home is its low bits. IDs that are alive together seldom share one, and neighbouring
/// IDs stay neighbours in memory. Any other IDs work too, at the pace of a hash map.
#[derive(Clone)]
pub struct IdMap<T = u32, const FEWEST: usize = FEWEST_HOMES> {
    /// A power of two of them. One that is empty has an ID that is not at home there.
    homes: Vec<(u64, T)>,
    /// One less than their number.
    mask: usize,
    /// Those that a newer ID pushed out.
    displaced: HashMap<u64, T>,
    /// No ID above this has been displaced, which spares a new ID the hash map.
    highest_displaced: u64,
    len: usize,
}

impl<T: Copy + Default + Send + 'static, const FEWEST: usize> Default for IdMap<T, FEWEST> {
    fn default() -> Self {
        Self::with_homes(FEWEST)
    }
}

impl<T: Copy + Default + Send + 'static, const FEWEST: usize> IdMap<T, FEWEST> {
    fn with_homes(count: usize) -> Self {
        let mut homes = Vec::with_capacity(room_for::<(u64, T)>(count));
        homes.extend((0..count as u64).map(|home| (!home, T::default())));
        Self { homes, mask: count - 1, displaced: HashMap::default(), highest_displaced: 0, len: 0 }
    }

    /// Gives an empty map the homes of one that has retired, which saves widening it.
    pub fn reuse(&mut self, buffers: &BufferPool) {
        let mut homes: Vec<(u64, T)> = buffers.take();
        if homes.len() > self.homes.len() {
            (0..).zip(&mut homes).for_each(|(home, (id, _)): (u64, _)| *id = !home);
            self.mask = homes.len() - 1;
            self.homes = homes;
        }
    }

    pub fn retire(mut self, buffers: &BufferPool) {
        if !self.is_sparse() {
            buffers.keep(&mut self.homes);
        }
    }

    /// Gives up the homes that a burst of IDs left empty, which every sweep and copy would pay for.
    pub fn narrow(&mut self) {
        if self.is_sparse() {
            self.rehouse((2 * self.len).next_power_of_two().max(FEWEST));
        }
    }

    fn is_sparse(&self) -> bool {
        self.homes.len() > FEWEST.max(16 * self.len)
    }

    #[inline(always)]
    fn home(&self, id: u64) -> usize {
        id as usize & self.mask
    }

    /// As [`Self::get`], but `None` for one that is displaced.
    #[inline(always)]
    pub fn at_home(&self, id: u64) -> Option<T> {
        self.homes.get(self.home(id)).filter(|resident| resident.0 == id).map(|resident| resident.1)
    }

    #[inline(always)]
    pub fn get(&mut self, id: u64) -> Option<&mut T> {
        match self.home(id) {
            home if self.homes[home].0 == id => Some(&mut self.homes[home].1),
            _ if id > self.highest_displaced => None,
            _ => self.call_home(id),
        }
    }

    /// Finds a displaced ID, and moves it back if its home is empty.
    #[inline(never)]
    fn call_home(&mut self, id: u64) -> Option<&mut T> {
        let home = self.home(id);
        if self.home(self.homes[home].0) == home {
            return self.displaced.get_mut(&id);
        }
        self.homes[home] = self.displaced.remove_entry(&id)?;
        Some(&mut self.homes[home].1)
    }

    #[inline(never)]
    fn displace(&mut self, (id, value): (u64, T)) {
        self.highest_displaced = self.highest_displaced.max(id);
        self.displaced.insert(id, value);
    }

    #[inline(always)]
    pub fn insert(&mut self, id: u64, value: T) -> Option<T> {
        let replaced = self.remove(id);
        self.add(id, value);
        replaced
    }

    /// Inserts an ID that is not there.
    #[inline(always)]
    pub fn add(&mut self, id: u64, value: T) {
        // IDs in an unbroken run can fill every home.
        if self.len > self.homes.len() / 4 * 3 && self.displaced.len() > self.homes.len() / 64 {
            self.rehouse(2 * self.homes.len());
        }
        let home = self.home(id);
        let resident = std::mem::replace(&mut self.homes[home], (id, value));
        if self.home(resident.0) == home {
            self.displace(resident);
        }
        self.len += 1;
    }

    /// Inserts an ID if it is quick to see that it is new and that its home is empty.
    #[inline(always)]
    pub fn move_in(&mut self, id: u64, value: T) -> bool {
        let home = self.home(id);
        let is_free = self.home(self.homes[home].0) != home
            && (id > self.highest_displaced || !self.displaced.contains_key(&id));
        if is_free {
            self.homes[home] = (id, value);
            self.len += 1;
        }
        is_free
    }

    #[inline(always)]
    pub fn remove(&mut self, id: u64) -> Option<T> {
        let home = self.home(id);
        let removed = match &mut self.homes[home] {
            (resident, value) if *resident == id => {
                *resident = !id;
                Some(*value)
            }
            _ if id > self.highest_displaced => None,
            _ => self.displaced.remove(&id),
        };
        self.len -= usize::from(removed.is_some());
        removed
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let homes = self.homes.iter().enumerate().filter(|&(home, &(id, _))| self.home(id) == home);
        let displaced = self.displaced.iter().map(|(&id, value)| (id, value));
        displaced.chain(homes.map(|(_, (id, value))| (*id, value)))
    }

    #[cold]
    #[inline(never)]
    fn rehouse(&mut self, homes: usize) {
        let old = std::mem::replace(self, Self::with_homes(homes));
        old.iter().for_each(|(id, &value)| self.add(id, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_hash_map_however_ids_collide() {
        for stride in [1, 3, FEWEST_HOMES as u64 / 4, 1 << 50, u64::MAX] {
            let mut ours = IdMap::<u64>::default();
            let mut truth = HashMap::default();
            for turn in 0..60_000u64 {
                let id = (turn * turn % 10_007).wrapping_mul(stride);
                assert_eq!(ours.get(id), truth.get_mut(&id));
                if turn % 7 < 2 {
                    assert_eq!(ours.remove(id), truth.remove(&id));
                } else if turn % 7 == 2 && ours.move_in(id, turn) {
                    assert_eq!(truth.insert(id, turn), None);
                } else {
                    ours.insert(id, turn);
                    truth.insert(id, turn);
                }
            }
            assert!(ours.homes.len() > FEWEST_HOMES);
        }
    }

    #[test]
    fn the_homes_of_a_burst_do_not_outlast_it() {
        let mut burst = IdMap::<u64>::default();
        let buffers = BufferPool::default();
        (0..200_000).for_each(|id| burst.add(id, id));
        burst.clone().retire(&buffers);
        for is_wide in [true, false] {
            let mut later = IdMap::<u64>::default();
            later.reuse(&buffers);
            assert_eq!((later.homes.len() > FEWEST_HOMES, later.iter().count()), (is_wide, 0));
            later.retire(&buffers);
        }

        (0..200_000).filter(|id| id % 1024 != 0).for_each(|id| _ = burst.remove(id));
        burst.narrow();
        assert_eq!((burst.homes.len(), burst.len()), (FEWEST_HOMES, 196));
        assert!((0..200_000).step_by(1024).all(|id| burst.get(id).copied() == Some(id)));
    }
}
