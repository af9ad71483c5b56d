//! A cache by dense ID that many threads read with no lock.

use std::sync::OnceLock;

use rayon::prelude::*;

use crate::memory::{each, fetch};

/// So many cells lie where one index finds them.
const FIRST: usize = 1 << 12;

/// The first few, and then arrays that double in size.
pub struct Cells<T> {
    first: Box<[OnceLock<T>]>,
    others: [OnceLock<Box<[OnceLock<T>]>>; 32],
}

impl<T> Default for Cells<T> {
    fn default() -> Self {
        Self { first: empty(FIRST), others: [const { OnceLock::new() }; _] }
    }
}

impl<T> Cells<T> {
    #[inline(always)]
    pub fn get(&self, id: u32, compute: impl FnOnce() -> T) -> &T {
        match self.first.get(id as usize).and_then(OnceLock::get) {
            Some(value) => value,
            None => self.get_other(id, compute),
        }
    }

    /// Starts to fetch one of many.
    #[inline(always)]
    pub fn fetch(&self, id: u32) {
        let power = (id | 1).ilog2();
        if let Some(array) = self.others[power as usize].get() {
            let cell = array.as_ptr().wrapping_add(id as usize - (1 << power));
            fetch(cell);
            fetch(cell.wrapping_add(1).wrapping_byte_sub(1));
        }
    }

    #[inline(never)]
    fn get_other(&self, id: u32, compute: impl FnOnce() -> T) -> &T {
        let cell = self.first.get(id as usize).unwrap_or_else(|| {
            let power = id.ilog2();
            let array = self.others[power as usize].get_or_init(|| empty(1 << power));
            &array[id as usize - (1 << power)]
        });
        cell.get_or_init(compute)
    }

    /// Frees all but the first few, on the pool.
    pub fn free(&mut self)
    where
        T: Send,
    {
        let others = self.others.iter_mut().filter_map(OnceLock::take);
        others.for_each(|array| each(array.into_vec()).for_each(drop));
    }
}

fn empty<T>(count: usize) -> Box<[OnceLock<T>]> {
    std::iter::repeat_with(OnceLock::new).take(count).collect()
}
