//! One timeline's sums, found again in a few instructions.

use foldhash::HashMap;

use super::key::Sum;
use super::stat::Tally;
use crate::scope::Wait;
use crate::symbols::{ReasonId, StackId};
use crate::waits::{Context, Kind, Span};

/// A site by the index of its context, packed so that it stays in registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Brief(u64, u64);

const FEWEST_RECENT: usize = 1 << 10;
/// This many sums stay in the cache.
const FEW_SUMS: usize = 1 << 12;
const BACKLOG: usize = 64;
const VACANT: (Brief, StackId, u32) = (Brief(u64::MAX, 0), StackId::NONE, 0);

/// Sums by site and culprit.
pub struct Table<'t, T> {
    /// Each with its first wait.
    sums: Vec<(T, StackId, Wait<'t>)>,
    indexes: HashMap<(Brief, StackId), u32>,
    /// The last lookup with each hash. The map's own probing takes three times as long.
    recent: Vec<(Brief, StackId, u32)>,
    shift: u32,
    empty: T,
    /// Over many sums each is two cache misses. Taken together, the misses overlap.
    backlog: Vec<Entry<'t>>,
}

/// A wait, or a share of one, to be added.
#[derive(Clone, Copy)]
pub struct Entry<'t> {
    pub brief: Brief,
    pub culprit: StackId,
    pub wait: Wait<'t>,
    /// Its start, its length and which of its wait's shares it is. With none, the sum only comes to be.
    pub share: Option<(u64, u64, usize)>,
}

impl Brief {
    #[inline(always)]
    pub fn new(
        context: u32,
        kind: Kind,
        span: Span,
        reason: ReasonId,
        stack: StackId,
        waker_stack: StackId,
    ) -> Self {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        Self(
            pair(context, (span as u32) << 24 | (kind as u32) << 16 | u32::from(reason.0)),
            pair(waker_stack.0, stack.0),
        )
    }
}

impl<'t, T: Tally> Table<'t, T> {
    pub fn new(empty: T) -> Self {
        let (sums, indexes, recent) = (Vec::new(), HashMap::default(), vec![VACANT; FEWEST_RECENT]);
        Self {
            sums,
            indexes,
            recent,
            shift: 64 - FEWEST_RECENT.ilog2(),
            empty,
            backlog: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, entry: Entry<'t>) {
        if self.sums.len() <= FEW_SUMS {
            return self.add_now(entry);
        }
        self.backlog.push(entry);
        if self.backlog.len() == BACKLOG {
            self.catch_up();
        }
    }

    #[inline(always)]
    fn slot(&self, brief: Brief, culprit: StackId) -> usize {
        let mixed = brief.0.rotate_left(13) ^ brief.1 ^ u64::from(culprit.0) << 20;
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize
    }

    #[inline(always)]
    fn add_now(&mut self, Entry { brief, culprit, wait, share }: Entry<'t>) {
        let (known, known_culprit, mut index) = self.recent[self.slot(brief, culprit)];
        if known != brief || known_culprit != culprit {
            index = self.find(brief, culprit, Wait { start: 0, end: 0, ..wait });
            let slot = self.slot(brief, culprit);
            self.recent[slot] = (brief, culprit, index);
        }
        if let Some((start, nanos, rank)) = share {
            self.sums[index as usize].0.add_share(start, nanos, rank);
        }
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        let mut backlog = std::mem::take(&mut self.backlog);
        let touch = |entry: &Entry<'_>| {
            self.sums[self.recent[self.slot(entry.brief, entry.culprit)].2 as usize].0.touch()
        };
        std::hint::black_box(backlog.iter().fold(0, |all, entry| all ^ touch(entry)));
        backlog.drain(..).for_each(|entry| self.add_now(entry));
        self.backlog = backlog;
    }

    #[inline(never)]
    fn find(&mut self, brief: Brief, culprit: StackId, wait: Wait<'t>) -> u32 {
        if let Some(&index) = self.indexes.get(&(brief, culprit)) {
            return index;
        }
        if self.sums.len() > self.recent.len() / 4 {
            (self.recent, self.shift) = (vec![VACANT; 4 * self.recent.len()], self.shift - 2);
        }
        self.indexes.insert((brief, culprit), self.sums.len() as u32);
        self.sums.push((self.empty.clone(), culprit, wait));
        self.sums.len() as u32 - 1
    }

    pub fn into_sums(mut self, contexts: &[Context]) -> impl Iterator<Item = Sum<T>> {
        self.catch_up();
        self.sums.into_iter().map(|(stat, culprit, wait)| (wait.site(contexts), culprit, stat))
    }
}
