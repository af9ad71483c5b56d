//! Reads a large file's batch headers ahead, on the pool. Each header says where the next is, so one
//! thread would have to make all those small reads in turn.
//!
//! A scout guesses where a batch begins in its region, and follows the headers from there. What it
//! brings back are only bytes and their offsets, so a wrong guess costs time and nothing else.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use crate::limits;
use crate::source::{Feed, read_at};
use crate::wire::Version;
use crate::wire::batch::{END_OF_GENERATION, LONGEST_HEADER, batch_header};

const REGION_BYTES: u64 = 16 << 20;
/// So many regions have a scout before the splitter comes to them.
const AHEAD: u64 = 12;
/// A region of tiny batches is left to the splitter, which reads many of those at once.
const MOST_HEADERS: usize = 2048;

/// An offset, and the bytes there. They have room for a generation's end and the header after it.
type Sighting = (u64, [u8; 1 + LONGEST_HEADER]);

#[derive(Default)]
pub struct Scouts {
    /// By the number of its region, in order.
    out: VecDeque<(u64, Receiver<Vec<Sighting>>)>,
    next_region: u64,
    sightings: VecDeque<Sighting>,
}

impl Scouts {
    /// Gives the feed the bytes at this offset, if a scout has read them.
    pub fn serve(&mut self, feed: &mut Feed<'_>, at: u64, version: Version) {
        let Some((file, length)) = feed.file().filter(|_| rayon::current_num_threads() > 1) else {
            return;
        };
        let region = at / REGION_BYTES;
        let last = (length / REGION_BYTES).min(region + AHEAD);
        for number in self.next_region.max(region + 1)..=last {
            let (sender, receiver) = mpsc::channel();
            let file = Arc::clone(file);
            let offsets = number * REGION_BYTES..(number + 1) * REGION_BYTES;
            rayon::spawn(move || drop(sender.send(scout(&file, offsets, version))));
            self.out.push_back((number, receiver));
            self.next_region = number + 1;
        }
        while self.out.pop_front_if(|(number, _)| *number < region).is_some() {}
        // One that is late is not waited for.
        let report = self.out.front().filter(|(number, _)| *number == region);
        if let Some(sightings) = report.and_then(|(_, report)| report.try_recv().ok()) {
            self.sightings = sightings.into();
            self.out.pop_front();
        }
        while self.sightings.pop_front_if(|(offset, _)| *offset < at).is_some() {}
        if let Some((offset, bytes)) = self.sightings.front().filter(|(offset, _)| *offset == at) {
            feed.preload(*offset, bytes);
        }
    }
}

fn scout(file: &File, region: Range<u64>, version: Version) -> Vec<Sighting> {
    let mut start = vec![0; limits::BATCH_BYTES as usize + 2 * LONGEST_HEADER];
    let mut sightings = Vec::new();
    if read_at(file, region.start, &mut start).is_err() {
        return sightings;
    }
    let is_header =
        |&index: &usize| batch_header(&start[index..], version).is_ok_and(|(_, head)| head.padded);
    let mut next = (0..start.len()).find(is_header).map(|index| region.start + index as u64);
    while let Some(at) = next.filter(|&at| at < region.end && sightings.len() < MOST_HEADERS) {
        let mut bytes = [0; _];
        if read_at(file, at, &mut bytes).is_err() {
            break;
        }
        sightings.push((at, bytes));
        let header =
            batch_header(bytes.strip_prefix(&[END_OF_GENERATION]).unwrap_or(&bytes), version);
        next = header.ok().map(|(rest, head)| at + (bytes.len() - rest.len()) as u64 + head.size);
    }
    sightings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generation::{Framed, Splitter};
    use crate::source::Input;

    #[test]
    fn from_the_middle_of_a_batch_a_scout_finds_each_later_header() {
        let path = "corpora/planted/collector.trace";
        let mut splitter = Splitter::new(Input::path(path).open().unwrap(), Default::default());
        assert!(splitter.next_trace().is_ok());
        let Ok(Some(Framed::Generation(generation))) = splitter.next() else { panic!() };
        let mut ends: Vec<_> = generation.batches.iter().map(|batch| batch.body.end).collect();
        ends.sort_unstable();

        let file = File::open(path).unwrap();
        let sightings = scout(&file, ends[0] - 10..u64::MAX, Version::Go126);
        let bytes = std::fs::read(path).unwrap();
        assert!(ends.len() > 3);
        for end in ends {
            let (_, seen) = sightings.iter().find(|&&(at, _)| at == end).unwrap();
            assert!(bytes[end as usize..].starts_with(seen));
        }
    }
}
