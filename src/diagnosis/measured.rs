//! One trace's measurements, with the means to read them.

use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::stack::Stack;
use super::thresholds::{THRASHING, ratio};
use super::unjudged;
use crate::collector::Setup;
use crate::go_names::Role;
use crate::libraries::{self, Is};
use crate::measure::{
    At, Code, Column, DistinctCount, EndedWaits, LiveGoroutines, Lives, Measurements, Whole,
};
use crate::memory::merge;
use crate::options::{Clip, Filter};
use crate::profile::{Frame, TraceInfo};
use crate::symbols::{Cells, FrameId, NameId, StackId, Symbols};

/// What the suggested commands are to read.
#[derive(Clone, Copy, Default)]
pub struct CommandInput<'a> {
    /// What a command line calls it.
    pub argument: &'a str,
    /// It is a server, of which each command takes a new trace.
    pub is_capture: bool,
}

pub struct Measured<'a> {
    pub all: &'a Measurements,
    pub live: &'a LiveGoroutines,
    pub setup: &'a Setup<'a>,
    pub symbols: &'a Symbols,
    pub window: Clip,
    /// The time covered, and when the trace's last span begins and ends.
    pub nanos: u64,
    pub start: u64,
    pub end: u64,
    /// When the gap before that span begins, if there is one.
    pub gap: Option<u64>,
    /// The entry function of the main goroutine.
    pub main: NameId,
    pub ran_tests: bool,
    /// `go test` gave up on them.
    pub has_timed_out: bool,
    /// The main goroutine stopped the trace.
    pub is_whole_run: bool,
    /// When a signal from the system last woke a goroutine.
    pub signalled_at: Option<u64>,
    /// GOMAXPROCS, on average over the time covered.
    pub gomaxprocs: f64,
    pub input: CommandInput<'a>,
    by_site: HashMap<(FrameId, FrameId), EndedWaits>,
    /// Of each column of the series.
    totals: [u64; 4],
    no_lives: Lives,
    frames: Arc<Cells<Frame>>,
    stacks: Cells<Stack>,
}

impl<'a> Measured<'a> {
    pub fn new(
        Whole { all, live }: &'a Whole,
        setup: &'a Setup<'a>,
        trace: &TraceInfo,
        input: CommandInput<'a>,
    ) -> Self {
        let symbols = setup.symbols;
        let window = setup.options.clip;
        let last = trace.kept.last().cloned().unwrap_or_default();
        let by_site = all.ended.shards().map(|shard| {
            let mut by_site = HashMap::<_, EndedWaits>::default();
            for (&stack, waits) in shard {
                by_site.entry(symbols.facts(stack).site()).or_default().merge(waits);
            }
            by_site
        });
        let by_site = by_site.reduce(HashMap::default, |mut ours, theirs| {
            merge(&mut ours, theirs, EndedWaits::merge);
            ours
        });
        let creators = all.lives.values().flat_map(|lives| &lives.creators);
        let at_end = live.at_end.iter().map(|goroutine| &goroutine.stack);
        let is_test = |&stack: &StackId| symbols.facts(stack).is_test;
        let is_signalled = |waits: &&EndedWaits| {
            let waker = symbols.facts(waits.last_waker.1);
            waker.role == Role::System && &*symbols.name(waker.entry) == "os/signal.loop"
        };
        let wakes = all.ended.each().map(|(_, waits)| waits);
        let is = |&entry: &NameId| libraries::is(&symbols.name(entry));
        let mut measured = Self {
            all,
            live,
            setup,
            symbols,
            window,
            nanos: trace.covered(window),
            start: last.start,
            end: last.end,
            gap: trace.kept.iter().rev().nth(1).map(|span| span.end),
            main: symbols.name_id("main.main"),
            ran_tests: creators.chain(at_end).any(is_test)
                || all.ended.each().any(|(stack, _)| is_test(stack))
                || all.lives.keys().any(|entry| is(entry) == Some(Is::Test)),
            has_timed_out: all.lives.keys().any(|entry| is(entry) == Some(Is::TestTimeout)),
            is_whole_run: false,
            signalled_at: wakes.filter(is_signalled).map(|waits| waits.last_end).max(),
            gomaxprocs: mean(&all.gomaxprocs, window.from, last.end.min(window.to)),
            input,
            by_site,
            totals: [Column::Running, Column::Runnable, Column::Collector, Column::StopTheWorld]
                .map(|column| all.series.total(column)),
            no_lives: Lives::default(),
            frames: Arc::default(),
            stacks: Cells::default(),
        };
        measured.is_whole_run = unjudged::is_whole_run(&measured);
        measured
    }

