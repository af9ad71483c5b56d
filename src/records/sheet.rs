//! Lists what one timeline has of the records that are wanted.

use super::RecordKind;
use super::annotations::{self, Listed};
use super::goroutines::{self, Lived};
use super::requests::Walks;
use super::runtime::Events;
use super::waits::Waits;
use super::work;
use crate::aggregate::{Judgement, RequestFilter};
use crate::collector::{Collector, Part, Setup};
use crate::measure::Measurer;
use crate::options::{Filter, Options, ProfileType};
use crate::requests::RequestId;
use crate::symbols::NameId;
use crate::waits::{Needs, Topics};

/// Which records a caller wants.
#[derive(Clone, Copy)]
pub struct Wanted<'k> {
    pub kinds: &'k [RecordKind],
    /// Requests come with their critical paths.
    pub paths: bool,
}

/// The collector of records.
pub struct Lister<'a>(pub &'a Setup<'a>, pub Wanted<'a>);

/// What one timeline has.
#[derive(Default)]
pub struct Sheet {
    pub waits: Waits,
    pub requests: Walks,
    pub lives: Vec<Lived>,
    pub entries: Vec<Listed>,
    pub events: Events,
    pub work: Option<work::Listed>,
    /// One for each request that has records held back.
    pub verdicts: Vec<Verdict>,
    /// When its generation began, and its last event. `None` if it has what was open at a gap or at the trace's end.
    pub span: Option<(u64, u64)>,
}

/// What is known of a request for which records wait.
pub struct Verdict {
    pub request: RequestId,
    pub judgement: Judgement,
    pub has_ended: bool,
    /// It has turned out to be no request after all.
    pub is_void: bool,
}

impl Wanted<'_> {
    pub fn has(&self, kind: RecordKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// The options, less the types of profile if their waits are not wanted.
    pub fn narrow(&self, options: &Options) -> Options {
        let types = if self.has(RecordKind::Waits) { options.types.clone() } else { Vec::new() };
        let blame = options.blame && !types.is_empty();
        Options { types, blame, ..options.clone() }
    }

    pub fn needs(&self, options: &Options) -> Needs {
        use RecordKind::*;
        let mut needs = Lister::needs(options);
        needs.paths |= self.has(Requests) && self.paths;
        // With this, requests have the names that they have in the `latency` profile.
        needs.runtime_work |= self.has(Requests) && (self.paths || !self.has(Waits));
        let has_waits = options.types.iter().any(|&kind| kind != ProfileType::Latency);
        let has_members = has_waits || [Tasks, Regions, Logs].iter().any(|&kind| self.has(kind));
        let has_requests = self.has(Requests) || self.has(Work);
        needs.members |= has_members && (options.is_by_request() || has_requests);
        needs.requests |= needs.members || has_requests;
        if self.has(Work) {
            let measuring = Measurer::needs(options);
            needs.paths |= measuring.paths;
            needs.recent_past |= measuring.recent_past;
            needs.runtime_work |= measuring.runtime_work && !self.has(Waits);
        }
        needs.cpu_samples |= needs.requests;
        let topics = Topics {
            births: self.has(Goroutines),
            tasks: self.has(Tasks),
            regions: self.has(Regions),
            logs: self.has(Logs),
            collector: self.has(Gc),
            heap: self.has(Heap),
        };
        let has_journal = self.kinds.iter().any(|kind| ![Waits, Requests, Work].contains(kind));
        Needs { journal: has_journal.then_some(topics), ..needs }
    }
}

impl Collector for Lister<'_> {
    type Summary = Vec<Sheet>;

    fn needs(options: &Options) -> Needs {
        Needs::of_profiles(options).streamed()
    }

    fn collect(&self, part: Part) -> Vec<Sheet> {
        let Self(setup, wanted) = *self;
        let stays = if setup.needs.members { part.stays(setup) } else { Vec::new() };
        let mut sheet = Sheet {
            waits: Waits::of(&part, setup, &stays),
            entries: annotations::list(&part, setup, &stays),
            events: Events::of(&part.timeline, wanted.has(RecordKind::Gc)),
            span: (!part.breaks_off).then_some((part.start, part.end)),
            ..Sheet::default()
        };
        if setup.options.has_filter([Filter::Goroutine]) {
            // A goroutine that has no record of the kind is still one that the filter has matched.
            let entries = part.timeline.lives.iter().map(|life| life.entry);
            for entry in entries.filter(|&entry| entry != NameId::NONE) {
                setup.filters.passes_goroutine(entry);
            }
        }
        let of_lives = [RecordKind::Goroutines, RecordKind::Regions, RecordKind::Work];
        if of_lives.into_iter().any(|kind| wanted.has(kind)) {
            sheet.lives = goroutines::list(&part.timeline, setup.options.clip);
        }
        sheet.work = wanted.has(RecordKind::Work).then(|| work::list(&part, setup, &sheet.lives));
        let mut filter = RequestFilter::new(setup);
        let awaited = part.found.requests.iter().filter(|request| request.is_awaited);
        let verdicts = awaited.map(|request| Verdict {
            request: request.id,
            judgement: filter.judge(request),
            has_ended: request.has_ended,
            is_void: request.name.is_none(),
        });
        sheet.verdicts = verdicts.collect();
        let is_latency = setup.options.has_type(ProfileType::Latency);
        if is_latency || wanted.has(RecordKind::Requests) {
            sheet.requests = Walks::of(part, setup, is_latency || wanted.paths);
        }
        vec![sheet]
    }

    fn merge(&self, earlier: &mut Vec<Sheet>, later: Vec<Sheet>) {
        earlier.extend(later);
    }
}
