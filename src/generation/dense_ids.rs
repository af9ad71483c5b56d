//! A generation's entries of one kind, by dense index.

use foldhash::HashMap;

/// The runtime counts IDs up from 1, so an entry's index is just its ID plus a constant, and
/// checking an ID is one comparison. Any other IDs work too, more slowly.
pub struct DenseIds<T> {
    /// The index of ID zero, which stands for "none".
    base: u32,
    /// For each ID that has its place, whether it has an entry. Racing threads leave gaps.
    present: Vec<bool>,
    /// Every ID below this has one.
    pub gapless: u64,
    sparse: HashMap<u64, u32>,
    entries: Vec<Option<T>>,
}

impl<T: Clone + Default> DenseIds<T> {
    /// `built_in` take the first indexes, and have no ID. `None` if an ID stands twice.
    pub fn new(built_in: impl IntoIterator<Item = T>, listed: Vec<(u64, T)>) -> Option<Self> {
        let mut entries: Vec<_> = built_in.into_iter().map(Some).collect();
        let base = entries.len();
        let small = listed.iter().map(|&(id, _)| id).filter(|&id| id <= 2 * listed.len() as u64);
        let dense = small.max().unwrap_or(0) + 1;
        entries.resize(base + dense as usize, None);
        let mut sparse = HashMap::default();
        for (id, entry) in listed {
            let twice = if id < dense {
                entries[base + id as usize].replace(entry).is_some()
            } else {
                entries.push(Some(entry));
                sparse.insert(id, entries.len() as u32 - 1).is_some()
            };
            if twice {
                return None;
            }
        }
        entries[base] = Some(T::default());
        let present: Vec<_> =
            entries[base..][..dense as usize].iter().map(Option::is_some).collect();
        let gapless = present.iter().take_while(|&&present| present).count() as u64;
        Some(Self { base: base as u32, present, gapless, sparse, entries })
    }

    #[inline(always)]
    pub fn index(&self, id: u64) -> Option<u32> {
        if id < self.gapless {
            return Some(self.base + id as u32);
        }
        Some(self.look_up(id)).filter(|&index| index != u32::MAX)
    }

    /// `u32::MAX` for none: an `Option` from here would be tested on the fast path too.
    #[cold]
    #[inline(never)]
    fn look_up(&self, id: u64) -> u32 {
        match usize::try_from(id).ok().and_then(|id| self.present.get(id)) {
            Some(true) => self.base + id as u32,
            _ => self.sparse.get(&id).copied().unwrap_or(u32::MAX),
        }
    }

    /// One more than the highest index.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, index: u32) -> T {
        self.entries[index as usize].clone().unwrap_or_default()
    }
}
