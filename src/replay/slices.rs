//! Replays one large generation on several threads, by cutting it at points in time.
//!
//! A slice starts with no statuses, so it assumes each goroutine stands where its first event
//! needs it to. Those assumptions are then checked against the ends of the slices before.
//! If one fails, as clock skew across a cut can make it, the caller replays the whole.

use rayon::prelude::*;

use super::assumed;
use super::cut::{Cut, between, cut};
use super::lanes::{Order, Part, Replay};
use super::step::Observer;
use super::thread::{self, Run};
use crate::generation::{Generation, Tables};

const SLICE_BYTES: usize = 8 << 20;
/// A cut costs about half a batch of parsing in each lane.
const CUT_BYTES_PER_LANE: usize = 32 << 10;
/// Each slice has sums of its own, which cost about as much as parsing this.
const CUT_BYTES_PER_STACK: usize = 64;
/// All are held until the last is checked.
const MOST_SLICES: usize = 32;
/// Each assumption looks at every lane.
const MOST_LANES: usize = 512;

/// Each slice's observer, in order, and the time of the last event. `None` if the generation
/// is not worth cutting, cannot be cut, or is flawed, or if an observer fills up. `observer` is
/// told how many there will be.
pub fn replay<'a, O: Observer + Send>(
    generation: &'a Generation<'a>,
    tables: &'a Tables<'a>,
    cut_cost: usize,
    observer: impl Fn(usize) -> O + Sync,
) -> Option<(Vec<O>, u64)> {
    let threads: Vec<_> = thread::threads(generation).collect();
    let times = cut_times(&threads, tables.stack_count(), cut_cost);
    replay_cut(generation, tables, &threads, &times, observer)
}

fn replay_cut<'a, O: Observer + Send>(
    generation: &'a Generation<'a>,
    tables: &'a Tables<'a>,
    threads: &[(u64, Vec<Run<'a>>)],
    times: &[u64],
    observer: impl Fn(usize) -> O + Sync,
) -> Option<(Vec<O>, u64)> {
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
            matches!(outcome, Ok(true)).then(|| (observer, replay.end(), replay.edges()))
        })
        .collect::<Option<_>>()?;

    let end = slices.iter().map(|&(_, end, _)| end).max()?;
    assumed::agree(slices.iter().map(|(.., edges)| edges))
        .then(|| (slices.into_iter().map(|(observer, ..)| observer).collect(), end))
}

/// Times that share the bytes evenly. They depend on the trace alone, not on the thread count.
fn cut_times(threads: &[(u64, Vec<Run<'_>>)], stacks: usize, cut_cost: usize) -> Vec<u64> {
    let size = |runs: &[Run<'_>]| runs.iter().map(|run| run.bytes.len()).sum::<usize>();
    let total: usize = threads.iter().map(|(_, runs)| size(runs)).sum();
    let cost: usize = threads.iter().map(|(_, runs)| size(runs).min(CUT_BYTES_PER_LANE)).sum();
    let cost = cost + stacks * CUT_BYTES_PER_STACK;
    let count = total.div_ceil(SLICE_BYTES.max(16 * cost)).next_power_of_two().min(MOST_SLICES);
    let count = count.div_ceil(cut_cost);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generation::{Framed, Splitter};
    use crate::replay::{Change, RawStep};
    use crate::source::Input;
    use crate::wire::Version;

    /// Each step as text, with IDs in place of slots.
    #[derive(Default)]
    struct Log {
        ids: foldhash::HashMap<u32, u64>,
        steps: Vec<String>,
    }

    impl Observer for Log {
        type Track = ();

        fn observe(&mut self, (): &mut (), id: u64, step: RawStep) {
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
        for (name, minor) in [("go1.21", 21), ("go1.26", 26)] {
            let mut feed = Input::path(format!("corpora/{name}/mixed.trace")).open().unwrap();
            let mut splitter = Splitter::new(&mut feed, Version::from_minor(minor).unwrap(), 16);
            let Ok(Some(Framed::Generation(generation))) = splitter.next() else {
                panic!("{name}")
            };
            let tables = Tables::read(&generation).unwrap();
            let (mut whole, mut log) =
                (Replay::new(&generation, &tables, Order::Causal), Log::default());
            whole.finish(&mut log).unwrap();
            log.steps.sort();

            // At the times of steps, cuts fall where the trace is busy.
            let time = |step: &String| step.split(' ').nth(1).unwrap().parse().unwrap();
            let mut times: Vec<_> =
                log.steps.iter().map(|step| generation.clock.ticks_in(time(step))).collect();
            times.sort_unstable();
            let times: Vec<_> = times.iter().copied().step_by(times.len() / 50).skip(1).collect();
            let threads: Vec<_> = thread::threads(&generation).collect();
            let (slices, end) =
                replay_cut(&generation, &tables, &threads, &times, |_| Log::default()).unwrap();
            let mut steps: Vec<_> = slices.into_iter().flat_map(|log| log.steps).collect();
            steps.sort();
            assert!(steps == log.steps && end == whole.end(), "{name}");
        }
    }
}
