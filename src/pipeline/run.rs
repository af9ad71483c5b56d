//! Starts each stage as soon as it can move, within a budget of memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use rayon::ScopeFifo;

use super::coverage::Coverage;
use super::merger::Delivery;
use super::outlet::{Carried, Outlet};
use super::queue::{Queue, help};
use super::reader::Reader;
use super::slice::{Prepared, Replayed};
use crate::collector::{Collector, Setup};
use crate::error::Failure;
use crate::generation::{Flaw, Framed, Skip};
use crate::replay::{Edges, Standings};
use crate::requests::Namer;
use crate::waits::Route;

/// The size of a timeline when a generation is read in parts: for a caller's stream, and otherwise.
const STREAMED_PART_BYTES: usize = 1 << 20;
const PART_BYTES: usize = 16 << 20;
/// With more goroutines than this, a copy of them all is too large to make.
const MOST_COPIED: usize = 2 << 20;
/// Each slice hands its goroutines to the join anew, which costs as much as parsing this.
/// A generation is not cut where that would come to half of a slice.
const CUT_BYTES_PER_GOROUTINE: u64 = 128;
/// Until a timeline shows better, one is taken to be this many times its slice.
const FIRST_SWELL: f64 = 4.0;

/// A generation on its way to the join, or what stands in its place.
struct Waiting<'s> {
    prepared: Result<Arc<Prepared<'s>>, Skip>,
    weight: u64,
    is_cut: bool,
    /// How many slices are to be replayed, and how many of those have set out and come back.
    slices: usize,
    started: usize,
    returned: usize,
}

/// The join's progress through one generation.
#[derive(Default)]
struct Joining<'s> {
    standings: Standings,
    before: Option<Carried<'s>>,
    end: u64,
    failed: bool,
}

struct Pipeline<'o, 's, C: Collector> {
    scope: &'o ScopeFifo<'s>,
    setup: &'s Setup<'s>,
    budget: u64,
    /// The weight of the generations between framing and the join's end.
    weight: u64,
    preparing: Queue<Waiting<'s>>,
    namer: Namer,
    waiting: VecDeque<Waiting<'s>>,
    replaying: Queue<Option<(Replayed, Edges)>>,
    /// How many times its slice the last timeline was.
    swell: f64,
    /// The input may keep its next generation waiting.
    is_live: bool,
    joining: Joining<'s>,
    outlet: Outlet<'o, 's, C>,
    coverage: &'o mut Coverage,
}

/// Reads the rest of a trace, and calls `deliver` with the result of each generation, and of
/// each gap. Generations in flight weigh about `budget` at most.
pub fn run<'s, 'i: 's, C: Collector>(
    reader: &mut Reader<'i>,
    setup: &'s Setup<'s>,
    collector: &'s C,
    budget: u64,
    coverage: &mut Coverage,
    deliver: &mut dyn FnMut(Delivery<C::Summary>),
) -> Result<(), Failure> {
    let budget = budget.min(super::budget());
    let outcome = rayon::in_place_scope_fifo(|scope| {
        let outlet = Outlet::new(scope, setup, collector, budget / 2, deliver);
        let mut pipeline = Pipeline {
            scope,
            setup,
            budget,
            weight: 0,
            preparing: Default::default(),
            namer: Namer::default(),
            waiting: Default::default(),
            replaying: Default::default(),
            swell: FIRST_SWELL,
            is_live: reader.is_stream(),
            joining: Default::default(),
            outlet,
            coverage,
        };
        let outcome = pipeline.run(reader);
        if outcome.is_ok() {
            pipeline.outlet.break_off();
        }
        pipeline.outlet.drain();
        pipeline.coverage.warn(pipeline.outlet.carried.warnings());
        // Whatever else went wrong may only follow from a file that shrank.
        reader.check().and(outcome)
    });
    setup.buffers.clear();
    outcome
}

