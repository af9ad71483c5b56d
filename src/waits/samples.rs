//! Puts CPU samples in their timeline.

use foldhash::HashMap;

use super::kind::{Kind, Span};
use super::timeline::{Interval, Life, Link, Target, Timeline};
use crate::generation::Sample;
use crate::go_names::Role;
use crate::symbols::{NameId, ReasonId, StackId};
use crate::wire::event::State;

impl Timeline {
    /// Takes the samples of its time, in order. One in an interval of running gives that its stack.
    pub fn add_samples(&mut self, samples: &[Sample]) {
        if samples.is_empty() {
            return;
        }
        let lives: HashMap<_, _> = self.lives.iter().map(|life| life.id).zip(0..).collect();
        let nobody =
            self.add_life(Life { entry: NameId::UNKNOWN, role: Role::Program, ..Life::new(0, 0) });
        // By life, the latest first.
        let mut queues = vec![Vec::new(); self.lives.len()];
        for sample in samples.iter().rev() {
            queues[lives.get(&sample.goroutine).map_or(nobody, |&life| life) as usize].push(sample);
        }
        let interval = |life, sample: &Sample| Interval {
            end: sample.time,
            life,
            previous: Link::NOBODY,
            kind: Kind::Sample,
            span: Span::Inside,
            reason: ReasonId::of(State::Running),
            stack: sample.stack,
            waker: Link::NOBODY,
            waker_stack: StackId::NONE,
        };
        for (index, holder) in (0..).zip(&mut self.intervals) {
            while let Some(sample) =
                queues[holder.life as usize].pop_if(|sample| sample.time <= holder.end)
            {
                self.samples.push((index, interval(holder.life, sample)));
                if holder.kind == Kind::Running {
                    holder.stack = sample.stack;
                }
            }
        }
        self.lend_samples();
        for (life, queue) in (0..).zip(queues) {
            self.samples
                .extend(queue.into_iter().rev().map(|sample| (u32::MAX, interval(life, sample))));
        }
    }

    /// Most runs are too short to be sampled. Each of those gets, as its `waker_stack`, a sample
    /// from the runs that went between the same two stacks.
    fn lend_samples(&mut self) {
        let before = |link: Link| match link.target() {
            Target::Interval(index) => Some((index, &self.intervals[index])),
            _ => None,
        };
        let runs = self.intervals.iter().filter_map(|next| {
            let (index, run) =
                before(next.previous).filter(|(_, run)| run.kind == Kind::Running)?;
            Some((index, (before(run.previous)?.1.stack, next.stack), run.stack))
        });
        let mut lenders: HashMap<_, Vec<StackId>> = HashMap::default();
        for (_, stacks, sample) in runs.clone().filter(|&(.., sample)| sample != StackId::NONE) {
            lenders.entry(stacks).or_default().push(sample);
        }
        let loans = runs.filter_map(|(index, stacks, _)| Some((index, lenders.get(&stacks)?)));
        for (turn, (index, samples)) in loans.collect::<Vec<_>>().into_iter().enumerate() {
            self.intervals[index].waker_stack = samples[turn % samples.len()];
        }
    }
}
