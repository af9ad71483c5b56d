//! All that a diagnosis says. Nothing here judges.

mod advice;
mod blocked;
mod causes;
mod commands;
mod function;
mod held;
mod leftover;
mod names;
pub mod notes;
mod sentence;
mod victims;

use std::time::Duration;

pub use blocked::{doubt, grown, hang, leak, slow_leak};
pub use causes::{finding, title, title_of_step};
pub use commands::bare_command;
#[cfg(feature = "html")]
pub use commands::pattern;
pub use leftover::leftover;
pub use sentence::Words;

use crate::text::brief;
use sentence::Sentence;

pub fn plain(text: String) -> Words {
    Sentence::new(text).end()
}

pub fn waiting_for(function: &str) -> Words {
    plain(format!("waiting for {}", names::short(function)))
}

pub fn gain(gain: &super::Gain) -> Words {
    let [after, now] = [gain.after, gain.now].map(time);
    plain(format!("At best, {} would take about {after} in place of {now}.", gain.words))
}

fn time(nanos: u64) -> String {
    brief(Duration::from_nanos(nanos))
}

/// A point in the trace.
fn moment(nanos: u64) -> String {
    format!("{:.2}s", nanos as f64 / 1e9)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", (100.0 * share).min(100.0))
}

/// `1 goroutine is`, `2 goroutines are`.
fn goroutines(count: usize, [one, many]: [&str; 2]) -> String {
    if count == 1 { format!("1 goroutine {one}") } else { format!("{count} goroutines {many}") }
}
