//! Lists and maps that keep the hot loops from waiting for memory, or for one thread.

mod buffer_pool;
mod id_map;
mod numbers;
mod parallel;
mod prefetch;
mod sharded;
mod sift;

pub use buffer_pool::{BufferPool, MAPPED_BYTES, make_room, prefer_huge_pages, room_for};
pub use id_map::{IdMap, SmallIdMap};
pub use numbers::Numbers;
pub use parallel::{FEW_ITEMS, each};
pub use prefetch::{append, fetch, fetch_ahead, streamed};
pub use sharded::{ShardKey, Sharded, merge};
pub use sift::{CHUNK, first_lowest, ones, sift};

/// Tells the compiler that the branch which calls it is rare.
#[cold]
#[inline(always)]
pub fn cold_path() {}
