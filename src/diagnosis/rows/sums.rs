//! Selects, groups and sums rows. With very many stacks that is most of a judgement, so it runs on the pool.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::Row;
use crate::diagnosis::thresholds::ratio;
use crate::measure::Spent;
use crate::memory::{each, merge};
use crate::symbols::StackId;

/// Those that pass a test, in their order.
pub fn only<'r>(
    rows: &[&'r Row<'r>],
    test: impl Fn(&'r Row<'r>) -> bool + Sync,
) -> Vec<&'r Row<'r>> {
    each(rows).copied().filter(|row| test(row)).collect()
}

/// The same, of a list that owns them.
pub fn select<'a, 'r>(
    rows: &'a [Row<'r>],
    test: impl Fn(&Row<'r>) -> bool + Sync,
) -> Vec<&'a Row<'r>> {
    each(rows).filter(|row| test(row)).collect()
}

/// Moves those out that pass a test.
pub fn take<'r>(
    rows: &mut Vec<&'r Row<'r>>,
    test: impl Fn(&'r Row<'r>) -> bool + Sync,
) -> Vec<&'r Row<'r>> {
    let taken;
    (taken, *rows) = each(&*rows).copied().partition(|row| test(row));
    taken
}

pub fn any<'r>(rows: &[&'r Row<'r>], test: impl Fn(&'r Row<'r>) -> bool + Sync) -> bool {
    each(rows).any(|row| test(row))
}

/// A total of the rows with each key, in the order of their first rows.
fn totals<'r, K: Hash + Eq + Send, T: Send>(
    rows: &[&'r Row<'r>],
    key: impl Fn(&'r Row<'r>) -> K + Sync,
    first: impl Fn(&'r Row<'r>) -> T + Sync,
    add: impl Fn(&mut T, &'r Row<'r>) + Sync,
    join: impl Fn(&mut T, T) + Sync,
) -> IndexMap<K, T, RandomState> {
    let parts = each(rows).fold(IndexMap::default, |mut totals, &row| {
        totals.entry(key(row)).and_modify(|total| add(total, row)).or_insert_with(|| first(row));
        totals
    });
    let all = parts.reduce_with(|mut totals, later| {
        for (key, more) in later {
            match totals.get_mut(&key) {
                Some(total) => join(total, more),
                None => drop(totals.insert(key, more)),
            }
        }
        totals
    });
    all.unwrap_or_default()
}

/// The time of the rows with each key, in the order of their first rows.
pub fn times_by<'r, K: Hash + Eq + Send>(
    rows: &[&'r Row<'r>],
    key: impl Fn(&'r Row<'r>) -> K + Sync,
) -> IndexMap<K, u64, RandomState> {
    let join = |nanos: &mut u64, more| *nanos = nanos.saturating_add(more);
    totals(rows, key, |row| row.spent.nanos, |nanos, row| join(nanos, row.spent.nanos), join)
}

/// The rows by a key, the group with the most time first.
pub fn group<'r, K: Hash + Eq + Send>(
    rows: &[&'r Row<'r>],
    key: impl Fn(&'r Row<'r>) -> K + Sync,
) -> Vec<(K, Vec<&'r Row<'r>>)> {
    let mut groups = totals(
        rows,
        key,
        |row| (row.spent.nanos, vec![row]),
        |(nanos, rows), row| {
            *nanos = nanos.saturating_add(row.spent.nanos);
            rows.push(row);
        },
        |(nanos, rows), (more, later)| {
            *nanos = nanos.saturating_add(more);
            rows.extend(later);
        },
    );
    groups.sort_by_key(|_, &(nanos, _)| Reverse(nanos));
    groups.into_iter().map(|(key, (_, rows))| (key, rows)).collect()
}

pub fn sum(rows: &[&Row]) -> Spent {
    each(rows)
        .map(|row| row.spent)
        .reduce(Spent::default, |ours, theirs| Spent::sum([&ours, &theirs]))
}

pub fn nanos(rows: &[&Row]) -> u64 {
    each(rows).map(|row| row.spent.nanos).reduce(|| 0, u64::saturating_add)
}

/// The part of the rows' time that passes a test.
pub fn share<'r>(rows: &[&'r Row<'r>], test: impl Fn(&'r Row<'r>) -> bool + Sync) -> f64 {
    let times = each(rows).map(|row| [row.spent.nanos * u64::from(test(row)), row.spent.nanos]);
    let add = |ours: [u64; 2], theirs: [u64; 2]| [0, 1].map(|i| ours[i].saturating_add(theirs[i]));
    let [passed, all] = times.reduce(|| [0; 2], add);
    ratio(passed, all)
}

/// About how many requests or intervals have a part of the rows. One wait may be in several rows of its stack.
pub fn units(rows: &[&Row]) -> u64 {
    let mut units: Vec<(StackId, u64)> =
        each(rows).map(|row| (row.own.id, row.spent.units)).collect();
    units.par_sort_unstable_by_key(|&(stack, units)| (stack.0, Reverse(units)));
    units.chunk_by(|ours, theirs| ours.0 == theirs.0).map(|at_stack| at_stack[0].1).sum()
}

/// By bucket, and by whether their requests are whole.
pub fn by_bucket(rows: &[&Row]) -> HashMap<(u8, bool), Spent> {
    let buckets = each(rows).flat_map_iter(|row| &row.buckets);
    let parts = buckets.fold(HashMap::<_, Spent>::default, |mut sums, (class, spent)| {
        sums.entry(*class).or_default().merge(spent);
        sums
    });
    parts.reduce(HashMap::default, |mut ours, theirs| {
        merge(&mut ours, theirs, Spent::merge);
        ours
    })
}
