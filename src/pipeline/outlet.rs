//! Joins timelines in order, has them collected on the pool, and hands their summaries to the merger.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rayon::ScopeFifo;

use super::merger::{Delivery, Merger, Message};
use super::queue::{Load, Queue, help};
use super::slice::Replayed;
use crate::aggregate::{Intervals, Wakings};
use crate::blame::Past;
use crate::collector::{Collector, Part, Setup};
use crate::error::Failure;
use crate::limits;
use crate::options::{Counted, ProfileType};
use crate::profile::TraceInfo;
use crate::requests::{Finder, Found, Loops};
use crate::scope::Scopes;
use crate::waits::{BlockedAtEdges, Join, Spacing, Timeline};

/// How many goroutines go in one timeline that no replay made.
const GOROUTINES_AT_ONCE: usize = 1 << 16;
/// Those blocked at both edges go in smaller ones, whose lists the allocator uses again and again.
const BLOCKED_AT_EDGES_AT_ONCE: usize = 1 << 12;
/// This much of the past is kept whatever is open. A diagnosis walks waits that are in no request
/// through it, and the next generation may begin a little before this one ends.
const RECENT_BYTES: usize = 16 << 20;

/// All that one timeline leaves for the next. A copy of it can take a generation back.
#[derive(Clone)]
pub struct Carried<'a> {
    pub join: Join<'a>,
    scopes: Scopes,
    finder: Finder<'a>,
    loops: Loops,
    past: Past,
    pub spacing: Spacing,
}

