//! Replays a generation's events in an order that is right for each goroutine.
//!
//! There is no global sort. Each thread's events are read until it meets
//! a start or wake whose sequence number is not yet due. It then parks on that goroutine, and
//! runs again when the goroutine has caught up:
//!
//! ```text
//! thread 1 Start(7, seq 1)  Block ─────────╮                ╭─ Start(7, seq 3)
//! thread 2 Unblock(7, seq 2): not due ···  ╰─ Unblock(7, 2) ╯
//! ```
//!
//! What comes out is a stream of [`Step`]s, to an [`Observer`]. No event is stored.

mod assumed;
mod crowd;
mod cut;
mod goroutines;
mod machine;
mod order;
mod prologue;
mod slices;
mod step;
mod thread;

pub use assumed::{Edges, Standings};
pub use order::{Order, Replay};
pub use slices::{Sizing, Slices};
pub use step::{Change, Logged, NOBODY, Observer, Slot, Step};
