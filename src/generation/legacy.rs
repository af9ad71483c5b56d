//! Frames a trace of Go 1.11 to 1.21 as one generation.
//!
//! Its batches have no size, so this has to step over every record. It keeps only offsets.

use std::collections::VecDeque;
use std::ops::Range;

use rayon::prelude::*;

use super::clock::Calendar;
use super::resync::Landing;
use super::{CUT_BEFORE_TABLES, EventBatch, Framed, Generation, resync};
use crate::damage::{Damage, DamageKind};
use crate::error::Failure;
use crate::limits;
use crate::source::Feed;
use crate::wire::header::{HEADER_BYTES, header};
use crate::wire::legacy::{BATCH, Record, record};
use crate::wire::{Malformed, Version};

/// More than the longest record.
const WINDOW_BYTES: usize = 8 << 20;
const CUT_RECORD: &str = "it ends inside a record";
const PART_BYTES: usize = 512 << 10;

#[derive(Default)]
struct Index {
    /// Each ends with its last event. Those with none, as of CPU samples, stay empty.
    batches: Vec<EventBatch>,
    tables: Vec<Range<u64>>,
    samples: Vec<Range<u64>>,
    /// Where the clock's rate stands, and what it is.
    frequency: Option<(u64, u64)>,
}

/// Adds the generation and damage of the trace whose records begin at `start`, and returns where it ends.
pub fn frame<'a>(
    feed: &mut Feed<'a>,
    version: Version,
    start: u64,
    found: &mut VecDeque<Framed<'a>>,
) -> Result<u64, Failure> {
    feed.retain_from(start)?;
    let mut index = Index::default();
    let mut at = start;
    let fault = loop {
        feed.discard(at.saturating_sub(limits::BATCH_BYTES))?;
        // A pipe's own thread is in no pool, and rayon would start one for it.
        let has_pool = !feed.is_stream() || rayon::current_thread_index().is_some();
        let window = feed.window(at, WINDOW_BYTES)?;
        let (rest, stop) =
            if has_pool { index.scan_in_parts(window, at) } else { index.scan(window, at) };
        at += (window.len() - rest.len()) as u64;
        if index.batches.len() > limits::BATCHES || index.tables.len() > limits::TABLE_ENTRIES {
            return Err(too_many_batches(start));
        }
        let more = window.len() == WINDOW_BYTES;
        match stop {
            _ if more && rest.len() < HEADER_BYTES => {}
            Malformed::Overrun if more && rest.len() < WINDOW_BYTES => {}
            _ if rest.is_empty() || header(rest).is_some() => break None,
            Malformed::Overrun => break Some(Damage::truncated(CUT_RECORD, at)),
            cause => break Some(Damage::corrupt(cause.to_string(), at)),
        }
    };

    // A cut record may have swallowed the header of a trace that is joined to this one.
    let behind = at.saturating_sub(limits::BATCH_BYTES).max(start)..at;
    if fault.is_some()
        && let Some(Landing { at: end, .. }) = resync::within(feed, None, behind)?
    {
        found.push_back(Framed::Damage(Damage::truncated(CUT_RECORD, end).losing(start..end)));
        return Ok(end);
    }
    let chunk = feed.take(start..at)?;
    let end = resync::onward(feed, None, at)?.at;
    index.batches.retain(|batch| !batch.body.is_empty());
    let fault = fault.map(|fault| index.trim().unwrap_or(fault));
    let Index { mut batches, tables, samples, frequency: Some((_, frequency)) } = index else {
        let damage = fault.unwrap_or_else(|| Damage::truncated(CUT_BEFORE_TABLES, end));
        found.push_back(Framed::Damage(damage.losing(start..end)));
        return Ok(end);
    };

    batches.sort_by_key(|batch| batch.thread);
    let first = batches.iter().map(|batch| batch.ticks).min().unwrap_or(0);
    let (clock, _) = Calendar::default().place(first, first, frequency);
    let maybe_cut = fault.as_ref().is_none_or(|fault| fault.kind() == DamageKind::Truncated);
    let generation = Generation {
        version,
        chunk,
        batches,
        tables,
        samples,
        clock,
        last_batch: 0,
        wall_clock: None,
        maybe_cut,
    };
    found.push_back(Framed::Generation(generation));
    let lost = fault.as_ref().map_or(end, Damage::offset)..end;
    found.extend(fault.map(|fault| Framed::Damage(fault.losing(lost))));
    Ok(end)
}

