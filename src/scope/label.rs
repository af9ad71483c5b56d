//! Goes through a joined timeline, and gives each wait its start and its context.

use foldhash::HashMap;

use super::annotations::{Act, Annotations, Change};
use super::membership::{Name, Scope};
use crate::go_names::Role;
use crate::options::{Filter, Options};
use crate::symbols::NameId;
use crate::waits::{Context, Interval, Kinds, Life, Owner, Site, Timeline};

/// An interval of a kind that is wanted.
#[derive(Clone, Copy)]
pub struct Wait<'t> {
    pub interval: &'t Interval,
    pub start: u64,
    pub end: u64,
    /// An index into [`Labeller::contexts`].
    pub context: u32,
}

impl Wait<'_> {
    pub fn site(&self, contexts: &[Context]) -> Site {
        let Interval { kind, span, reason, stack, waker_stack, .. } = *self.interval;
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
}

/// A context, with its names by address.
type Key = (NameId, Role, Owner, usize, usize, bool);

/// An iterator over a timeline's waits, each with the labels that held when it began.
pub struct Labeller<'t> {
    timeline: &'t Timeline,
    annotations: &'t Annotations,
    wanted: Kinds,
    filters_tasks: bool,
    filters_regions: bool,
    next: usize,
    changes: &'t [Change],
    /// By life.
    cursors: Vec<Cursor>,
    scopes: Vec<Scope>,
    pub contexts: Vec<Context>,
    known: HashMap<Key, u32>,
}

impl<'t> Labeller<'t> {
    pub fn new(timeline: &'t Timeline, annotations: &'t Annotations, options: &Options) -> Self {
        let cursor = |life: &Life| Cursor { since: life.since, until: 0, context: 0, scope: 0 };
        let mut labeller = Self {
            timeline,
            annotations,
            wanted: Kinds::wanted(options),
            filters_tasks: options.has_filter([Filter::Task]),
            filters_regions: options.has_filter([Filter::Region]),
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
        let excluded = (self.filters_tasks && !scope.is_in_matched_task())
            || (self.filters_regions && !scope.region().is_some_and(|region| region.matched));
        let [task, region] = [scope.task(), scope.region()]
            .map(|name| name.and_then(|name: &Name| name.text.as_ref()));
        let [task_at, region_at] =
            [task, region].map(|text| text.map_or(0, |text| text.as_ptr().addr()));
        let key = (entry, role, owner, task_at, region_at, excluded);
        cursor.context = *self.known.entry(key).or_insert_with(|| {
            let (task, region) = (task.cloned(), region.cloned());
            self.contexts.push(Context { entry, role, owner, task, region, excluded });
            self.contexts.len() as u32 - 1
        });
    }
}

impl<'t> Iterator for Labeller<'t> {
    type Item = Wait<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Wait<'t>> {
        loop {
            let interval = self.timeline.intervals.get(self.next)?;
            while let [change, later @ ..] = self.changes
                && change.after as usize <= self.next
            {
                self.changes = later;
                self.change(change);
            }
            self.next += 1;
            let life = interval.life as usize;
            let cursor = &mut self.cursors[life];
            let (start, end) = (cursor.since, interval.end.max(cursor.since));
            cursor.since = end;
            if self.wanted.has(interval.kind) {
                if start >= cursor.until {
                    self.relabel(life, start);
                }
                return Some(Wait { interval, start, end, context: self.cursors[life].context });
            }
        }
    }
}
