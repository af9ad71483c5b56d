//! Tells about how many goroutines take part in a generation, from the opening of each thread.
//!
//! Each gets a status just before its first event there, so statuses are dense for as long as new ones turn up.

use super::thread::Thread;
use crate::wire::Version;
use crate::wire::event::{State, Visit, Visitor, events};

/// A batch is left once so many bytes have passed with no status, and one more for each status so far.
const QUIET_BYTES: usize = 512;
/// A thread's opening is over after so many batches in a row that showed none.
const QUIET_BATCHES: usize = 4;
/// Its batches have the statuses of goroutines that did nothing in the generation.
const NO_THREAD: u64 = u64::MAX;

#[derive(Default)]
struct Census {
    goroutines: usize,
    /// What is left of the batch in hand, and what was at its start or its last status.
    left: usize,
    left_at_status: usize,
}

/// How many are first seen in this thread's opening. The old format has no statuses, so there it is zero.
pub fn first_seen(thread: Thread<'_>) -> u64 {
    match thread.generation.version {
        version if version.is_legacy() || thread.id() == NO_THREAD => 0,
        version => count(thread.runs(..).map(|run| run.bytes), version) as u64,
    }
}

fn count<'a>(batches: impl Iterator<Item = &'a [u8]>, version: Version) -> usize {
    let mut census = Census::default();
    let mut quiet = 0;
    for batch in batches {
        let before = census.goroutines;
        census.left_at_status = batch.len();
        // A flaw is for the replay to tell of.
        let Err(_) = events(batch, version, &mut census);
        quiet = if census.goroutines > before { 0 } else { quiet + 1 };
        if quiet == QUIET_BATCHES {
            break;
        }
    }
    census.goroutines
}

impl Visitor for Census {
    type Halt = ();

    fn at(&mut self, input: &[u8]) -> Visit<Self> {
        self.left = input.len();
        let is_quiet = self.left_at_status - self.left > QUIET_BYTES + self.goroutines;
        if is_quiet { Err(()) } else { Ok(()) }
    }

    fn tick(&mut self, _: u64) -> Visit<Self> {
        Ok(())
    }

    fn status(&mut self, _: u64, _: u64, _: State, _: u64) -> Visit<Self> {
        self.goroutines += 1;
        self.left_at_status = self.left;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_the_statuses_of_an_opening_and_reads_no_further() {
        let statuses = [25, 1, 7, 0, 4].repeat(100);
        let others = [11, 1].repeat(1000);
        let opening = [&statuses[..], &others[..200], &statuses, &others, &statuses].concat();
        let counted = |batches: &[&[u8]]| count(batches.iter().copied(), Version::Go126);
        assert_eq!(counted(&[&opening]), 200);
        assert_eq!(counted(&[&opening, &others, &statuses]), 300);
        assert_eq!(counted(&[&others, &others, &others, &others, &statuses]), 0);
    }
}
