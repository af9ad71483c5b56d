//! Keeps the hot loops from waiting for memory.

mod buffer_pool;
mod id_map;
mod numbers;
mod prefetch;

pub use buffer_pool::{BufferPool, MAPPED_BYTES, make_room, prefer_huge_pages, room_for};
pub use id_map::IdMap;
pub use numbers::Numbers;
pub use prefetch::{append, fetch, fetch_ahead, streamed};

/// Tells the compiler that the branch which calls it is rare.
#[cold]
#[inline(always)]
pub fn cold_path() {}
