//! A worker's first two jobs: to get a generation ready, and to replay a slice into a timeline.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::sink::Sink;
use crate::aggregate::{StackSums, WallSums};
use crate::collector::{Setup, Summed};
use crate::damage::Damage;
use crate::generation::{Flaw, Generation, Linker, Sample, read_samples};
use crate::replay::{Edges, Order, Replay, Sizing, Slices, Standings};
use crate::requests::{Local, Stacks};
use crate::scope::Annotations;
use crate::symbols::StackId;
use crate::waits::{Follower, Needs, Route, Spacing, Timeline};

/// For waits that are summed on the spot, and for those that are kept. A timeline takes about six
/// times its slice.
const SUMMED_SLICES: Sizing =
    Sizing { least: 8 << 20, most: u64::MAX, payoffs: [16, 16], in_a_crowd: 0 };
const WALL_SLICES: Sizing =
    Sizing { least: 4 << 20, most: 32 << 20, payoffs: [8, 16], in_a_crowd: 16 << 20 };
const KEPT_SLICES: Sizing =
    Sizing { least: 2 << 20, most: 7 << 20, payoffs: [1, 4], in_a_crowd: 8 << 20 };
/// For each so many threads, a slice that is summed may be cut into one more part.
const THREADS_PER_PART: u64 = 8;
const MOST_PARTS: u64 = 8;
/// A past holds several timelines at once.
const WALKED_SLICES: Sizing = Sizing { most: 4 << 20, ..KEPT_SLICES };
/// A diagnosis also walks a sample of each timeline, and merges many sums of each in order.
const MEASURED_SLICES: Sizing = Sizing { least: 3 << 20, ..WALKED_SLICES };
/// A stream's records take more room than their timeline.
const STREAMED_SLICES: Sizing =
    Sizing { least: 1 << 20, most: 2 << 20, in_a_crowd: 0, ..KEPT_SLICES };
/// A fuzzer's inputs are far too small for any of those.
const FUZZED_SLICES: Sizing =
    Sizing { least: 1 << 10, most: 1 << 10, in_a_crowd: 2 << 10, ..KEPT_SLICES };
/// A stream reads a generation in parts if a slice of it is larger than this.
const MOST_STREAMED_BYTES: usize = 4 << 20;
/// A slice whose timeline would be larger is read in parts.
const MOST_SLICE_BYTES: usize = 256 << 20;

/// A generation whose tables have been read.
pub struct Prepared<'a> {
    pub generation: Generation<'a>,
    linker: Linker<'a>,
    pub slices: Slices,
    /// How many of those have been replayed.
    replayed: AtomicUsize,
    /// These three are empty unless they are needed.
    linked: Vec<StackId>,
    samples: Vec<Sample>,
    pub stacks: Arc<Stacks>,
}

/// A slice, or a part of a generation, after its replay.
#[derive(Default)]
pub struct Replayed {
    pub timeline: Timeline,
    pub annotations: Annotations,
    pub requests: Local,
    pub spacing: Spacing,
    pub summed: Summed,
    /// The time of its last event.
    pub end: u64,
    /// How many other slices its generation has.
    pub siblings: usize,
}

impl<'a> Prepared<'a> {
    pub fn new(generation: Generation<'a>, setup: &Setup<'a>) -> Result<Self, Damage> {
        let read = Linker::read(&generation, setup.symbols).and_then(|linker| {
            Ok((
                if setup.needs.cpu_samples {
                    read_samples(&generation, &linker)?
                } else {
                    Vec::new()
                },
                linker,
            ))
        });
        let (samples, linker) = read
            .inspect_err(|_| generation.chunk.release())
            .map_err(|flaw| generation.lost_to(flaw))?;
        let linked = if setup.needs.keep_intervals() { linker.all_stacks() } else { Vec::new() };
        let slices = Slices::plan(
            &generation,
            &linker.tables,
            sizing(&setup.needs, generation.chunk.input_bytes()),
        );
        generation.chunk.release();
        let stacks = linker
            .tables
            .stacks()
            .filter(|_| setup.needs.requests)
            .map(|stack| linker.stack(stack));
        let stacks = stacks.chain(samples.iter().map(|sample| sample.stack)).collect();
        let stacks = Arc::new(Stacks::new(setup.symbols, stacks));
        Ok(Self {
            generation,
            linker,
            slices,
            replayed: AtomicUsize::new(0),
            linked,
            samples,
            stacks,
        })
    }

    /// Checks a generation, and returns the time of its last event.
    pub fn last_event(generation: &Generation<'a>, setup: &Setup<'a>) -> Result<u64, Flaw> {
        check(generation, &Linker::read(generation, setup.symbols)?)
    }

