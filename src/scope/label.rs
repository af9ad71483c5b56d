//! Goes through a joined timeline, and gives each wait its start and its context.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;

use super::annotations::{Act, Annotations, Change};
use super::membership::{Name, Scope};
use crate::go_names::Role;
use crate::memory::{CHUNK, fetch_ahead, ones, sift, streamed};
use crate::options::{Filter, Options, ProfileType};
use crate::symbols::NameId;
use crate::waits::{Context, Interval, Kind, Kinds, Life, Owner, Site, Timeline};

/// An interval of a kind that is wanted.
#[derive(Clone, Copy)]
pub struct Wait<'t> {
    pub interval: &'t Interval,
    pub start: u64,
    pub end: u64,
    /// An index into [`Labeller::contexts`], or into its `members` if it keeps those.
    pub context: u32,
    /// It is in a request, other than the one that stands for a whole program.
    pub is_in_request: bool,
}

/// A goroutine's time in a request, and what that makes of its waits' [`Context`].
#[derive(Clone, Default)]
pub struct Stay {
    pub life: u32,
    pub from: u64,
    pub to: u64,
    pub is_real: bool,
    /// The request's ID, or zero if it has turned out to be none.
    pub id: u64,
    pub name: Option<Arc<str>>,
    pub excluded: bool,
    pub pending: u64,
}

/// The request, task and region that a goroutine is in. Each is zero for none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ids {
    pub request: u64,
    pub task: u64,
    pub region: u64,
}

impl Wait<'_> {
    pub fn site(&self, contexts: &[Context]) -> Site {
        Site::of(self.interval, contexts[self.context as usize].clone())
    }
}

/// Where a goroutine has come to.
#[derive(Clone, Copy)]
struct Cursor {
    /// When its last interval ended, if all kinds are wanted.
    since: u64,
    /// `context` holds for the waits that begin before this.
    until: u64,
    context: u32,
    /// An index into the scopes, of which the first is empty and shared.
    scope: u32,
    /// An index into the stays: the first of its own that is not over.
    stay: u32,
    is_in_request: bool,
}

enum Stretch<'t> {
    Intervals(&'t [Interval]),
    Sample(Wait<'t>),
}

/// About how many waits are labelled at once.
const BATCH: usize = 64;

/// A context, with its names by address.
#[derive(PartialEq, Eq)]
struct Key(NameId, Role, Owner, [usize; 3], bool, u64);

impl Hash for Key {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self(entry, _, owner, [task, region, request], _, pending) = *self;
        state.write_u64((u64::from(entry.0) << 32 | u64::from(owner)) ^ pending);
        state.write_usize(task ^ region.rotate_left(21) ^ request.rotate_left(42));
    }
}

/// Goes through a timeline's waits, each with the labels that held when it began.
pub struct Labeller<'t> {
    timeline: &'t Timeline,
    annotations: &'t Annotations,
    wanted: Kinds,
    filters_tasks: bool,
    filters_regions: bool,
    filters_requests: bool,
    /// By life, and then in order.
    stays: &'t [Stay],
    samples: &'t [(u32, Interval)],
    next: usize,
    changes: &'t [Change],
    /// By life.
    cursors: Vec<Cursor>,
    scopes: Vec<Scope>,
    pub contexts: Vec<Context>,
    /// For a stream, the index of a context with the IDs that go with it.
    pub members: Option<Vec<(u32, Ids)>>,
    known: HashMap<Key, u32>,
    /// By entry function, the role and context of a goroutine that is in nothing.
    bare: Vec<Option<(Role, u32)>>,
    batch: Vec<Wait<'t>>,
}

impl<'t> Labeller<'t> {
    pub fn new(
        timeline: &'t Timeline,
        annotations: &'t Annotations,
        stays: &'t [Stay],
        options: &Options,
    ) -> Self {
        let cursor = |life: &Life| Cursor {
            since: life.since,
            until: 0,
            context: 0,
            scope: 0,
            stay: u32::MAX,
            is_in_request: false,
        };
        let mut labeller = Self {
            timeline,
            annotations,
            wanted: Kinds::wanted(options),
            filters_tasks: options.has_filter([Filter::Task]),
            filters_regions: options.has_filter([Filter::Region]),
            filters_requests: options.has_filter([Filter::Request])
                || options.slower_than.is_some(),
            stays,
            samples: if options.has_type(ProfileType::Cpu) { &timeline.samples } else { &[] },
            next: 0,
            // With no task or region, they are creations that hand nothing on.
            changes: if annotations.is_empty() { &[] } else { &annotations.changes },
            cursors: streamed(&timeline.lives).map(cursor).collect(),
            scopes: vec![Scope::default()],
            contexts: Vec::new(),
            members: None,
            known: HashMap::default(),
            bare: Vec::new(),
            batch: Vec::new(),
        };
        for (&life, scope) in &annotations.brought {
            *labeller.scope(life) = scope.clone();
        }
        for (index, stay) in stays.iter().enumerate().rev() {
            labeller.cursors[stay.life as usize].stay = index as u32;
        }
        labeller
    }

