//! Merges the summaries of timelines, mostly on the pool, and delivers each result in order.

use rayon::ScopeFifo;

use super::queue::Queue;
use crate::collector::Collector;
use crate::profile::TraceInfo;

/// So many summaries wait to be merged in one job. Only that job's result is merged in order.
const GROUP: usize = 4;

/// What the merger is given, in the order of the trace.
pub enum Message<S> {
    Summary(S),
    /// The summaries since the last of these two are a result, or are void.
    Deliver,
    Discard,
    /// The intervals of time before this index are complete, in a trace that is so far as told.
    Close(u64, Box<TraceInfo>),
}

/// What the pipeline hands on, in order.
pub enum Delivery<S> {
    /// That of a generation, or of a gap.
    Summary(S),
    /// No more will be added to the intervals of time before this index.
    Closed(u64, Box<TraceInfo>),
}

pub struct Merger<'o, 's, C: Collector> {
    scope: &'o ScopeFifo<'s>,
    collector: &'s C,
    group: Vec<C::Summary>,
    queue: Queue<Message<C::Summary>>,
    /// That of the groups since the last result.
    summary: C::Summary,
    deliver: &'o mut dyn FnMut(Delivery<C::Summary>),
}

impl<'o, 's, C: Collector> Merger<'o, 's, C> {
    pub fn new(
        scope: &'o ScopeFifo<'s>,
        collector: &'s C,
        deliver: &'o mut dyn FnMut(Delivery<C::Summary>),
    ) -> Self {
        Self {
            scope,
            collector,
            group: Vec::new(),
            queue: Queue::default(),
            summary: Default::default(),
            deliver,
        }
    }

    pub fn take(&mut self, message: Message<C::Summary>) {
        match message {
            Message::Summary(summary) => {
                self.group.push(summary);
                if self.group.len() == GROUP {
                    self.merge_group();
                }
            }
            _ => {
                self.merge_group();
                self.queue.push(message);
            }
        }
    }

    /// Takes what is ready, and says whether there was any.
    pub fn advance(&mut self) -> bool {
        let mut any = false;
        while let Some(message) = self.queue.pop() {
            match message {
                Message::Summary(later) => self.collector.merge(&mut self.summary, later),
                Message::Deliver => {
                    (self.deliver)(Delivery::Summary(std::mem::take(&mut self.summary)))
                }
                Message::Close(index, info) => (self.deliver)(Delivery::Closed(index, info)),
                Message::Discard => self.summary = C::Summary::default(),
            }
            any = true;
        }
        any
    }

    /// Whether every result that it has been given is delivered.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty()
    }

    fn merge_group(&mut self) {
        if self.group.len() < 2 {
            return self.group.drain(..).for_each(|only| self.queue.push(Message::Summary(only)));
        }
        let group = std::mem::take(&mut self.group);
        let collector = self.collector;
        self.queue.spawn(self.scope, 0, move || {
            let mut all = C::Summary::default();
            group.into_iter().for_each(|later| collector.merge(&mut all, later));
            Message::Summary(all)
        });
    }
}
