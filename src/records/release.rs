//! Makes records of the sheets of one trace, in order.

use foldhash::HashSet;

use super::annotations::Annotations;
use super::goroutines::Goroutines;
use super::hold::{Held, Hold};
use super::requests::Walked;
use super::runtime::Runtime;
use super::sheet::{Sheet, Verdict, Wanted};
use super::waits::{Releaser, Waits};
use super::work::Units;
use super::{Each, Record, RecordKind, Request};
use crate::blame::PathEnd;
use crate::collector::Setup;
use crate::error::Failure;
use crate::options::ProfileType;
use crate::profile::{Resolver, TraceInfo};

/// All that one sheet leaves for the next.
pub struct Release<'a> {
    setup: &'a Setup<'a>,
    wanted: Wanted<'a>,
    trace: usize,
    resolver: Resolver<'a>,
    hold: Hold,
    waits: Releaser<'a>,
    causes: HashSet<PathEnd>,
    goroutines: Goroutines,
    annotations: Annotations,
    runtime: Runtime,
    units: Option<Units>,
    /// The time of the last event, and whether a gap or the trace's start came after it.
    end: u64,
    is_broken_off: bool,
}

impl<'a> Release<'a> {
    /// `trace` is the index of this trace among its input's.
    pub fn new(setup: &'a Setup<'a>, wanted: Wanted<'a>, trace: usize) -> Self {
        let window = setup.options.clip;
        Self {
            setup,
            wanted,
            trace,
            resolver: Resolver::new(setup.symbols),
            hold: Hold::default(),
            waits: Releaser::new(setup, trace),
            causes: HashSet::default(),
            goroutines: Goroutines::default(),
            annotations: Annotations::new(trace, window),
            runtime: Runtime::new(trace, window),
            units: wanted.has(RecordKind::Work).then(Units::new),
            end: 0,
            is_broken_off: true,
        }
    }

    pub fn take(&mut self, sheet: Sheet, each: &mut impl FnMut(Record<'_>)) {
        let Sheet { waits, requests, lives, entries, events, work, verdicts, span } = sheet;
        let was_broken_off = std::mem::replace(&mut self.is_broken_off, span.is_none());
        if let Some((start, end)) = span {
            self.end = self.end.max(end);
            if was_broken_off {
                self.annotations.since = start;
            }
        }
        let ended = verdicts.iter().filter(|verdict| verdict.has_ended);
        let refusals = ended.clone().map(|verdict| (verdict.request, verdict.judgement.1));
        self.annotations.settle(&refusals.collect());
        ended.for_each(|verdict| self.release(verdict, each));

        self.waits.take(waits, &mut self.hold, &mut self.resolver, each);
        self.annotations.take(entries, &lives, &mut self.resolver);
        self.annotations.give_up(self.end, self.is_broken_off);
        self.annotations.pass(&mut self.hold, each);
        for verdict in self.hold.crowding(verdicts.iter().filter(|verdict| !verdict.has_ended)) {
            self.release(verdict, each);
        }

        requests.each_batch(self.setup, |walked| self.pass_requests(walked, each));
        if self.wanted.has(RecordKind::Goroutines) {
            self.goroutines.take(&lives, (self.setup, self.trace), &mut self.resolver, each);
        }
        self.runtime.take(events, self.annotations.since, &mut self.resolver, each);
        if self.is_broken_off {
            self.runtime.break_off(self.end, &mut self.resolver, each);
        }
        if let (Some(units), Some(work)) = (&mut self.units, work) {
            units.take(self.setup, work);
        }
    }

    /// Passes on what only the whole trace can tell.
    pub fn finish(mut self, info: &TraceInfo, each: Each<'_>) -> Result<(), Failure> {
        let Some(units) = self.units else { return Ok(()) };
        let outcome = units.finish(self.setup, (self.trace, info), &mut self.resolver, each);
        outcome.map_err(|error| Failure::no_room("its list of waits for work", &error))
    }

    fn pass_requests(&mut self, walked: Vec<Walked>, each: &mut impl FnMut(Record<'_>)) {
        if self.setup.options.has_type(ProfileType::Latency) {
            let pieces = Waits::of_paths(&walked, self.setup, &mut self.causes);
            self.waits.take(pieces, &mut self.hold, &mut self.resolver, each);
        }
        if self.wanted.has(RecordKind::Requests) {
            for (request, _, path) in walked {
                let request = Request::resolve(request, &path, self.trace, &mut self.resolver);
                each(Record::Request(&request));
            }
        }
    }

    /// Passes on what was held back for a request, if the filters keep that.
    fn release(&mut self, verdict: &Verdict, each: Each<'_>) {
        let (name, is_refused) = &verdict.judgement;
        for held in self.hold.release(verdict.request).into_iter().filter(|_| !is_refused) {
            match held {
                Held::Wait(mut wait) => {
                    wait.place.site.context.request.clone_from(name);
                    wait.ids.request = if verdict.is_void { 0 } else { verdict.request };
                    self.waits.pass(wait, &mut self.resolver, each);
                }
                Held::Other(other) => each(other.record()),
            }
        }
    }
}
