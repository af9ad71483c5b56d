//! Large lists that have had their use, kept for the next. A new one would take a page fault for
//! every 4 KiB, which can cost as much as filling it.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// The allocator reuses a smaller list by itself.
const FEWEST_BYTES: usize = 1 << 20;
/// Of each type, one list is kept whatever its size, and others up to this.
const MOST_BYTES: usize = 96 << 20;

/// Lists of any type, each as full as it was left. A clone shares them.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl Spares {
    /// An empty list, with whatever room it has.
    pub fn lend<T: 'static>(&self) -> Vec<T> {
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let last = lists.iter().rposition(|list| list.is::<Vec<T>>());
        let list = last.and_then(|index| lists.remove(index).downcast::<Vec<T>>().ok());
        let mut list = list.map_or_else(Vec::new, |list| *list);
        list.clear();
        list
    }

    /// Leaves `list` empty.
    pub fn keep<T: Send + 'static>(&self, list: &mut Vec<T>) {
        let (list, mut lists) =
            (std::mem::take(list), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let others = lists.iter().filter_map(|other| other.downcast_ref::<Vec<T>>());
        let (bytes, held) =
            (size_of_val(&list[..]), others.map(|other| size_of_val(&other[..])).sum::<usize>());
        if bytes >= FEWEST_BYTES && (held == 0 || held + bytes <= MOST_BYTES) {
            lists.push(Box::new(list));
        }
    }
}
