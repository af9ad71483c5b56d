//! The measured time, in a form to reason about. Each instant of each name of work is in one row.

mod sums;

use std::cmp::{Ordering, Reverse};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

pub use sums::{any, by_bucket, group, nanos, only, select, share, sum, take, times_by, units};

use super::measured::Measured;
use super::stack::Stack;
use crate::blame::{Mark, PathKey};
use crate::libraries::{BlockedOn, Is, Known};
use crate::measure::{self, Named, Spent, TimeKind, Whose};
use crate::memory::each;
use crate::symbols::StackId;
use crate::waits::Kind;

/// The time of one name of work at one of its stacks, for which its path met one thing.
pub struct Row<'r> {
    pub named: Named,
    /// The index of its [`Work`](super::work::Work), once that is known, and whether it is in any.
    pub work: usize,
    pub is_work: bool,
    /// The stack of the work's own goroutine, and whether that was blocked.
    pub own: &'r Stack,
    pub is_blocked: bool,
    /// The contention on the way, where it was waited for, and where it was let go.
    pub blocked_on: BlockedOn,
    pub wait: &'r Stack,
    pub release: &'r Stack,
    /// The last stack on the chain that has the program's code.
    pub site: &'r Stack,
    /// The last stack of all, with what its goroutine did, in which state and in which library's call.
    pub last: &'r Stack,
    pub end: TimeKind,
    pub state: Kind,
    pub call: Option<&'static Known>,
    pub mark: Mark,
    /// The stack at which goroutines block so often that this time goes to switching between them.
    pub switches_at: Option<&'r Stack>,
    pub spent: Spent,
    /// The same, by bucket and by whether its requests are whole, in no order.
    pub buckets: Vec<((u8, bool), Spent)>,
}

/// The most time first, and otherwise in an order that no ID decides.
pub fn of<'r>(measured: &'r Measured<'r>) -> Vec<Row<'r>> {
    let shards = measured.all.spent.shards().map(|shard| {
        let mut merged = HashMap::<_, (u64, Vec<_>)>::default();
        for (&(Whose { name, bucket, is_whole }, key), &spent) in shard {
            let (nanos, buckets) =
                merged.entry((name, key)).or_insert_with(|| (0, Vec::with_capacity(1)));
            *nanos = nanos.saturating_add(spent.nanos);
            buckets.push(((bucket, is_whole), spent));
        }
        merged
    });
    let mut shards: Vec<_> = shards.collect();
    // Rows are large, so they are made in nearly their order.
    let sums = shards.par_iter_mut().flatten_iter();
    let mut sums: Vec<_> = sums.map(|(key, (nanos, buckets))| (*nanos, key, buckets)).collect();
    sums.par_sort_by_key(|&(nanos, ..)| Reverse(nanos));
    let rows = each(sums)
        .map(|(_, &(named, key), buckets)| Row::new(measured, named, key, std::mem::take(buckets)));
    let mut rows: Vec<_> = rows.collect();
    shards.into_par_iter().for_each(drop);
    let ties = rows.par_chunk_by_mut(|ours, theirs| ours.spent.nanos == theirs.spent.nanos);
    ties.for_each(|ties| ties.sort_unstable_by(|ours, theirs| compare(measured, ours, theirs)));
    name_lingering(&mut rows);
    super::switches::mark(measured, &mut rows);
    rows
}

/// Orders rows with the same time by their content.
fn compare<'r>(measured: &Measured<'_>, ours: &Row<'r>, theirs: &Row<'r>) -> Ordering {
    let content = |row: &Row<'r>| {
        let stacks = [row.site, row.last, row.own, row.wait, row.release];
        (row.spent.longest, row.end, row.blocked_on, row.mark, stacks)
    };
    let name = |row: &Row| match row.named {
        Named::Requests(name) => (0, measured.name(name)),
        Named::Streams(name) => (1, measured.name(name)),
        Named::Goroutines(name) => (2, measured.name(name)),
    };
    content(ours).cmp(&content(theirs)).then_with(|| name(ours).cmp(&name(theirs)))
}

/// A goroutine that gathers a batch waits for items that have yet to come, until its timer fires.
/// All of that time is the timer's.
fn name_lingering(rows: &mut [Row]) {
    let timers = each(&*rows).filter(|row| row.end == TimeKind::Timer);
    let timers: HashSet<_> = timers.map(|row| row.last.id).collect();
    let lingering = each(rows).filter(|row| {
        row.mark == Mark::News && row.last != row.own && !row.blocked_on.is_contention()
    });
    lingering.for_each(|row| {
        row.blocked_on = BlockedOn::None;
        if timers.contains(&row.last.id) {
            row.end = TimeKind::Timer;
        }
    });
}

impl<'r> Row<'r> {
    pub fn new(
        measured: &'r Measured<'r>,
        named: Named,
        mut key: PathKey,
        buckets: Vec<((u8, bool), Spent)>,
    ) -> Self {
        let symbols = measured.symbols;
        let chain = key.end;
        let last = measured.stack(chain.stack);
        // A wait that timed out, or that never ended, has no waker.
        if chain.kind == Kind::Sync
            && last.facts.blocked_on.is_contention()
            && key.blocked_on < last.facts.blocked_on
        {
            key.blocked_on = last.facts.blocked_on;
            key.wait = last.id;
        }
        // A library's goroutine only does the call that is waited for.
        if !key.blocked_on.is_contention() && !symbols.facts(key.release).has_own {
            key.blocked_on = BlockedOn::None;
            key.wait = StackId::NONE;
            key.release = StackId::NONE;
        }
        let waiter = if key.blocked_on == BlockedOn::None { chain.victim } else { StackId::NONE };
        let end = TimeKind::at_end(symbols, &key);
        // The program's code in a dial is only a hook, and whoever needs the connection says more.
        let first = if end == TimeKind::Dial && waiter != StackId::NONE {
            StackId::NONE
        } else {
            chain.stack
        };
        let sites = [first, chain.via, key.release, waiter];
        let site = sites.into_iter().find(|&stack| symbols.facts(stack).has_own);
        let site =
            site.or_else(|| sites.into_iter().find(|&stack| symbols.facts(stack).has_program));
        Self {
            named,
            work: 0,
            is_work: false,
            own: measured.stack(key.own()),
            is_blocked: chain.victim != StackId::NONE || chain.kind.is_block(),
            blocked_on: key.blocked_on,
            wait: measured.stack(key.wait),
            release: measured.stack(key.release),
            site: measured.stack(site.unwrap_or(chain.stack)),
            last,
            end,
            state: chain.kind,
            call: measure::row(symbols, &key),
            mark: key.mark,
            switches_at: None,
            spent: Spent::sum(buckets.iter().map(|(_, spent)| spent)),
            buckets,
        }
    }

    /// Makes the code that waits for the chain's last goroutine its site.
    pub fn name_by_waiter(&mut self) {
        self.site = if self.wait.facts.has_own { self.wait } else { self.own };
        self.blocked_on = BlockedOn::None;
    }

    pub fn is(&self) -> Option<Is> {
        self.call.map(|call| call.is)
    }

    /// Whether no other goroutine of the program has this time as its own too.
    pub fn is_first_hand(&self) -> bool {
        match self.blocked_on {
            BlockedOn::None => self.site == self.own,
            _ => self.wait == self.own,
        }
    }
}