impl Carried<'_> {
    /// Thins its past as far as `later` has.
    pub fn follow(&mut self, later: &Self) {
        self.past.thin_like(&later.past);
    }

    /// A line for each limit that was passed.
    pub fn warnings(&self) -> Vec<String> {
        let all = self.scopes.warnings.iter().cloned().chain(self.finder.warnings());
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// The in-order end of the pipeline.
pub struct Outlet<'o, 's, C: Collector> {
    pub carried: Carried<'s>,
    scope: &'o ScopeFifo<'s>,
    setup: &'s Setup<'s>,
    collector: &'s C,
    budget: u64,
    queue: Queue<Message<C::Summary>>,
    merger: Merger<'o, 's, C>,
    /// The intervals of time that the next timeline can add to.
    unclosed: Range<u64>,
}

impl<'o, 's, C: Collector> Outlet<'o, 's, C> {
    pub fn new(
        scope: &'o ScopeFifo<'s>,
        setup: &'s Setup<'s>,
        collector: &'s C,
        budget: u64,
        deliver: &'o mut dyn FnMut(Delivery<C::Summary>),
    ) -> Self {
        let join = Join::new(setup.symbols, setup.counted(ProfileType::Sync) == Counted::Go);
        let carried = Carried {
            join,
            scopes: Scopes::new(setup.options, &setup.needs),
            finder: Finder::new(setup.symbols, setup.options, &setup.needs),
            loops: Loops::default(),
            past: Past::default(),
            spacing: Spacing::default(),
        };
        Self {
            carried,
            scope,
            setup,
            collector,
            budget,
            queue: Default::default(),
            merger: Merger::new(scope, collector, deliver),
            unclosed: 0..u64::MAX,
        }
    }

    /// Takes the next timeline, of a generation that began at `start`.
    pub fn push(&mut self, mut replayed: Replayed, start: u64) -> Result<(), Failure> {
        let mut blocked_at_edges = std::mem::take(&mut replayed.timeline.blocked_at_edges);
        self.carried.join.push(&mut replayed.timeline, start);
        let wakings = self.join_blocked_at_edges(&blocked_at_edges, start, replayed.end);
        replayed.summed.sites.extend(wakings.into_sums());
        self.setup.buffers.keep(&mut blocked_at_edges);
        if self.carried.join.goroutines() > limits::GOROUTINES {
            let cause = "over the limit of 10 million live goroutines; record a shorter trace";
            return Err(Failure::Limit(cause.into()));
        }
        if self
            .intervals()
            .is_some_and(|all| all.index(replayed.end) > self.unclosed.start + limits::INTERVALS)
        {
            let cause = "over the limit of 10,000 intervals in a generation; choose longer ones";
            return Err(Failure::Limit(cause.into()));
        }
        self.collect(replayed, Some(start));
        Ok(())
    }

    /// Returns the waits of those that the join passes. The others get timelines of their own.
    fn join_blocked_at_edges(
        &mut self,
        blocked_at_edges: &[BlockedAtEdges],
        start: u64,
        end: u64,
    ) -> Wakings {
        let mut wakings = Wakings::new(self.setup.options);
        for blocked_at_edges in blocked_at_edges.chunks(BLOCKED_AT_EDGES_AT_ONCE) {
            let mut timeline = Timeline::default();
            let join = &mut self.carried.join;
            for blocked in blocked_at_edges {
                if !join.pass(blocked, |key, start, end| wakings.add(key, start, end)) {
                    timeline.expand(blocked);
                }
            }
            if !timeline.lives.is_empty() {
                join.push(&mut timeline, start);
                self.collect(Replayed { timeline, end, ..Replayed::default() }, Some(start));
            }
        }
        wakings
    }

    /// Makes a result of the timelines since the last.
    pub fn commit(&mut self) {
        self.queue.push(Message::Deliver);
    }

    /// Completes the intervals of time that end by `time`, with the waits that are open in them.
    pub fn close(&mut self, time: u64, info: &TraceInfo) {
        let Some(index) = self.intervals().map(|all| all.index(time)) else { return };
        if index > self.unclosed.start {
            let carried = self.carried.clone();
            self.unclosed.end = index;
            self.break_off();
            self.carried = carried;
            self.unclosed = index..u64::MAX;
            self.queue.push(Message::Close(index, Box::new(info.clone())));
        }
    }

    fn intervals(&self) -> Option<Intervals> {
        let window = self.setup.options.clip;
        self.setup.needs.every.map(|nanos| Intervals { window, nanos })
    }

    /// Takes back the timelines since the last result, which left `carried`.
    pub fn roll_back(&mut self, carried: Carried<'s>) {
        self.carried = carried;
        self.queue.push(Message::Discard);
    }

    /// Ends every open wait, at a gap or the trace's end.
    pub fn break_off(&mut self) {
        let ids = self.carried.join.ids();
        for ids in ids.chunks(GOROUTINES_AT_ONCE).chain([&[][..]]) {
            let timeline = self.carried.join.break_off(ids);
            self.collect(Replayed { timeline, ..Replayed::default() }, None);
            self.commit();
        }
        let found = self.carried.finder.break_off();
        self.spawn(Part { found, breaks_off: true, ..Part::default() });
        self.commit();
        self.carried.scopes.break_off();
        self.carried.past.break_off();
    }

    /// Takes the summaries that are ready, and says whether there were any.
    pub fn advance(&mut self) -> bool {
        let mut any = false;
        while let Some(message) = self.queue.pop() {
            self.merger.take(message);
            any = true;
        }
        self.merger.advance() | any
    }

    /// That of the timelines that are being collected.
    pub fn load(&self) -> Load {
        self.queue.load()
    }

    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.merger.is_idle()
    }

    /// Delivers all that has been committed.
    pub fn drain(&mut self) {
        self.wait_until(Self::is_idle);
    }

    fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            if !self.advance() {
                help();
            }
        }
    }

    /// `start` is that of the timeline's generation. One that breaks off has none.
    fn collect(
        &mut self,
        Replayed { timeline, mut annotations, requests, spacing, summed, end, siblings }: Replayed,
        start: Option<u64>,
    ) {
        self.wait_until(|this| this.queue.has_room(this.budget));
        self.carried.spacing.merge(&spacing);
        let sample_nanos = self.carried.spacing.period();
        let Carried { join, scopes, finder, loops, past, .. } = &mut self.carried;
        let needs = &self.setup.needs;
        if needs.scopes {
            scopes.push(&timeline, &mut annotations);
        }
        let stacks = requests.stacks.clone();
        let found =
            if needs.requests { finder.push(&timeline, requests, end) } else { Found::default() };
        if needs.loops {
            loops.learn(self.setup.symbols, &stacks, finder.has_requests());
        }
        let timeline = Arc::new(timeline);
        let breaks_off = start.is_none();
        let start = start.unwrap_or_default();
        let is_past = !breaks_off && needs.past();
        if is_past {
            past.push(timeline.clone(), end);
        }
        let part = Part {
            timeline,
            annotations,
            past: past.clone(),
            found,
            loops: loops.clone(),
            summed,
            sample_nanos,
            start,
            end,
            breaks_off,
            siblings,
            ..Part::default()
        };
        if is_past {
            let request = needs.paths.then(|| finder.earliest());
            let block = needs.blamed.map(|kinds| join.oldest_block(kinds));
            let spared = if needs.recent_past { RECENT_BYTES } else { 0 };
            past.forget(request.into_iter().chain(block).fold(end, u64::min), spared);
        }
        self.spawn(part);
    }

    fn spawn(&mut self, part: Part) {
        let mut part = Part { unclosed: self.unclosed.clone(), ..part };
        let weight = part.timeline.bytes() + part.summed.bytes();
        let collector = self.collector;
        self.queue.spawn(self.scope, weight as u64, move || {
            part.found.complete(&part.timeline);
            Message::Summary(collector.collect(part))
        });
    }
}
