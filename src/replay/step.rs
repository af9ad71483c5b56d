//! What a replay says, in the same terms for both trace formats.

use std::convert::Infallible;

use crate::generation::Linker;
use crate::symbols::{NameId, StackId};
use crate::wire::event::{Annotation, State};

/// A small number that stands for a goroutine while it lives, within one replay.
pub type Slot = u32;

/// The slot of no goroutine: the scheduler, a timer or the poller.
pub const NOBODY: Slot = 0;

/// Something that happens to one goroutine.
#[derive(Clone, Copy, Debug)]
pub struct Step<Stack = StackId, Name = NameId> {
    /// Nanoseconds since the trace began.
    pub time: u64,
    pub slot: Slot,
    pub change: Change<Stack, Name>,
}

/// A step whose stacks and names are indexes into its generation's tables.
pub type RawStep = Step<u32, u32>;

#[derive(Clone, Copy, Debug)]
pub enum Change<Stack = StackId, Name = NameId> {
    /// The goroutine has been in this state since before the replay began.
    Found {
        id: u64,
        state: State,
        stack: Stack,
    },
    /// `start` is where it will begin, and `stack` is its creator's.
    Created {
        id: u64,
        state: State,
        start: Stack,
        by: Slot,
        stack: Stack,
    },
    /// From a tally, not a replay: the goroutine's life so far is accounted for.
    Adopted {
        id: u64,
        ran: bool,
    },
    /// From a tally too: a piece of its history for blame, which ends at the step's time.
    Blamed {
        start: u64,
        nanos: u64,
        culprit: StackId,
    },
    /// This stack's root is the goroutine's entry function.
    Entry {
        stack: Stack,
    },
    Run,
    /// It yields, blocks or enters a syscall.
    Stop {
        state: State,
        reason: Name,
        stack: Stack,
    },
    /// It becomes runnable. `stack` is the waker's.
    Wake {
        by: Slot,
        stack: Stack,
    },
    Exit,
    Annotate(Annotation<Name>),
}

pub trait Observer {
    /// What it keeps for each goroutine. The replay stores that beside its own state.
    type Track: Copy + Default + Send;

    /// `track` and `id` are those of the goroutine in `step.slot`.
    fn observe(&mut self, track: &mut Self::Track, id: u64, step: RawStep);

    /// The replay has ended with this goroutine alive.
    fn leave_off(&mut self, _: &mut Self::Track, _: Slot, _id: u64) {}

    /// Asks the replay to pause at the end of a batch.
    fn is_full(&self) -> bool {
        false
    }
}

/// Looks on and does nothing, for a replay that only checks a generation.
impl Observer for () {
    type Track = ();

    fn observe(&mut self, (): &mut (), _: u64, _: RawStep) {}
}

impl RawStep {
    #[inline(always)]
    pub fn link(self, linker: &Linker<'_>) -> Step {
        use Change::*;
        let change = match self.change {
            Found { id, state, stack } => Found { id, state, stack: linker.stack(stack) },
            Created { id, state, start, by, stack } => {
                Created { id, state, start: linker.stack(start), by, stack: linker.stack(stack) }
            }
            Adopted { id, ran } => Adopted { id, ran },
            Blamed { start, nanos, culprit } => Blamed { start, nanos, culprit },
            Entry { stack } => Entry { stack: linker.stack(stack) },
            Run => Run,
            Stop { state, reason, stack } => {
                Stop { state, reason: linker.name(reason), stack: linker.stack(stack) }
            }
            Wake { by, stack } => Wake { by, stack: linker.stack(stack) },
            Exit => Exit,
            Annotate(annotation) => {
                let Ok(annotation) =
                    annotation.rename(|name| Ok::<_, Infallible>(linker.name(name)));
                Annotate(annotation)
            }
        };
        Step { time: self.time, slot: self.slot, change }
    }
}
