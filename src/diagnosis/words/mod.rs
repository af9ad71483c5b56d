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
mod victims;

use std::time::Duration;

pub use blocked::{doubt, grown, hang, leak, slow_leak};
pub use causes::{finding, title};
pub use commands::bare_command;
#[cfg(feature = "html")]
pub use commands::pattern;
pub use leftover::leftover;

use crate::text::brief;

const SENTENCE_CHARS: usize = 200;

/// A sentence, whose asides are left out from the last one back until it fits.
#[derive(Default)]
struct Sentence(Vec<(String, bool)>);

impl Sentence {
    fn new(words: impl Into<String>) -> Self {
        Self::default().say(words)
    }

    fn say(mut self, words: impl Into<String>) -> Self {
        self.0.push((words.into(), false));
        self
    }

    fn aside(mut self, words: impl Into<Option<String>>) -> Self {
        self.0.extend(words.into().map(|words| (words, true)));
        self
    }

    fn end(mut self) -> String {
        while self.0.iter().map(|(words, _)| words.chars().count()).sum::<usize>() > SENTENCE_CHARS
            && let Some(aside) = self.0.iter().rposition(|&(_, is_aside)| is_aside)
        {
            self.0.remove(aside);
        }
        fit(&self.0.into_iter().map(|(words, _)| words).collect::<String>(), SENTENCE_CHARS)
    }
}

fn fit(text: &str, chars: usize) -> String {
    match text.chars().count() > chars {
        true => text.chars().take(chars - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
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
