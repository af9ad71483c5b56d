//! The report: what is waiting, where, and since when.

mod callers;
pub mod comparison;
pub mod diagnosis;
pub mod fleet;
mod hints;
mod page;
mod places;
pub mod work;

use std::cmp::Reverse;
use std::io::{self, Write};
use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::Output;
use crate::go_names;
use crate::profile::Profile;
use crate::stats::Stat;
use crate::text::{Printable, brief, counted, instant};
use callers::callers;
use page::{Page, Style, cut};
use places::{Place, Places, Spot, spot};

/// The order of a report's places, greatest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sort {
    /// By total time.
    #[default]
    Total,
    /// By the number of waits.
    Count,
    /// By the longest wait.
    Max,
    /// By the 99th percentile.
    P99,
}

const COLUMNS: [&str; 7] = ["TOTAL", "SHARE", "COUNT", "P50", "P99", "MAX", "MAX AT"];
/// With less room than this beside the figures, a place goes on a line of its own.
const PLACE_COLUMNS: usize = 44;
const INDENT: &str = "    ";
const PLACES: usize = 10;
const VICTIMS: usize = 3;

pub fn write(profile: &Profile, output: &Output, writer: impl Write) -> io::Result<()> {
    let page = Page::new(writer, output);
    let mut report = Report { page, profile, total: profile.total().time() };
    let Places { places, reasons, system } = Places::of(profile, output.sort);
    let (listed, others) = places.split_at(output.top.unwrap_or(PLACES).min(places.len()));

    report.heading(output.sort, places.is_empty())?;
    report.reasons(&reasons)?;
    report.places(listed)?;
    if !others.is_empty() {
        let nanos = others.iter().map(|place| place.stat.nanos).fold(0, u64::saturating_add);
        report.sum(
            nanos,
            &format!("in {} (-n lists more)", counted(others.len() as u64, "other place")),
        )?;
    }
    if system.count > 0 {
        report.sum(system.nanos, "in the runtime's and the tracer's own goroutines")?;
    }
    Ok(())
}

struct Report<'a, W> {
    page: Page<W>,
    profile: &'a Profile,
    total: Duration,
}

impl<W: Write> Report<'_, W> {
    fn heading(&mut self, sort: Sort, nothing_to_list: bool) -> io::Result<()> {
        let profile = self.profile;
        self.page.paragraph(Style::Strong, &profile.summary())?;
        let unknown = profile.unknown();
        let unknown = (nothing_to_list && unknown.count() > 0).then(|| {
            let waits = counted(unknown.count(), "wait");
            let time = brief(unknown.time());
            format!(
                "{waits} ({time}) began before the trace, with no \
                 stack to tell the type: -t wall has them"
            )
        });
        let unmatched = profile.unmatched_notices();
        for notice in profile
            .warnings()
            .chain(unmatched)
            .chain(profile.left_out_notice())
            .chain(unknown)
            .chain(profile.estimate_notice())
        {
            self.page.paragraph(Style::Alert, &notice)?;
        }
        let advice = hints::advice(profile, sort, nothing_to_list);
        if advice.is_empty() { Ok(()) } else { self.page.paragraph(Style::Faint, &advice) }
    }

    fn reasons(&mut self, reasons: &[(&str, Stat)]) -> io::Result<()> {
        if reasons.is_empty() {
            return Ok(());
        }
        let describe = |(reason, stat): &(&str, Stat)| {
            format!("{} {} ({})", Printable(reason), time(stat.nanos), self.share(stat.nanos))
        };
        let mut items: Vec<_> = reasons.iter().map(describe).collect();
        items[0].insert_str(0, "By reason: ");
        self.page.line(&[])?;
        self.page.flow(Style::Plain, "", items, " | ")
    }

    fn places(&mut self, places: &[Place<'_>]) -> io::Result<()> {
        self.page.line(&[])?;
        if places.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = places.iter().map(|place| self.figures(&place.stat)).collect();
        let heads = COLUMNS.map(String::from);
        let widths: [usize; 7] = std::array::from_fn(|i| {
            rows.iter().chain([&heads]).map(|row| row[i].width()).fold(6, usize::max)
        });
        let gap = if self.page.width < 64 { " " } else { "  " };
        let align = |row: &[String; 7]| {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
            cells.join(gap)
        };
        let heads = align(&heads);
        let beside =
            self.page.width.checked_sub(heads.len() + 2).filter(|&room| room >= PLACE_COLUMNS);
        let title = if self.profile.is_blamed() { "  CULPRIT" } else { "  PLACE" };
        self.page.line(&[(Style::Faint, &heads), (Style::Faint, beside.map_or("", |_| title))])?;

        let below = self.page.width.saturating_sub(INDENT.len());
        for (place, row) in places.iter().zip(&rows) {
            let spot = spot(&place.heaviest.stack()[place.depth]);
            match beside {
                Some(room) => self.page.line(&[
                    (Style::Plain, &(align(row) + "  ")),
                    (Style::Strong, &locate(spot, room)),
                ])?,
                None => {
                    self.page.line(&[(Style::Plain, &align(row))])?;
                    self.page
                        .line(&[(Style::Plain, INDENT), (Style::Strong, &locate(spot, below))])?;
                }
            }
            self.page.flow(Style::Plain, INDENT, context(place, below), " ")?;
            self.callers(place, below)?;
            self.victims(place, below)?;
            let traces = self.profile.traces();
            if let Some(trace) = place
                .stat
                .longest_trace()
                .and_then(|index| traces.get(index))
                .filter(|_| traces.len() > 1)
            {
                self.page.line(&[(
                    Style::Faint,
                    &format!("{INDENT}the longest is in {}", Printable(trace.name())),
                )])?;
            }
        }
        Ok(())
    }

    fn figures(&self, stat: &Stat) -> [String; 7] {
        let blank = || "-".to_owned();
        let percentile = |percent| stat.percentile(percent).map_or_else(blank, time);
        let (max, at) = stat.longest().map_or_else(
            || (blank(), blank()),
            |(nanos, start)| (time(nanos), instant(Duration::from_nanos(start))),
        );
        [
            format!("{}{}", if stat.estimated > 0 { "~" } else { "" }, time(stat.nanos)),
            self.share(stat.nanos),
            stat.count.to_string(),
            percentile(50.0),
            percentile(99.0),
            max,
            at,
        ]
    }

    fn callers(&mut self, place: &Place<'_>, room: usize) -> io::Result<()> {
        let describe = |(rank, (frame, nanos))| {
            let lead = if rank == 0 { "called by" } else { "and" };
            format!(
                "{lead} {} ({})",
                locate_briefly(spot(frame), room.saturating_sub(19)),
                time(nanos)
            )
        };
        let items: Vec<_> = callers(&place.stacks).into_iter().enumerate().map(describe).collect();
        if items.is_empty() { Ok(()) } else { self.page.flow(Style::Plain, INDENT, items, " ") }
    }

    fn victims(&mut self, place: &Place<'_>, room: usize) -> io::Result<()> {
        let mut victims: Vec<_> = place.victims.iter().collect();
        victims.sort_by_key(|&(_, nanos)| Reverse(nanos));
        let main = victims
            .iter()
            .take(VICTIMS)
            .enumerate()
            .filter(|&(rank, &(_, &nanos))| rank == 0 || nanos >= place.stat.nanos / 50);
        let describe = |(rank, &(&victim, &nanos))| {
            let lead = if rank == 0 { "delays" } else { "and" };
            format!("{lead} {} ({})", locate_briefly(victim, room.saturating_sub(16)), time(nanos))
        };
        let items: Vec<_> = main.map(describe).collect();
        if items.is_empty() { Ok(()) } else { self.page.flow(Style::Alert, INDENT, items, " ") }
    }

    fn sum(&mut self, nanos: u64, of: &str) -> io::Result<()> {
        self.page
            .line(&[(Style::Faint, &format!("{:>6}  {:>6}  {of}", time(nanos), self.share(nanos)))])
    }

    fn share(&self, nanos: u64) -> String {
        format!("{:.1}%", 100.0 * nanos as f64 / self.total.as_nanos().max(1) as f64)
    }
}

