//! Adds waits up by stack: first in each generation, on rayon, and then for the whole trace.

mod blame_tally;
mod histogram;
mod shards;
mod stack_sums;
mod stat;
mod tally;
mod totals;
mod track;

pub use blame_tally::BlameTally;
pub use shards::Shards;
pub use stat::Stat;
pub use tally::{StackTally, Tally};
pub use totals::{Key, Sums, Totals};
