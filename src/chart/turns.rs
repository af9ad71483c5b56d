//! Finds the longest units of the work that is no request. Only the whole trace tells which waits are
//! for work, so it keeps both: the turns between waits that seem so, and whole lives.

use super::slowest::{Candidate, Slow, Slowest};
use crate::blame::Point;
use crate::collector::{Part, Setup};
use crate::go_names::Role;
use crate::libraries::Serving;
use crate::measure::Named;
use crate::requests::IdleTest;
use crate::scope::Wait;
use crate::symbols::{StackId, Symbols};
use crate::waits::{Interval, Life, Link, Timeline};

/// Of a unit with more intervals, only its last ones are drawn.
const MOST_INTERVALS: usize = 1 << 15;

pub struct Turns<'t> {
    part: &'t Part,
    symbols: &'t Symbols,
    /// By life, when its last wait for work in this timeline ended. Zero if it has had none.
    since: Vec<u64>,
    turns: Slowest,
}

/// When a unit began, and whether that is its true start.
type Start = (u64, bool);

impl<'t> Turns<'t> {
    pub fn new(part: &'t Part, symbols: &'t Symbols) -> Self {
        part.past.settle();
        Self { part, symbols, since: vec![0; part.timeline.lives.len()], turns: Slowest::default() }
    }

    /// Takes each wait that seems idle, those of one goroutine in order.
    #[inline(never)]
    pub fn end_at(&mut self, wait: &Wait<'_>) {
        let Interval { life, previous, stack, .. } = *wait.interval;
        let facts = self.symbols.facts(stack);
        if facts.has_program && facts.serving == Serving::No {
            self.offer_turn(life as usize, previous, stack);
        }
        self.since[life as usize] = wait.end;
    }

    /// The slowest turns, and the longest lives.
    pub fn slowest(mut self, setup: &Setup<'_>) -> [Vec<Slow>; 2] {
        let Part { timeline, breaks_off, .. } = self.part;
        let mut lives = Slowest::default();
        let exits = timeline.lives.iter().enumerate().filter(|(_, life)| life.open_since.is_none());
        let exits = exits.map(|(index, life)| (index, life.last)).filter(|_| !breaks_off);
        let open = timeline.intervals.iter().zip(0..).take_while(|_| *breaks_off);
        let open = open.map(|(open, index)| (open.life as usize, Link::interval(index)));
        for (index, last) in exits.chain(open) {
            let life = &timeline.lives[index];
            if life.role != Role::System {
                lives.offer(self.unit(life, self.start(life, last, false), last, StackId::NONE));
                if *breaks_off {
                    self.offer_turn(index, last, StackId::NONE);
                }
            }
        }
        [self.turns, lives].map(|units| units.walk(self.part, setup))
    }

    fn offer_turn(&mut self, index: usize, last: Link, next_wait: StackId) {
        let life = &self.part.timeline.lives[index];
        let start = match self.since[index] {
            0 => self.start(life, last, true),
            since => (since, true),
        };
        self.turns.offer(self.unit(life, start, last, next_wait));
    }

    fn unit(
        &self,
        life: &Life,
        (start, has_start): Start,
        last: Link,
        next_wait: StackId,
    ) -> Candidate {
        let end = self.part.timeline.time_of(last);
        Candidate {
            named: Named::Goroutines(life.entry),
            goroutine: life.id,
            last,
            span: (start.min(end), end),
            is_whole: has_start && (next_wait != StackId::NONE || !self.part.breaks_off),
            next_wait,
        }
    }

    /// Goes back through earlier timelines: to a goroutine's birth, or for a turn to its last wait for work.
    fn start(&self, life: &Life, link: Link, is_a_turn: bool) -> Start {
        let is_born = |life: &Life| life.earlier.is_none() && life.creator != 0;
        if life.earlier.is_none() {
            return (life.since, is_born(life));
        }
        let Part { timeline, past, loops, .. } = self.part;
        let mut point = Point { timeline, link };
        let mut idle = IdleTest::new(loops, self.symbols, timeline);
        for _ in 0..MOST_INTERVALS {
            let Some((earlier, interval)) = past.before(point) else { break };
            if !std::ptr::eq::<Timeline>(earlier, point.timeline) {
                idle = IdleTest::new(loops, self.symbols, earlier);
            }
            if is_a_turn && idle.is_idle(interval, false) {
                return (interval.end, true);
            }
            point = Point { timeline: earlier, link: interval.previous };
        }
        let start = point.timeline.time_of(point.link);
        let life = point.timeline.life_of(point.link);
        (start, life.is_some_and(|life| is_born(life) && life.since == start))
    }
}
