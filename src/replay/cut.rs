//! Cuts a thread's batches at a point in time.

use super::assumed::Standing;
use super::thread::{Lane, Run};
use crate::wire::event::{State, Visit, Visitor, event};
use crate::wire::{Version, legacy};

/// Which goroutine is on a thread usually shows in the batch that is cut. If not, it is looked
/// for from this much further back.
const BATCHES_BACK: [usize; 2] = [1, 8];

/// A place in a thread's batches, and the goroutine on the thread there.
#[derive(Clone, Copy)]
pub struct Cut<'a> {
    batch: usize,
    rest: Run<'a>,
    bound: Option<Standing>,
}

/// The place of a thread's first event after `ticks`.
pub fn cut<'a>(thread: u64, runs: &[Run<'a>], ticks: u64, version: Version) -> Option<Cut<'a>> {
    let batch = runs.partition_point(|run| run.ticks <= ticks).saturating_sub(1);
    let skim_from = |back: usize| {
        let first = batch.saturating_sub(back);
        let mut skim =
            Skim { thread, ticks: 0, until: u64::MAX, bound: (first == 0).then_some(None) };
        runs[first..batch].iter().try_for_each(|&run| skim.read(run, version).map(drop))?;
        skim.until = ticks;
        Some((skim.read(runs[batch], version)?, skim.bound))
    };
    let mut skim = skim_from(0)?;
    for back in BATCHES_BACK {
        if skim.1.is_none() {
            skim = skim_from(back)?;
        }
    }
    // If no goroutine has shown, there is likely to be none.
    let (rest, bound) = skim;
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

/// The lane from one cut to the next, or from or to the generation's edge.
pub fn between<'a>(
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
