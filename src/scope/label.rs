//! Goes through a joined timeline, and gives each wait its start and its context.

use std::sync::Arc;

use foldhash::HashMap;

use super::annotations::{Act, Annotations, Change};
use super::membership::{Name, Scope};
use crate::go_names::Role;
use crate::options::{Filter, Options, ProfileType};
use crate::symbols::{NameId, StackId};
use crate::waits::{Context, Interval, Kind, Kinds, Life, Owner, Site, Timeline};

/// An interval of a kind that is wanted.
#[derive(Clone, Copy)]
pub struct Wait<'t> {
    pub interval: &'t Interval,
    pub start: u64,
    pub end: u64,
    /// An index into [`Labeller::contexts`].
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
    pub name: Option<Arc<str>>,
    pub excluded: bool,
    pub pending: u64,
}

impl Wait<'_> {
    pub fn site(&self, contexts: &[Context]) -> Site {
        let Interval { kind, span, reason, stack, waker_stack, .. } = *self.interval;
        let waker_stack = if kind == Kind::Running { StackId::NONE } else { waker_stack };
        Site {
            context: contexts[self.context as usize].clone(),
            kind,
            span,
            reason,
            stack,
            waker_stack,
        }
    }
}

/// Where a goroutine has come to.
#[derive(Clone, Copy)]
struct Cursor {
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

/// A context, with its names by address.
type Key = (NameId, Role, Owner, [usize; 3], bool, u64);

/// An iterator over a timeline's waits, each with the labels that held when it began.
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
    known: HashMap<Key, u32>,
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
            changes: &annotations.changes,
            cursors: timeline.lives.iter().map(cursor).collect(),
            scopes: vec![Scope::default()],
            contexts: Vec::new(),
            known: HashMap::default(),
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

    #[inline(never)]
    fn relabel(&mut self, life: usize, time: u64) {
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
        // A wait is held for one verdict only. For its goroutine's, its request counts as it stands.
        let pending = stay.filter(|_| owner == 0).map_or(0, |stay| stay.pending);
        let stay = stay.filter(|_| pending == 0);
        let excluded = (self.filters_tasks && !scope.is_in_matched_task())
            || (self.filters_regions && !scope.region().is_some_and(|region| region.matched))
            || (self.filters_requests && pending == 0 && stay.is_none_or(|stay| stay.excluded));
        let [task, region] = [scope.task(), scope.region()]
            .map(|name| name.and_then(|name: &Name| name.text.as_ref()));
        let names = [task, region, stay.and_then(|stay| stay.name.as_ref())];
        let key = (
            entry,
            role,
            owner,
            names.map(|text| text.map_or(0, |text| text.as_ptr().addr())),
            excluded,
            pending,
        );
        cursor.context = *self.known.entry(key).or_insert_with(|| {
            let [task, region, request] = names.map(|name| name.cloned());
            self.contexts.push(Context {
                entry,
                role,
                owner,
                task,
                region,
                request,
                excluded,
                pending,
            });
            self.contexts.len() as u32 - 1
        });
    }

    #[inline(always)]
    fn wait(&mut self, interval: &'t Interval, start: u64, end: u64) -> Wait<'t> {
        if start >= self.cursors[interval.life as usize].until {
            self.relabel(interval.life as usize, start);
        }
        let Cursor { context, is_in_request, .. } = self.cursors[interval.life as usize];
        Wait { interval, start, end, context, is_in_request }
    }
}

impl<'t> Iterator for Labeller<'t> {
    type Item = Wait<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Wait<'t>> {
        loop {
            while let [change, later @ ..] = self.changes
                && change.after as usize <= self.next
            {
                self.changes = later;
                self.change(change);
            }
            let interval = self.timeline.intervals.get(self.next);
            if let [(index, sample), later @ ..] = self.samples
                && (*index as usize <= self.next || interval.is_none())
            {
                self.samples = later;
                return Some(self.wait(sample, sample.end, sample.end));
            }
            let interval = interval?;
            self.next += 1;
            let cursor = &mut self.cursors[interval.life as usize];
            let (start, end) = (cursor.since, interval.end.max(cursor.since));
            cursor.since = end;
            if self.wanted.has(interval.kind) {
                return Some(self.wait(interval, start, end));
            }
        }
    }
}
