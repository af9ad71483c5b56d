//! Holds records back until their request has ended, since only then are its name and its latency known.

use foldhash::HashMap;

use super::sheet::Verdict;
use super::waits::Single;
use super::{Log, Record, Region, Task};
use crate::requests::RequestId;

/// With more bytes than this, the request that has most is judged as it stands.
const MOST_HELD: usize = 48 << 20;

pub enum Held {
    Wait(Single),
    Other(Annotated),
}

/// What the program told `runtime/trace`.
pub enum Annotated {
    Task(Task),
    Region(Region),
    Log(Log),
}

#[derive(Default)]
pub struct Hold {
    /// Each list has its bytes.
    by_request: HashMap<RequestId, (Vec<Held>, usize)>,
    bytes: usize,
}

impl Annotated {
    pub fn record(&self) -> Record<'_> {
        match self {
            Self::Task(task) => Record::Task(task),
            Self::Region(region) => Record::Region(region),
            Self::Log(log) => Record::Log(log),
        }
    }
}

impl Hold {
    pub fn add(&mut self, request: RequestId, held: Held) {
        let text = match &held {
            Held::Wait(_) => 0,
            Held::Other(Annotated::Task(task)) => task.name.len(),
            Held::Other(Annotated::Region(region)) => region.name.len(),
            Held::Other(Annotated::Log(log)) => log.category.len() + log.message.len(),
        };
        let (list, bytes) = self.by_request.entry(request).or_default();
        list.push(held);
        *bytes += size_of::<Held>() + text;
        self.bytes += size_of::<Held>() + text;
    }

    /// Takes out a request's records, in order.
    pub fn release(&mut self, request: RequestId) -> Vec<Held> {
        let (held, bytes) = self.by_request.remove(&request).unwrap_or_default();
        self.bytes -= bytes;
        held
    }

    /// Of these open requests, those that have to be released to make room.
    pub fn crowding<'v>(&self, open: impl Iterator<Item = &'v Verdict>) -> Vec<&'v Verdict> {
        let size = |request| self.by_request.get(&request).map_or(0, |&(_, bytes)| bytes);
        let mut left = self.bytes;
        let mut largest: Vec<_> = open.filter(|_| left > MOST_HELD).collect();
        largest.sort_unstable_by_key(|open| (std::cmp::Reverse(size(open.request)), open.request));
        largest.retain(|open| {
            let is_needed = left > MOST_HELD / 2;
            left -= size(open.request);
            is_needed
        });
        largest
    }
}
