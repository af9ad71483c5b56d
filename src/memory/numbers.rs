//! Numbers keys in the order in which they first come.

use foldhash::HashMap;

type Key = (u64, u32);

const RECENT_BITS: u32 = 10;

/// For a hot loop that nearly always asks for one of a few keys. A table with no probing answers those.
pub struct Numbers {
    recent: Box<[Option<(Key, u32)>; 1 << RECENT_BITS]>,
    all: HashMap<Key, u32>,
}

impl Numbers {
    pub fn new() -> Self {
        Self { recent: Box::new([None; _]), all: HashMap::default() }
    }

    /// Calls `on_new` if the key has not come before.
    #[inline(always)]
    pub fn get(&mut self, key: Key, on_new: impl FnOnce()) -> u32 {
        let hash = (key.0 ^ u64::from(key.1) << 13).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let recent = &mut self.recent[(hash >> (64 - RECENT_BITS)) as usize];
        if let Some((known, number)) = *recent
            && known == key
        {
            return number;
        }
        crate::memory::cold_path();
        let next = self.all.len() as u32;
        let number = *self.all.entry(key).or_insert_with(|| {
            on_new();
            next
        });
        *recent = Some((key, number));
        number
    }
}
