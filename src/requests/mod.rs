//! Finds the requests in a trace that has no annotations, and the waits for work between them.
//!
//! A server's goroutine shows by its stacks where one request ends and the next begins. [`Finder`]
//! reads that from each joined timeline, in order. A goroutine is in the request that it serves,
//! or that its creator was in, until that request ends.

mod covers;
mod events;
mod finder;
mod found;
mod idle;
mod names;
mod task_names;

pub use events::{Stacks, WorkEvents};
pub use finder::Finder;
pub use found::{Found, Request, RequestId};
pub use idle::{DEEPEST_LOOP, IdleTest, Loops};
