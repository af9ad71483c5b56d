//! Adds waits up by stack: first in each generation, on rayon, and then for the whole trace.

mod histogram;
mod stat;
mod tally;
mod totals;

pub use stat::Stat;
pub use tally::{Summary, Tally};
pub use totals::{Key, Sums, Totals};
