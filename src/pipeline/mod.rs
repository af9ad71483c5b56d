//! Moves one trace through the stages. Those on the pool are in capitals:
//!
//! ```text
//! frame ─▶ PREPARE ─▶ REPLAY each slice ─▶ join ─▶ COLLECT each timeline ─▶ MERGE a few ─▶ deliver
//! ```
//!
//! The caller's thread does the others, each in the order of the trace. It never waits for one
//! stage while another can move.

mod budget;
mod coverage;
mod merger;
mod outlet;
mod queue;
mod reader;
mod run;
mod sink;
mod slice;

pub use budget::budget;
pub use coverage::Coverage;
pub use merger::Delivery;
pub use queue::{Queue, help};
pub use reader::Reader;
pub use run::run;
pub use slice::Prepared;