    pub fn stack(&self, id: StackId) -> &Stack {
        self.stacks.get(id.0, || Stack::new(self.symbols, id, self.frames.clone()))
    }

    /// The stack of some code, or where that tells nothing, one of its entry function alone.
    pub fn code(&self, (stack, entry): Code) -> &Stack {
        let facts = self.symbols.facts(stack);
        match entry {
            NameId::NONE | NameId::UNKNOWN => self.stack(stack),
            _ if facts.has_program || facts.entry != NameId::NONE => self.stack(stack),
            _ => self.stack(self.symbols.named_stack(&self.name(entry))),
        }
    }

    pub fn name(&self, id: NameId) -> Arc<str> {
        self.symbols.name(id)
    }

    /// The waits that ended at just this stack.
    pub fn ended_at(&self, stack: &Stack) -> EndedWaits {
        self.all.ended.get(&stack.id).copied().unwrap_or_default()
    }

    /// The waits that ended at a stack's line, whoever called that.
    pub fn ended_at_site(&self, stack: &Stack) -> EndedWaits {
        self.by_site.get(&stack.facts.site()).copied().unwrap_or_default()
    }

    /// The goroutines with an entry function.
    pub fn lives(&self, entry: NameId) -> &Lives {
        self.all.lives.get(&entry).unwrap_or(&self.no_lives)
    }

    /// Of those with an entry function that ended.
    pub fn longest_life(&self, entry: NameId) -> u64 {
        let spanning = self.live.longest_lives.get(&entry).copied().unwrap_or(0);
        self.lives(entry).longest.max(spanning)
    }

    /// Whether goroutines that block at this stack do so about once in their lives.
    pub fn is_passed_once(&self, stack: &Stack) -> bool {
        let exits = self.lives(stack.facts.entry).exits;
        exits > 0 && self.ended_at(stack).count <= 2 * exits
    }

    /// How many goroutines were seen at a stack.
    pub fn goroutines_at(&self, stack: &Stack) -> u64 {
        let places = [At::Stack(stack.id), At::Line(stack.facts.first_user_frame)];
        let counts = places.iter().filter_map(|at| self.all.goroutines_at.get(at));
        counts.map(DistinctCount::count).max().unwrap_or(1)
    }

    /// The part of the CPUs' time that a column of the series takes.
    pub fn share_of_cpus(&self, column: Column) -> f64 {
        (ratio(self.totals[column as usize], self.nanos) / self.gomaxprocs).min(1.0)
    }

    /// Whether a wait that began at this time, and at a stack that is in no loop, may be part of a shutdown.
    pub fn follows_a_signal(&self, time: u64) -> bool {
        self.signalled_at.is_some_and(|signal| signal <= time)
    }

    pub fn is_thrashing(&self) -> bool {
        self.share_of_cpus(Column::Collector) >= THRASHING
    }

    pub fn per_second(&self, count: u64) -> f64 {
        1e9 * ratio(count, self.nanos)
    }

    /// Where the window ends, or else the trace.
    pub fn until(&self) -> u64 {
        self.end.min(self.window.to)
    }

    pub fn is_narrowed_to_requests(&self) -> bool {
        self.setup.options.has_filter([Filter::Request])
    }
}

impl Drop for Measured<'_> {
    fn drop(&mut self) {
        self.stacks.free();
    }
}

/// The mean over `from..to` of a value with these changes. The first holds from the start.
fn mean(changes: &[(u64, u32)], from: u64, to: u64) -> f64 {
    let ends = changes.iter().skip(1).map(|&(time, _)| time).chain([to]);
    let mut start = from;
    let mut sum = 0.0;
    for (&(_, value), end) in changes.iter().zip(ends) {
        let end = end.min(to).max(start);
        sum += f64::from(value) * (end - start) as f64;
        start = end;
    }
    (sum / to.saturating_sub(from).max(1) as f64).max(1.0)
}
