//! Large lists that have had their use, kept for the next. A new one would take a page fault for
//! every 4 KiB, which can cost as much as filling it.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// The allocator reuses a smaller list by itself.
const FEWEST_BYTES: usize = 1 << 20;
/// Of each type, two lists are kept whatever their size, and others up to this.
const MOST_BYTES: usize = 96 << 20;
/// glibc maps a list of this size by itself. Smaller ones come from its heap, which holds on to
/// what they leave behind.
pub const MAPPED_BYTES: usize = 33 << 20;

#[cfg(target_os = "linux")]
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The capacity for a list that needs so many items. Room that is not written is not resident.
pub fn room_for<T>(items: usize) -> usize {
    match items.saturating_mul(size_of::<T>()) {
        FEWEST_BYTES..MAPPED_BYTES => MAPPED_BYTES / size_of::<T>(),
        _ => items,
    }
}

/// Asks Linux to back a long list's room with huge pages, which makes passes over it a twentieth faster.
#[allow(unsafe_code)]
pub fn prefer_huge_pages<T>(list: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    if list.capacity() >= MAPPED_BYTES / size_of::<T>() {
        let room = list.spare_capacity_mut();
        // A range that is not whole pages would be refused.
        let skipped = room.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
        let bytes = size_of_val(room).saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        let start = room.as_mut_ptr().wrapping_byte_add(skipped);
        // SAFETY: the range lies in the list's own room, and this advice changes no byte of it.
        unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    _ = list;
}

/// Makes room for so many more items.
#[inline(always)]
pub fn make_room<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve(room_for::<T>(list.len() + more) - list.len());
    }
}

/// Lists of any type, each as full as it was left. A clone shares them.
#[derive(Clone, Default)]
pub struct BufferPool(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl BufferPool {
    /// The list that was kept last, as it was left, or else a new one.
    pub fn take<T: 'static>(&self) -> Vec<T> {
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let last = lists.iter().rposition(|list| list.is::<Vec<T>>());
        let list = last.and_then(|index| lists.remove(index).downcast::<Vec<T>>().ok());
        list.map_or_else(Vec::new, |list| *list)
    }

    /// An empty list, with whatever room it has.
    pub fn lend<T: 'static>(&self) -> Vec<T> {
        let mut list = self.take();
        list.clear();
        list
    }

    /// Frees all that is kept.
    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Leaves `list` empty.
    pub fn keep<T: Send + 'static>(&self, list: &mut Vec<T>) {
        let list = std::mem::take(list);
        let mut lists = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let others = lists.iter().filter_map(|other| other.downcast_ref::<Vec<T>>());
        let bytes = size_of_val(&list[..]);
        let held = others.clone().map(|other| size_of_val(&other[..])).sum::<usize>();
        if bytes >= FEWEST_BYTES && (others.count() < 2 || held + bytes <= MOST_BYTES) {
            lists.push(Box::new(list));
        }
    }
}
