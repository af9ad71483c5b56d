//! One timeline's sums, found again in a few instructions.

use foldhash::HashMap;

use super::key::Sum;
use super::stat::Stat;
use crate::scope::Wait;
use crate::symbols::{ReasonId, StackId};
use crate::waits::{Context, Kind, Span};

/// A site by the index of its context, packed so that it stays in registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Brief(u64, u64);

/// Sums by site and culprit.
pub struct Table<'t> {
    /// Each with its first wait.
    sums: Vec<(Stat, StackId, Wait<'t>)>,
    indexes: HashMap<(Brief, StackId), u32>,
    /// The last lookup with each hash. The map's own probing takes three times as long.
    recent: Vec<(Brief, StackId, u32)>,
    shift: u32,
    statistics: bool,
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

impl<'t> Table<'t> {
    pub fn new(statistics: bool, intervals: usize) -> Self {
        let bits = (intervals / 64).clamp(16, 1 << 14).ilog2();
        let recent = vec![(Brief(u64::MAX, 0), StackId::NONE, 0); 1 << bits];
        Self { sums: Vec::new(), indexes: HashMap::default(), recent, shift: 64 - bits, statistics }
    }

    /// The sum for `wait`, whose site is `brief`.
    #[inline(always)]
    pub fn stat(&mut self, brief: Brief, culprit: StackId, wait: &Wait<'t>) -> &mut Stat {
        let mixed = brief.0.rotate_left(13) ^ brief.1 ^ u64::from(culprit.0) << 20;
        let slot = (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize;
        let (known, known_culprit, mut index) = self.recent[slot];
        if known != brief || known_culprit != culprit {
            index = self.find(brief, culprit, Wait { start: 0, end: 0, ..*wait });
            self.recent[slot] = (brief, culprit, index);
        }
        &mut self.sums[index as usize].0
    }

    #[inline(never)]
    fn find(&mut self, brief: Brief, culprit: StackId, wait: Wait<'t>) -> u32 {
        if let Some(&index) = self.indexes.get(&(brief, culprit)) {
            return index;
        }
        self.indexes.insert((brief, culprit), self.sums.len() as u32);
        self.sums.push((Stat::new(self.statistics), culprit, wait));
        self.sums.len() as u32 - 1
    }

    pub fn into_sums(self, contexts: &[Context]) -> impl Iterator<Item = Sum> {
        self.sums.into_iter().map(|(stat, culprit, wait)| (wait.site(contexts), culprit, stat))
    }
}
