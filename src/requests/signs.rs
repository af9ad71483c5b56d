//! The events of a timeline that bear on requests.

use crate::memory::sift;
use crate::symbols::StackId;
use crate::waits::{Interval, Kind, Link, Timeline};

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

impl Sign {
    /// That of the goroutine that did it.
    pub fn life(self, timeline: &Timeline) -> Option<u32> {
        match self {
            Self::First(index) | Self::Stops(index) => {
                Some(timeline.intervals[index as usize].life)
            }
            Self::Wakes(index) => timeline.index_of(timeline.intervals[index as usize].waker),
            Self::Creates { life, .. }
            | Self::HandsOn { life, .. }
            | Self::BeginsTask { life, .. } => Some(life),
            Self::EndsTask { .. } => None,
        }
    }
}

/// A bit for each interval of a chunk that has a server's stack. `is_serving` is by stack.
#[inline(never)]
pub fn of_servers(chunk: &[Interval], is_serving: &[bool]) -> u64 {
    let is_serving = |stack: StackId| is_serving.get(stack.0 as usize) == Some(&true);
    sift(chunk, |interval| {
        // A wait for a CPU repeats the stacks of the block before it, unless its goroutine yielded.
        let is_news = (interval.kind != Kind::Sched) | (interval.waker == interval.previous);
        is_news & (is_serving(interval.stack) | is_serving(interval.waker_stack))
    })
}