    /// A goroutine's scope, which is about to change.
    fn scope(&mut self, life: u32) -> &mut Scope {
        let cursor = &mut self.cursors[life as usize];
        if cursor.scope == 0 {
            cursor.scope = self.scopes.len() as u32;
            self.scopes.push(Scope::default());
        }
        cursor.until = 0;
        &mut self.scopes[cursor.scope as usize]
    }

    #[inline(never)]
    fn change(&mut self, change: &Change) {
        let Act::Inherit { creator } = change.act else {
            return self.annotations.apply(change, self.scope(change.life));
        };
        let scope = &self.scopes[self.cursors[creator as usize].scope as usize];
        if !scope.tasks.is_empty() {
            *self.scope(change.life) = scope.inherit();
        }
    }

    /// Gives a goroutine the context that holds at `time`.
    #[inline(never)]
    fn relabel(&mut self, life: usize, time: u64) {
        let Life { entry, role, owner, .. } = self.timeline.lives[life];
        let cursor = &mut self.cursors[life];
        let is_bare = cursor.scope == 0 && cursor.stay == u32::MAX && owner == 0;
        match self.bare.get(entry.0 as usize) {
            Some(&Some((known, context))) if is_bare && known == role => {
                (cursor.context, cursor.until) = (context, u64::MAX)
            }
            _ => {
                self.find_context(life, time);
                if is_bare {
                    self.bare.resize(self.bare.len().max(entry.0 as usize + 1), None);
                    self.bare[entry.0 as usize] = Some((role, self.cursors[life].context));
                }
            }
        }
    }

    fn find_context(&mut self, life: usize, time: u64) {
        let Life { entry, role, owner, .. } = self.timeline.lives[life];
        let cursor = &mut self.cursors[life];
        let scope = &mut self.scopes[cursor.scope as usize];
        cursor.until = scope.advance(time);
        let own =
            |index: u32| self.stays.get(index as usize).filter(|stay| stay.life as usize == life);
        // A later request takes a goroutine from an earlier one.
        while own(cursor.stay).is_some_and(|stay| {
            stay.to <= time || own(cursor.stay + 1).is_some_and(|next| next.from <= time)
        }) {
            cursor.stay += 1;
        }
        let (stay, next) = match own(cursor.stay) {
            Some(stay) if stay.from <= time => (Some(stay), own(cursor.stay + 1)),
            next => (None, next),
        };
        cursor.until = cursor
            .until
            .min(stay.map_or(u64::MAX, |stay| stay.to))
            .min(next.map_or(u64::MAX, |next| next.from));
        cursor.is_in_request = stay.is_some_and(|stay| stay.is_real);
        let request = stay.map_or(0, |stay| stay.id);
        // A wait is held for one correction only. For its goroutine's, its request counts as it stands.
        let pending = stay.filter(|_| owner == 0).map_or(0, |stay| stay.pending);
        let stay = stay.filter(|_| pending == 0);
        let excluded = (self.filters_tasks && !scope.is_in_matched_task())
            || (self.filters_regions && !scope.region().is_some_and(|region| region.matched))
            || (self.filters_requests && pending == 0 && stay.is_none_or(|stay| stay.excluded));
        let [task, region] = [scope.task(), scope.region()]
            .map(|name| name.and_then(|name: &Name| name.text.as_ref()));
        let names = [task, region, stay.and_then(|stay| stay.name.as_ref())];
        let key = Key(
            entry,
            role,
            owner,
            names.map(|text| text.map_or(0, |text| text.as_ptr().addr())),
            excluded,
            pending,
        );
        cursor.context = self.known.get(&key).copied().unwrap_or_else(|| {
            let [task, region, request] = names.map(|name| name.cloned());
            let context = Context { entry, role, owner, task, region, request, excluded, pending };
            self.known.insert(key, self.contexts.len() as u32);
            self.contexts.push(context);
            self.contexts.len() as u32 - 1
        });
        if let Some(members) = &mut self.members {
            let (task, region) = scope.ids();
            members.push((cursor.context, Ids { request, task, region }));
            cursor.context = members.len() as u32 - 1;
        }
    }

