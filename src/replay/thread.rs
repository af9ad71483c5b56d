//! One thread's events, and how far they have been read.

use super::assumed::Standing;
use super::step::{NOBODY, Slot};
use crate::generation::Generation;

/// Events whose first time delta counts from `ticks` after the generation's start.
#[derive(Clone, Copy, Default)]
pub struct Run<'a> {
    pub ticks: u64,
    pub bytes: &'a [u8],
}

pub struct Lane<'a> {
    pub thread: u64,
    /// What is left of the batch being read.
    pub run: Run<'a>,
    /// The batches after it.
    pub ahead: std::vec::IntoIter<Run<'a>>,
    pub current: Slot,
    /// The goroutine already on the thread, for a lane that begins within a generation.
    pub bound: Option<Standing>,
}

impl<'a> Lane<'a> {
    pub fn new(thread: u64, runs: Vec<Run<'a>>, bound: Option<Standing>) -> Self {
        let mut ahead = runs.into_iter();
        Self { thread, run: ahead.next().unwrap_or_default(), ahead, current: NOBODY, bound }
    }

    /// Pulls the batch in hand into the cache, in one sweep. Hundreds of lanes read in turns
    /// are more streams than the CPU's prefetcher follows.
    pub fn warm(&self) {
        std::hint::black_box(self.run.bytes.iter().step_by(64).fold(0, |all, byte| all | byte));
    }

    pub fn all(generation: &'a Generation<'_>) -> Vec<Self> {
        threads(generation).map(|(thread, runs)| Self::new(thread, runs, None)).collect()
    }
}

/// Each thread's ID and batches.
pub fn threads<'a>(generation: &'a Generation<'_>) -> impl Iterator<Item = (u64, Vec<Run<'a>>)> {
    generation.batches.chunk_by(|a, b| a.thread == b.thread).map(|batches| {
        let runs = batches.iter().map(|b| Run {
            ticks: generation.clock.elapsed(b.ticks),
            bytes: generation.chunk.at(&b.body),
        });
        (batches[0].thread, runs.collect())
    })
}
