//! Follows a wait back to the code that caused it.
//!
//! When A wakes B, the part of B's wait in which A was itself in a sync wait goes to whatever
//! that part of A's wait went to. The rest goes to A's stack at the wake.
//!
//! ```text
//! holder  ──────── holds ────────╮ wakes A
//! A           ═══════ waits ═════╧═╮ wakes B
//! B      ══════════ waits ═════════╧
//! B's blame  A │      holder     │A│
//! ```
//!
//! So each goroutine keeps a [`History`] of whom its sync waits went to, and when.

use super::history::{History, Pooler};
use super::shares::Shares;
use super::wait::Share;
use crate::symbols::{StackId, Symbols};

/// Stacks of one frame that stands for a cause that is no goroutine.
pub struct Causes {
    pub timer: StackId,
    pub kernel: StackId,
    pub scheduler: StackId,
    pub still_waiting: StackId,
}

impl Causes {
    pub fn new(symbols: &Symbols) -> Self {
        let named = |name| symbols.stack_id(&[symbols.named_frame(name)]);
        Self {
            timer: named("[timer or poller]"),
            kernel: named("[syscall]"),
            scheduler: named("[scheduler]"),
            still_waiting: named("[still waiting]"),
        }
    }
}

#[derive(Default)]
pub struct Blamer {
    wait: Shares,
    pub pooler: Pooler,
}

impl Blamer {
    /// Divides a wait that a goroutine with the history `waker` ended from the stack `direct`.
    /// For a sync wait, it also adds to the history of the goroutine that waited.
    pub fn divide(
        &mut self,
        waker: &History,
        direct: StackId,
        (start, end): (u64, u64),
        mut history: Option<&mut History>,
    ) -> &[Share] {
        self.wait.list.clear();
        waker.trace(
            start,
            end,
            direct,
            #[inline(always)]
            |piece| {
                self.wait.add(piece.culprit, piece.nanos);
                history.iter_mut().for_each(|history| history.push(piece));
            },
        );
        if let Some(history) = history.filter(|history| history.is_overgrown()) {
            self.pooler.pool(history, end);
        }
        if start == end {
            self.wait.add(direct, 0);
        }
        &self.wait.list
    }

    /// The shares of the wait that was last divided.
    pub fn shares(&self) -> &[Share] {
        &self.wait.list
    }
}
