//! Sums by a key that has a stack, kept in parts so that those of very many stacks merge in parallel.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;
use rayon::prelude::*;

use super::FEW_ITEMS;

const SHARDS: usize = 16;

/// A key that chooses its shard.
pub trait ShardKey: Hash + Eq + Send + Sync {
    /// Any number that is spread evenly. No result may depend on it.
    fn number(&self) -> u32;
}

pub struct Sharded<K, V>([Shard<K, V>; SHARDS]);

struct Shard<K, V> {
    map: HashMap<K, V>,
    /// Those not yet looked up. Most are merged into others first, which saves them one lookup.
    listed: Vec<(K, V)>,
}

impl<K, V> Default for Sharded<K, V> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Shard { map: HashMap::default(), listed: Vec::new() }))
    }
}

impl<K: ShardKey, V: Send + Sync> Sharded<K, V> {
    /// Makes room to [list](Self::list) so many.
    pub fn reserve(&mut self, count: usize) {
        self.0.iter_mut().for_each(|shard| shard.listed.reserve(count / SHARDS * 9 / 8));
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.iter_mut().for_each(|shard| shard.listed.shrink_to_fit());
    }

    /// Adds a sum with no lookup. It can be read only in what this is then merged into.
    #[inline(always)]
    pub fn list(&mut self, key: K, value: V) {
        self.0[key.number() as usize % SHARDS].listed.push((key, value));
    }

    #[inline(always)]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        self.0[key.number() as usize % SHARDS].map.entry(key)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.0[key.number() as usize % SHARDS].map().get(key)
    }

    /// Those that are only listed count too.
    pub fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.map.len() + shard.listed.len()).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().flat_map(Shard::map)
    }

    /// On the pool if there are many sums, as for all that follow.
    pub fn shards(&self) -> impl IndexedParallelIterator<Item = &HashMap<K, V>> {
        self.0.par_iter().with_min_len(together(self.len())).map(Shard::map)
    }

    /// A key that is changed has to keep its number.
    pub fn shards_mut(&mut self) -> impl ParallelIterator<Item = &mut HashMap<K, V>> {
        let together = together(self.len());
        self.0.par_iter_mut().with_min_len(together).map(|shard| &mut shard.map)
    }

    pub fn each(&self) -> impl ParallelIterator<Item = (&K, &V)> {
        self.shards().flat_map_iter(|map| map)
    }

    pub fn into_shards(self) -> impl ParallelIterator<Item = HashMap<K, V>> {
        let together = together(self.len());
        self.0.into_par_iter().with_min_len(together).map(|shard| {
            debug_assert!(shard.listed.is_empty());
            shard.map
        })
    }

    pub fn merge(&mut self, later: Self, add: impl Fn(&mut V, &V) + Sync) {
        let together = together(later.len());
        let pairs = self.0.par_iter_mut().zip(later.0).with_min_len(together);
        pairs.for_each(|(ours, theirs)| {
            merge(&mut ours.map, theirs.map, &add);
            for listed in [std::mem::take(&mut ours.listed), theirs.listed] {
                ours.map.reserve(listed.len().saturating_sub(ours.map.len()));
                add_all(&mut ours.map, listed, &add);
            }
        });
    }
}

impl<K, V> Shard<K, V> {
    fn map(&self) -> &HashMap<K, V> {
        debug_assert!(self.listed.is_empty());
        &self.map
    }
}

/// How many shards make one job.
fn together(sums: usize) -> usize {
    if sums > FEW_ITEMS { 1 } else { SHARDS }
}

/// Adds a later map's sums to ours.
pub fn merge<K: Hash + Eq, V>(
    ours: &mut HashMap<K, V>,
    later: HashMap<K, V>,
    add: impl Fn(&mut V, &V),
) {
    match ours.is_empty() {
        true => *ours = later,
        false => add_all(ours, later, add),
    }
}

fn add_all<K: Hash + Eq, V>(
    ours: &mut HashMap<K, V>,
    later: impl IntoIterator<Item = (K, V)>,
    add: impl Fn(&mut V, &V),
) {
    for (key, value) in later {
        match ours.entry(key) {
            Entry::Occupied(mut known) => add(known.get_mut(), &value),
            Entry::Vacant(room) => drop(room.insert(value)),
        }
    }
}
