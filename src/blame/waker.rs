//! Tells a waker from a bystander.

use crate::symbols::{ReasonId, StackId, Symbols};
use crate::waits::{Interval, Kind, Link};

/// Whether a goroutine ended this block on purpose, and not as the one to run a timer or to poll.
#[inline(always)]
pub fn woken_by(symbols: &Symbols, interval: &Interval) -> bool {
    if !interval.kind.is_block()
        || interval.waker == Link::NOBODY
        || interval.reason == ReasonId::SLEEP
    {
        return false;
    }
    let waker = symbols.facts(interval.waker_stack);
    match interval.kind {
        // Whoever restarts the world polls the network too.
        Kind::Net => waker.interrupts_io,
        _ => {
            !waker.runs_timers
                && (interval.waker_stack != StackId::NONE || interval.reason == ReasonId::COROUTINE)
        }
    }
}
