//! Finds the requests in a trace that has no annotations, and the waits for work between them.
//!
//! A server's goroutine shows by its stacks where one request ends and the next begins. A goroutine
//! is in the request that it serves, or that its creator was in, until that request ends.
//!
//! One state machine, the `Tracker`, reads each timeline's signs, and it runs twice. On a worker,
//! [`Local`] takes all that depends on no earlier timeline, which is nearly every request. The
//! [`Finder`] then takes the signs that were left over, in the order of the trace.

mod covers;
mod finder;
mod found;
mod idle;
mod local;
mod names;
mod open;
mod signs;
mod stacks;
mod task_names;
mod tracker;

pub use finder::Finder;
pub use found::{Found, Request, RequestId};
pub use idle::{DEEPEST_LOOP, IdleTest, Loops};
pub use local::Local;
pub use names::Namer;
pub use stacks::Stacks;
