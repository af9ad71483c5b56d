//! The page that leads to a folder's other pages: each fault once, and the traces with the worst first.
//! It has no script.

use std::fmt::Write;

use foldhash::HashMap;
use html_escape::encode_text;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::MOST_FINDINGS;
use super::stacks::shown;
use crate::diagnosis::{Diagnosis, Fault, Finding, Severity};
use crate::format::report::diagnosis::no_finding;
use crate::text::{brief, counted};

pub const TITLE: &str = "All traces";
/// So many traces have a row, and so many of a fault's have a link.
const MOST_TRACES: usize = 5000;
const MOST_LINKS: usize = 5;
const IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// What a batch has made of its inputs.
#[derive(Default)]
pub struct Index {
    pub diagnoses: Vec<Diagnosis>,
    /// By a trace's name and number, its page's path from the index.
    pub pages: HashMap<(String, u64), Vec<u8>>,
    /// Why each other input has no page.
    pub failures: Vec<String>,
}

impl Index {
    pub fn html(mut self) -> String {
        Diagnosis::rank(&mut self.diagnoses);
        self.failures.sort();
        let faults = Fault::all(&self.diagnoses);
        let traces = counted(self.diagnoses.len() as u64, "trace");
        let mut body = format!("<h1>{} in {traces}</h1>\n", counted(faults.len() as u64, "fault"));
        for failure in self.failures.iter().take(MOST_FINDINGS) {
            let _ = writeln!(body, "<p class=alert>Not read: {}</p>", text(failure));
        }
        body += "<section id=faults>\n";
        body.extend(faults.iter().take(MOST_FINDINGS).map(|fault| self.fault(fault, &traces)));
        body += "</section>\n<section id=traces><h2>Traces, the worst first</h2><div class=scroll><table>\n";
        body += "<tr><th class=words>Trace<th>Grade<th>Covered<th class=words>Its worst finding\n";
        body.extend(self.diagnoses.iter().take(MOST_TRACES).map(|one| self.row(one)));
        body += "</table></div></section>\n";
        if let unlisted @ 1.. = self.diagnoses.len().saturating_sub(MOST_TRACES) {
            let _ = writeln!(
                body,
                "<p class=faint>Not listed: {unlisted} more, none of them worse.</p>"
            );
        }
        super::page(TITLE, &format!("<main>\n{body}</main>"))
    }

    fn fault(&self, fault: &Fault<'_>, traces: &str) -> String {
        let (_, worst) = fault.worst();
        let found = fault.found();
        let links: Vec<_> = found.iter().take(MOST_LINKS).map(|(one, _)| self.link(one)).collect();
        let more = if found.len() > MOST_LINKS { ", and more" } else { "" };
        let frame = worst.parties().first().map(|party| &party.location()[0]);
        let place = frame.map(|frame| {
            let place = format!("{} {}:{}", frame.function(), frame.file(), frame.line());
            format!("<p><code>{}</code></p>", text(&place))
        });
        format!(
            "<article class=finding><div class=head>{}<p class=sentence>{}</p></div>\n<div class=details>{}\
             <p>{}</p><p>In {} of {traces}, the worst first: {}{more}</p></div></article>\n",
            badge(worst.severity().name(), worst.kind().name()),
            sentence(worst),
            place.unwrap_or_default(),
            text(worst.advice()),
            found.len(),
            links.join(", "),
        )
    }

    fn row(&self, diagnosis: &Diagnosis) -> String {
        let worst = diagnosis.findings().first().filter(|one| one.severity() > Severity::Info);
        format!(
            "<tr><td class=words>{}<td>{}<td>{}<td class=words>{}\n",
            self.link(diagnosis),
            badge(diagnosis.grade(), worst.map_or("", |worst| worst.kind().name())),
            brief(diagnosis.duration()),
            worst.map_or_else(|| text(&no_finding(diagnosis)), sentence),
        )
    }

    fn link(&self, diagnosis: &Diagnosis) -> String {
        let trace = diagnosis.trace();
        let number =
            if trace.number > 1 { format!(" (trace {})", trace.number) } else { String::new() };
        let name = text(trace.name()) + &number;
        match self.pages.get(&(trace.name().to_owned(), trace.number)) {
            Some(page) => format!("<a href=\"./{}\">{name}</a>", percent_encode(page, IN_A_LINK)),
            None => name,
        }
    }
}

fn text(words: &str) -> String {
    encode_text(&shown(words)).into()
}

fn badge(grade: &str, kind: &str) -> String {
    let dot = if kind.is_empty() { "" } else { " · " };
    format!("<span class=\"badge {grade}\">{grade}{dot}{kind}</span>")
}

fn sentence(finding: &Finding) -> String {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => text(part),
        _ => format!("<code>{}</code>", text(part)),
    };
    finding.summary.parts().into_iter().enumerate().map(part).collect()
}
