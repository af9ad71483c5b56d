//! A diagnosis on one screen.

use std::io::{self, Write};
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::locate_briefly;
use super::page::{Page, Style, cut};
use super::places::spot;
use crate::diagnosis::{Diagnosis, Finding, Party, RequestSummary, Runtime, Severity};
use crate::format::Output;
use crate::go_names;
use crate::text::{Printable, brief, counted};

pub(super) const INDENT: &str = "   ";
/// Unless `-n` says otherwise, so many findings and requests fill a screen.
const FINDINGS: usize = 4;
const REQUESTS: usize = 6;

pub fn write(diagnosis: &Diagnosis, output: &Output, writer: impl Write) -> io::Result<()> {
    let mut page = Page::new(writer, output);
    let trace = diagnosis.trace();
    let findings = diagnosis.findings();
    let name = Printable(trace.name());
    let version = trace.version.releases();
    let heading = format!(
        "{name}: Go {version}, {} covered. {}",
        brief(diagnosis.duration()),
        tally(diagnosis)
    );
    page.paragraph(Style::Strong, &heading)?;
    trace.warnings().try_for_each(|warning| page.paragraph(Style::Alert, &warning))?;
    diagnosis
        .notes()
        .iter()
        .try_for_each(|note| page.paragraph(Style::Faint, &format!("Note: {note}.")))?;

    // The table of work below has every cause that is no fault, so only the first gets a finding's room.
    let faults = findings.partition_point(|finding| finding.severity() > Severity::Info);
    let listed = findings.len().min(output.top.unwrap_or(faults.clamp(1, FINDINGS)));
    write_findings(&mut page, &findings[..listed])?;
    if listed < faults {
        let more = counted((faults - listed) as u64, "more finding");
        page.line(&[(Style::Faint, &format!("{INDENT}and {more} (-n lists more)"))])?;
    }
    super::work::write(&mut page, diagnosis.work(), output.top)?;
    write_requests(&mut page, diagnosis.requests(), output.top.unwrap_or(REQUESTS))?;
    page.line(&[])?;
    page.flow(Style::Plain, "", describe(diagnosis.runtime()), " | ")
}

pub fn write_only_findings(
    findings: &[Finding],
    output: &Output,
    writer: impl Write,
) -> io::Result<()> {
    write_findings(&mut Page::new(writer, output), findings)
}

fn write_findings(page: &mut Page<impl Write>, findings: &[Finding]) -> io::Result<()> {
    for (number, finding) in (1..).zip(findings) {
        page.line(&[])?;
        let [from, to] = [finding.span().start, finding.span().end].map(|time| time.as_secs_f64());
        let test =
            finding.test().map(|test| format!("in {}, ", work_name(test, false, page.width)));
        let aside = format!("{}from {from:.2}s to {to:.2}s", test.unwrap_or_default());
        write_finding(page, number, finding, &aside)?;
    }
    Ok(())
}

pub(super) fn style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => Style::Grave,
        Severity::Warning => Style::Alert,
        Severity::Info => Style::Faint,
    }
}

/// What to say of a diagnosis that has no finding above `Info`.
pub fn no_finding(diagnosis: &Diagnosis) -> String {
    match diagnosis.unjudged() {
        Some(why) => format!("No verdict: {why}."),
        None => "Nothing stands out.".into(),
    }
}

fn tally(diagnosis: &Diagnosis) -> String {
    let count = |severity| {
        diagnosis.findings().iter().filter(|finding| finding.severity() == severity).count() as u64
    };
    match (count(Severity::Critical), count(Severity::Warning)) {
        (0, 0) => no_finding(diagnosis),
        (0, warnings) => format!("{}.", counted(warnings, "warning")),
        (critical, 0) => format!("{}.", counted(critical, "critical finding")),
        (critical, warnings) => format!(
            "{} and {}.",
            counted(critical, "critical finding"),
            counted(warnings, "warning")
        ),
    }
}

/// `aside` follows its heading.
pub(super) fn write_finding(
    page: &mut Page<impl Write>,
    number: usize,
    finding: &Finding,
    aside: &str,
) -> io::Result<()> {
    let severity = finding.severity();
    let head = format!("{number}. {} {}", severity.name().to_uppercase(), finding.kind().name());
    page.line(&[(style(severity), &head), (Style::Faint, ", "), (Style::Faint, aside)])?;
    let weight = if severity == Severity::Info { Style::Plain } else { Style::Strong };
    page.flow(weight, INDENT, finding.summary().split(' '), " ")?;
    for party in finding.parties() {
        let role = format!("{INDENT}{:8}", party.role());
        let room = page.width.saturating_sub(role.len());
        page.line(&[(Style::Faint, &role), (Style::Plain, &locate_party(party, room))])?;
    }
    let advice = [finding.advice().to_owned()]
        .into_iter()
        .chain(finding.gain_in_words().map(|gain| gain.as_str().into()))
        .collect::<Vec<_>>()
        .join(" ");
    page.flow(Style::Plain, INDENT, advice.split(' '), " ")?;
    if !page.has_commands {
        return Ok(());
    }
    // A command is whole or useless.
    let width = std::mem::replace(&mut page.width, usize::MAX);
    let timeline = (number == 1 && severity > Severity::Info).then(|| finding.timeline_command());
    for command in [finding.command()].into_iter().chain(timeline) {
        page.line(&[(Style::Plain, INDENT), (Style::Faint, &format!("$ {command}"))])?;
    }
    page.width = width;
    Ok(())
}

