//! Works on items in parallel and takes the results in order, within a budget.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// How long to sleep, with nothing to help with, before looking for work again.
const NAP: Duration = Duration::from_micros(100);

/// `next` gives items, and `take` gets what `work` makes of each. Both run
/// on this thread, so neither need be `Send`. No item is fetched while those in flight weigh
/// `budget` or more.
pub fn ordered<T: Send, R: Send, E>(
    budget: u64,
    mut next: impl FnMut() -> Result<Option<T>, E>,
    weigh: impl Fn(&T) -> u64,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let most = 2 * rayon::current_num_threads() + 1;
    let work = &work;
    rayon::in_place_scope_fifo(|scope| {
        let mut flight: VecDeque<(Receiver<R>, u64)> = VecDeque::new();
        let (mut weight, mut more) = (0, true);
        loop {
            let has_room = more && (flight.is_empty() || (weight < budget && flight.len() < most));
            let result = match flight.front() {
                Some((receiver, _)) if has_room => receiver.try_recv().ok(),
                Some((receiver, _)) => wait(receiver),
                None => None,
            };
            if let Some(result) = result {
                weight -= flight.pop_front().map_or(0, |(_, weight)| weight);
                take(result)?;
            } else if !has_room {
                // All is done, or a worker has panicked and the scope will pass that on.
                return Ok(());
            } else if let Some(item) = next()? {
                let item_weight = weigh(&item);
                let (sender, receiver) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| drop(sender.send(work(item))));
                flight.push_back((receiver, item_weight));
                weight += item_weight;
            } else {
                more = false;
            }
        }
    })
}

/// A thread of the pool must not just sleep: it may be the only one to run the work.
fn wait<R>(receiver: &Receiver<R>) -> Option<R> {
    let mut nap = Duration::ZERO;
    loop {
        match receiver.recv_timeout(nap) {
            Err(RecvTimeoutError::Timeout) => {}
            result => return result.ok(),
        }
        nap = match rayon::yield_now() {
            Some(rayon::Yield::Executed) => Duration::ZERO,
            Some(rayon::Yield::Idle) => NAP,
            None => return receiver.recv().ok(),
        };
    }
}
