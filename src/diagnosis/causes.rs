//! Gathers rows into causes: those that one fix would mend. Each row is in exactly one.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::holder::{Holder, path};
use super::measured::Measured;
use super::rows::{Row, group, nanos, share, units};
use super::stack::NEAR_CALLERS;
use super::switches::is_timed;
use super::thresholds::{FULL, HALF, MOST, SHARE, ratio};
use super::work::{Layer, Work};
use crate::blame::Mark;
use crate::libraries::BlockedOn;
use crate::measure::{Column, TimeKind};
use crate::symbols::StackId;

pub struct Cause<'r> {
    pub subject: Subject<'r>,
    /// The most time first.
    pub rows: Vec<&'r Row>,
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
    rows: &'r [Row],
) -> Vec<Cause<'r>> {
    let mut rows: Vec<_> = rows.iter().collect();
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
    let place = |row: &'r Row| {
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
    rows.sort_by_key(|row| std::cmp::Reverse(row.spent.nanos));
    causes.extend(
        group(&rows, plain_key)
            .into_iter()
            .map(|((end, _), rows)| Cause { subject: Subject::Plain(end), rows }),
    );
    causes
}

fn take<'r>(rows: &mut Vec<&'r Row>, test: impl Fn(&'r Row) -> bool) -> Vec<&'r Row> {
    rows.extract_if(.., |row| test(row)).collect()
}

/// The locks and queues whose holders are seldom only waiting for a CPU. Handing one on takes a CPU
/// too, so there that time stays with it.
fn handed_on(rows: &[&Row]) -> HashSet<(crate::symbols::FrameId, crate::symbols::FrameId)> {
    let contested: Vec<_> =
        rows.iter().copied().filter(|row| row.blocked_on.is_contention()).collect();
    let sites = group(&contested, |row| row.wait.facts.site());
    let is_held =
        |(_, rows): &(_, Vec<&Row>)| share(rows, |row| row.end != TimeKind::Runnable) >= SHARE;
    sites.into_iter().filter(is_held).map(|(site, _)| site).collect()
}

/// The rows of each lock or queue, and those that only wait for the work itself.
fn split_queues<'r>(
    measured: &Measured<'_>,
    work: &[Work],
    contested: &[&'r Row],
    plain: &[&'r Row],
) -> (Vec<Vec<&'r Row>>, Vec<&'r Row>) {
    let first_hand: Vec<_> = plain.iter().copied().filter(|row| row.is_first_hand()).collect();
    let largest_layer = |rows: &[&Row]| {
        group(rows, |row| work[row.work].layer).first().map_or(0, |(_, rows)| nanos(rows))
    };
    let own_times = group(&first_hand, |row| row.site.own_function());
    let own_times: HashMap<_, _> =
        own_times.into_iter().map(|(function, rows)| (function, largest_layer(&rows))).collect();
    let is_full = measured.share_of_cpus(Column::Running) >= FULL;

    // A trace has no identity for a lock, but waits at one place are most often for one.
    let place = |row: &'r Row| match row.blocked_on.is_contention() {
        true => (row.blocked_on, Some(row.wait.facts.site()), Vec::new()),
        false => (BlockedOn::Signal, None, path(row)),
    };
    let is_held_back = |row: &Row| work[row.work].is_a_job() && row.end.is_outside();
    let mut queues = Vec::new();
    let mut alone = Vec::new();
    for ((blocked_on, ..), rows) in group(contested, place) {
        let has_clients = rows.iter().any(|row| work[row.work].layer.serves_clients());
        let functions: HashSet<_> = rows.iter().map(|row| row.site.own_function()).collect();
        let own = functions
            .iter()
            .filter_map(|function| own_times.get(function))
            .fold(0u64, |sum, &more| sum.saturating_add(more));
        let direct: Vec<_> = rows.iter().copied().filter(|row| row.is_first_hand()).collect();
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
fn by_holder<'r>(work: &[Work], queues: Vec<Vec<&'r Row>>) -> Vec<Cause<'r>> {
    let holder = |rows: &[&'r Row]| Holder::of(&most_telling(work, rows));
    let mut by_holder = IndexMap::<_, Vec<&Row>, RandomState>::default();
    for rows in queues {
        let holder = holder(&rows);
        let place = holder.frame.is_none().then_some(holder.row.wait.facts.wait_frame);
        let key = (holder.row.blocked_on == BlockedOn::Lock, holder.function(), place);
        by_holder.entry(key).or_default().extend(rows);
    }
    let cause = |mut rows: Vec<&'r Row>| {
        rows.sort_by_key(|row| std::cmp::Reverse(row.spent.nanos));
        Cause { subject: Subject::Held(holder(&rows)), rows }
    };
    by_holder.into_values().map(cause).collect()
}

/// The rows of clients if those have a fair part of the time, and otherwise all.
fn most_telling<'r>(work: &[Work], rows: &[&'r Row]) -> Vec<&'r Row> {
    let is_of_clients = |row: &Row| work[row.work].layer <= Layer::Connections;
    let has_clients = share(rows, is_of_clients) >= SHARE;
    rows.iter().copied().filter(|row| !has_clients || is_of_clients(row)).collect()
}

/// Connections and look-ups are one cause whoever needs them, since one setting mends them all.
fn plain_key(row: &Row) -> (TimeKind, &str) {
    match (row.end, row.call) {
        (TimeKind::Unknown, _) => (row.end, ""),
        (TimeKind::Dial, Some(call)) if !call.setting.is_empty() => (row.end, call.what),
        _ => (row.end, row.site.own_function()),
    }
}

/// The row and the frame of its site that stand for some rows of one function: that function, or a
/// caller that has most of the time where there are several.
pub fn focus<'r>(rows: &[&'r Row]) -> (&'r Row, usize) {
    // By level and caller: its time, and its first row. One pass fills all, since rows may be very many.
    let mut levels =
        [(); NEAR_CALLERS].map(|()| IndexMap::<_, (u64, &Row), RandomState>::default());
    for &row in rows {
        for (level, callers) in levels.iter_mut().enumerate() {
            let function = row.site.near_caller(level).map(|(_, function)| function);
            let (nanos, _) = callers.entry(function).or_insert((0, row));
            *nanos = nanos.saturating_add(row.spent.nanos);
        }
    }
    let all = nanos(rows);
    for (level, callers) in levels.iter().enumerate() {
        let main = callers.values().find(|&&(own, _)| ratio(own, all) >= MOST);
        match main.and_then(|&(_, row)| Some((row, row.site.near_caller(level)?))) {
            Some((row, (depth, _))) if callers.len() > 1 => return (row, depth),
            Some(_) => {}
            None => break,
        }
    }
    (rows[0], rows[0].site.depth)
}
