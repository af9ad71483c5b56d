//! Finds the time that goes to blocking and waking, where goroutines do that very often.
//!
//! Such a lock, channel or timer has short waits. It is paid for in waits for a CPU, and in spinning.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::measured::Measured;
use super::rows::{Row, group, nanos, only, select, share};
use super::stack::Stack;
use super::thresholds::{BLOCKS_PER_SECOND, BRIEF_RUN, FULL, HALF, ratio};
use crate::blame::Mark;
use crate::libraries::BlockedOn;
use crate::measure::TimeKind;
use crate::memory::each;
use crate::symbols::StackId;

/// Fills in [`Row::switches_at`].
pub fn mark<'r>(measured: &'r Measured<'r>, rows: &mut [Row<'r>]) {
    let pollers = pollers(measured, rows);
    let is_hot = |stack: &&Stack| {
        let is_between_goroutines =
            stack.facts.blocked_on >= BlockedOn::Signal && !is_timed(measured, stack);
        (is_between_goroutines || pollers.contains(&stack.id))
            && stack.facts.row.is_none()
            && stack.facts.has_program
            && measured.per_second(measured.ended_at_site(stack).in_window) >= BLOCKS_PER_SECOND
    };
    let spinners = spinners(rows, is_hot);
    each(rows).for_each(|row| {
        let hot = [row.last, row.wait].into_iter().find(is_hot);
        row.switches_at = match row.end {
            TimeKind::Runnable => hot,
            TimeKind::Running if row.spent.mean_piece() < BRIEF_RUN && hot.is_some() => hot,
            TimeKind::Running => {
                spinners.get(row.last.own_function()).map(|&lock| measured.stack(lock))
            }
            _ => None,
        };
    });
}

/// Whether timers end the waits at a stack.
pub fn is_timed(measured: &Measured<'_>, stack: &Stack) -> bool {
    stack.function(0) == "time.Sleep"
        || stack.facts.awaits_a_signal() && measured.ended_at_site(stack).last_waker.0 == 0
}

/// The stacks at which goroutines wait for a timer again and again, and do next to nothing in between.
fn pollers(measured: &Measured<'_>, rows: &[Row]) -> HashSet<StackId> {
    let runs = select(rows, |row| {
        row.end == TimeKind::Running && row.last == row.own && is_timed(measured, row.last)
    });
    let entries: HashSet<_> = runs.iter().map(|row| row.last.facts.entry).collect();
    let entry = |stack| measured.symbols.facts(stack).entry;
    let ended = measured.all.ended.each().filter(|&(&stack, _)| entries.contains(&entry(stack)));
    let mut waits = HashMap::<_, u64>::default();
    for (&stack, ended) in ended.collect::<Vec<_>>() {
        *waits.entry(entry(stack)).or_default() += ended.count;
    }
    let polls = |(stack, runs): &(&Stack, Vec<&Row>)| {
        let count = measured.ended_at(stack).count;
        let all = waits.get(&stack.facts.entry).copied().unwrap_or(0);
        ratio(count, all) >= FULL && nanos(runs) / count < BRIEF_RUN
    };
    group(&runs, |row| row.last).into_iter().filter(polls).map(|(stack, _)| stack.id).collect()
}

/// By name, the functions that are mostly inside their hot mutex when they are seen running.
fn spinners(rows: &[Row], is_hot: impl Fn(&&Stack) -> bool + Sync) -> HashMap<String, StackId> {
    let runs = select(rows, |row| row.end == TimeKind::Running);
    let spinner = |(function, runs): (&str, Vec<&Row>)| {
        let lock = each(&runs)
            .map(|row| row.last)
            .filter(|last| last.facts.blocked_on == BlockedOn::Lock)
            .find_first(&is_hot)?;
        let seen = only(&runs, |row| row.mark == Mark::Seen);
        let is_inside =
            |row: &Row| row.last.function(row.last.depth.saturating_sub(1)).contains("Mutex).");
        (share(&seen, is_inside) >= HALF).then(|| (function.to_owned(), lock.id))
    };
    group(&runs, |row| row.last.own_function()).into_iter().filter_map(spinner).collect()
}
