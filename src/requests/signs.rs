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

/// So many intervals are sifted at a time, and then read. Meanwhile the next few come from memory.
pub const CHUNK: usize = u64::BITS as usize;

/// A bit for each interval that has a server's stack, with the first as the lowest.
#[inline(never)]
pub fn sift(chunk: &[Interval], is_serving: &[bool]) -> u64 {
    let Some(last) = is_serving.len().checked_sub(1) else { return 0 };
    let is_serving = |stack: StackId| is_serving[last.min(stack.0 as usize)];
    // With no branch: which intervals count is hard to predict.
    streamed(chunk).enumerate().fold(0, |bits, (position, interval)| {
        // A wait for a CPU repeats the stacks of the block before it, unless its goroutine yielded.
        let is_news = (interval.kind != Kind::Sched) | (interval.waker == interval.previous);
        let counts = is_news & (is_serving(interval.stack) | is_serving(interval.waker_stack));
        bits | u64::from(counts) << position
    })
}
