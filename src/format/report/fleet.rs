//! Several diagnoses: a line for each trace, and then each fault once.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::diagnosis::{INDENT, no_finding, style, write_finding};
use super::page::{Page, Style};
use crate::diagnosis::{Diagnosis, Fault, Severity};
use crate::error::Error;
use crate::format::Output;
use crate::text::{Printable, counted};

/// Unless `-n` says otherwise.
const FAULTS: usize = 5;

pub fn write(
    diagnoses: &[Diagnosis],
    failures: &[Error],
    output: &Output,
    writer: impl Write,
) -> io::Result<()> {
    // A line is not cut, so that none of its sentence is lost to a pager or to grep.
    let mut page = Page { width: usize::MAX, ..Page::new(writer, output) };
    let unread = failures.iter().filter_map(|error| {
        let name = Printable(error.input()?).to_string();
        let text = error.to_string();
        let cause = text.strip_prefix(&format!("{name}: ")).unwrap_or(&text);
        Some((Style::Alert, "unknown".into(), name, format!("Not read: {cause}.")))
    });
    let mut lines: Vec<_> = diagnoses.iter().map(line).collect();
    let first_unread =
        diagnoses.iter().rposition(|one| one.grade() != "ok").map_or(0, |last| last + 1);
    lines.splice(first_unread..first_unread, unread);
    let width = lines.iter().map(|(_, _, name, _)| name.width()).max().unwrap_or(0);
    for (style, grade, name, words) in &lines {
        let name = format!("{name}{}  ", " ".repeat(width - name.width()));
        page.line(&[
            (*style, &format!("{grade:18}")),
            (Style::Strong, &name),
            (Style::Plain, words),
        ])?;
    }
    page.width = output.width;
    write_faults(&mut page, diagnoses, lines.len() - diagnoses.len(), output.top.unwrap_or(FAULTS))
}

fn line(diagnosis: &Diagnosis) -> (Style, String, String, String) {
    let name = Printable(diagnosis.trace().name()).to_string();
    match diagnosis.findings().first().filter(|first| first.severity() > Severity::Info) {
        Some(first) => {
            let grade = format!("{:8} {}", first.severity().name(), first.kind().name());
            (style(first.severity()), grade, name, first.summary().into())
        }
        None => {
            let style = if diagnosis.unjudged().is_some() { Style::Alert } else { Style::Faint };
            (style, diagnosis.grade().into(), name, no_finding(diagnosis))
        }
    }
}

fn write_faults(
    page: &mut Page<impl Write>,
    diagnoses: &[Diagnosis],
    unread: usize,
    top: usize,
) -> io::Result<()> {
    let faults = Fault::all(diagnoses);
    if faults.is_empty() {
        return Ok(());
    }
    let traces = counted(diagnoses.len() as u64, "trace");
    let unread =
        if unread > 0 { format!("; {unread} more could not be read") } else { String::new() };
    page.line(&[])?;
    page.paragraph(
        Style::Strong,
        &format!("{} in {traces}{unread}.", counted(faults.len() as u64, "fault")),
    )?;
    for (number, fault) in (1..).zip(faults.iter().take(top)) {
        let (worst, finding) = fault.worst();
        let aside = format!(
            "in {} of {traces}, worst in {}",
            fault.found().len(),
            Printable(worst.trace().name())
        );
        page.line(&[])?;
        write_finding(page, number, finding, &aside)?;
    }
    if faults.len() > top {
        let more = counted((faults.len() - top) as u64, "more fault");
        page.line(&[(Style::Faint, &format!("{INDENT}and {more} (-n lists more)"))])?;
    }
    Ok(())
}