    /// A goroutine's context at a time by which `after` intervals had closed. Ask in that order,
    /// and for no waits.
    pub fn context_at(&mut self, life: u32, after: u32, time: u64) -> u32 {
        while let [change, later @ ..] = self.changes
            && change.after <= after
        {
            self.changes = later;
            self.change(change);
        }
        if time >= self.cursors[life as usize].until {
            self.relabel(life as usize, time);
        }
        self.cursors[life as usize].context
    }

    /// The next intervals, up to `most`, among which no scope changes and no sample falls.
    #[inline(always)]
    fn next_stretch(&mut self, most: usize) -> Option<Stretch<'t>> {
        let intervals = &self.timeline.intervals[..];
        if self.next == intervals.len() && self.samples.is_empty() {
            return None;
        }
        let mut stop = intervals.len().min(self.next.saturating_add(most));
        while let [change, later @ ..] = self.changes {
            if change.after as usize > self.next {
                stop = stop.min(change.after as usize);
                break;
            }
            self.changes = later;
            self.change(change);
        }
        if let [(index, sample), later @ ..] = self.samples {
            if *index as usize <= self.next || self.next == intervals.len() {
                self.samples = later;
                return Some(Stretch::Sample(self.wait(sample, sample.end)));
            }
            stop = stop.min(*index as usize);
        }
        Some(Stretch::Intervals(&intervals[std::mem::replace(&mut self.next, stop)..stop]))
    }

    /// Whether every kind of interval is wanted, and there is no sample to go among them.
    pub fn wants_all(&self) -> bool {
        self.samples.is_empty() && self.wants_all_kinds()
    }

    fn wants_all_kinds(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| kind == Kind::Sample || self.wanted.has(kind))
    }

    /// Calls `each` with every interval, wanted or not, and with no sample.
    #[inline(always)]
    pub fn each_interval(&mut self, mut each: impl FnMut(Wait<'t>)) {
        while let Some(stretch) = self.next_stretch(usize::MAX) {
            if let Stretch::Intervals(intervals) = stretch {
                self.label_all(intervals, &mut each);
            }
        }
    }

    /// The next few waits, in order.
    #[inline(never)]
    pub fn next_waits(&mut self) -> Option<&[Wait<'t>]> {
        let mut batch = std::mem::take(&mut self.batch);
        batch.clear();
        let wants_all = self.wants_all_kinds();
        while batch.len() < BATCH
            && let Some(stretch) = self.next_stretch(CHUNK)
        {
            match stretch {
                Stretch::Sample(wait) => batch.push(wait),
                Stretch::Intervals(intervals) if wants_all => {
                    self.label_all(intervals, |wait| batch.push(wait))
                }
                Stretch::Intervals(intervals) => self.label_wanted(intervals, &mut batch),
            }
        }
        self.batch = batch;
        (!self.batch.is_empty()).then_some(&self.batch)
    }

    #[inline(always)]
    fn label_all(&mut self, intervals: &'t [Interval], mut each: impl FnMut(Wait<'t>)) {
        let mut cursors = &mut self.cursors[..];
        let lives = self.timeline.lives.as_ptr();
        for interval in streamed(intervals) {
            let life = interval.life as usize;
            let mut cursor = &mut cursors[life];
            // Where goroutines are brief, these two lists are passed through as well.
            fetch_ahead(cursor);
            fetch_ahead(lives.wrapping_add(life));
            let start = cursor.since;
            if cursor.until <= start {
                crate::memory::cold_path();
                self.relabel(life, start);
                cursors = &mut self.cursors[..];
                cursor = &mut cursors[life];
            }
            cursor.since = interval.end.max(start);
            let Cursor { since: end, context, is_in_request, .. } = *cursor;
            each(Wait { interval, start, end, context, is_in_request });
        }
    }

    #[inline(always)]
    fn label_wanted(&mut self, chunk: &'t [Interval], batch: &mut Vec<Wait<'t>>) {
        let Self { timeline, wanted, .. } = *self;
        for position in ones(sift(chunk, |interval| wanted.has(interval.kind))) {
            let interval = &chunk[position];
            let start = timeline.time_of(interval.previous);
            batch.push(self.wait(interval, start));
        }
    }

    #[inline(always)]
    fn wait(&mut self, interval: &'t Interval, start: u64) -> Wait<'t> {
        let life = interval.life as usize;
        if start >= self.cursors[life].until {
            self.relabel(life, start);
        }
        let Cursor { context, is_in_request, .. } = self.cursors[life];
        Wait { interval, start, end: interval.end.max(start), context, is_in_request }
    }
}
