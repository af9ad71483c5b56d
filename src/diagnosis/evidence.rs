//! The stacks behind a cause or a finding, for a page to draw.

use std::cmp::Reverse;

use super::blocked::BlockedGroup;
use super::chart::Frames;
use super::explain::{Mechanism, Question};
use super::finding::Finding;
use super::measured::Measured;
use super::rows::Row;
use crate::chart::Hue;
use crate::libraries::BlockedOn;
use crate::measure::TimeKind;

/// Past so many, the smaller stacks of one cause are one.
const MOST_STACKS: usize = 100;

/// Some time at one chain of stacks.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "html"), allow(dead_code))]
pub struct Evidence {
    /// That of the work's own goroutine, and then of each that the one before waits for. With none,
    /// it stands for smaller stacks.
    pub stacks: Vec<Frames>,
    /// What the last goroutine does, where that is no code.
    pub leaf: Option<&'static str>,
    pub hue: Hue,
    pub nanos: u64,
}

impl Evidence {
    pub fn of(row: &Row, nanos: u64) -> Self {
        // A library's goroutine only does the call of the code that waits for it.
        let others = [row.site, row.last].into_iter().filter(|stack| stack.facts.has_program);
        let mut stacks: Vec<_> = [row.own].into_iter().chain(others).collect();
        stacks.dedup();
        let stacks = stacks.into_iter().map(|stack| stack.resolved().clone()).collect();
        Self { stacks, leaf: leaf(row.end), hue: hue(row), nanos }
    }
}

/// Time behind a lock or in a queue is that, unless the runtime or the host took it.
pub fn hue(row: &Row) -> Hue {
    match row.blocked_on {
        _ if matches!(row.end, TimeKind::Gc | TimeKind::Stopped | TimeKind::Frozen) => {
            row.end.into()
        }
        BlockedOn::Lock => Hue::Lock,
        BlockedOn::Pool | BlockedOn::Send => Hue::Queue,
        _ => row.end.into(),
    }
}

fn leaf(end: TimeKind) -> Option<&'static str> {
    Some(match end {
        TimeKind::Gc => "[garbage collector]",
        TimeKind::Stopped => "[world stopped]",
        TimeKind::Frozen => "[process frozen]",
        TimeKind::Running => "[running]",
        TimeKind::Runnable => "[scheduler]",
        _ => return None,
    })
}

/// The most first. `nanos` is the part of a row that counts.
pub fn of_rows(
    measured: &Measured<'_>,
    rows: &[&Row],
    nanos: impl Fn(&Row) -> u64,
) -> Vec<Evidence> {
    if !measured.setup.options.charts {
        return Vec::new();
    }
    let mut times: Vec<_> = rows.iter().map(|&row| (row, nanos(row))).collect();
    times.retain(|&(_, nanos)| nanos > 0);
    times.sort_by_key(|&(_, nanos)| Reverse(nanos));
    let (large, small) = times.split_at(times.len().min(MOST_STACKS));
    let rest = small.first().map(|&(row, _)| Evidence {
        stacks: Vec::new(),
        leaf: None,
        hue: hue(row),
        nanos: small.iter().map(|&(_, nanos)| nanos).fold(0, u64::saturating_add),
    });
    large.iter().map(|&(row, nanos)| Evidence::of(row, nanos)).chain(rest).collect()
}

/// The time that a cause takes. A hog's victims show nothing of it, so there its own runs are added.
pub fn of_finding(question: &Question<'_>, mechanism: &Mechanism<'_>) -> Vec<Evidence> {
    let measured = question.measured;
    let mut evidence = of_rows(measured, &question.layer, |row| row.spent.nanos);
    if let (Mechanism::Hog { stack, share, .. }, true) = (mechanism, measured.setup.options.charts)
    {
        let ran = measured.all.series.total(crate::measure::Column::Running);
        evidence.push(Evidence {
            stacks: vec![stack.resolved().clone()],
            leaf: leaf(TimeKind::Running),
            hue: Hue::Running,
            nanos: (ran as f64 * share) as u64,
        });
    }
    evidence
}

/// The open waits of the groups that a finding names.
pub fn of_blocked(
    measured: &Measured<'_>,
    finding: &Finding,
    groups: &[BlockedGroup<'_>],
) -> Vec<Evidence> {
    let is_named = |group: &&BlockedGroup<'_>| {
        finding.parties.iter().any(|party| Frames::ptr_eq(&party.stack, group.stack.resolved()))
    };
    let evidence = |group: &BlockedGroup<'_>| Evidence {
        stacks: vec![group.stack.resolved().clone()],
        leaf: None,
        hue: TimeKind::of_own(measured.symbols, group.kind, group.reason, group.stack.id).into(),
        nanos: group.nanos(measured),
    };
    groups.iter().filter(is_named).map(evidence).collect()
}
