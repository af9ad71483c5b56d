//! Finds the longest units of the work that is no request: a turn between two waits for work, or the
//! life of a goroutine, a test or `main`.

use super::slowest::{Candidate, Slow, Slowest};
use crate::blame::Point;
use crate::collector::{Part, Setup};
use crate::go_names::Role;
use crate::libraries::{Is, Serving};
use crate::measure::Named;
use crate::requests::IdleTest;
use crate::scope::Wait;
use crate::symbols::{StackId, Symbols};
use crate::waits::{Interval, Life, Link, Timeline};

/// Of a unit with more intervals, only its last ones are drawn.
const MOST_INTERVALS: usize = 1 << 18;

pub struct Turns<'t> {
    part: &'t Part,
    symbols: &'t Symbols,
    /// By life, when its last wait for work in this timeline ended. Zero if it has had none.
    since: Vec<u64>,
    slowest: Slowest,
}

impl<'t> Turns<'t> {
    pub fn new(part: &'t Part, symbols: &'t Symbols) -> Self {
        Self {
            part,
            symbols,
            since: vec![0; part.timeline.lives.len()],
            slowest: Slowest::default(),
        }
    }

    /// Takes each wait that seems idle, those of one goroutine in order.
    #[inline(never)]
    pub fn end_at(&mut self, wait: &Wait<'_>) {
        let Interval { life, previous, stack, .. } = *wait.interval;
        let facts = self.symbols.facts(stack);
        let own = &self.part.timeline.lives[life as usize];
        if parts_units(self.symbols, own, wait.interval) {
            if facts.has_program && facts.serving == Serving::No {
                self.offer(life as usize, previous, stack);
            }
            self.since[life as usize] = wait.end;
        }
    }

    pub fn slowest(mut self, setup: &Setup<'_>) -> Vec<Slow> {
        let part = self.part;
        for (index, life) in part.timeline.lives.iter().enumerate() {
            if life.role != Role::System && (life.open_since.is_none() || part.breaks_off) {
                self.offer(index, life.last, StackId::NONE);
            }
        }
        self.slowest.walk(part, setup)
    }

    fn offer(&mut self, index: usize, last: Link, next_wait: StackId) {
        let timeline = &*self.part.timeline;
        let life = &timeline.lives[index];
        let end = timeline.time_of(last);
        let (start, has_start) = match self.since[index] {
            0 if life.earlier.is_some() => self.start_in_the_past(last),
            0 => (life.since, life.since > self.part.start),
            since => (since, true),
        };
        let has_end = next_wait != StackId::NONE || !self.part.breaks_off;
        if start < end {
            self.slowest.offer(Candidate {
                named: Named::Goroutines(life.entry),
                goroutine: life.id,
                last,
                span: (start, end),
                is_whole: has_start && has_end,
                next_wait,
            });
        }
    }

    /// When a unit began, and whether that is its true start.
    fn start_in_the_past(&self, link: Link) -> (u64, bool) {
        let Part { timeline, past, loops, .. } = self.part;
        past.settle();
        let mut point = Point { timeline, link };
        let mut idle = IdleTest::new(loops, self.symbols, timeline);
        for _ in 0..MOST_INTERVALS {
            let Some((earlier, interval)) = past.before(point) else {
                let is_born = point.timeline.life_of(point.link).is_some_and(is_born_there);
                return (point.timeline.time_of(point.link), is_born);
            };
            if !std::ptr::eq::<Timeline>(earlier, point.timeline) {
                idle = IdleTest::new(loops, self.symbols, earlier);
            }
            let life = &earlier.lives[interval.life as usize];
            if idle.is_idle(interval, false) && parts_units(self.symbols, life, interval) {
                return (interval.end, true);
            }
            point = Point { timeline: earlier, link: interval.previous };
        }
        (point.timeline.time_of(point.link), false)
    }
}

fn is_born_there(life: &Life) -> bool {
    life.earlier.is_none() && life.creator != 0
}

/// Whether a wait that seems idle lies between two units. `main` and a test are one unit each, but for
/// the time in which a test lets others run.
fn parts_units(symbols: &Symbols, life: &Life, wait: &Interval) -> bool {
    let facts = symbols.facts(wait.stack);
    life.id != 1 && (!facts.is_test || facts.is() == Some(Is::Idle))
}