    /// The size of a slice or, for `None`, of the whole.
    pub fn bytes(&self, slice: Option<usize>) -> u64 {
        (self.generation.chunk.bytes().len() / slice.map_or(1, |_| self.slices.count())) as u64
    }

    /// Replays a slice, or the whole. `None` if that is too large, is flawed or cannot be cut out.
    pub fn replay(&self, slice: Option<usize>, setup: &Setup<'_>) -> Option<(Replayed, Edges)> {
        let replayed = match setup.needs.route() {
            Route::Kept => self.replay_with::<()>(slice, setup),
            Route::Summed => self.replay_with::<StackSums>(slice, setup),
            Route::SummedWithRuns => self.replay_with::<WallSums>(slice, setup),
        };
        // Other slices may be reading the pages, so among many threads only some release them.
        let count = self.replayed.fetch_add(1, Ordering::Relaxed) + 1;
        let is_last = slice.is_none() || count == self.slices.count();
        if is_last || count.is_multiple_of(rayon::current_num_threads().div_ceil(2)) {
            self.generation.chunk.release();
        }
        replayed
    }

    /// Reads the whole generation from end to end, in timelines of about `bytes`. That needs no
    /// cut, and little memory. After a flaw, the parts so far are void.
    pub fn replay_in_parts<E>(
        &self,
        setup: &Setup<'_>,
        bytes: usize,
        each: &mut dyn FnMut(Replayed) -> Result<(), E>,
    ) -> Result<Result<(), Flaw>, E> {
        let outcome = match setup.needs.route() {
            Route::Kept => self.parts_with::<(), E>(setup, bytes, each),
            Route::Summed => self.parts_with::<StackSums, E>(setup, bytes, each),
            Route::SummedWithRuns => self.parts_with::<WallSums, E>(setup, bytes, each),
        };
        self.generation.chunk.release();
        outcome
    }

    /// Whether a stream can have each slice as it is replayed. Nothing can be taken back from it,
    /// so they all have to be small, to be sound and to fit together.
    pub fn streams_in_slices(&self) -> bool {
        let Self { generation, linker, slices, .. } = self;
        if slices.count() == 1 {
            return generation.chunk.bytes().len() <= MOST_STREAMED_BYTES;
        }
        let edges = |index| {
            let mut replay = slices.replay(index, generation, &linker.tables)?;
            (replay.bytes() <= MOST_STREAMED_BYTES).then_some(())?;
            let edges = replay.finish(&mut ()).ok().map(|_| replay.edges());
            generation.chunk.release();
            edges
        };
        let mut standings = Standings::default();
        let indexes: Vec<_> = (0..slices.count()).collect();
        indexes.chunks(2 * rayon::current_num_threads()).all(|indexes| {
            let all: Vec<_> = indexes.par_iter().map(|&index| edges(index)).collect();
            all.iter().all(|edges| edges.as_ref().is_some_and(|edges| standings.agree(edges)))
        })
    }

    /// Finds the flaw that a reading in parts would meet.
    pub fn check(&self) -> Result<(), Flaw> {
        check(&self.generation, &self.linker)
            .map(drop)
            .inspect_err(|_| self.generation.chunk.release())
    }

    fn replay_with<S: Sink>(
        &self,
        slice: Option<usize>,
        setup: &Setup<'_>,
    ) -> Option<(Replayed, Edges)> {
        let (mut replay, span) = match slice {
            Some(index) => (
                self.slices.replay(index, &self.generation, &self.linker.tables)?,
                self.slices.span(index, &self.generation),
            ),
            None => {
                (Replay::new(&self.generation, &self.linker.tables, Order::Causal), 0..u64::MAX)
            }
        };
        let is_checked = setup.needs.stream && slice.is_some();
        let mut follower =
            self.follower::<S>(setup, if is_checked { usize::MAX } else { MOST_SLICE_BYTES });
        // The commonest events take four bytes or more.
        let events = (replay.bytes() / 4).min(MOST_SLICE_BYTES / 64);
        follower.reserve(&setup.buffers, if S::KEEPS_ALL { events } else { 0 });
        replay.reuse(&setup.buffers);
        replay.finish(&mut follower).ok().filter(|&is_whole| is_whole)?;
        let mut replayed = self.cut(&mut replay, &mut follower, setup, span);
        replayed.siblings = slice.map_or(0, |_| self.slices.count() - 1);
        let edges = if slice.is_some() && !is_checked { replay.edges() } else { Edges::default() };
        replay.retire(&setup.buffers);
        follower.retire(&setup.buffers);
        Some((replayed, edges))
    }

