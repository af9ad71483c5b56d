//! Follows a wait back to the code that caused it.
//!
//! When A wakes B, the part of B's wait in which A was itself in a sync wait goes to whatever
//! that part of A's wait goes to. The rest goes to A's stack at the wake.
//!
//! ```text
//! holder  ──────── holds ────────╮ wakes A
//! A           ═══════ waits ═════╧═╮ wakes B
//! B      ══════════ waits ═════════╧
//! B's blame  A │      holder     │A│
//! ```
//!
//! Nothing is copied from waker to waiter. Each wait is walked back through the [`Past`].
//! A request's critical path is such a walk too, by the rules of [`PathWalker`].

mod culprit;
mod hold;
mod load;
mod past;
mod path;
mod paths;
mod pauses;
mod sample;
mod shares;
mod thin;
mod waker;

pub use culprit::Blamer;
pub use load::runtime_work;
pub use past::{Past, Point};
pub use path::{Mark, PathEnd, PathWalker, Piece};
pub use paths::{PathKey, Paths, Unit};
pub use pauses::Pauses;
pub use shares::{Share, Shares};
