//! The requests of one timeline.

use super::covers::{Covering, rename};
use crate::symbols::NameId;
use crate::waits::{Link, Span, Timeline};

/// Names from this one on are stand-ins, by index, for the names of one timeline's tasks.
const FIRST_STAND_IN: u32 = 1 << 31;

/// Counts a trace's requests from one.
pub type RequestId = u64;

/// A request, as far as it is known.
#[derive(Clone, Copy)]
pub struct Request {
    pub id: RequestId,
    /// `None` if it has turned out to be no request after all.
    pub name: Option<NameId>,
    pub is_named_by_task: bool,
    /// The function that handled it, or `NONE`.
    pub handler: NameId,
    /// It goes on sending after its answer has begun, so its length is no latency.
    pub is_stream: bool,
    /// It stands for the whole program, which has no other.
    pub is_main: bool,
    /// The goroutine on which it began, and that one's entry function.
    pub goroutine: u64,
    pub entry: NameId,
    /// That goroutine's life, in the timeline in which it began.
    pub life: u32,
    pub start: u64,
    /// If it has not ended, how far the trace has come.
    pub end: u64,
    pub span: Span,
    pub has_ended: bool,
    /// An earlier timeline has waits in it.
    pub is_awaited: bool,
    /// Once it has ended: how far the goroutine that ended it had come.
    pub last: Link,
}

/// What the finder makes of a timeline.
#[derive(Default)]
pub struct Found {
    /// Those that ended here, and then the open ones that a goroutine here is in.
    pub requests: Vec<Request>,
    /// Each time that a goroutine came into a request: its life, the time, and the request's ID.
    /// Each life's are in order. There are none unless waits are to be told apart by request.
    pub entries: Vec<(u32, u64, RequestId)>,
    /// Each goroutine that a request started here and that outlives the timeline, with that request's name.
    pub born_in: Vec<(u64, NameId)>,
    /// What [`Self::complete`] has yet to add.
    pub(super) unresolved: Option<Box<Unresolved>>,
}

/// What a worker found, with all that turns its IDs and names into the trace's.
pub(super) struct Unresolved {
    pub found: Found,
    /// How many IDs were taken before its own.
    pub ids: RequestId,
    pub names: Vec<NameId>,
    pub covering: Covering,
}

pub(super) fn stand_in(index: usize) -> NameId {
    NameId(FIRST_STAND_IN + index as u32)
}

pub(super) fn stands_for(name: NameId) -> Option<usize> {
    name.0.checked_sub(FIRST_STAND_IN).map(|index| index as usize)
}

#[inline(always)]
pub(super) fn resolve(name: NameId, real: impl Fn(usize) -> NameId) -> NameId {
    stands_for(name).map_or(name, real)
}

impl Found {
    /// Adds what a worker found. That takes a look at each request, so it is done on the pool too.
    pub fn complete(&mut self, timeline: &Timeline) {
        let Some(unresolved) = self.unresolved.take() else { return };
        let Unresolved { found: Self { mut requests, entries, .. }, ids, names, covering } =
            *unresolved;
        for request in &mut requests {
            request.resolve(timeline, ids, |name| resolve(name, |index| names[index]));
        }
        rename(&covering, &mut requests);
        let open = self.requests.split_off(self.requests.partition_point(|one| one.has_ended));
        merge_by_end(&mut requests, &self.requests);
        requests.extend(open);
        self.requests = requests;
        self.entries.extend(entries.into_iter().map(|(life, time, id)| (life, time, ids + id)));
    }
}

/// Both lists are about in the order of their ends, and each keeps its own order.
fn merge_by_end(many: &mut Vec<Request>, few: &[Request]) {
    let mut left = many.len();
    many.extend_from_slice(few);
    for (before, &request) in few.iter().enumerate().rev() {
        let later = many[..left].iter().rev().take_while(|other| other.end >= request.end).count();
        many.copy_within(left - later..left, left - later + before + 1);
        left -= later;
        many[left + before] = request;
    }
}

impl Request {
    pub fn nanos(&self) -> u64 {
        self.end - self.start
    }

    /// The same, once it has ended or the trace has cut it.
    #[inline(always)]
    pub(super) fn ended(self, time: u64, is_cut: bool) -> Self {
        let span = match (self.span == Span::BeforeTrace, is_cut) {
            _ if self.is_main => Span::Inside,
            (false, false) => Span::Inside,
            (true, false) => Span::BeforeTrace,
            (false, true) => Span::OpenAtEnd,
            (true, true) => Span::WholeTrace,
        };
        Self { end: time.max(self.start), span, has_ended: true, ..self }
    }

    /// The task that names it and its handler, if it has both.
    #[inline(always)]
    pub(super) fn cover(&self) -> Option<(NameId, NameId)> {
        let has_both = self.is_named_by_task && self.handler != NameId::NONE;
        self.name.filter(|_| has_both).map(|task| (task, self.handler))
    }

    /// Makes a worker's request the trace's, once `ids` others have been numbered.
    #[inline(always)]
    pub(super) fn resolve(
        &mut self,
        timeline: &Timeline,
        ids: RequestId,
        real_name: impl Fn(NameId) -> NameId,
    ) {
        self.id += ids;
        self.name = self.name.map(real_name);
        // The join may know it better.
        self.entry = timeline.lives[self.life as usize].entry;
    }
}
