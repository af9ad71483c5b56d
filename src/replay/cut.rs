//! Cuts a thread's batches at a point in time.

use super::step::Standing;
use super::thread::{Lane, Run, Thread};
use crate::wire::event::{State, Visit, Visitor, event};
use crate::wire::{Version, legacy};

/// A place in a thread's batches, and the goroutine on the thread there.
#[derive(Clone, Copy)]
pub struct Cut {
    batch: usize,
    /// The time of the event before it, and how much of the batch comes after it.
    ticks: u64,
    bytes_left: usize,
    bound: Option<Standing>,
}

/// The place of a thread's first event after `ticks`. `earlier` gives the cut before, which is
/// at `earlier_ticks`, or `None` for the thread's start.
pub fn cut(
    thread: Thread<'_>,
    (earlier_ticks, ticks): (u64, u64),
    version: Version,
    earlier: impl FnOnce() -> Option<Option<Cut>>,
) -> Option<Cut> {
    let (floor, batch) = (thread.batch_at(earlier_ticks), thread.batch_at(ticks));
    let skim_from = |first: usize| {
        let bound = (first == 0).then_some(None);
        let mut skim = Skim { thread: thread.id(), ticks: 0, until: u64::MAX, bound, state: None };
        thread.runs(first..batch).try_for_each(|run| skim.read(run, version).map(drop))?;
        skim.until = ticks;
        Some((skim.read(thread.runs(batch..).next()?, version)?, skim))
    };
    // Which goroutine is on the thread nearly always shows in the batch that is cut.
    let (mut run, mut skim) = skim_from(batch)?;
    for first in [batch.saturating_sub(1).max(floor), floor] {
        if skim.bound.is_none() && first < batch {
            (run, skim) = skim_from(first)?;
        }
    }
    let (Run { ticks, bytes }, bound) = match skim.bound {
        Some(bound) => (run, bound),
        None => {
            let bound = earlier()?.and_then(|earlier| earlier.bound);
            (run, bound.map(|bound| Standing { state: skim.state.unwrap_or(bound.state), ..bound }))
        }
    };
    let next = bytes.first().or_else(|| thread.runs(batch + 1..).next()?.bytes.first());
    let cut = Cut { batch, ticks, bytes_left: bytes.len(), bound };
    (!version.is_legacy() || next != Some(&legacy::HANDOFF)).then_some(cut)
}

/// Reads up to a time, and tracks only which goroutine is on the thread.
struct Skim {
    thread: u64,
    ticks: u64,
    until: u64,
    /// The outer `None` means that it is not known yet.
    bound: Option<Option<Standing>>,
    /// The state that a syscall last left it in, whoever it is.
    state: Option<State>,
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
        self.state = Some(state);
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

/// The lane from one cut to the next, or from or to the generation's edge.
pub fn between(thread: Thread<'_>, from: Option<Cut>, to: Option<Cut>) -> Option<Lane<'_>> {
    let first = from.map_or(0, |from| from.batch);
    let mut runs: Vec<_> = match to {
        Some(to) => thread.runs(first..to.batch + 1).collect(),
        None => thread.runs(first..).collect(),
    };
    if let Some(Cut { ticks, bytes_left, .. }) = from {
        let start = runs.first_mut()?;
        *start = Run { ticks, bytes: &start.bytes[start.bytes.len() - bytes_left..] };
    }
    let end = runs.last_mut()?;
    end.bytes = &end.bytes[..end.bytes.len().checked_sub(to.map_or(0, |to| to.bytes_left))?];
    Some(Lane::new(thread.id(), runs, from.and_then(|from| from.bound)))
}
