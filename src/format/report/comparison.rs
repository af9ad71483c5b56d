//! A comparison on one screen.

use std::io::{self, Write};
use std::time::Duration;

use super::INDENT;
use super::diagnosis::{style, work_name};
use super::page::{Page, Style};
use super::work::noun;
use crate::diagnosis::{
    CauseChange, Comparison, RequestChange, RequestSummary, Verdict, WorkChange,
};
use crate::format::Output;
use crate::text::{Printable, brief, counted};

const REQUESTS: usize = 8;
const CAUSES: usize = 3;

pub fn write(comparison: &Comparison, output: &Output, writer: impl Write) -> io::Result<()> {
    let mut page = Page::new(writer, output);
    let sides = [comparison.before(), comparison.after()];
    let [before, after] = sides
        .map(|side| format!("{} ({})", Printable(side.trace().name()), brief(side.duration())));
    page.paragraph(Style::Strong, &format!("{before} → {after}: {}", headline(comparison)))?;
    cautions(comparison).try_for_each(|line| page.paragraph(Style::Alert, &line))?;
    let all = comparison.requests();
    let (listed, others) = all.split_at(all.len().min(output.top.unwrap_or(REQUESTS)));
    for request in listed {
        let name = work_name(request.name(), request.is_named_by_task(), page.width / 2);
        page.line(&[])?;
        page.line(&[
            (Style::Strong, &name),
            (Style::Plain, ": "),
            (look(request.verdict()), verdict(request)),
        ])?;
        page.flow(
            Style::Plain,
            INDENT,
            figures(request).map(|(name, change)| format!("{name} {change}")),
            " | ",
        )?;
        for cause in request.causes().iter().take(CAUSES) {
            page.line(&[(Style::Plain, INDENT), (Style::Plain, &describe(cause))])?;
        }
    }
    if !others.is_empty() {
        page.line(&[(
            Style::Faint,
            &format!("and {} (-n lists more)", counted(others.len() as u64, "more name")),
        )])?;
    }
    for work in listed_work(comparison).take(output.top.unwrap_or(REQUESTS)) {
        let name = work_name(work.after().name(), false, page.width / 2);
        page.line(&[])?;
        page.line(&[
            (Style::Strong, &name),
            (Style::Plain, ": "),
            (look(work.verdict()), work.verdict().name()),
        ])?;
        page.line(&[(Style::Plain, &format!("{INDENT}{}", means(work)))])?;
        for cause in work.causes().iter().take(CAUSES) {
            page.line(&[(Style::Plain, INDENT), (Style::Plain, &describe(cause))])?;
        }
    }
    for (word, findings) in
        [("New", comparison.new_findings()), ("Gone", comparison.gone_findings())]
    {
        for finding in findings {
            let head = format!("{word}: {} {}", finding.severity().name(), finding.kind().name());
            page.line(&[])?;
            page.line(&[(
                if word == "New" { style(finding.severity()) } else { Style::Strong },
                &head,
            )])?;
            page.flow(Style::Plain, INDENT, finding.summary().split(' '), " ")?;
        }
    }
    Ok(())
}

/// The work that changed, or with no requests at least the first.
pub fn listed_work(comparison: &Comparison) -> impl Iterator<Item = &WorkChange> {
    let is_listed = |&(rank, work): &(usize, &WorkChange)| {
        rank == 0 && comparison.requests().is_empty()
            || matches!(work.verdict(), Verdict::Worse | Verdict::Better)
    };
    comparison.work().iter().enumerate().filter(is_listed).map(|(_, work)| work)
}

fn means(work: &WorkChange) -> String {
    let [before, after] =
        [work.before(), work.after()].map(|side| side.mean().map_or("-".into(), brief));
    format!("mean {} {before} → {after}", noun(work.after().kind()))
}

fn look(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Worse => Style::Grave,
        Verdict::Better => Style::Strong,
        _ => Style::Faint,
    }
}

pub fn headline(comparison: &Comparison) -> String {
    match (comparison.verdict(), comparison.why_unknown()) {
        (_, Some(why)) => format!("unknown: {why}."),
        (Verdict::Same, _) if comparison.requests().is_empty() && comparison.work().is_empty() => {
            "the same in its findings. The two have no work whose times could be compared.".into()
        }
        (Verdict::Same, _) => "the same, within noise.".into(),
        (verdict, _) => format!("{}.", verdict.name()),
    }
}

/// The warnings and the notes of both sides.
pub fn cautions(comparison: &Comparison) -> impl Iterator<Item = String> {
    [comparison.before(), comparison.after()].into_iter().flat_map(|side| {
        let name = Printable(side.trace().name());
        side.trace()
            .warnings()
            .chain(side.notes().iter().map(move |note| format!("{name}: {note}")))
    })
}

pub fn verdict(request: &RequestChange) -> &'static str {
    match (request.before(), request.after(), request.verdict()) {
        (None, ..) => "only after",
        (_, None, _) => "only before",
        (.., Verdict::Unknown) => "too few to tell",
        (.., verdict) => verdict.name(),
    }
}

/// Each figure's name, and `before → after`.
pub fn figures(request: &RequestChange) -> [(&'static str, String); 4] {
    let sides = [request.before(), request.after()];
    let time = |figure: fn(&RequestSummary) -> Option<Duration>| {
        sides.map(|side| side.and_then(figure).map_or("-".into(), brief)).join(" → ")
    };
    let count = sides.map(|side| side.map_or(0, RequestSummary::count).to_string()).join(" → ");
    [
        ("mean", time(RequestSummary::mean)),
        ("p50", time(RequestSummary::p50)),
        ("p99", time(RequestSummary::p99)),
        ("count", count),
    ]
}

fn describe(cause: &CauseChange) -> String {
    let sign = if cause.after() > cause.before() { '+' } else { '-' };
    format!("{sign}{} each: {}", brief(cause.after().abs_diff(cause.before())), cause.summary())
}