impl<'s, C: Collector> Pipeline<'_, 's, C> {
    fn run<'i: 's>(&mut self, reader: &mut Reader<'i>) -> Result<(), Failure> {
        // A failure to read comes after all that was read, which may fail in its own way.
        let mut ending = None;
        loop {
            let mut moved = self.outlet.advance() | self.start_replays() | self.join()?;
            if self.setup.is_stopped.load(Ordering::Relaxed) {
                return Err(Failure::stopped());
            }
            if ending.is_none() && self.wants_more(reader.may_block()) {
                match reader.poll() {
                    Ok(Poll::Ready(Some(framed))) => {
                        self.prepare(framed);
                        moved = true;
                    }
                    Ok(Poll::Ready(None)) => ending = Some(Ok(())),
                    Ok(Poll::Pending) => {}
                    Err(failure) => ending = Some(Err(failure)),
                }
            }
            if let Some(ending) =
                ending.take_if(|_| self.preparing.is_empty() && self.waiting.is_empty())
            {
                return ending;
            }
            if !moved {
                help();
            }
        }
    }

    fn wants_more(&self, may_block: bool) -> bool {
        let is_empty = self.preparing.is_empty() && self.waiting.is_empty();
        let is_urgent = self.setup.needs.are_urgent() || self.setup.options.strict;
        match may_block {
            true if is_urgent => is_empty && self.outlet.is_idle(),
            true if !self.preparing.is_empty() => false,
            _ => {
                let has_room = self.preparing.has_room(u64::MAX)
                    && self.waiting.len() <= 2 * rayon::current_num_threads();
                is_empty || (has_room && self.weight < self.budget)
            }
        }
    }

    fn prepare(&mut self, framed: Framed<'s>) {
        let setup = self.setup;
        let weight = framed.weight();
        self.weight += weight;
        self.preparing.spawn(self.scope, weight, move || {
            let prepared = match framed {
                Framed::Generation(generation) => {
                    Prepared::new(generation, setup).map(Arc::new).map_err(Skip::Damage)
                }
                Framed::Skip(skip) => Err(skip),
            };
            let sliced = prepared
                .as_ref()
                .ok()
                .filter(|prepared| !setup.needs.stream || prepared.streams_in_slices());
            let slices = sliced.map_or(0, |prepared| prepared.slices.count());
            Waiting { prepared, weight, is_cut: slices > 1, slices, started: 0, returned: 0 }
        });
    }

    fn start_replays(&mut self) -> bool {
        let setup = self.setup;
        let mut moved = false;
        while let Some(waiting) = self.preparing.pop() {
            if let Ok(prepared) = &waiting.prepared
                && setup.needs.requests
            {
                self.namer.learn(setup.symbols, &prepared.stacks);
            }
            self.waiting.push_back(waiting);
            moved = true;
        }
        for waiting in &mut self.waiting {
            let Ok(prepared) = &waiting.prepared else { continue };
            while waiting.started < waiting.slices {
                if !self.replaying.has_room_beside(self.outlet.load(), self.budget) {
                    return moved;
                }
                // How far the join has come is a matter of chance, so no result may depend on it.
                let cost = self.outlet.carried.join.goroutines() as u64 * CUT_BYTES_PER_GOROUTINE;
                if waiting.started == 0
                    && setup.needs.route() == Route::Summed
                    && cost > prepared.bytes(Some(0)) / 2
                {
                    waiting.is_cut = false;
                    waiting.slices = 1;
                }
                let prepared = prepared.clone();
                let slice = waiting.is_cut.then_some(waiting.started);
                let weight = (prepared.bytes(slice) as f64 * self.swell) as u64;
                self.replaying.spawn(self.scope, weight, move || prepared.replay(slice, setup));
                waiting.started += 1;
                moved = true;
            }
        }
        moved
    }

    /// Joins the next slice or ends the next generation, and says whether either was ready.
    fn join(&mut self) -> Result<bool, Failure> {
        let Some(waiting) = self.waiting.pop_front_if(|waiting| waiting.returned == waiting.slices)
        else {
            return self.join_slice();
        };
        self.weight -= waiting.weight;
        let Joining { mut end, failed, .. } = std::mem::take(&mut self.joining);
        let prepared = match waiting.prepared {
            Ok(prepared) => prepared,
            Err(skip) => return self.skip(skip),
        };
        let generation = &prepared.generation;
        if failed || waiting.slices == 0 {
            match self.join_in_parts(&prepared)? {
                Ok(last) => end = last,
                Err(flaw) => return self.skip(Skip::Damage(generation.lost_to(flaw))),
            }
        }
        let agrees = self.outlet.carried.join.end_generation(end);
        self.outlet.commit();
        self.coverage.keep(generation, end, agrees)?;
        self.coverage.set_sample_nanos(self.outlet.carried.spacing.period());
        // The next generation may begin a little before this one's end, but not before its start.
        let settled = if self.is_live { end } else { generation.clock.start() };
        self.outlet.close(settled, self.coverage.so_far());
        // Freeing its tables need not be done in order, but a stream's bytes have to go at once.
        if !generation.chunk.is_owned() {
            self.scope.spawn_fifo(move |_| drop(prepared));
        }
        Ok(true)
    }

    /// Reads a generation from end to end, and returns the time of its last event.
    fn join_in_parts(&mut self, prepared: &Prepared<'s>) -> Result<Result<u64, Flaw>, Failure> {
        let Self { setup, outlet, coverage, .. } = self;
        let start = prepared.generation.clock.start();
        let streams = setup.needs.stream;
        // What cannot be taken back is checked first.
        let can_copy = !streams && outlet.carried.join.goroutines() <= MOST_COPIED;
        if !can_copy && let Err(flaw) = prepared.check() {
            return Ok(Err(flaw));
        }
        coverage.check_before(&prepared.generation, streams)?;
        let mut before = can_copy.then(|| outlet.carried.clone());
        let mut end = 0;
        let bytes = if streams { STREAMED_PART_BYTES } else { PART_BYTES };
        let outcome = prepared.replay_in_parts(setup, bytes, &mut |replayed| {
            end = replayed.end;
            outlet.push(replayed, start)?;
            if let Some(before) = &mut before {
                before.follow(&outlet.carried);
            }
            if streams {
                outlet.commit();
            }
            Ok::<_, Failure>(())
        })?;
        if let Some(before) = before
            && outcome.is_err()
        {
            outlet.roll_back(before);
        }
        Ok(outcome.map(|()| end))
    }

    fn join_slice(&mut self) -> Result<bool, Failure> {
        let Some(waiting) =
            self.waiting.front_mut().filter(|waiting| waiting.returned < waiting.started)
        else {
            return Ok(false);
        };
        let (Ok(prepared), Some(replayed)) = (&waiting.prepared, self.replaying.pop()) else {
            return Ok(false);
        };
        let joining = &mut self.joining;
        let carried = &self.outlet.carried;
        waiting.returned += 1;
        let streams = self.setup.needs.stream;
        // A stream's slices were checked as it was prepared.
        let may_fail = waiting.is_cut && !streams;
        let is_sound = |(_, edges): &(Replayed, Edges)| {
            !joining.failed
                && (!may_fail
                    || (carried.join.goroutines() <= MOST_COPIED && joining.standings.agree(edges)))
        };
        let Some((replayed, _)) = replayed.filter(is_sound) else {
            joining.failed = true;
            waiting.slices = waiting.started;
            self.swell = self.swell.max(FIRST_SWELL);
            if let Some(before) = joining.before.take() {
                self.outlet.roll_back(before);
            }
            return Ok(true);
        };
        if may_fail {
            joining.before.get_or_insert_with(|| carried.clone()).follow(carried);
        }
        joining.end = joining.end.max(replayed.end);
        self.swell = (replayed.timeline.bytes() + replayed.summed.bytes()) as f64
            / prepared.bytes(waiting.is_cut.then_some(0)).max(1) as f64;
        self.coverage.check_before(&prepared.generation, streams)?;
        self.outlet.push(replayed, prepared.generation.clock.start())?;
        if streams {
            self.outlet.commit();
        }
        Ok(true)
    }

    /// No wait spans what is lost.
    fn skip(&mut self, skip: Skip) -> Result<bool, Failure> {
        if skip.breaks_off() {
            self.outlet.break_off();
        }
        self.coverage.skip(skip).map(|()| true)
    }
}
