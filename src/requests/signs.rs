//! The events of a timeline that bear on requests.

use crate::memory::streamed;
use crate::symbols::StackId;
use crate::waits::{Interval, Kind, Link};

/// Something that a goroutine did. Goroutines go by their lives, and intervals by their indexes.
#[derive(Clone, Copy)]
pub enum Sign {
    /// Its first interval in the timeline.
    First(u32),
    /// An interval at a stack of its own.
    Stops(u32),
    /// Another's interval, which it ended.
    Wakes(u32),
    /// The stack at which it created another, and how far it had come.
    Creates {
        life: u32,
        time: u64,
        point: Link,
        stack: StackId,
    },
    /// That other one takes on its request.
    HandsOn {
        life: u32,
        child: u32,
        time: u64,
        stack: StackId,
    },
    /// A task with no parent, and the index of its name.
    BeginsTask {
        life: u32,
        time: u64,
        task: u64,
        name: u32,
    },
    EndsTask {
        time: u64,
        task: u64,
        point: Link,
    },
}

/// So many intervals are sifted at a time, and then read while they are in the cache.
pub const CHUNK: usize = 256;

/// Writes the indexes of the intervals that have a server's stack, and returns how many they are.
#[inline(never)]
pub fn sift(
    (first, chunk): (u32, &[Interval]),
    is_serving: &[bool],
    indexes: &mut [u32; CHUNK],
) -> usize {
    let Some(last) = is_serving.len().checked_sub(1) else { return 0 };
    let is_serving = |stack: StackId| is_serving[last.min(stack.0 as usize)];
    // With no branch: which intervals count is hard to predict.
    let mut count = 0;
    for (index, interval) in (first..).zip(streamed(chunk)) {
        // A wait for a CPU repeats the stacks of the block before it, unless its goroutine yielded.
        let is_news = (interval.kind != Kind::Sched) | (interval.waker == interval.previous);
        indexes[count % CHUNK] = index;
        count +=
            usize::from(is_news & (is_serving(interval.stack) | is_serving(interval.waker_stack)));
    }
    count
}
