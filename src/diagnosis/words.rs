//! The parts of a finding's sentence.

use std::time::Duration;

use crate::go_names;
use crate::text::{Printable, brief};

const SENTENCE_CHARS: usize = 200;
const NAME_CHARS: usize = 56;

/// A sentence, whose asides are left out from the last one back until it fits.
#[derive(Default)]
pub struct Sentence(Vec<(String, bool)>);

impl Sentence {
    pub fn say(mut self, words: impl Into<String>) -> Self {
        self.0.push((words.into(), false));
        self
    }

    pub fn aside(mut self, words: impl Into<Option<String>>) -> Self {
        self.0.extend(words.into().map(|words| (words, true)));
        self
    }

    pub fn end(mut self) -> String {
        while self.0.iter().map(|(words, _)| words.chars().count()).sum::<usize>() > SENTENCE_CHARS
            && let Some(aside) = self.0.iter().rposition(|&(_, is_aside)| is_aside)
        {
            self.0.remove(aside);
        }
        fit(&self.0.into_iter().map(|(words, _)| words).collect::<String>(), SENTENCE_CHARS)
    }
}

/// A function without its import path, or without its package if that is `main`.
pub fn short(function: &str) -> String {
    let function = match function {
        "[no stack]" | "[unknown]" => "a goroutine with no stack",
        "main.main" => function,
        _ => go_names::without_path(function),
    };
    let bare = function.strip_prefix("main.").filter(|&bare| bare != "main");
    label(bare.unwrap_or(function))
}

/// A request's name, which is a function's or a task's.
pub fn request(name: &str) -> String {
    if go_names::is_function(name) { short(name) } else { label(name) }
}

/// Any name from a trace, made safe to print and short enough for a sentence.
pub fn label(name: &str) -> String {
    fit(&Printable(name).to_string(), NAME_CHARS)
}

fn fit(text: &str, chars: usize) -> String {
    match text.chars().count() > chars {
        true => text.chars().take(chars - 1).chain(['…']).collect(),
        false => text.to_owned(),
    }
}

/// A regular expression that matches `name`, and means nothing to a shell.
pub fn pattern(name: &str) -> String {
    let name = if go_names::is_function(name) { go_names::without_path(name) } else { name };
    let plain = |c: char| if c.is_ascii_alphanumeric() || "_/".contains(c) { c } else { '.' };
    name.chars().take(2 * NAME_CHARS).map(plain).chain(name.is_empty().then_some('.')).collect()
}

pub fn time(nanos: u64) -> String {
    brief(Duration::from_nanos(nanos))
}

/// A point in the trace.
pub fn moment(nanos: u64) -> String {
    format!("{:.2}s", nanos as f64 / 1e9)
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", (100.0 * part as f64 / whole.max(1) as f64).min(100.0))
}

/// `1 goroutine is`, `2 goroutines are`.
pub fn goroutines(count: usize, [one, many]: [&str; 2]) -> String {
    if count == 1 { format!("1 goroutine {one}") } else { format!("{count} goroutines {many}") }
}
