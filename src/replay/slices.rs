//! Replays one large generation on several threads, by cutting it at points in time.
//!
//! A slice starts with no statuses, so it assumes each goroutine stands where its first event
//! needs it to. Those assumptions are then checked against the ends of the slices before.
//! If one fails, as clock skew across a cut can make it, the caller replays the whole.

use rayon::prelude::*;

use super::assumed::{self, Standing};
use super::lane::{self, Lane, Run};
use super::scheduler::{Order, Part, Replay};
use super::step::Observer;
use crate::generation::{Generation, Tables};
use crate::wire::event::{State, Visit, Visitor, event};
use crate::wire::{Version, legacy};

const SLICE_BYTES: usize = 8 << 20;
/// A cut costs about half a batch of parsing in each lane.
const CUT_BYTES_PER_LANE: usize = 32 << 10;
/// Each slice has sums of its own, which cost about as much as parsing this.
const CUT_BYTES_PER_STACK: usize = 64;
/// All are held until the last is checked.
const MOST_SLICES: usize = 32;
/// Each assumption looks at every lane.
const MOST_LANES: usize = 512;

/// A place in a thread's batches, and the goroutine on the thread there.
#[derive(Clone, Copy)]
struct Cut<'a> {
    batch: usize,
    rest: Run<'a>,
    bound: Option<Standing>,
}

/// Each slice's observer, in order, and the time of the last event. `None` if the generation
/// is not worth cutting, cannot be cut, or is flawed, or if an observer fills up. `observer` is
/// told how many there will be.
pub fn replay<'a, O: Observer + Send>(
    generation: &'a Generation<'a>,
    tables: &'a Tables<'a>,
    observer: impl Fn(usize) -> O + Sync,
) -> Option<(Vec<O>, u64)> {
    let threads: Vec<_> = lane::threads(generation).collect();
    let times = cut_times(&threads, tables.stack_count());
    if times.is_empty() || tables.has_callbacks() {
        return None;
    }
    let cuts: Vec<Vec<Cut>> = times
        .par_iter()
        .map(|&ticks| {
            threads.iter().map(|(id, runs)| cut(*id, runs, ticks, generation.version)).collect()
        })
        .collect::<Option<_>>()?;
    let slices: Vec<_> = (0..cuts.len() + 1)
        .into_par_iter()
        .with_max_len(1)
        .map(|index| {
            let (from, to) = (index.checked_sub(1).map(|index| &cuts[index]), cuts.get(index));
            let lanes = threads.iter().enumerate().map(|(i, (id, runs))| {
                between(*id, runs, from.map(|cuts| cuts[i]), to.map(|cuts| cuts[i]))
            });
            let lanes = lanes.collect::<Option<_>>()?;
            let part = if index == 0 { Part::FirstSlice } else { Part::LaterSlice };
            let mut replay = Replay::of(generation, tables, Order::Causal, lanes, part);
            let mut observer = observer(cuts.len() + 1);
            let outcome = replay.finish(&mut observer);
            generation.chunk.release();
            (outcome.is_ok() && !observer.is_full())
                .then(|| (observer, replay.end(), replay.edges()))
        })
        .collect::<Option<_>>()?;

    let end = slices.iter().map(|&(_, end, _)| end).max()?;
    assumed::agree(slices.iter().map(|(.., edges)| edges))
        .then(|| (slices.into_iter().map(|(observer, ..)| observer).collect(), end))
}

