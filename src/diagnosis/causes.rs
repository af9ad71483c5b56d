//! Gathers rows into causes: those that one fix would mend. Each row is in exactly one.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::holder::{Holder, path};
use super::measured::Measured;
use super::rows::{Row, any, group, nanos, only, select, share, take, times_by, units};
use super::stack::NEAR_CALLERS;
use super::switches::is_timed;
use super::thresholds::{FULL, HALF, MOST, SHARE, ratio};
use super::work::{Layer, Work};
use crate::blame::Mark;
use crate::libraries::BlockedOn;
use crate::measure::{Column, TimeKind};
use crate::memory::each;
use crate::symbols::StackId;

pub struct Cause<'r> {
    pub subject: Subject<'r>,
    /// The most time first.
    pub rows: Vec<&'r Row<'r>>,
}

#[derive(Clone, Copy)]
pub enum Subject<'r> {
    /// Open waits in the hang or leak of this index.
    Blocked(usize),
    /// What all goroutines share: the CPUs, the collector, pauses or the host.
    Machine(TimeKind),
    /// A lock, a pool or a queue, by whoever had it.
    Held(Holder<'r>),
    /// A lock, some channels or a timer at which goroutines block so often that the switching is the cost.
    Switching,
    /// What one function does.
    Plain(TimeKind),
}

/// The finding that tells of the open waits at a stack.
#[derive(Clone, Copy)]
pub struct Claim {
    pub finding: usize,
    /// The waits that ended there are part of it, as where a goroutine polls or tries again.
    pub repeats: bool,
}

pub fn of<'r>(
    measured: &Measured<'_>,
    work: &[Work],
    claims: &HashMap<StackId, Claim>,
    rows: &'r [Row<'r>],
) -> Vec<Cause<'r>> {
    let mut rows = select(rows, |row| row.is_work);
    let mut causes = Vec::new();
    let hang = |row: &Row| {
        let claim = claims.get(&row.own.id)?;
        (row.mark == Mark::Open || claim.repeats).then_some(claim.finding)
    };
    for (index, rows) in group(&take(&mut rows, |row| hang(row).is_some()), hang) {
        causes.extend(index.map(|index| Cause { subject: Subject::Blocked(index), rows }));
    }
    let is_shared =
        |row: &Row| matches!(row.end, TimeKind::Gc | TimeKind::Stopped | TimeKind::Frozen);
    let mut machine = take(&mut rows, is_shared);

    let switching = take(&mut rows, |row| row.switches_at.is_some());
    // Both ends of a channel are one cause.
    let place = |row: &'r Row<'r>| {
        let site = row.switches_at.as_ref()?;
        (site.facts.blocked_on == BlockedOn::Lock || is_timed(measured, site))
            .then(|| site.facts.site())
    };
    causes.extend(
        group(&switching, place)
            .into_iter()
            .map(|(_, rows)| Cause { subject: Subject::Switching, rows }),
    );

    let handed_on = handed_on(&rows);
    machine.extend(take(&mut rows, |row| {
        row.end == TimeKind::Runnable && !handed_on.contains(&row.wait.facts.site())
    }));
    causes.extend(
        group(&machine, |row| row.end)
            .into_iter()
            .map(|(end, rows)| Cause { subject: Subject::Machine(end), rows }),
    );

    let contested = take(&mut rows, |row| row.blocked_on != BlockedOn::None);
    let (queues, alone) = split_queues(measured, work, &contested, &rows);
    causes.extend(by_holder(work, queues));
    rows.extend(alone);
    rows.par_sort_by_key(|row| std::cmp::Reverse(row.spent.nanos));
    causes.extend(
        group(&rows, plain_key)
            .into_iter()
            .map(|((end, _), rows)| Cause { subject: Subject::Plain(end), rows }),
    );
    causes
}

/// The locks and queues whose holders are seldom only waiting for a CPU. Handing one on takes a CPU
/// too, so there that time stays with it.
fn handed_on(rows: &[&Row]) -> HashSet<(crate::symbols::FrameId, crate::symbols::FrameId)> {
    let contested = only(rows, |row| row.blocked_on.is_contention());
    let sites = group(&contested, |row| row.wait.facts.site());
    let is_held =
        |(_, rows): &(_, Vec<&Row>)| share(rows, |row| row.end != TimeKind::Runnable) >= SHARE;
    sites.into_iter().filter(is_held).map(|(site, _)| site).collect()
}

