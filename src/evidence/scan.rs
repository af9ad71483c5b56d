//! The one pass over every interval of a timeline.

use super::lengths::{Cursor, Length, add_to_series, measure};
use super::series::Series;
use super::thinner::Thinner;
use super::{Code, Evidence};
use crate::aggregate::{Part, Setup};
use crate::go_names::{Gate, Role};
use crate::options::Clip;
use crate::servers::Serving;
use crate::symbols::{NameId, ReasonId, StackId, Symbols};
use crate::waits::{Interval, Kind, Timeline};

/// But for a contest, no shorter wait is looked into, and no shorter run or pause is placed in time.
pub const NOTABLE: u64 = 1_000_000;
const CHUNK: usize = 256;
const KINDS: usize = Kind::ALL.len();

/// The blocks that ended at one stack.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub count: u64,
    pub longest: u64,
    pub last_end: u64,
    /// The ID and stack of the goroutine that ended the last, if one did.
    pub last_waker: (u64, StackId),
}

/// What the pass leaves for the other parts of the collector. Times are clipped to the window.
#[derive(Default)]
pub struct Scan {
    /// The waits that may hold work up: each one's index, weight, start and end.
    pub waits: Vec<(u32, u32, u64, u64)>,
    /// Runs, by the stack at which they stopped: each long one's times, and the short ones' sums.
    pub long_runs: Vec<(Code, u64, u64)>,
    pub short_runs: Vec<(Code, u64)>,
    /// By life.
    pub cursors: Vec<Cursor>,
}

/// What the pass keeps of one stack.
struct Spot {
    stack: StackId,
    /// By kind, how many low bits of a length are too few to look at the interval.
    bits: [u8; KINDS],
    /// Of other intervals, which only saves a branch, and of blocks.
    ended: [Ended; 2],
    /// The time of the short runs that ended here.
    ran: u64,
    /// Stacks with one first user frame share a thinner.
    peer: u32,
}

/// The intervals that ended at a stack.
#[derive(Clone, Copy, Default)]
struct Ended {
    count: u32,
    /// The index of the last.
    last: u32,
    longest: u64,
}

struct Pass<'p> {
    timeline: &'p Timeline,
    symbols: &'p Symbols,
    window: Clip,
    age: u64,
    /// By stack, its index in `spots`, or `u32::MAX`.
    numbers: Vec<u32>,
    spots: Vec<Spot>,
    /// By peer, the first spot that had it.
    peers: foldhash::HashMap<StackId, u32>,
    /// By spot, for waits for a CPU and for other waits.
    thinners: Vec<[Thinner; 2]>,
    scan: Scan,
}

impl Place {
    pub fn merge(&mut self, other: &Self) {
        let last = if other.last_end > self.last_end { other } else { &*self };
        let (count, longest) = (self.count + other.count, self.longest.max(other.longest));
        *self = Self { count, longest, ..*last };
    }
}

impl Scan {
    /// Also fills in the evidence's places, and its series of running and waiting to run.
    pub fn of(part: &Part, setup: &Setup<'_>, evidence: &mut Evidence) -> Self {
        let (timeline, symbols, window) = (&*part.timeline, setup.symbols, setup.options.clip);
        evidence.series = Series::new(window.from, part.last_time().min(window.to));
        let (numbers, (spots, peers, thinners, scan)) =
            (vec![u32::MAX; symbols.stack_count()], Default::default());
        let mut pass = Pass {
            timeline,
            symbols,
            window,
            age: part.past.age,
            numbers,
            spots,
            peers,
            thinners,
            scan,
        };
        match window.active() {
            Some(_) => pass.run::<true>(&mut evidence.series),
            None => pass.run::<false>(&mut evidence.series),
        }

        let mut ran = vec![0; pass.spots.len()];
        evidence.places.reserve(pass.spots.len());
        for spot in &pass.spots {
            ran[spot.peer as usize] += spot.ran;
            let [_, Ended { count, last, longest }] = spot.ended;
            if count > 0 && !part.breaks_off {
                let last = &timeline.intervals[last as usize];
                let last_waker =
                    (timeline.life_of(last.waker).map_or(0, |life| life.id), last.waker_stack);
                let place = Place { count: count.into(), longest, last_end: last.end, last_waker };
                evidence.places.insert(spot.stack, place);
            }
        }
        let runs = pass.spots.iter().zip(ran).filter(|&(_, nanos)| nanos > 0);
        Self {
            short_runs: runs.map(|(spot, nanos)| ((spot.stack, NameId::NONE), nanos)).collect(),
            ..pass.scan
        }
    }
}