/// Times that share the bytes evenly. They depend on the trace alone, not on the thread count.
fn cut_times(threads: &[(u64, Vec<Run<'_>>)], stacks: usize) -> Vec<u64> {
    let size = |runs: &[Run<'_>]| runs.iter().map(|run| run.bytes.len()).sum::<usize>();
    let total: usize = threads.iter().map(|(_, runs)| size(runs)).sum();
    let cost: usize = threads.iter().map(|(_, runs)| size(runs).min(CUT_BYTES_PER_LANE)).sum();
    let cost = cost + stacks * CUT_BYTES_PER_STACK;
    let count = total.div_ceil(SLICE_BYTES.max(16 * cost)).next_power_of_two().min(MOST_SLICES);
    if count == 1 || threads.len() > MOST_LANES {
        return Vec::new();
    }
    let mut runs: Vec<_> = threads.iter().flat_map(|(_, runs)| runs).collect();
    runs.sort_by_key(|run| run.ticks);
    let (mut times, mut before) = (Vec::new(), 0);
    for run in runs {
        if before >= (times.len() + 1) * total.div_ceil(count) {
            times.push(run.ticks);
        }
        before += run.bytes.len();
    }
    times
}

/// The place of a thread's first event after `ticks`.
fn cut<'a>(thread: u64, runs: &[Run<'a>], ticks: u64, version: Version) -> Option<Cut<'a>> {
    let batch = runs.partition_point(|run| run.ticks <= ticks).saturating_sub(1);
    let skim_from = |back: usize| {
        let first = batch.saturating_sub(back);
        let mut skim =
            Skim { thread, ticks: 0, until: u64::MAX, bound: (first == 0).then_some(None) };
        runs[first..batch].iter().try_for_each(|&run| skim.read(run, version).map(drop))?;
        skim.until = ticks;
        Some((skim.read(runs[batch], version)?, skim.bound))
    };
    // Which goroutine is on the thread usually shows in the same batch. If it shows in none,
    // there is likely to be none.
    let mut skims = [0, 1, 8].into_iter().map(|back| (back, skim_from(back)));
    let (rest, bound) =
        skims.find(|(back, skim)| *back == 8 || skim.is_none_or(|(_, bound)| bound.is_some()))?.1?;
    let next = rest.bytes.first().or_else(|| runs.get(batch + 1)?.bytes.first());
    (!version.is_legacy() || next != Some(&legacy::HANDOFF)).then_some(Cut {
        batch,
        rest,
        bound: bound.flatten(),
    })
}

/// Reads up to a time, and tracks only which goroutine is on the thread.
struct Skim {
    thread: u64,
    ticks: u64,
    until: u64,
    /// The outer `None` means that it is not known yet.
    bound: Option<Option<Standing>>,
}

impl Skim {
    /// Returns what is left of the run.
    fn read<'a>(&mut self, mut run: Run<'a>, version: Version) -> Option<Run<'a>> {
        let until = self.until;
        while let Some(&first) = run.bytes.first() {
            self.ticks = run.ticks;
            let parsed = if version.is_legacy() {
                // A handoff stays with its syscall.
                self.until = if first == legacy::HANDOFF { u64::MAX } else { until };
                legacy::event(run.bytes, self)
            } else {
                event(run.bytes, version, self)
            };
            let (bytes, Ok(())) = parsed.ok()? else { break };
            run = Run { ticks: self.ticks, bytes };
        }
        Some(run)
    }

    fn bind(&mut self, goroutine: Option<Standing>) -> Visit<Self> {
        self.bound = Some(goroutine);
        Ok(())
    }

    fn change(&mut self, state: State) -> Visit<Self> {
        self.bound.iter_mut().flatten().for_each(|goroutine| goroutine.state = state);
        Ok(())
    }
}

impl Visitor for Skim {
    type Halt = ();

    fn tick(&mut self, delta: u64) -> Visit<Self> {
        self.ticks = self.ticks.saturating_add(delta);
        if self.ticks > self.until { Err(()) } else { Ok(()) }
    }

    fn status(&mut self, id: u64, thread: u64, state: State, _: u64) -> Visit<Self> {
        let is_here = state == State::Running || (state == State::Syscall && thread == self.thread);
        if is_here { self.bind(Some(Standing { id, seq: Some(0), state })) } else { Ok(()) }
    }

    fn start(&mut self, id: u64, seq: Option<u64>) -> Visit<Self> {
        self.bind(Some(Standing { id, seq, state: State::Running }))
    }

    fn switch(&mut self, id: u64, seq: u64, _: bool) -> Visit<Self> {
        self.start(id, Some(seq))
    }

    fn exit(&mut self, _: State) -> Visit<Self> {
        self.bind(None)
    }

    fn stop(&mut self, _: State, _: u64, _: u64) -> Visit<Self> {
        self.bind(None)
    }

    fn syscall_begin(&mut self, _: u64) -> Visit<Self> {
        self.change(State::Syscall)
    }

    fn syscall_end(&mut self, to: State) -> Visit<Self> {
        if to == State::Running { self.change(to) } else { self.bind(None) }
    }

    fn legacy_handoff(&mut self) -> Visit<Self> {
        self.bind(None)
    }
}

fn between<'a>(
    thread: u64,
    runs: &[Run<'a>],
    from: Option<Cut<'a>>,
    to: Option<Cut<'a>>,
) -> Option<Lane<'a>> {
    let from = from.unwrap_or(Cut { batch: 0, rest: runs[0], bound: None });
    let (last, after) = to.map_or((runs.len() - 1, 0), |to| (to.batch, to.rest.bytes.len()));
    let mut part = runs.get(from.batch..=last)?.to_vec();
    *part.first_mut()? = from.rest;
    let end = part.last_mut()?;
    end.bytes = &end.bytes[..end.bytes.len().checked_sub(after)?];
    Some(Lane::new(thread, part, from.bound))
}
