//! Cuts a large generation at points in time, so that its slices replay on several cores.
//!
//! A slice starts with no statuses, so it assumes each goroutine stands where its first event
//! needs it to. [`Standings`](super::Standings) checks that against the ends of the slices before.
//! If it fails, as clock skew across a cut can make it, the generation has to be replayed whole.

use std::ops::Range;
use std::sync::OnceLock;

use super::crowd::first_seen;
use super::cut::{Cut, between, cut};
use super::order::{Extent, Order, Replay};
use super::step::Observer;
use super::thread::Thread;
use crate::generation::{EventBatch, Generation, Tables};

/// A cut costs about half a batch of parsing in each thread.
const CUT_BYTES_PER_THREAD: u64 = 32 << 10;
/// Each slice has sums of its own, which cost about as much as parsing this.
const CUT_BYTES_PER_STACK: u64 = 64;
/// Each slice makes a life for each goroutine that it meets, and has it joined. This much makes up for that.
const CUT_BYTES_PER_GOROUTINE: u64 = 80;
/// A goroutine's turn takes about this much. A larger slice gains only if it meets each one twice.
const TURN_BYTES: u64 = 20;
/// A cut is placed to within so many bytes of each thread.
const POINT_BYTES: u64 = if cfg!(fuzzing) { 256 } else { 8 << 10 };
/// Each assumption looks at every thread.
const MOST_THREADS: usize = 2048;

/// How many bytes a slice is to have.
#[derive(Clone, Copy)]
pub struct Sizing {
    pub least: u64,
    pub most: u64,
    /// Between those, it is so many times the work of a cut: that for its threads, and for its stacks.
    pub payoffs: [u64; 2],
    /// It may grow to this where very many goroutines take turns, or zero.
    pub in_a_crowd: u64,
}

/// Where a generation is cut.
pub struct Slices {
    /// Each thread's range of the generation's batches.
    threads: Vec<Range<usize>>,
    /// The time of each cut, and where it falls in each thread. The first slice that needs those
    /// places finds them, while it has their pages at hand.
    cuts: Vec<(u64, OnceLock<Option<Vec<Cut>>>)>,
}

impl Slices {
    pub fn plan(generation: &Generation<'_>, tables: &Tables<'_>, sizing: Sizing) -> Self {
        let Sizing { least, most, payoffs, in_a_crowd } = sizing;
        let whole = Self::at(generation, []);
        let threads = &whole.threads;
        let size = |batch: &EventBatch| batch.body.end - batch.body.start;
        let sizes = threads.iter().map(|range| generation.batches[range.clone()].iter().map(size));
        let sizes: Vec<u64> = sizes.map(Iterator::sum).collect();
        let cost = payoffs[0]
            * sizes.iter().map(|&size| size.min(CUT_BYTES_PER_THREAD)).sum::<u64>()
            + payoffs[1] * tables.stack_count() as u64 * CUT_BYTES_PER_STACK;
        let total: u64 = sizes.iter().sum();
        let mut bytes = cost.clamp(least, most);
        if total <= bytes || threads.len() > MOST_THREADS || tables.has_callbacks() {
            return whole;
        }
        if in_a_crowd > bytes {
            let crowd: u64 = whole.threads(generation).map(first_seen).sum();
            if 2 * crowd * TURN_BYTES <= in_a_crowd {
                bytes = (crowd * CUT_BYTES_PER_GOROUTINE).clamp(bytes, in_a_crowd);
            }
        }
        let count = total.div_ceil(bytes);
        // A quiet thread's one batch can span the generation, so each is spread until the next.
        let last = generation.batches.iter().map(|batch| batch.ticks).max().unwrap_or(0);
        let mut points = Vec::new();
        for (index, batch) in generation.batches.iter().enumerate() {
            let next = generation.batches.get(index + 1).filter(|next| next.thread == batch.thread);
            let parts = size(batch) / POINT_BYTES + 1;
            let span = next.map_or(last, |next| next.ticks).saturating_sub(batch.ticks);
            points.extend(
                (0..parts).map(|extent| (batch.ticks + span / parts * extent, size(batch) / parts)),
            );
        }
        points.sort_unstable();
        let mut times = Vec::new();
        let mut before = 0;
        for (ticks, bytes) in points {
            if before >= (times.len() as u64 + 1) * total.div_ceil(count) {
                times.push(generation.clock.elapsed(ticks));
            }
            before += bytes;
        }
        Self::at(generation, times)
    }

    fn at(generation: &Generation<'_>, times: impl IntoIterator<Item = u64>) -> Self {
        let threads = generation.batches.chunk_by(|a, b| a.thread == b.thread);
        let ranges = threads
            .scan(0, |end, batches| Some(std::mem::replace(end, *end + batches.len())..*end));
        let cuts = times.into_iter().map(|ticks| (ticks, OnceLock::new())).collect();
        Self { threads: ranges.collect(), cuts }
    }

