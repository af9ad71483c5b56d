//! Adds waits up by stack: first in each generation, on rayon, and then for the whole trace.

mod histogram;
mod shards;
mod stat;
mod tally;
mod totals;

pub use shards::Shards;
pub use stat::Stat;
pub use tally::Tally;
pub use totals::{Key, Sums, Totals};
