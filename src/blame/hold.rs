//! Finds, on a chain of wakers, the goroutine that had what the others wanted.

use crate::go_names::Gate;
use crate::symbols::{StackId, Symbols};
use crate::waits::{Interval, Timeline};

/// The contest that best explains a chain so far. With no gate, each goroutine on the chain only
/// did the first one's own work.
#[derive(Clone, Copy, Default)]
pub struct Hold {
    pub gate: Gate,
    /// Where the first goroutine waited at such a gate.
    pub wait: StackId,
    /// Where the last one let a waiter through, and that goroutine's ID.
    pub release: StackId,
    pub holder: u64,
}

impl Hold {
    /// Takes in the next block on a chain that explains the time from `origin` on.
    #[inline(always)]
    pub fn then(
        self,
        symbols: &Symbols,
        timeline: &Timeline,
        block: &Interval,
        origin: u64,
    ) -> Self {
        let Some(waker) = timeline.life_of(block.waker) else { return self };
        let release = symbols.facts(block.waker_stack);
        let gate = match symbols.facts(block.stack).gate {
            gate @ (Gate::None | Gate::Signal) => gate.max(release.opens),
            gate => gate,
        };
        let is_child = waker.creator == timeline.lives[block.life as usize].id as u32;
        let counts = match gate {
            Gate::None => false,
            Gate::Lock | Gate::Send => true,
            // A child has dialled a new connection.
            Gate::Pool => !is_child,
            Gate::Signal | Gate::Group => {
                release.has_program
                    && !is_child
                    && (waker.earlier.is_some() || waker.since <= origin)
            }
        };
        if !counts || gate < self.gate {
            return self;
        }
        let wait = if gate > self.gate { block.stack } else { self.wait };
        Self { gate, wait, release: block.waker_stack, holder: waker.id }
    }
}
