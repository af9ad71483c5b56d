//! Puts CPU samples in their timeline.

use foldhash::HashMap;

use super::kind::{Kind, Span};
use super::timeline::{Interval, Life, Link, Timeline};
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
        for (life, queue) in (0..).zip(queues) {
            self.samples
                .extend(queue.into_iter().rev().map(|sample| (u32::MAX, interval(life, sample))));
        }
    }
}