/// Its frame, with as many of the program's callers as fit.
fn locate_party(party: &Party, room: usize) -> String {
    let count = if party.goroutines() > 1 {
        format!(" ({} goroutines)", party.goroutines())
    } else {
        String::new()
    };
    let room = room.saturating_sub(count.len());
    let [frame, callers @ ..] = party.location() else { return count };
    let mut text = locate_briefly(spot(frame), room);
    for caller in callers.iter().filter(|caller| go_names::is_program(caller.function())).take(2) {
        let more = format!(" ← {}", locate_briefly(spot(caller), room));
        if text.width() + more.width() > room {
            break;
        }
        text += &more;
    }
    text + &count
}

fn write_requests(
    page: &mut Page<impl Write>,
    requests: &[RequestSummary],
    top: usize,
) -> io::Result<()> {
    let (listed, others) = requests.split_at(top.min(requests.len()));
    if listed.is_empty() {
        return Ok(());
    }
    let time = |time: Option<Duration>| time.map_or("-".into(), brief);
    let row = |request: &RequestSummary| {
        let [count, open] = [request.count(), request.unfinished()].map(|count| count.to_string());
        [
            work_name(request.name(), request.is_named_by_task, page.width / 3),
            count,
            open,
            time(request.p50()),
            time(request.p99()),
            time(request.max()),
            why_slower(request),
        ]
    };
    let heads =
        ["REQUEST", "COUNT", "UNFINISHED", "P50", "P99", "MAX", "WHY THE SLOWEST ARE SLOWER"]
            .map(String::from);
    let rows: Vec<_> = [heads].into_iter().chain(listed.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let is_narrow = page.width < widths.iter().sum::<usize>() + 12 + 32;
    page.line(&[])?;
    for (index, [name, figures @ .., cause]) in rows.iter().enumerate() {
        let style = if index == 0 { Style::Faint } else { Style::Plain };
        let mut line = format!("{name}{}", " ".repeat(widths[0] - name.width()));
        line.extend(
            figures.iter().zip(&widths[1..]).map(|(cell, &width)| format!("  {cell:>width$}")),
        );
        if cause.is_empty() || is_narrow {
            page.line(&[(style, &line)])?;
        } else {
            page.line(&[(style, &format!("{line}  {cause}"))])?;
        }
        if is_narrow && index > 0 && !cause.is_empty() {
            page.line(&[(Style::Faint, &format!("{INDENT}slowest: {cause}"))])?;
        }
    }
    if !others.is_empty() {
        page.line(&[(
            Style::Faint,
            &format!("and {} (-n lists more)", counted(others.len() as u64, "more name")),
        )])?;
    }
    Ok(())
}

/// A function has no import path, and a task's name is whole.
pub fn work_name(name: &str, is_named_by_task: bool, room: usize) -> String {
    let name = match name {
        "" => "\"\"".into(),
        _ if is_named_by_task => name.into(),
        _ => go_names::without_path(name),
    };
    cut(&Printable(&name).to_string(), room)
}

fn why_slower(request: &RequestSummary) -> String {
    match (request.tail_cause(), request.causes().first()) {
        (Some(cause), _) => format!("+{} {}", brief(cause.tail()), cause.summary()),
        (None, Some(cause)) => format!("as the rest: {}", cause.summary()),
        (None, None) => String::new(),
    }
}

pub fn describe(runtime: &Runtime) -> [String; 5] {
    let cpus = match runtime.gomaxprocs_range().map(|range| range.into_inner()) {
        None => "unknown".into(),
        Some((least, greatest)) if least == greatest => least.to_string(),
        Some((least, greatest)) => format!("{least} to {greatest}"),
    };
    let pauses = match runtime.pauses() {
        0 => "no pauses".into(),
        count => format!(
            "{}, {} in all, up to {}",
            counted(count, "pause"),
            brief(runtime.pause_time()),
            brief(runtime.longest_pause())
        ),
    };
    [
        format!("Runtime: GOMAXPROCS {cpus}, {:.0}% busy", 100.0 * runtime.cpu_busy()),
        format!(
            "run queue {:.1}, up to {:.0}",
            runtime.run_queue(),
            runtime.run_queue_peak().ceil()
        ),
        format!(
            "{}, {:.0}% of CPU",
            counted(runtime.gc_cycles(), "GC cycle"),
            100.0 * runtime.gc_cpu()
        ),
        pauses,
        format!("goroutines {} → {}", runtime.goroutines_at_start(), runtime.goroutines_at_end()),
    ]
}
