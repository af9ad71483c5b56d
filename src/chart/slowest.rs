//! Keeps the slowest units of each name of work, with their critical paths as bars to draw.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::blame::{PathKey, PathWalker, Piece};
use crate::collector::{Part, Setup};
use crate::measure::Named;
use crate::options::Clip;
use crate::symbols::{ReasonId, StackId, Symbols};
use crate::waits::Link;

/// So many of each name are kept, and so many in all.
const OF_A_NAME: usize = 3;
const IN_ALL: usize = 150;
/// Bars that are shorter than this part of their unit are joined.
const FINEST: u64 = 1000;
/// So are a goroutine's own runs and syscalls that are shorter than this part.
const BRIEF: u64 = 100;
/// One wait is followed through no more intervals than this.
const MOST_HOP_STEPS: u32 = 1 << 16;

/// A unit that has yet to be walked.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub named: Named,
    pub goroutine: u64,
    /// How far its goroutine had come at its end.
    pub last: Link,
    pub span: (u64, u64),
    pub is_whole: bool,
    /// The wait for work that ends it, if one does.
    pub next_wait: StackId,
}

/// One of the slowest units of its name.
pub struct Slow {
    pub named: Named,
    pub goroutine: u64,
    pub span: (u64, u64),
    pub is_whole: bool,
    pub next_wait: StackId,
    pub path: Vec<Stretch>,
}

/// Each list has every name's slowest, then each one's second, and so on.
#[derive(Default)]
pub struct SlowUnits {
    pub requests: Vec<Slow>,
    pub turns: Vec<Slow>,
    pub lives: Vec<Slow>,
}

impl SlowUnits {
    pub fn merge(&mut self, Self { requests, turns, lives }: Self) {
        for (ours, later) in
            [(&mut self.requests, requests), (&mut self.turns, turns), (&mut self.lives, lives)]
        {
            ours.extend(later);
            keep_slowest(ours, |slow| (slow.named, slow.span, slow.goroutine));
        }
    }
}

/// Some pieces of a critical path in a row, under the longest one's name.
pub struct Stretch {
    /// The last goroutine on the chain that runs the program's code.
    pub goroutine: u64,
    pub span: (u64, u64),
    pub key: PathKey,
    /// How many other stretches it has taken in for being too short to see.
    pub folded: u32,
}

/// The candidates of one timeline, by name and the slowest first.
#[derive(Default)]
pub struct Slowest(HashMap<Named, Vec<Candidate>>);

impl Slowest {
    #[inline(always)]
    pub fn offer(&mut self, unit: Candidate) {
        let kept = self.0.entry(unit.named).or_default();
        let length = |unit: &Candidate| unit.span.1 - unit.span.0;
        if kept.get(OF_A_NAME - 1).is_none_or(|last| length(last) < length(&unit)) {
            kept.truncate(OF_A_NAME - 1);
            kept.insert(kept.partition_point(|other| length(other) >= length(&unit)), unit);
        }
    }

    pub fn walk(self, part: &Part, setup: &Setup<'_>) -> Vec<Slow> {
        let in_window = |unit: Candidate| {
            let span = Clip::apply(&setup.options.clip.active(), unit.span.0, unit.span.1)?;
            (span.0 < span.1).then_some(Candidate {
                span,
                is_whole: unit.is_whole && span == unit.span,
                ..unit
            })
        };
        let mut units: Vec<_> = self.0.into_values().flatten().filter_map(in_window).collect();
        keep_slowest(&mut units, |unit| (unit.named, unit.span, unit.goroutine));
        let mut walker = PathWalker::new(&part.past, setup.symbols);
        walker.most_hop_steps = MOST_HOP_STEPS;
        let walk = |Candidate { named, goroutine, last, span, is_whole, next_wait }| {
            let mut bars = Bars {
                symbols: setup.symbols,
                goroutine,
                length: span.1 - span.0,
                all: Vec::new(),
            };
            walker.walk(&part.timeline, last, span, |piece| bars.add(&piece));
            bars.fold_last();
            let path = bars.all.into_iter().rev().map(|bar| bar.stretch).collect();
            Slow { named, goroutine, span, is_whole, next_wait, path }
        };
        units.into_iter().map(walk).collect()
    }
}

