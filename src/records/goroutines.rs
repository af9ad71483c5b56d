//! Adds up each goroutine's time in each state, over all the timelines that it spans.

use std::time::Duration;

use foldhash::HashMap;

use super::others::clipped;
use super::{Cut, Each, Goroutine, Record};
use crate::collector::Setup;
use crate::go_names::Role;
use crate::memory::streamed;
use crate::options::Clip;
use crate::profile::Resolver;
use crate::symbols::{NameId, StackId};
use crate::waits::{Life, Link, Span, Timeline};

/// A goroutine, as far as some timelines have it.
#[derive(Clone, Copy)]
pub struct Lived {
    pub id: u64,
    pub entry: NameId,
    pub role: Role,
    creator: Option<(u64, StackId)>,
    pub start: u64,
    pub end: u64,
    /// By state, its time in the window.
    nanos: [u64; 4],
    pub began_before: bool,
    /// No earlier timeline has it.
    pub is_new: bool,
    /// The trace leaves it alive.
    pub is_open: bool,
    /// No more will be heard of it.
    pub is_over: bool,
}

/// Those that a timeline has news of.
pub fn list(timeline: &Timeline, window: Clip) -> Vec<Lived> {
    let new = |life: &Life| Lived {
        id: life.id,
        entry: life.entry,
        role: life.role,
        creator: None,
        start: life.since,
        end: life.since,
        nanos: [0; 4],
        began_before: false,
        is_new: life.earlier.is_none(),
        is_open: false,
        is_over: false,
    };
    let mut all: Vec<_> = timeline.lives.iter().map(new).collect();
    let mut has_news = vec![false; all.len()];
    let clip = |time: u64| time.min(window.to).max(window.from);
    for interval in streamed(&timeline.intervals).filter(|wait| wait.span != Span::Tentative) {
        let life = interval.life as usize;
        let lived = &mut all[life];
        let end = interval.end.max(lived.end);
        lived.nanos[interval.kind.state() as usize] += clip(end) - clip(lived.end);
        lived.end = end;
        if interval.previous == Link::start(interval.life) {
            has_news[life] = true;
            lived.began_before = interval.span.began_before();
            lived.is_open = interval.span.is_open();
            lived.is_over = timeline.lives[life].open_since.is_none();
        }
    }
    for &(life, creator, stack) in &timeline.journal.births {
        all[life as usize].creator = Some((timeline.lives[creator as usize].id, stack));
        has_news[life as usize] = true;
    }
    let mut has_news = has_news.into_iter();
    all.retain(|_| has_news.next() == Some(true));
    // After damage, another goroutine may have taken the ID of one that is given up.
    all.sort_by_key(|lived| !lived.is_open);
    all
}

/// Those that are alive after the timelines so far.
#[derive(Default)]
pub struct Goroutines(HashMap<u64, Lived>);

impl Goroutines {
    pub fn take(
        &mut self,
        lives: &[Lived],
        (setup, trace): (&Setup<'_>, usize),
        resolver: &mut Resolver<'_>,
        each: Each<'_>,
    ) {
        for &later in lives {
            let lived = self.0.remove(&later.id).map_or(later, |earlier| earlier.then(later));
            if !lived.is_over {
                self.0.insert(lived.id, lived);
            } else if let Some(goroutine) = lived.record(setup, trace, resolver) {
                each(Record::Goroutine(&goroutine));
            }
        }
    }
}

impl Lived {
    fn then(self, later: Self) -> Self {
        Self {
            creator: self.creator,
            start: self.start,
            began_before: self.began_before,
            nanos: [0, 1, 2, 3].map(|state| self.nanos[state] + later.nanos[state]),
            ..later
        }
    }

    fn record(
        &self,
        setup: &Setup<'_>,
        trace: usize,
        resolver: &mut Resolver<'_>,
    ) -> Option<Goroutine> {
        let entry = self.entry.or_unknown();
        setup.filters.passes_goroutine(entry).then_some(())?;
        let (start, duration) = clipped(setup.options.clip, self.start, self.end)?;
        let [running, runnable, syscall, blocked] = self.nanos.map(Duration::from_nanos);
        let stack = self.creator.map(|(_, stack)| stack).filter(|&stack| stack != StackId::NONE);
        Some(Goroutine {
            trace,
            id: self.id,
            name: resolver.name(entry),
            is_system: self.role == Role::System,
            creator: self.creator.map(|(id, _)| id),
            creator_stack: stack.map(|stack| resolver.stack(stack)),
            start,
            duration,
            cut: Cut::of(self.began_before, self.is_open),
            running,
            runnable,
            syscall,
            blocked,
        })
    }
}
