//! The one ranking and grading of causes.
//!
//! A cause's cost is what mending it would gain, as a share of the time of the units that it hits
//! hardest, times the share of the trace in which those were open. Kinds of work nest, so the cost is
//! the greatest over their layers, and never the sum.

use foldhash::{HashMap, HashSet};

use super::blocked::BlockedGroup;
use super::causes::Cause;
use super::explain::stuck::Doubt;
use super::explain::{Explanation, Nature};
use super::finding::{Finding, FindingKind, Severity};
use super::measured::Measured;
use super::rows::{Row, by_bucket, group, nanos, sum, units};
use super::thresholds::{
    FLOOR_OF_A_WAIT, FLOOR_OF_OVERHEAD, FLOOR_OF_OWN_WORK, HALF, LEAST_GAIN, MATERIAL, MOST,
    OVERDUE, SHARE, STALL, ratio,
};
use super::work::{Layer, Work};
use crate::measure::{Named, Spent};

/// How much a cause matters.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rank {
    pub severity: Severity,
    pub cost: f64,
}

/// Units of one name that take about as long, and what a fix would gain them.
struct Cell {
    work: usize,
    gain: f64,
    nanos: u64,
    /// The time that a gain has to be a share of, and how many units would gain.
    whole: u64,
    units: u64,
}

/// A cause's rows by layer. One whose time an earlier layer has too is left out, as where `main` runs tasks.
pub fn layers<'r>(work: &[Work], cause: &Cause<'r>) -> Vec<Vec<&'r Row<'r>>> {
    let mut layers: Vec<_> =
        group(&cause.rows, |row| work[row.work].layer).into_iter().map(|(_, rows)| rows).collect();
    layers.sort_by_key(|rows| work[rows[0].work].layer);
    let mut kept = Vec::<Vec<&Row>>::new();
    for rows in layers {
        let has_it = |earlier: &Vec<&Row>| {
            work[earlier[0].work].weight >= work[rows[0].work].weight
                && ratio(nanos(earlier), nanos(&rows)) >= MOST
        };
        if !kept.iter().any(has_it) {
            kept.push(rows);
        }
    }
    kept
}

/// That of a cause's rows in one layer.
pub fn of_layer(
    measured: &Measured<'_>,
    work: &[Work],
    rows: &[&Row],
    explanation: &Explanation<'_>,
) -> Rank {
    let Explanation { nature, gain, .. } = *explanation;
    let cells = cells(measured, work, rows, gain);
    let cost = cost(measured, work, &cells);
    let is_felt =
        floor(&work[rows[0].work], nature).is_some_and(|floor| warns(work, &cells, floor));
    let (warns, cost) = match nature {
        Nature::Waste => (nanos(rows) >= STALL, cost),
        Nature::Standstill(spent) => {
            let share = ratio(spent.nanos, measured.nanos);
            (
                spent.nanos >= STALL && (spent.longest.0 >= STALL || share >= MATERIAL / 2.0),
                cost.max(share),
            )
        }
        Nature::Stall(spent) => {
            let is_stall = spent.longest.0 >= STALL && spent.nanos >= LEAST_GAIN;
            (is_felt || (is_stall && work[rows[0].work].is_main()), cost)
        }
        Nature::Doubt => (false, cost * MATERIAL * MATERIAL),
        Nature::Overhead | Nature::Queue | Nature::Arrangement => (is_felt, cost),
        _ => (is_felt, cost * HALF),
    };
    Rank { severity: if warns { Severity::Warning } else { Severity::Info }, cost }
}

pub fn of_doubt(measured: &Measured<'_>, group: &BlockedGroup<'_>, doubt: Doubt) -> Rank {
    let (warns, weight) = match doubt {
        Doubt::TooBrief { warns } => (warns, 1.0),
        Doubt::Unanswered { warns } => (warns, HALF),
        Doubt::MaybeIdle if group.used_to_end() => (false, MATERIAL),
        Doubt::MaybeIdle => (false, MATERIAL * MATERIAL),
    };
    let nanos = group.nanos(measured);
    let cost = weight * ratio(nanos, nanos.saturating_add(measured.nanos));
    Rank { severity: if warns { Severity::Warning } else { Severity::Info }, cost }
}

