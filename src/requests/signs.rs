//! The events of a timeline that bear on requests, picked out before the join.

use std::sync::Arc;

use crate::generation::Linker;
use crate::servers::Serving;
use crate::symbols::{Memo, StackId};
use crate::waits::{Kind, Link, Marked, Target, Timeline};
use crate::wire::event::Annotation;

/// Something that a goroutine did, once `after` of the timeline's intervals had closed.
pub struct Sign {
    pub time: u64,
    pub life: u32,
    pub after: u32,
    pub what: Signed,
}

pub enum Signed {
    /// It created this life, from this point and stack.
    Creates(u32, Link, StackId),
    /// Only tasks with no parent count. `Link` is how far the goroutine had come.
    BeginsTask(u64, Arc<str>),
    EndsTask(u64, Link),
}

/// Few enough that they can be read in order on one thread.
#[derive(Default)]
pub struct Signs {
    pub(super) signs: Vec<Sign>,
    /// The intervals to look at: each life's first, and those with a server's stack.
    pub(super) intervals: Vec<u32>,
    /// By life, its last interval.
    pub(super) lasts: Vec<Link>,
    /// How many intervals there were, before the join added any.
    pub(super) count: usize,
    /// The stacks of the whole generation.
    pub stacks: Arc<[StackId]>,
}

impl Signs {
    pub fn gather(timeline: &Timeline, linker: &Linker<'_>, stacks: Arc<[StackId]>) -> Self {
        let mut is_serving =
            vec![false; stacks.iter().map(|stack| stack.0 as usize + 1).max().unwrap_or(0)];
        stacks.iter().for_each(|&stack| {
            is_serving[stack.0 as usize] = linker.symbols.facts(stack).serving != Serving::No
        });
        let is_serving = |stack: StackId| is_serving.get(stack.0 as usize) == Some(&true);
        let mut lasts = vec![Link::NOBODY; timeline.lives.len()];
        // With no branch: which intervals count is hard to predict.
        let (mut intervals, mut count) = (vec![0; timeline.intervals.len() + 1], 0);
        for (index, interval) in (0..).zip(&timeline.intervals) {
            let has_stack = (interval.kind != Kind::Sched)
                & (is_serving(interval.stack) | is_serving(interval.waker_stack));
            let is_preempted = (interval.kind == Kind::Sched)
                & (interval.waker == interval.previous)
                & is_serving(interval.stack);
            intervals[count] = index;
            count += usize::from(
                has_stack | is_preempted | matches!(interval.previous.target(), Target::Start(_)),
            );
            lasts[interval.life as usize] = Link::interval(index);
        }
        intervals.truncate(count);
        intervals.shrink_to_fit();

        let mut names: Memo<Arc<str>> = Memo::default();
        let signs = timeline.marks.iter().filter_map(|mark| {
            let (life, what) = match mark.what {
                Marked::CreatedBy { creator, point, stack } => {
                    (creator, Signed::Creates(mark.life, point, stack))
                }
                Marked::Annotation(Annotation::TaskBegin { task, parent: 0, name }) => (
                    mark.life,
                    Signed::BeginsTask(task, names.get(name, || linker.tables.string(name).into())),
                ),
                // An annotation ends an interval of running.
                Marked::Annotation(Annotation::TaskEnd { task }) => {
                    (mark.life, Signed::EndsTask(task, Link::interval(mark.after - 1)))
                }
                Marked::Annotation(_) => return None,
            };
            Some(Sign { time: mark.time, life, after: mark.after, what })
        });
        Self { signs: signs.collect(), intervals, lasts, count: timeline.intervals.len(), stacks }
    }
}