/// Whether a batch seems to begin here.
fn opens_batch(input: &[u8]) -> bool {
    let Ok((rest, Record::Batch { ticks: 0x20_0000.., .. })) = record(input) else { return false };
    (0..16).try_fold(rest, |rest, _| record(rest).map(|(rest, _)| rest)).is_ok()
}

impl Index {
    /// Drops events between the closing tables and a fault: they are junk that happens to
    /// parse, as text appended to the file can.
    fn trim(&mut self) -> Option<Damage> {
        let (frequency_at, _) = self.frequency?;
        let tail = self.tables.last().filter(|run| run.start >= frequency_at)?.end;
        let closes = self.batches.iter().any(|batch| batch.body.end < frequency_at);
        if !closes || self.batches.iter().all(|batch| batch.body.end <= tail) {
            return None;
        }
        self.batches.retain(|batch| batch.body.start < tail);
        self.batches.iter_mut().for_each(|batch| batch.body.end = batch.body.end.min(tail));
        Some(Damage::corrupt(Malformed::Unexpected.to_string(), tail))
    }

    /// As [`Self::scan`], on rayon. Each part begins where a batch seems to. The guess holds if
    /// the part before ends exactly there.
    fn scan_in_parts<'w>(&mut self, window: &'w [u8], offset: u64) -> (&'w [u8], Malformed) {
        let guess = |from: usize| {
            (from..window.len().min(from + PART_BYTES))
                .find(|&at| window[at] == BATCH && opens_batch(&window[at..]))
        };
        let guesses =
            (PART_BYTES..window.len()).into_par_iter().step_by(PART_BYTES).filter_map(guess);
        let starts: Vec<_> = guesses.chain([window.len()]).collect();
        let scan = |index: &mut Self, part: Range<usize>| {
            part.end - index.scan(&window[part.clone()], offset + part.start as u64).0.len()
        };
        let (mut reached, parts) = rayon::join(
            || scan(self, 0..starts[0]),
            || {
                let parts = starts.par_windows(2).with_max_len(1).map(|bounds| {
                    let mut index = Self::default();
                    (bounds[0], scan(&mut index, bounds[0]..bounds[1]), index)
                });
                parts.collect::<Vec<_>>()
            },
        );
        for (start, end, index) in parts {
            if start != reached {
                break;
            }
            self.batches.extend(index.batches);
            self.tables.extend(index.tables);
            self.samples.extend(index.samples);
            self.frequency = self.frequency.or(index.frequency);
            reached = end;
        }
        self.scan(&window[reached..], offset + reached as u64)
    }

    /// Reads records up to the first that does not parse. `window` lies at `offset`.
    fn scan<'w>(&mut self, window: &'w [u8], offset: u64) -> (&'w [u8], Malformed) {
        let position = |rest: &[u8]| offset + (window.len() - rest.len()) as u64;
        let mut input = window;
        loop {
            let (rest, record) = match record(input) {
                Ok(parsed) => parsed,
                Err(error) => return (input, error.into()),
            };
            let end = position(rest);
            match record {
                Record::Event => match self.batches.last_mut() {
                    Some(batch) => batch.body.end = end,
                    None => return (input, Malformed::NotABatch),
                },
                Record::Batch { processor, ticks } => {
                    self.batches.push(EventBatch { thread: processor, ticks, body: end..end });
                }
                Record::Frequency(0) => {}
                Record::Frequency(rate) => self.frequency = self.frequency.or(Some((end, rate))),
                Record::Table => lengthen(&mut self.tables, position(input)..end),
                Record::Sample => lengthen(&mut self.samples, position(input)..end),
                Record::Ignored => {}
            }
            input = rest;
        }
    }
}

fn lengthen(runs: &mut Vec<Range<u64>>, record: Range<u64>) {
    match runs.last_mut() {
        Some(run) if run.end == record.start => run.end = record.end,
        _ => runs.push(record),
    }
}

pub fn too_many_batches(start: u64) -> Failure {
    Failure::Limit(format!(
        "the generation at byte offset {start} is over the limit of {} batches; \
         record a shorter trace",
        limits::BATCHES
    ))
}