fn time(nanos: u64) -> String {
    brief(Duration::from_nanos(nanos))
}

/// A place's reason and labels, and as many callers as fit on their line, with the first user frame.
fn context(place: &Place<'_>, room: usize) -> Vec<String> {
    let mut items = vec![format!("[{}]", Printable(place.reason))];
    // The reason says as much as these two.
    let labels = place.heaviest.labels().filter(|(key, _)| !matches!(*key, "reason" | "state"));
    items.extend(labels.map(|(key, value)| format!("{}={}", Printable(key), Printable(value))));

    let stack = place.heaviest.stack();
    let caller = |depth: usize| {
        let (function, file, line) = spot(&stack[depth]);
        let function = go_names::without_path(function);
        let spot = (&*function, file, line);
        let spot = if depth == place.first_user_frame || depth == place.depth + 1 {
            spot
        } else {
            (spot.0, "", 0)
        };
        format!("← {}", locate(spot, room.saturating_sub(2)))
    };
    let others = (place.stacks.len() > 1).then(|| format!("(1 of {} stacks)", place.stacks.len()));
    let functions: Vec<_> = stack.iter().map(|frame| frame.function()).collect();
    let cut = go_names::is_cut(&functions).then(|| "(stack cut at its depth limit)".to_owned());
    let others: Vec<_> = cut.into_iter().chain(others).collect();
    let needed = place.first_user_frame.max(place.depth + 1).min(stack.len() - 1);
    let first_user_frame = (needed > place.depth).then(|| caller(needed));
    let mut used: usize =
        items.iter().chain(&others).chain(&first_user_frame).map(|item| item.width() + 1).sum();
    // Callers go in while they fit, with room kept for the sign of those that do not.
    let mut fill = |items: &mut Vec<String>, depths: std::ops::Range<usize>| {
        for item in depths.map(caller) {
            let fits = used + item.width() + 4 <= room;
            let item = if fits { item } else { "← …".to_owned() };
            used += item.width() + 1;
            items.push(item);
            if !fits {
                return false;
            }
        }
        true
    };
    let whole = fill(&mut items, place.depth + 1..needed);
    items.extend(first_user_frame);
    if whole {
        fill(&mut items, needed + 1..stack.len());
    }
    items.extend(others);
    items
}

/// As [`locate`], with no import path before the function's package.
fn locate_briefly((function, file, line): Spot<'_>, room: usize) -> String {
    locate((&go_names::without_path(function), file, line), room)
}

/// `function file:line` in `room` columns. The function gives way first.
fn locate((function, path, line): Spot<'_>, room: usize) -> String {
    let file = Printable(path.rsplit('/').next().unwrap_or(path)).to_string();
    let position =
        if path.is_empty() { String::new() } else { format!(" {}:{line}", cut(&file, room / 2)) };
    let room = room.saturating_sub(position.width());
    let whole = Printable(function).to_string();
    let function = if whole.width() <= room {
        whole
    } else {
        cut(&Printable(&go_names::without_path(function)).to_string(), room)
    };
    function + &position
}
