//! Work that runs on the pool, with results that are taken in order.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use rayon::ScopeFifo;

/// How long a thread of the pool sleeps before it looks for others' work again. Only its own
/// results wake it.
const NAP: Duration = Duration::from_micros(500);

/// Jobs in flight, each with a weight: about how many bytes it holds until it is taken.
pub struct Queue<R> {
    jobs: VecDeque<(Receiver<thread::Result<R>>, u64)>,
    weight: u64,
}

/// How many of a queue's jobs have a weight, and what that is in all.
#[derive(Clone, Copy, Default)]
pub struct Load {
    jobs: usize,
    weight: u64,
}

impl<R> Default for Queue<R> {
    fn default() -> Self {
        Self { jobs: VecDeque::new(), weight: 0 }
    }
}

impl<R: Send> Queue<R> {
    pub fn spawn<'s>(
        &mut self,
        scope: &ScopeFifo<'s>,
        weight: u64,
        work: impl FnOnce() -> R + Send + 's,
    ) where
        R: 's,
    {
        let (sender, receiver) = mpsc::sync_channel(1);
        let taker = thread::current();
        scope.spawn_fifo(move |_| {
            drop(sender.send(panic::catch_unwind(AssertUnwindSafe(work))));
            taker.unpark();
        });
        self.jobs.push_back((receiver, weight));
        self.weight += weight;
    }

    /// Adds a result that needs no work.
    pub fn push(&mut self, result: R) {
        let (sender, receiver) = mpsc::sync_channel(1);
        drop(sender.send(Ok(result)));
        self.jobs.push_back((receiver, 0));
    }

    /// The oldest job's result, if it is ready. A panic in the job goes on here.
    pub fn pop(&mut self) -> Option<R> {
        let result = self.jobs.front()?.0.try_recv().ok()?;
        self.weight -= self.jobs.pop_front().map_or(0, |(_, weight)| weight);
        Some(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }

    pub fn load(&self) -> Load {
        Load {
            jobs: self.jobs.iter().filter(|&&(_, weight)| weight > 0).count(),
            weight: self.weight,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether it is under `budget`, and has no more than it takes to keep the pool busy.
    pub fn has_room(&self, budget: u64) -> bool {
        self.has_room_beside(Load::default(), budget)
    }

    /// The same, with the jobs of another queue that share the pool and the budget.
    pub fn has_room_beside(&self, other: Load, budget: u64) -> bool {
        let own = self.load();
        let jobs = own.jobs + other.jobs;
        let threads = rayon::current_num_threads();
        // A second job may weigh more, or a few heavy ones would run one by one.
        let budget = if jobs == 1 && threads > 1 { budget.saturating_mul(2) } else { budget };
        let is_light = own.weight.saturating_add(other.weight) < budget;
        self.is_empty() || (is_light && jobs <= threads * 3 / 2 && self.jobs.len() <= 4 * threads)
    }
}

/// Waits a little for a result. A thread of the pool works meanwhile: it may be the only one.
pub fn help() {
    match rayon::yield_now() {
        Some(rayon::Yield::Executed) => {}
        Some(rayon::Yield::Idle) => thread::park_timeout(NAP),
        // A caller's own use of `park` can swallow a wake.
        None => thread::park_timeout(20 * NAP),
    }
}