/// The rows of each lock or queue, and those that only wait for the work itself.
fn split_queues<'r>(
    measured: &Measured<'_>,
    work: &[Work],
    contested: &[&'r Row<'r>],
    plain: &[&'r Row<'r>],
) -> (Vec<Vec<&'r Row<'r>>>, Vec<&'r Row<'r>>) {
    let first_hand = only(plain, |row| row.is_first_hand());
    let largest_layer = |rows: &[&Row]| {
        group(rows, |row| work[row.work].layer).first().map_or(0, |(_, rows)| nanos(rows))
    };
    let own_times = group(&first_hand, |row| row.site.own_function());
    let own_times: HashMap<_, _> =
        own_times.into_iter().map(|(function, rows)| (function, largest_layer(&rows))).collect();
    let is_full = measured.share_of_cpus(Column::Running) >= FULL;

    // A trace has no identity for a lock, but waits at one place are most often for one.
    let place = |row: &'r Row<'r>| match row.blocked_on.is_contention() {
        true => (row.blocked_on, Some(row.wait.facts.site()), Vec::new()),
        false => (BlockedOn::Signal, None, path(row)),
    };
    let is_held_back = |row: &Row| work[row.work].is_a_job() && row.end.is_outside();
    let mut queues = Vec::new();
    let mut alone = Vec::new();
    for ((blocked_on, ..), rows) in group(contested, place) {
        let has_clients = any(&rows, |row| work[row.work].layer.serves_clients());
        let functions = times_by(&rows, |row| row.site.own_function());
        let own = functions
            .keys()
            .filter_map(|function| own_times.get(function))
            .fold(0u64, |sum, &more| sum.saturating_add(more));
        let direct = only(&rows, |row| row.is_first_hand());
        // Waiters queue if they lose well more than the work that they wait for takes.
        let queues_up = ratio(own.max(1), largest_layer(&direct).max(1)) <= MOST;
        let is_queue = match blocked_on {
            BlockedOn::Lock => true,
            // More room in front of CPUs that are full would help nobody.
            _ if is_full && !has_clients && share(&rows, |row| row.end.is_outside()) < SHARE => {
                false
            }
            BlockedOn::Pool => true,
            // A run that ends has to wait for its slowest stage. One that goes on is held back by it.
            BlockedOn::Send => {
                has_clients
                    || queues_up
                    || !measured.is_whole_run && share(&rows, is_held_back) >= MOST
            }
            // One wait for another goroutine is no queue.
            _ if units(&rows) < 2 => false,
            _ => queues_up && own > 0 && share(&rows, |row| row.end == TimeKind::Timer) < HALF,
        };
        match is_queue {
            true => queues.push(rows),
            false => alone.extend(rows),
        }
    }
    (queues, alone)
}

/// One cause for each holder, with all the places at which it is the main one.
fn by_holder<'r>(work: &[Work], queues: Vec<Vec<&'r Row<'r>>>) -> Vec<Cause<'r>> {
    let holder = |rows: &[&'r Row<'r>]| Holder::of(&most_telling(work, rows));
    let mut by_holder = IndexMap::<_, Vec<&Row>, RandomState>::default();
    for rows in queues {
        let holder = holder(&rows);
        let place = holder.frame.is_none().then_some(holder.row.wait.facts.wait_frame);
        let key = (holder.row.blocked_on == BlockedOn::Lock, holder.function(), place);
        by_holder.entry(key).or_default().extend(rows);
    }
    let cause = |mut rows: Vec<&'r Row<'r>>| {
        rows.par_sort_by_key(|row| std::cmp::Reverse(row.spent.nanos));
        Cause { subject: Subject::Held(holder(&rows)), rows }
    };
    by_holder.into_values().map(cause).collect()
}

/// The rows of clients if those have a fair part of the time, and otherwise all.
fn most_telling<'r>(work: &[Work], rows: &[&'r Row<'r>]) -> Vec<&'r Row<'r>> {
    let is_of_clients = |row: &Row| work[row.work].layer <= Layer::Connections;
    let has_clients = share(rows, is_of_clients) >= SHARE;
    only(rows, |row| !has_clients || is_of_clients(row))
}

/// Connections and look-ups are one cause whoever needs them, since one setting mends them all.
fn plain_key<'r>(row: &Row<'r>) -> (TimeKind, &'r str) {
    match (row.end, row.call) {
        (TimeKind::Unknown, _) => (row.end, ""),
        (TimeKind::Dial, Some(call)) if !call.setting.is_empty() => (row.end, call.what),
        _ => (row.end, row.site.own_function()),
    }
}

/// The row and the frame of its site that stand for some rows of one function: that function, or a
/// caller that has most of the time where there are several.
pub fn focus<'r>(rows: &[&'r Row<'r>]) -> (&'r Row<'r>, usize) {
    let caller = |row: &Row<'r>, level| row.site.near_caller(level).map(|(_, function)| function);
    let all = nanos(rows);
    for level in 0..NEAR_CALLERS {
        let callers = times_by(rows, |row| caller(row, level));
        let main = callers.iter().find(|&(_, &own)| ratio(own, all) >= MOST);
        let Some((main @ Some(_), _)) = main else { break };
        if callers.len() > 1
            && let Some(row) = each(rows).find_first(|row| caller(row, level) == *main)
            && let Some((depth, _)) = row.site.near_caller(level)
        {
            return (row, depth);
        }
    }
    (rows[0], rows[0].site.depth)
}