/// Puts the worst first. A function that burns the CPUs also keeps others from them, which is one
/// fault, so only the worse of those two causes stays a finding.
pub fn order(findings: &mut Vec<Finding>) {
    findings.sort_by(|ours, theirs| {
        theirs.compare(ours).then_with(|| ours.summary().cmp(theirs.summary()))
    });
    let mut burners = HashSet::default();
    findings.retain(|finding| match finding.identity.first() {
        Some(function) if finding.kind == FindingKind::Cpu && finding.has_culprit() => {
            burners.insert(function.clone())
        }
        _ => true,
    });
}

/// What each unit has to gain for a warning. `None` if such time is no fault in such work.
fn floor(work: &Work, nature: Nature) -> Option<u64> {
    // A job has to spend its time on something.
    let has_clients = work.is_awaited && work.layer.serves_clients();
    match nature {
        Nature::Overhead | Nature::Stall(_) => Some(FLOOR_OF_OVERHEAD),
        Nature::Queue => Some(FLOOR_OF_OWN_WORK),
        Nature::Arrangement | Nature::Chosen if work.is_awaited => Some(FLOOR_OF_A_WAIT),
        Nature::OwnWork if has_clients => Some(FLOOR_OF_OWN_WORK),
        Nature::Peer if has_clients => Some(FLOOR_OF_A_WAIT),
        Nature::SlowStep => Some(OVERDUE),
        _ => None,
    }
}

/// The greatest share first. `gain` is the part of the rows' time that a fix would gain.
fn cells(measured: &Measured<'_>, work: &[Work], rows: &[&Row], gain: f64) -> Vec<Cell> {
    let mut cells = Vec::new();
    for (index, rows) in group(rows, |row| row.work) {
        let work = &work[index];
        let cell = |lost: Spent, nanos, whole, units: u64| Cell {
            work: index,
            gain: lost.nanos as f64 * gain,
            nanos,
            whole,
            units: units.min(lost.units).max(1),
        };
        if work.layer != Layer::Requests {
            // Nobody waits for the background, so there a loss has to be a share of all its time.
            let whole =
                if work.is_awaited { work.nanos } else { work.nanos.saturating_add(work.idle) };
            cells.push(cell(
                Spent { units: units(&rows), ..sum(&rows) },
                work.nanos,
                whole,
                work.units(),
            ));
            continue;
        }
        let lost = by_bucket(&rows);
        for (class, all) in &measured.all.requests[&Named::Requests(work.id)].buckets {
            cells.extend(lost.get(class).map(|&lost| cell(lost, all.nanos, all.nanos, all.units)));
        }
    }
    cells.sort_by(|ours, theirs| {
        (theirs.gain / theirs.nanos as f64).total_cmp(&(ours.gain / ours.nanos as f64))
    });
    cells
}

fn cost(measured: &Measured<'_>, work: &[Work], cells: &[Cell]) -> f64 {
    let mut gain = 0.0;
    let mut time = measured.nanos.max(1) as f64;
    let costs = cells.iter().map(|cell| {
        gain += cell.gain * work[cell.work].weight;
        time += cell.nanos as f64;
        gain / time
    });
    costs.fold(0.0, f64::max)
}

fn warns(work: &[Work], cells: &[Cell], floor: u64) -> bool {
    let is_felt = |cell: &&Cell| {
        cell.gain >= SHARE * cell.whole as f64 && cell.gain >= (floor * cell.units) as f64
    };
    let mut by_name = HashMap::<_, f64>::default();
    cells
        .iter()
        .filter(is_felt)
        .for_each(|cell| *by_name.entry(cell.work).or_default() += cell.gain);
    let material =
        by_name.into_iter().filter(|&(index, gain)| gain >= MATERIAL * work[index].nanos as f64);
    material.map(|(_, gain)| gain as u64).fold(0, u64::saturating_add) >= LEAST_GAIN
}