    pub fn count(&self) -> usize {
        self.cuts.len() + 1
    }

    /// The times at which a slice begins and ends. The first and the last have no outer bound.
    pub fn span(&self, index: usize, generation: &Generation<'_>) -> Range<u64> {
        let clock = generation.clock;
        let time = |index: usize| {
            self.cuts.get(index).map(|&(ticks, _)| clock.nanos(ticks.min(clock.last_ticks())))
        };
        time(index.wrapping_sub(1)).unwrap_or(0)..time(index).unwrap_or(u64::MAX)
    }

    /// `None` if the generation cannot be cut there.
    pub fn replay<'a, O: Observer>(
        &self,
        index: usize,
        generation: &'a Generation<'a>,
        tables: &'a Tables<'a>,
    ) -> Option<Replay<'a, O>> {
        let (to, from) =
            (self.cut(index, generation)?, self.cut(index.wrapping_sub(1), generation)?);
        let events = self
            .threads(generation)
            .enumerate()
            .map(|(i, thread)| between(thread, from.map(|cuts| cuts[i]), to.map(|cuts| cuts[i])));
        let extent = match index {
            0 if self.cuts.is_empty() => Extent::Whole,
            0 => Extent::FirstSlice,
            _ => Extent::LaterSlice,
        };
        Some(Replay::of(generation, tables, Order::Causal, events.collect::<Option<_>>()?, extent))
    }

    fn threads<'a>(&self, generation: &'a Generation<'a>) -> impl Iterator<Item = Thread<'a>> {
        self.threads
            .iter()
            .map(move |range| Thread { generation, batches: &generation.batches[range.clone()] })
    }

    /// Where a cut falls in each thread. The inner `None` is for an edge of the generation.
    fn cut(&self, index: usize, generation: &Generation<'_>) -> Option<Option<&[Cut]>> {
        let Some((ticks, cuts)) = self.cuts.get(index) else { return Some(None) };
        let earlier = index.wrapping_sub(1);
        let times = (self.cuts.get(earlier).map_or(0, |&(ticks, _)| ticks), *ticks);
        let find = |(i, thread)| {
            cut(thread, times, || Some(self.cut(earlier, generation)?.map(|cuts| cuts[i])))
        };
        cuts.get_or_init(|| self.threads(generation).enumerate().map(find).collect())
            .as_deref()
            .map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generation::{Framed, Splitter};
    use crate::replay::{Change, Standings, Step};
    use crate::source::Input;

    /// Each step as text, with IDs in place of slots.
    #[derive(Default)]
    struct Log {
        ids: foldhash::HashMap<u32, u64>,
        steps: Vec<String>,
    }

    impl Observer for Log {
        type Track = ();

        fn observe(&mut self, (): &mut (), id: u64, step: Step) {
            self.ids.insert(step.slot, id);
            let change = match step.change {
                Change::Found { .. } => return,
                Change::Created { by, stack, .. } | Change::Wake { by, stack } => {
                    format!("{:?} at {stack}", self.ids.get(&by))
                }
                change => format!("{change:?}"),
            };
            self.steps.push(format!("{id} {} {change}", step.time));
        }
    }

    #[test]
    fn slices_of_real_traces_give_the_steps_of_the_whole() {
        for name in ["go1.21", "go1.26"] {
            let feed = Input::path(format!("corpora/{name}/mixed.trace")).open().unwrap();
            let mut splitter = Splitter::new(feed, Default::default());
            assert!(splitter.next_trace().is_ok());
            let Ok(Some(Framed::Generation(generation))) = splitter.next() else {
                panic!("{name}")
            };
            let tables = Tables::read(&generation).unwrap();
            let mut whole = Replay::new(&generation, &tables, Order::Causal);
            let mut log = Log::default();
            whole.finish(&mut log).unwrap();
            log.steps.sort();

            // At the times of steps, cuts fall where the trace is busy.
            let time = |step: &String| step.split(' ').nth(1).unwrap().parse().unwrap();
            let mut times: Vec<_> =
                log.steps.iter().map(|step| generation.clock.ticks_in(time(step))).collect();
            times.sort_unstable();
            let times: Vec<_> = times.iter().copied().step_by(times.len() / 50).skip(1).collect();
            let slices = Slices::at(&generation, times);
            let mut standings = Standings::default();
            let mut steps = Vec::new();
            let mut end = 0;
            for index in 0..slices.count() {
                let mut slice = Log::default();
                let mut replay = slices.replay(index, &generation, &tables).unwrap();
                replay.finish(&mut slice).unwrap();
                end = end.max(replay.end());
                assert!(standings.agree(&replay.edges()), "{name}");
                steps.extend(slice.steps);
            }
            steps.sort();
            assert!(steps == log.steps && end == whole.end(), "{name}");
        }
    }
}
