//! Finds a leak that is too slow for one short trace, in the diagnoses of many.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::Diagnosis;
use super::blocked::BlockedGroup;
use super::explain::leak::{may_leak, reads_a_client};
use super::finding::Finding;
use super::measured::Measured;
use super::thresholds::{MANY, MOST, TENFOLD, ratio};
use super::words;
use crate::symbols::StackId;

/// A count has to rise for at least this long. Pools and caches fill in less.
const SHORTEST_RISE: Duration = Duration::from_secs(60);
/// No rise is looked for over a longer time.
const LONGEST_RISE: Duration = Duration::from_secs(64 * 60);
/// One count is kept for each such time.
const STEP: Duration = Duration::from_secs(3);
/// A rise has to show in each of so many parts of its time.
const PARTS: u32 = 4;

/// What one trace leaves blocked where goroutines could leak.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    places: Vec<Place>,
    /// How many goroutines read a client's connection. Each client may have some more.
    clients: u64,
}

#[derive(Clone, Debug)]
struct Place {
    /// The function, and its line.
    key: (Arc<str>, u64),
    count: u64,
    /// What to say of it, but for the sentence's start.
    finding: Finding,
}

/// Follows how many goroutines stay blocked at each place, over the diagnoses of one running program.
///
/// A trace shows where an old goroutine waits from Go 1.23 on, so no earlier Go has such a leak found.
#[derive(Debug, Default)]
pub struct SlowLeaks {
    /// The earliest first.
    counts: VecDeque<Counts>,
    /// How many each place had when its leak was last told.
    told: HashMap<(Arc<str>, u64), u64>,
}

#[derive(Debug)]
struct Counts {
    time: SystemTime,
    by_place: HashMap<(Arc<str>, u64), u64>,
    clients: u64,
}

impl Standing {
    pub(super) fn of(measured: &Measured<'_>, groups: &[BlockedGroup<'_>]) -> Self {
        let mut standing = Self::default();
        let mut numbers = HashMap::default();
        for group in groups {
            if reads_a_client(group.kind, group.stack, group.work, group.is_idle) {
                standing.clients += group.members.len() as u64;
            }
            // Any other may only be passing through.
            let stays = |&(index, goroutine): &(usize, &&crate::measure::GoroutineAtEnd)| {
                index < group.overdue
                    || goroutine.history.born.is_none()
                        && goroutine.history.last_block == group.stack.id
                    || goroutine.is_old && goroutine.stack != StackId::NONE
            };
            let count = group.members.iter().enumerate().filter(stays).count() as u64;
            if count == 0 || !may_leak(group) {
                continue;
            }
            let frame = &group.stack.frame(group.stack.depth);
            let key = (Arc::from(frame.function()), frame.line());
            let number = *numbers.entry(key.clone()).or_insert_with(|| {
                standing.places.push(Place {
                    key,
                    count: 0,
                    finding: words::slow_leak(measured, group),
                });
                standing.places.len() - 1
            });
            standing.places[number].count += count;
        }
        standing
    }
}

impl SlowLeaks {
    /// Takes the program's next diagnosis, of a trace that `started` then. Returns each leak that has
    /// become plain with it, or has doubled since it was last returned. Those that the diagnosis has itself are left out.
    pub fn see(&mut self, diagnosis: &Diagnosis, started: SystemTime) -> Vec<Finding> {
        let Standing { places, clients } = &diagnosis.standing;
        let now = started + diagnosis.duration();
        // In a shorter trace, few waits are long enough to count.
        if diagnosis.duration() < STEP
            || self.counts.back().is_some_and(|last| now < last.time + STEP)
        {
            return Vec::new();
        }
        while self.counts.pop_front_if(|first| first.time + LONGEST_RISE + STEP < now).is_some() {}
        let by_place: HashMap<_, _> =
            places.iter().map(|place| (place.key.clone(), place.count)).collect();
        // A count that has fallen by half is another run's.
        self.told.retain(|key, told| by_place.get(key).is_some_and(|&count| count > *told / 2));
        self.counts.push_back(Counts { time: now, by_place, clients: *clients });

        let mut leaks = Vec::new();
        for place in places.iter().filter(|place| place.count >= MANY) {
            if diagnosis.findings().iter().any(|finding| tells_of(finding, place)) {
                self.told.insert(place.key.clone(), place.count);
            }
            if self.told.get(&place.key).is_some_and(|&told| place.count < 2 * told) {
                continue;
            }
            let lengths = std::iter::successors(Some(SHORTEST_RISE), |length| Some(*length * 2));
            let lengths = lengths.take_while(|&length| length <= LONGEST_RISE);
            if let Some((rise, length)) =
                lengths.filter_map(|length| Some((self.rise(place, now, length)?, length))).last()
            {
                self.told.insert(place.key.clone(), place.count);
                leaks.push(words::grown(&place.finding, place.count, rise, length));
            }
        }
        leaks
    }

    /// By how many a place's count has risen in the last `length`, if it has all along, and as no
    /// number of clients explains.
    fn rise(&self, place: &Place, now: SystemTime, length: Duration) -> Option<u64> {
        let count = |counts: &Counts| counts.by_place.get(&place.key).copied().unwrap_or(0);
        let index_at = |part: u32| {
            let time = now - length * (PARTS - part) / PARTS;
            self.counts.partition_point(|counts| counts.time <= time).checked_sub(1)
        };
        let marks = (0..=PARTS).map(index_at).collect::<Option<Vec<_>>>()?;
        let always_rises = marks
            .windows(2)
            .all(|pair| count(&self.counts[pair[0]]) < count(&self.counts[pair[1]]));
        if !always_rises {
            return None;
        }
        let since = || self.counts.range(marks[0]..);
        let falls: u64 =
            since().zip(since().skip(1)).map(|(a, b)| count(a).saturating_sub(count(b))).sum();
        let first = &self.counts[marks[0]];
        let rise = place.count - count(first);
        let new_clients = self.counts.back()?.clients.saturating_sub(first.clients);
        (rise >= MANY && falls * TENFOLD <= rise && ratio(new_clients, rise) < MOST).then_some(rise)
    }
}

fn tells_of(finding: &Finding, place: &Place) -> bool {
    let is_there = |party: &super::Party| party.location()[0].function() == &*place.key.0;
    finding.severity() == super::Severity::Critical && finding.parties().iter().any(is_there)
}
