//! The measured time, in a form to reason about. Each instant of each name of work is in one row.

use std::cmp::Reverse;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::measured::Measured;
use super::stack::Stack;
use crate::blame::{Mark, PathKey};
use crate::libraries::{BlockedOn, Is, Known};
use crate::measure::{self, Named, Spent, TimeKind, Whose};
use crate::symbols::StackId;
use crate::waits::Kind;

/// The time of one name of work at one of its stacks, for which its path met one thing.
pub struct Row {
    pub named: Named,
    /// The index of its [`Work`](super::work::Work), once that is known.
    pub work: usize,
    /// The stack of the work's own goroutine, and whether that was blocked.
    pub own: Rc<Stack>,
    pub is_blocked: bool,
    /// The contention on the way, where it was waited for, and where it was let go.
    pub blocked_on: BlockedOn,
    pub wait: Rc<Stack>,
    pub release: Rc<Stack>,
    /// The last stack on the chain that has the program's code.
    pub site: Rc<Stack>,
    /// The last stack of all, with what its goroutine did, in which state and in which library's call.
    pub last: Rc<Stack>,
    pub end: TimeKind,
    pub state: Kind,
    pub call: Option<&'static Known>,
    pub mark: Mark,
    /// The stack at which goroutines block so often that this time goes to switching between them.
    pub switches_at: Option<Rc<Stack>>,
    pub spent: Spent,
    /// The same, by bucket and by whether its requests are whole.
    pub buckets: Vec<((u8, bool), Spent)>,
}

/// The most time first, and otherwise in an order that no ID decides.
pub fn of(measured: &Measured<'_>) -> Vec<Row> {
    let mut merged = HashMap::<_, Vec<_>>::default();
    for (&(Whose { name, bucket, is_whole }, key), &spent) in &measured.all.spent {
        merged.entry((name, key)).or_default().push(((bucket, is_whole), spent));
    }
    let rows =
        merged.into_iter().map(|((named, key), buckets)| Row::new(measured, named, key, buckets));
    let mut rows: Vec<_> = rows.collect();
    fn content(row: &Row) -> impl Ord {
        let stacks = [&row.site, &row.last, &row.own, &row.wait, &row.release];
        (Reverse(row.spent.nanos), row.spent.longest, row.end, row.blocked_on, row.mark, stacks)
    }
    let name = |row: &Row| match row.named {
        Named::Requests(name) => (0, measured.name(name)),
        Named::Streams(name) => (1, measured.name(name)),
        Named::Goroutines(name) => (2, measured.name(name)),
    };
    rows.sort_unstable_by(|ours, theirs| {
        content(ours).cmp(&content(theirs)).then_with(|| name(ours).cmp(&name(theirs)))
    });
    name_lingering(&mut rows);
    super::switches::mark(measured, &mut rows);
    rows
}

/// A goroutine that gathers a batch waits for items that have yet to come, until its timer fires.
/// All of that time is the timer's.
fn name_lingering(rows: &mut [Row]) {
    let timers: HashSet<_> =
        rows.iter().filter(|row| row.end == TimeKind::Timer).map(|row| row.last.id).collect();
    for row in rows.iter_mut().filter(|row| {
        row.mark == Mark::News && row.last != row.own && !row.blocked_on.is_contention()
    }) {
        row.blocked_on = BlockedOn::None;
        if timers.contains(&row.last.id) {
            row.end = TimeKind::Timer;
        }
    }
}

impl Row {
    pub fn new(
        measured: &Measured<'_>,
        named: Named,
        mut key: PathKey,
        mut buckets: Vec<((u8, bool), Spent)>,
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
        buckets.sort_unstable_by_key(|&(class, _)| class);
        Self {
            named,
            work: 0,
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
        self.site = if self.wait.facts.has_own { self.wait.clone() } else { self.own.clone() };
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

/// The rows by a key, the group with the most time first.
pub fn group<'r, K: Hash + Eq>(
    rows: &[&'r Row],
    mut key: impl FnMut(&'r Row) -> K,
) -> Vec<(K, Vec<&'r Row>)> {
    let mut groups = IndexMap::<K, Vec<&Row>, RandomState>::default();
    rows.iter().for_each(|&row| groups.entry(key(row)).or_default().push(row));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|(_, rows)| Reverse(nanos(rows)));
    groups
}

pub fn sum(rows: &[&Row]) -> Spent {
    Spent::sum(rows.iter().map(|row| &row.spent))
}

pub fn nanos(rows: &[&Row]) -> u64 {
    rows.iter().map(|row| row.spent.nanos).fold(0, u64::saturating_add)
}

/// About how many requests or intervals have a part of the rows. One wait may be in several rows of its stack.
pub fn units(rows: &[&Row]) -> u64 {
    let most =
        |(_, rows): (_, Vec<&Row>)| rows.iter().map(|row| row.spent.units).max().unwrap_or(0);
    group(rows, |row| row.own.id).into_iter().map(most).sum()
}

/// The part of the rows' time that passes a test.
pub fn share(rows: &[&Row], test: impl Fn(&Row) -> bool) -> f64 {
    let passed: Vec<_> = rows.iter().copied().filter(|row| test(row)).collect();
    super::thresholds::ratio(nanos(&passed), nanos(rows))
}