    fn parts_with<S: Sink, E>(
        &self,
        setup: &Setup<'_>,
        bytes: usize,
        each: &mut dyn FnMut(Replayed) -> Result<(), E>,
    ) -> Result<Result<(), Flaw>, E> {
        let mut follower = self.follower::<S>(setup, bytes);
        let mut replay = Replay::new(&self.generation, &self.linker.tables, Order::Windowed);
        let mut from = 0;
        let mut next_part = || {
            let is_last = replay.finish(&mut follower)?;
            let to = if is_last { u64::MAX } else { replay.end().max(from) };
            let span = std::mem::replace(&mut from, to)..to;
            Ok((self.cut(&mut replay, &mut follower, setup, span), is_last))
        };
        let mut part = next_part();
        loop {
            let replayed = match part {
                Ok((replayed, false)) => replayed,
                Ok((replayed, true)) => return each(replayed).map(Ok),
                Err(flaw) => return Ok(Err(flaw)),
            };
            // The pool replays the next while this thread joins the last.
            part = Ok(Default::default());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| part = next_part());
                each(replayed)
            })?;
        }
    }

    fn follower<S: Sink>(&self, setup: &Setup<'_>, most_bytes: usize) -> Follower<'_, S> {
        let shortcut = S::new(setup, &self.linker);
        Follower::new(
            (&self.linker, &self.linked),
            self.generation.version,
            shortcut,
            &setup.needs,
            most_bytes,
        )
    }

    fn cut<'f, S: Sink>(
        &self,
        replay: &mut Replay<'_, Follower<'f, S>>,
        follower: &mut Follower<'f, S>,
        setup: &Setup<'_>,
        span: Range<u64>,
    ) -> Replayed {
        let mut timeline = follower.cut(replay);
        let [from, to] = [span.start, span.end]
            .map(|time| self.samples.partition_point(|sample| sample.time < time));
        timeline.add_samples(&self.samples[from..to]);
        if setup.needs.keep_intervals() {
            timeline.name_launched(setup.symbols);
        }
        if setup.needs.paths {
            timeline.find_freezes(setup.symbols);
        }
        let spacing = Spacing::of(&timeline, &self.samples[from..to]);
        let requests = match setup.needs.requests {
            true => Local::of(
                &timeline,
                &self.linker,
                self.stacks.clone(),
                setup.needs.members,
                &setup.buffers,
            ),
            false => Local::default(),
        };
        let annotations = match setup.needs.scopes {
            true => Annotations::gather(
                &timeline,
                &self.linker.tables,
                setup.options,
                &setup.needs,
                &setup.filters,
            ),
            false => Annotations::default(),
        };
        setup.buffers.keep(&mut timeline.marks);
        Replayed {
            timeline,
            annotations,
            requests,
            spacing,
            summed: S::sums(follower, &self.linker),
            end: replay.end(),
            siblings: 0,
        }
    }
}

fn sizing(needs: &Needs, input_bytes: u64) -> Sizing {
    match needs.route() {
        _ if cfg!(fuzzing) => FUZZED_SLICES,
        Route::Kept if needs.stream => STREAMED_SLICES,
        Route::Kept if needs.paths && needs.recent_past => MEASURED_SLICES,
        Route::Kept if needs.past() => WALKED_SLICES,
        Route::Kept => KEPT_SLICES,
        Route::SummedWithRuns => WALL_SLICES,
        Route::Summed => summed_sizing(input_bytes, rayon::current_num_threads() as u64),
    }
}

/// No cut can change these sums, so the slices may suit the threads. Each slice is more work in order,
/// so an input is cut no finer than gives every thread one.
fn summed_sizing(input_bytes: u64, threads: u64) -> Sizing {
    let usual = SUMMED_SLICES.least;
    let finest = usual / (threads / THREADS_PER_PART).clamp(1, MOST_PARTS);
    let least = (input_bytes / threads).clamp(finest, 2 * usual);
    let payoffs = SUMMED_SLICES.payoffs.map(|payoff| payoff * least.min(usual) / usual);
    Sizing { least, payoffs, ..SUMMED_SLICES }
}

/// Returns the time of the last event.
fn check(generation: &Generation<'_>, linker: &Linker<'_>) -> Result<u64, Flaw> {
    let mut replay = Replay::new(generation, &linker.tables, Order::Windowed);
    replay.finish(&mut ()).map(|_| replay.end())
}

#[cfg(test)]
mod tests {
    use super::summed_sizing;

    #[test]
    fn an_input_is_cut_finely_only_where_threads_would_have_no_slice() {
        let mebibytes = |input: u64, threads| summed_sizing(input << 20, threads).least >> 20;
        assert_eq!([10, 256, 4096].map(|input| mebibytes(input, 64)), [1, 4, 16]);
        assert_eq!([10, 256].map(|input| mebibytes(input, 2)), [8, 16]);
    }
}
