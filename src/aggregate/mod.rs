//! Makes results of joined timelines, on rayon. Each kind of result is one
//! [`Collector`](crate::collector::Collector).
//!
//! A sum passes through these tables, each wider and slower than the one before:
//!
//! | Table | Holds the sums of | By |
//! |---|---|---|
//! | `stack_sums`, `wall_sums` | one replay | the stack's index in its generation |
//! | `table` | one timeline | a few small IDs |
//! | `sums` | some timelines, as they are merged | the full key |
//! | `held` | goroutines that a later event may relabel | owner and key |
//! | `totals` | the whole trace | the full key |

mod by_interval;
mod by_request;
mod by_stack;
mod counter;
mod held;
mod key;
mod latency;
mod stack_sums;
mod sums;
mod table;
mod totals;
mod wakings;
mod wall_sums;

pub use by_interval::{ByInterval, Intervals};
pub use by_request::{Judgement, RequestFilter};
pub use by_stack::ByStack;
pub use counter::{Counter, Fate};
pub use held::{Held, Update, add};
pub use key::{Key, Sum, keys};
pub use latency::path_site;
pub use stack_sums::StackSums;
pub use table::{Addend, Brief, Table};
pub use totals::Totals;
pub use wakings::Wakings;
pub use wall_sums::WallSums;