/// Leaves each name's slowest, then each one's second, and so on. `describe` gives a unit's name, span and goroutine.
fn keep_slowest<T>(units: &mut Vec<T>, describe: impl Fn(&T) -> (Named, (u64, u64), u64)) {
    units.sort_by_key(|unit| {
        let (_, (start, end), goroutine) = describe(unit);
        (Reverse(end - start), start, goroutine)
    });
    let mut counts = HashMap::<_, usize>::default();
    let placed = units.drain(..).map(|unit| {
        let count = counts.entry(describe(&unit).0).or_default();
        *count += 1;
        (*count, unit)
    });
    let mut placed: Vec<_> = placed.filter(|&(place, _)| place <= OF_A_NAME).collect();
    placed.sort_by_key(|&(place, _)| place);
    units.extend(placed.into_iter().take(IN_ALL).map(|(_, unit)| unit));
}

/// Makes one unit's pieces into bars. Both come the last first.
struct Bars<'b> {
    symbols: &'b Symbols,
    goroutine: u64,
    length: u64,
    all: Vec<Bar>,
}

struct Bar {
    stretch: Stretch,
    sort: Sort,
    /// The length of the piece that names it.
    longest: u64,
}

/// Pieces of one sort in a row are one bar.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    /// A library's goroutines do a call for the code at this stack.
    Call(StackId),
    /// A goroutine is busy between two waits.
    Brief,
    Exact(StackId, ReasonId),
}

impl Bars<'_> {
    fn add(&mut self, piece: &Piece) {
        let nanos = piece.end - piece.start;
        let (goroutine, sort) = self.sort(piece, nanos);
        let key = PathKey::of(piece, true);
        match self
            .all
            .last_mut()
            .filter(|bar| (bar.stretch.goroutine, bar.sort) == (goroutine, sort))
        {
            Some(bar) => {
                bar.stretch.span.0 = piece.start;
                if nanos > bar.longest {
                    bar.longest = nanos;
                    bar.stretch.key = key;
                }
            }
            None => {
                self.fold_last();
                let stretch = Stretch { goroutine, span: (piece.start, piece.end), key, folded: 0 };
                self.all.push(Bar { stretch, sort, longest: nanos });
            }
        }
    }

    /// With the goroutine on whose lane it goes.
    fn sort(&self, piece: &Piece, nanos: u64) -> (u64, Sort) {
        let cause = piece.cause;
        let is_hop = cause.victim != StackId::NONE;
        let is_the_machine =
            matches!(cause.reason, ReasonId::GC | ReasonId::PAUSE | ReasonId::FROZEN);
        let is_brief = nanos < self.length / BRIEF;
        let (goroutine, caller) = match () {
            _ if !is_hop || self.symbols.facts(cause.stack).has_program => (piece.goroutine, None),
            _ if cause.via != StackId::NONE => (piece.via_goroutine, Some(cause.via)),
            _ if self.symbols.facts(piece.hold.release).has_program => {
                (piece.hold.holder, Some(piece.hold.release))
            }
            _ => (self.goroutine, Some(cause.victim)),
        };
        let sort = match caller {
            Some(caller) if is_brief || !is_the_machine => Sort::Call(caller),
            None if is_brief && !cause.kind.is_block() => Sort::Brief,
            _ => Sort::Exact(cause.stack, cause.reason),
        };
        (goroutine, sort)
    }

    /// Joins the last bar, which is complete, to the one before if both are too short to see.
    fn fold_last(&mut self) {
        let finest = self.length / FINEST;
        let length = |bar: &Bar| bar.stretch.span.1 - bar.stretch.span.0;
        let [.., later, last] = &mut self.all[..] else { return };
        if length(later).max(length(last)) < finest {
            let span = (last.stretch.span.0, later.stretch.span.1);
            let folded = later.stretch.folded + last.stretch.folded + 1;
            if last.longest > later.longest {
                std::mem::swap(later, last);
            }
            later.stretch.span = span;
            later.stretch.folded = folded;
            self.all.pop();
        }
    }
}
