//! A flame graph with zoom and search, drawn by inferno.

use std::io::{self, Write};

use inferno::flamegraph;

use super::folded;
use crate::profile::Profile;
use crate::text::{Printable, brief};

const EMPTY: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="600" height="60"><text x="20" y="35" font-family="monospace">No delay to draw: the profile is empty.</text></svg>"#;
/// inferno's search takes a regular expression, and throws on any other text, such as `(*Conn)`.
const SEARCH: &str = r"<script>const searchByPattern = search; search = (text) => {
try { RegExp(text); } catch { text = text.replace(/\W/g, '\\$&amp;'); } searchByPattern(text); };</script>";
const END: &str = "</svg>";

pub fn write(profile: &Profile, mut writer: impl Write) -> io::Result<()> {
    let svg = if profile.total().time().is_zero() { EMPTY.into() } else { draw(profile)? };
    let comments = profile.comments().join("\n");
    let body = svg.rsplit_once(END).map_or(&*svg, |(body, _)| body);
    let search = if svg == EMPTY { "" } else { SEARCH };
    writeln!(writer, "{body}{search}<desc>\n{}\n</desc>{END}", html_escape::encode_text(&comments))
}

/// There is room for one line.
fn subtitle(profile: &Profile) -> String {
    let notices: Vec<_> = profile.warnings().chain(profile.estimate_notice()).collect();
    let warned = profile.traces().iter().filter(|trace| trace.warnings().next().is_some());
    let names: Vec<_> = warned.map(|trace| Printable(trace.name()).to_string()).collect();
    match &notices[..] {
        [] => profile.summary(),
        [one] => one.clone(),
        all => {
            format!("{} warnings, of {}; this file's <desc> has them", all.len(), names.join(", "))
        }
    }
}

fn draw(profile: &Profile) -> io::Result<String> {
    let total = profile.total().time();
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
    options.subtitle = Some(subtitle(profile));
    options.count_name = unit.into();
    options.factor = per_nano;
    options.deterministic = true;

    let lines: Vec<_> = folded::fold(profile)
        .into_iter()
        .map(|(stack, nanos)| {
            format!("{} {nanos}", stack.split(';').map(shield).collect::<Vec<_>>().join(";"))
        })
        .collect();
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)
        .map_err(io::Error::other)?;
    String::from_utf8(svg).map_err(io::Error::other)
}

/// inferno takes one such ending for a mark of its own, and cuts it off.
fn shield(name: &str) -> String {
    let is_marked = ["_[k]", "_[w]", "_[i]", "_[j]"].iter().any(|mark| name.ends_with(mark));
    format!("{name}{}", if is_marked { "_[j]" } else { "" })
}
