//! Names and times as people read them.

use std::fmt::{self, Write};
use std::time::Duration;

/// The frame in the place of stacks that are too small to keep.
pub(crate) const FOLDED: &str = "[smaller stacks]";
/// On a page, the frame between a goroutine's stack and that of the one which it waits for.
pub(crate) const DIVIDER: &str = "[waits for another goroutine]";

/// The name of each task, region or request past the limit on their number.
pub(crate) const OTHER: &str = "[other]";
/// That of such a request which the filter refuses, and so is never shown.
pub(crate) const REFUSED: &str = "[refused]";

/// Displays a name from a trace so that it cannot steer a terminal or break a line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if is_unprintable(c) {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Controls, line separators, marks and overrides of direction, and what XML forbids.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// A duration to three significant digits, never in a unit above seconds, so that rows compare.
pub(crate) fn brief(duration: Duration) -> String {
    let nanos = duration.as_nanos() as f64;
    let (value, unit) = match nanos {
        ..1e3 => return format!("{nanos}ns"),
        ..999.5e3 => (nanos / 1e3, "µs"),
        ..999.5e6 => (nanos / 1e6, "ms"),
        _ => (nanos / 1e9, "s"),
    };
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$}{unit}")
}

/// A point in a trace, rounded down so that a window from it holds all of what began there.
pub(crate) fn instant(at: Duration) -> String {
    format!("{}.{:06}s", at.as_secs(), at.subsec_micros())
}

/// `1 wait`, `2 waits`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_unit_edges() {
        let cases = [
            (0, "0ns"),
            (999, "999ns"),
            (1_234, "1.23µs"),
            (999_600, "1.00ms"),
            (24_049_000_000, "24.0s"),
            (99_960_000, "100ms"),
            (3_050_000_000_000, "3050s"),
        ];
        for (nanos, text) in cases {
            assert_eq!(brief(Duration::from_nanos(nanos)), text);
        }
    }
}
