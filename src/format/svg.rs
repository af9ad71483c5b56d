//! A flame graph with zoom and search, drawn by inferno.

use std::io::{self, Write};

use inferno::flamegraph;

use super::folded;
use crate::profile::Profile;
use crate::text::brief;

const EMPTY: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="600" height="60"><text x="20" y="35" font-family="monospace">No delay to draw: the profile is empty.</text></svg>"#;

pub fn write(profile: &Profile, mut writer: impl Write) -> io::Result<()> {
    let total = profile.total().time();
    if total.is_zero() {
        return writeln!(writer, "{EMPTY}");
    }
    // inferno prints whole numbers, so take the largest unit that keeps the total's five digits.
    let (unit, per_nano) = match total.as_nanos().ilog10() {
        0..7 => ("ns", 1.0),
        7..10 => ("µs", 1e-3),
        10..13 => ("ms", 1e-6),
        _ => ("s", 1e-9),
    };
    let mut options = flamegraph::Options::default();
    let by = if profile.is_blamed() { ", by culprit" } else { "" };
    options.title = format!("{} profile{by}: {}", profile.profile_type().name(), brief(total));
    options.subtitle = Some(profile.warnings().next().unwrap_or_else(|| profile.summary()));
    options.count_name = unit.into();
    options.factor = per_nano;
    options.deterministic = true;

    let lines: Vec<_> = folded::fold(profile)
        .into_iter()
        .map(|(stack, nanos)| {
            format!("{} {nanos}", stack.split(';').map(shield).collect::<Vec<_>>().join(";"))
        })
        .collect();
    // inferno hides the kind of a failure to write, such as a closed pipe.
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)
        .map_err(io::Error::other)?;
    writer.write_all(&svg)
}

/// inferno takes one such ending for a mark of its own, and cuts it off.
fn shield(name: &str) -> String {
    let is_marked = ["_[k]", "_[w]", "_[i]", "_[j]"].iter().any(|mark| name.ends_with(mark));
    format!("{name}{}", if is_marked { "_[j]" } else { "" })
}