impl Pass<'_> {
    /// Kinds come in no order that can be predicted, so nothing here branches on one. Each chunk
    /// has three short loops, since one long one would not fit the registers.
    fn run<const CLIPS: bool>(&mut self, series: &mut Series) {
        let (timeline, Clip { from, to, .. }) = (self.timeline, self.window);
        let clip = |time: u64| if CLIPS { time.min(to).max(from) } else { time };
        let mut cursors: Vec<_> =
            timeline.lives.iter().map(|life| Cursor { time: life.since, run: 0 }).collect();
        let (mut lengths, mut bin) = ([Length::default(); CHUNK], (from, from));
        for (first, chunk) in (0..).step_by(CHUNK).zip(timeline.intervals.chunks(CHUNK)) {
            measure(chunk, &mut cursors, &mut lengths, clip);
            bin = add_to_series(chunk, &lengths, series, bin);
            self.add_to_spots(first, chunk, &lengths);
        }
        for (life, cursor) in
            timeline.lives.iter().zip(&cursors).filter(|(_, cursor)| cursor.run >= NOTABLE)
        {
            let end = clip(cursor.time);
            self.scan.long_runs.push(((StackId::NONE, life.entry), end - cursor.run, end));
        }
        self.scan.cursors = cursors;
    }

    #[inline(never)]
    fn add_to_spots(&mut self, first: u32, chunk: &[Interval], lengths: &[Length]) {
        let (mut numbers, mut spots) = (&self.numbers[..], &mut self.spots[..]);
        for ((index, interval), length) in (first..).zip(chunk).zip(lengths) {
            let spot = match spots.get_mut(numbers[interval.stack.0 as usize] as usize) {
                Some(spot) => spot,
                None => {
                    let number = self.add_spot(interval.stack);
                    (numbers, spots) = (&self.numbers, &mut self.spots);
                    &mut spots[number]
                }
            };
            let ended = &mut spot.ended[usize::from(interval.kind.is_block())];
            (ended.count, ended.last) = (ended.count + 1, index);
            if length.whole > ended.longest {
                ended.longest = length.whole;
            }
            let is_notable = length.nanos >> spot.bits[interval.kind as usize] != 0;
            if length.run < NOTABLE {
                spot.ran += length.run;
                if !is_notable {
                    continue;
                }
            }
            let peer = is_notable.then_some(spot.peer);
            self.look_into(index, *length, peer);
            (numbers, spots) = (&self.numbers, &mut self.spots);
        }
    }

    /// Takes an interval that follows a long run, or one that is notable, with its spot's `peer`.
    #[inline(never)]
    fn look_into(&mut self, index: u32, Length { end, nanos, run, .. }: Length, peer: Option<u32>) {
        let (interval, start) = (&self.timeline.intervals[index as usize], end - nanos);
        if run >= NOTABLE {
            let code = (interval.stack, self.timeline.lives[interval.life as usize].entry);
            self.scan.long_runs.push((code, start - run, start));
        }
        let Some(peer) = peer else { return };
        let weight =
            self.thinners[peer as usize][usize::from(interval.kind == Kind::Sched)].weigh(nanos);
        if weight > 0 && self.may_harm(interval) {
            self.scan.waits.push((index, weight, start, end));
        }
    }

    #[cold]
    fn add_spot(&mut self, stack: StackId) -> usize {
        let (facts, never) = (self.symbols.facts(stack), 63);
        // A request's own waits are on its critical path.
        let is_own = facts.has_program && facts.serving == Serving::No && !facts.is_tracing;
        let mut bits =
            [if is_own || stack == StackId::NONE { NOTABLE.ilog2() as u8 + 1 } else { never };
                KINDS];
        if facts.gate.is_contest() && !facts.is_tracing && !facts.tends_connections {
            bits[Kind::Sync as usize] = 0;
        }
        (bits[Kind::Running as usize], bits[Kind::Activity as usize]) = (never, never);
        let number = self.spots.len();
        let peer = *self.peers.entry(facts.peer).or_insert(number as u32);
        self.spots.push(Spot { stack, bits, ended: Default::default(), ran: 0, peer });
        self.thinners.push([Thinner::new(self.age); 2]);
        self.numbers[stack.0 as usize] = number as u32;
        number
    }

    #[inline(never)]
    fn may_harm(&self, wait: &Interval) -> bool {
        let (life, facts) =
            (&self.timeline.lives[wait.life as usize], self.symbols.facts(wait.stack));
        let waker = self.symbols.facts(wait.waker_stack);
        match wait.kind {
            _ if facts.role_on(life.role) == Role::System => false,
            // One that used up its turn is not starved.
            Kind::Sched => wait.reason != ReasonId::PREEMPTED,
            _ if wait.span.is_open() => false,
            Kind::Unknown => waker.opens != Gate::None,
            // It may only watch for its creator's word.
            _ if facts.gate == Gate::Signal => {
                !waker.cancels
                    && self
                        .timeline
                        .life_of(wait.waker)
                        .is_none_or(|waker| waker.id as u32 != life.creator)
            }
            _ => true,
        }
    }
}
