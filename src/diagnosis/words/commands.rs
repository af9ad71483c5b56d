//! The commands that a finding suggests. Each runs as printed in a POSIX shell.

use std::time::Duration;

use crate::diagnosis::measured::Measured;
use crate::text::{instant, is_unprintable};

/// A longer name is matched by its start.
const PATTERN_BYTES: usize = 200;

/// A command for this trace, with no options.
pub fn bare_command(measured: &Measured<'_>) -> String {
    format!("trace2pprof {}", measured.input.argument)
}

/// A command that prints a report on this trace and window. `filter` is an option and a name.
pub fn command(measured: &Measured<'_>, options: &str, filter: Option<(&str, &str)>) -> String {
    let mut command = format!("{} {options}", bare_command(measured));
    if let Some((option, name)) =
        filter.filter(|&(option, name)| option == "--request" || !name.starts_with('['))
    {
        command += &format!(" {option} {}", pattern([name]));
    }
    let window = measured.window;
    for (option, time, none) in [("--from", window.from, 0), ("--to", window.to, u64::MAX)] {
        if time != none {
            command += &format!(" {option} {}", instant(Duration::from_nanos(time)));
        }
    }
    command + " --format text"
}

/// A command that draws the time around `start..start + nanos`, and of that only these requests.
pub fn timeline(
    measured: &Measured<'_>,
    (start, nanos): (u64, u64),
    request: Option<&str>,
) -> String {
    // Enough to see what led to it, and little enough for a browser.
    let nanos = nanos.clamp(10_000_000, 500_000_000);
    let from = start.min(measured.until()).saturating_sub(nanos / 2).max(measured.window.from);
    let to = from.saturating_add(2 * nanos).min(measured.window.to);
    let [from, to] = [from, to].map(|time| instant(Duration::from_nanos(time)));
    let request = request.map(|name| format!(" --request {}", pattern([name]))).unwrap_or_default();
    // This trace's times say nothing of the next.
    let window =
        if measured.input.is_capture { String::new() } else { format!(" --from {from} --to {to}") };
    format!("{}{request}{window} -o timeline.pftrace", bare_command(measured))
}

/// One word for a shell: a regular expression that matches just these names, unless one is very long.
pub fn pattern<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    let exact = |name: &str| {
        let end = name.floor_char_boundary(PATTERN_BYTES);
        let escaped = regex_syntax::escape(&name[..end]);
        let printable = |c: char| match is_unprintable(c) || c == '\'' {
            true => format!("\\x{{{:x}}}", u32::from(c)),
            false => c.into(),
        };
        let anchor = if end == name.len() { "$" } else { "" };
        format!("^{}{anchor}", escaped.chars().map(printable).collect::<String>())
    };
    format!("'{}'", names.into_iter().map(exact).collect::<Vec<_>>().join("|"))
}
