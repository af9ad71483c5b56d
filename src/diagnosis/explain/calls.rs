//! Many calls in a row: from one loop, where one call could do, or from several lines, where they could overlap.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::causes::focus;
use crate::diagnosis::rows::{Row, group, nanos, only, share, sum};
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{HALF, MANY, MOST, TENFOLD, ratio};
use crate::diagnosis::work::{Layer, Work, WorkKind};
use crate::libraries::Is;
use crate::measure::TimeKind;
use crate::waits::Kind;

#[derive(Clone, Copy)]
pub struct Calls {
    pub count: u64,
    /// How many each unit makes, and how long one takes.
    pub each: u64,
    pub mean: u64,
    /// From how many lines they come, if those make one each.
    pub lines: Option<u64>,
    /// They only write, and wait for no answer.
    pub are_writes: bool,
}

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let calls = Calls::of(question)?;
    let spent = question.spent;
    let (nature, gain) = match calls.lines {
        Some(lines) => {
            let longest =
                group(&question.rows, |row| row.site.id).first().map_or(0, |(_, rows)| nanos(rows));
            (lines >= MANY).then_some((Nature::Arrangement, 1.0 - ratio(longest, spent.nanos)))?
        }
        None => {
            (calls.each >= TENFOLD).then_some((Nature::Overhead, 1.0 - 1.0 / calls.each as f64))?
        }
    };
    // Whoever waits for it, if anyone does, may make any number of calls.
    let is_bounded = question.work.is_awaited || question.work.count > 0;
    // Reading or writing files is what many jobs are for.
    let is_small = question.kind() != Some(TimeKind::Syscall)
        || ratio(spent.nanos, question.work.nanos) >= HALF
        || question.work.layer.serves_clients();
    let nature = if is_bounded && is_small && !already_overlap(question, calls) {
        nature
    } else {
        Nature::Intended
    };
    Some(Explanation { mechanism: Mechanism::Calls(calls), nature, gain })
}

/// Whether several goroutines of a job make these calls at once, which is the usual fix.
fn already_overlap(question: &Question<'_>, calls: Calls) -> bool {
    let Question { measured, work, all_work, .. } = *question;
    let callers = &question.rows[0].site.facts;
    let are_at_once = |theirs: &Work| {
        theirs.id == callers.entry && ratio(measured.nanos, theirs.nanos.max(1)) <= MOST
    };
    question.kind() == Some(TimeKind::Network)
        && !(calls.are_writes || callers.is_test)
        && measured.is_whole_run
        && matches!(work.kind, WorkKind::Main | WorkKind::Test | WorkKind::Goroutine)
        && all_work.iter().any(are_at_once)
}

impl Calls {
    pub fn of(question: &Question<'_>) -> Option<Self> {
        let kind = question.kind()?;
        matches!(kind, TimeKind::Syscall | TimeKind::Child | TimeKind::Network).then_some(())?;
        let (heaviest, depth) = focus(&question.rows);
        let function = heaviest.site.function(depth);
        let rows = only(&question.rows, |row| row.site.has(function));
        let (count, are_writes) = count(question, kind, &rows).filter(|&(count, _)| count > 0)?;
        let units = question.units();
        let by_line = group(&rows, |row| {
            row.site.own_lines().split_off(1.min(row.site.own_depths().count()))
        });
        let lines = by_line.len() as u64;
        Some(Self {
            count,
            each: (count + units / 2) / units,
            mean: sum(&rows).nanos / count,
            lines: (lines > 1 && (lines * units / 2..=2 * lines * units).contains(&count))
                .then_some(lines),
            are_writes,
        })
    }
}

/// How many calls some rows of one kind hold, and whether those are only writes.
fn count(question: &Question<'_>, kind: TimeKind, rows: &[&Row]) -> Option<(u64, bool)> {
    // A sample leaves pieces roughly right. Where they are a goroutine's own waits, those were counted exactly.
    let counted = |rows: &[&Row]| -> u64 {
        let at_stack = |(stack, rows): (&Stack, Vec<&Row>)| match question.work.layer
            != Layer::Requests
            && rows.iter().all(|row| row.last == row.own)
        {
            true => question.measured.ended_at(stack).in_window,
            false => sum(&rows).pieces,
        };
        group(rows, |row| row.last).into_iter().map(at_stack).sum()
    };
    let pieces = |test: fn(&Row) -> bool| counted(&only(rows, test));
    // One call may be several syscalls, each of which is at a stack of its own.
    let commonest = |test: fn(&Row) -> bool| {
        let rows = only(rows, test);
        group(&rows, |row| row.last.function(0)).first().map_or(0, |(_, rows)| counted(rows))
    };
    match kind {
        TimeKind::Syscall => Some((commonest(|_| true), rows[0].last.facts.writes)),
        TimeKind::Child => Some((
            commonest(|row| row.state == Kind::Syscall && row.last.has("os.(*Process).Wait")),
            false,
        )),
        TimeKind::Network if rows[0].is() != Some(Is::Handshake) => {
            // One round trip is several pieces, on the goroutines that tend its connection.
            let trips = only(rows, |row| row.is() == Some(Is::RoundTrip));
            let trips: u64 = group(&trips, |row| row.site)
                .into_iter()
                .map(|(_, rows)| rows[0].spent.pieces)
                .sum();
            let writes = pieces(|row| row.last.facts.writes && row.state == Kind::Syscall);
            let waits = pieces(|row| !row.last.facts.writes && row.state != Kind::Syscall);
            // Many reads with few writes are one large answer, and many waits to write are one large upload.
            let is_held_back =
                share(rows, |row| row.last.facts.writes && row.state != Kind::Syscall) >= HALF;
            match () {
                _ if trips > 0 => Some((trips, false)),
                _ if is_held_back => None,
                _ => Some((writes, waits * TENFOLD < writes)),
            }
        }
        _ => None,
    }
}
