//! Where the time of the main kinds of work went, and the line to look at for each cause.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::diagnosis::{INDENT, work_name};
use super::locate_briefly;
use super::page::{Page, Style};
use super::places::spot;
use crate::diagnosis::{LatencyCause, WorkKind, WorkSummary};
use crate::text::{brief, counted};

/// Unless `-n` says otherwise, so many names fill a screen, each with so many causes.
const NAMES: usize = 3;
const CAUSES: usize = 3;
/// A name with less of the first one's time is left out, and so is a cause with less of its name's.
const LEAST_SHARE: f64 = 0.05;

pub fn write(
    page: &mut Page<impl Write>,
    all: &[WorkSummary],
    top: Option<usize>,
) -> io::Result<()> {
    let all: Vec<_> = all.iter().filter(|work| !work.time().is_zero()).collect();
    let is_large = |work: &WorkSummary| work.time() >= all[0].time().mul_f64(LEAST_SHARE);
    let main = all.partition_point(|work| work.is_main && is_large(work)).max(1);
    let (listed, others) = all.split_at(all.len().min(top.unwrap_or(main.min(NAMES))));
    if listed.is_empty() {
        return Ok(());
    }
    page.line(&[])?;
    page.line(&[(Style::Faint, "WHERE THE TIME WENT")])?;
    for work in listed {
        let name = work_name(work.name(), work.is_named_by_task, page.width / 2);
        page.line(&[(Style::Strong, &name), (Style::Plain, &format!(": {}", figures(work)))])?;
        let share = |cause: &LatencyCause| cause.time().as_secs_f64() / work.time().as_secs_f64();
        let is_large =
            |&(rank, cause): &(usize, &LatencyCause)| rank == 0 || share(cause) >= LEAST_SHARE;
        for (_, cause) in work
            .causes()
            .iter()
            .take(top.unwrap_or(CAUSES).max(CAUSES))
            .enumerate()
            .filter(is_large)
        {
            let words = format!("{INDENT}{:3.0}%  {}", 100.0 * share(cause), cause.summary());
            let room = page.width.saturating_sub(words.width() + 4);
            let place =
                cause.location().map(|frame| format!("  ({})", locate_briefly(spot(frame), room)));
            page.line(&[(Style::Plain, &words), (Style::Faint, &place.unwrap_or_default())])?;
        }
    }
    if others.is_empty() {
        return Ok(());
    }
    let more = counted(others.len() as u64, "more name");
    page.line(&[(Style::Faint, &format!("and {more} of work (-n lists more)"))])
}

/// What one unit is called.
pub fn noun(kind: WorkKind) -> &'static str {
    if kind == WorkKind::Main { "run" } else { kind.name() }
}

/// `12 requests and 1 unfinished, 3.2s in all`.
pub fn figures(work: &WorkSummary) -> String {
    let noun = noun(work.kind());
    let units = match (work.count(), work.unfinished()) {
        (0, unfinished) => counted(unfinished.max(1), &format!("unfinished {noun}")),
        (count, 0) => counted(count, noun),
        (count, unfinished) => format!("{} and {unfinished} unfinished", counted(count, noun)),
    };
    format!("{units}, {} in all", brief(work.time()))
}
