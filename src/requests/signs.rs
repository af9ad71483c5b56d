//! The events of a timeline that bear on requests, picked out before the join.

use std::sync::Arc;

use crate::generation::Linker;
use crate::servers::{self, Serving};
use crate::symbols::{Memo, NameId, StackId};
use crate::waits::{Kind, Life, Link, Marked, Timeline};
use crate::wire::event::Annotation;

/// Something that a goroutine did, once `after` of the timeline's intervals had closed.
#[derive(Clone, Copy)]
pub struct Sign {
    pub time: u64,
    pub life: u32,
    pub after: u32,
    pub what: Signed,
}

#[derive(Clone, Copy)]
pub enum Signed {
    /// It created this life, from this point and stack.
    Creates(u32, Link, StackId),
    /// A task with no parent, and the index of its name.
    BeginsTask(u64, u32),
    /// A task, and how far the goroutine had come.
    EndsTask(u64, Link),
}

/// Few enough that they can be read in order on one thread.
#[derive(Default)]
pub struct Signs {
    pub(super) signs: Vec<Sign>,
    pub(super) names: Vec<Arc<str>>,
    /// The intervals to look at: those with a server's stack, and each server's first.
    pub(super) intervals: Vec<u32>,
    /// The lives that may serve, or that have a past or a future, each with its last interval.
    pub(super) lasts: Vec<(u32, Link)>,
    /// How many intervals there were, before the join added any.
    pub(super) count: usize,
    /// The stacks of the whole generation.
    pub stacks: Arc<[StackId]>,
}

impl Signs {
    pub fn gather(timeline: &Timeline, linker: &Linker<'_>, stacks: Arc<[StackId]>) -> Self {
        let symbols = linker.symbols;
        let mut is_serving =
            vec![false; stacks.iter().map(|stack| stack.0 as usize + 1).max().unwrap_or(0)];
        stacks.iter().for_each(|&stack| {
            is_serving[stack.0 as usize] = symbols.facts(stack).serving != Serving::No
        });
        let is_serving = |stack: StackId| is_serving.get(stack.0 as usize) == Some(&true);
        let mut serves = Memo::default();
        let mut may_serve = |life: &Life| {
            let serves = serves.get(life.entry.0, || {
                servers::serving(&[], Some(&symbols.name(life.entry))) != Serving::No
            });
            serves || life.entry == NameId::NONE || life.id == 1
        };
        let may_serve: Vec<_> = timeline.lives.iter().map(&mut may_serve).collect();
        let mut intervals = Vec::with_capacity(timeline.intervals.len() / 4);
        for (first, chunk) in (0..).step_by(64).zip(timeline.intervals.chunks(64)) {
            // With no branch: which intervals count is hard to predict.
            let mut bits = 0u64;
            for (offset, interval) in (0..).zip(chunk) {
                let (is_sched, is_first) =
                    (interval.kind == Kind::Sched, interval.previous == Link::start(interval.life));
                let counts = (is_serving(interval.stack)
                    & (!is_sched | (interval.waker == interval.previous)))
                    | (is_serving(interval.waker_stack) & !is_sched)
                    | (is_first & may_serve[interval.life as usize]);
                bits |= u64::from(counts) << offset;
            }
            while bits != 0 {
                intervals.push(first + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }

        // Until the join, only a goroutine that was found has no time of birth.
        let has_edge = |life: &Life| life.since == 0 || life.open_since.is_some();
        let lives = (0..)
            .zip(&timeline.lives)
            .filter(|&(index, life)| may_serve[index as usize] || has_edge(life));
        let lasts = lives
            .map(|(index, life)| {
                (index, if life.last == Link::start(index) { Link::NOBODY } else { life.last })
            })
            .collect();

        let (mut names, mut indexes) = (Vec::new(), Memo::default());
        let mut index = |name| {
            indexes.get(name, || {
                names.push(linker.tables.string(name).into());
                names.len() as u32 - 1
            })
        };
        let signs = timeline.marks.iter().filter_map(|mark| {
            let (life, what) = match mark.what {
                Marked::CreatedBy { creator, point, stack } => {
                    (creator, Signed::Creates(mark.life, point, stack))
                }
                Marked::Annotation(Annotation::TaskBegin { task, parent: 0, name }) => {
                    (mark.life, Signed::BeginsTask(task, index(name)))
                }
                // An annotation ends an interval of running.
                Marked::Annotation(Annotation::TaskEnd { task }) => {
                    (mark.life, Signed::EndsTask(task, Link::interval(mark.after - 1)))
                }
                Marked::Annotation(_) => return None,
            };
            Some(Sign { time: mark.time, life, after: mark.after, what })
        });
        let mut all = Vec::with_capacity(timeline.marks.len());
        all.extend(signs);
        Self { signs: all, names, intervals, lasts, count: timeline.intervals.len(), stacks }
    }
}
