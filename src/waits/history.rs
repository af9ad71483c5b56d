//! Whom a goroutine's sync waits went to, and when.
//!
//! In a queue of n waiters that would grow to n pieces each. To stay linear, short pieces are
//! pooled into buckets that widen with age. A bucket keeps each culprit's exact time and forgets
//! only the order, which matters just to a wait that begins inside it.

use super::shares::Shares;
use super::starts::Starts;
use super::wait::Share;
use crate::symbols::StackId;

/// A history is exact until it has this many pieces.
const EXACT_PIECES: usize = 64;
/// A bucket is no wider than its age over this,
const AGE_PER_WIDTH: u64 = 8;
/// or than this many nanoseconds.
const FINEST_BUCKET: u64 = 20_000;
/// Culprits in one bucket. Beyond that, the least ones stand in for each other.
const BUCKET_CULPRITS: usize = 16;

/// `nanos` of the time from `start` to `end` went to `culprit`. The pieces of a bucket have the
/// same bounds; in what they leave over, the goroutine was not in a sync wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub nanos: u64,
    pub culprit: StackId,
}

#[derive(Default)]
pub struct History {
    /// In order of time.
    pieces: Vec<Piece>,
    /// The first so many have been pooled.
    pooled: usize,
    /// How many were left when they were last pooled all together.
    repooled: usize,
    /// The last piece's end if it is whole, or else zero. The piece is seldom in the cache.
    whole_until: u64,
}

impl History {
    pub const EMPTY: &Self = &Self { pieces: Vec::new(), pooled: 0, repooled: 0, whole_until: 0 };

    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        (self.pooled, self.repooled, self.whole_until) = (0, 0, 0);
    }

    /// Calls `each` with what it has from `start` on.
    pub fn after(&self, start: u64, mut each: impl FnMut(Piece)) {
        const GAP: StackId = StackId(u32::MAX);
        let end = self.pieces.last().map_or(0, |piece| piece.end);
        self.trace(start, end, GAP, |piece| {
            if piece.culprit != GAP {
                each(piece);
            }
        });
    }

    pub(super) fn is_overgrown(&self) -> bool {
        self.pieces.len() > self.pooled + EXACT_PIECES
    }

    /// Calls `each` with the pieces of a wait that this goroutine ended from the stack `direct`.
    #[inline(always)]
    pub(super) fn trace(&self, start: u64, end: u64, direct: StackId, mut each: impl FnMut(Piece)) {
        let own = |start, end, nanos| Piece { start, end, nanos, culprit: direct };
        let first =
            self.pieces.iter().rposition(|piece| piece.end <= start).map_or(0, |last| last + 1);
        let mut reached = start;
        for bucket in self.pieces[first..].chunk_by(|a, b| a.start == b.start) {
            let (from, to) = (bucket[0].start.max(start), bucket[0].end.min(end));
            if from >= to {
                break;
            }
            if reached < from {
                each(own(reached, from, from - reached));
            }
            let (width, mut left) = (bucket[0].end - bucket[0].start, to - from);
            for piece in bucket {
                let nanos = match to - from {
                    kept if kept == width => piece.nanos,
                    kept => (u128::from(piece.nanos) * u128::from(kept) / u128::from(width)) as u64,
                };
                // Where clocks disagree, two waits can come to lie in one bucket.
                let nanos = nanos.min(left);
                if piece.culprit != direct && nanos > 0 {
                    each(Piece { start: from, end: to, nanos, culprit: piece.culprit });
                    left -= nanos;
                }
            }
            if left > 0 {
                each(own(from, to, left));
            }
            reached = to;
        }
        if reached < end {
            each(own(reached, end, end - reached));
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, piece: Piece) {
        let is_whole = piece.nanos == piece.end - piece.start;
        let adjoins = is_whole && piece.start == self.whole_until;
        self.whole_until = if is_whole { piece.end } else { 0 };
        match self.pieces.last_mut() {
            Some(last) if adjoins && piece.start > 0 && last.culprit == piece.culprit => {
                (last.end, last.nanos) = (piece.end, last.nanos + piece.nanos);
            }
            _ => self.pieces.push(piece),
        }
    }
}

#[derive(Default)]
pub struct Pooler {
    bucket: Shares,
    pooled: Vec<Piece>,
}

impl Pooler {
    /// Adds a piece that is no earlier than the rest, and may be of the last one's bucket.
    pub fn append(&mut self, history: &mut History, piece: Piece) {
        match history.pieces.last() {
            Some(last) if (last.start, last.end) == (piece.start, piece.end) => {}
            // Threads' clocks disagree.
            Some(last) if last.end > piece.start => return,
            _ if history.is_overgrown() => self.pool(history, piece.start),
            _ => {}
        }
        history.push(piece);
    }

    /// Makes a history as short as it can be for waits that begin at `starts`, or at `also`.
    pub fn sum_up(&mut self, history: &mut History, also: u64, starts: &Starts) {
        let now = history.pieces.last().map_or(0, |last| last.end);
        let is_exact = history.pieces.len() <= EXACT_PIECES;
        self.pool_from(history, 0, now, |start| {
            let end = starts.next_after(start).max(if is_exact { 0 } else { widest(start, now) });
            if start < also { end.min(also) } else { end }
        });
        history.pieces.shrink_to(2 * history.pooled);
    }

    #[inline(never)]
    pub(super) fn pool(&mut self, history: &mut History, now: u64) {
        // Old buckets widen slowly, so they are left alone until their number has doubled.
        let kept = if history.pooled > 2 * history.repooled { 0 } else { history.pooled };
        self.pool_from(history, kept, now, |start| widest(start, now));
    }

    /// Pools all but the first `kept` pieces. `limit` is where a bucket may end, by its start.
    fn pool_from(
        &mut self,
        history: &mut History,
        kept: usize,
        now: u64,
        limit: impl Fn(u64) -> u64,
    ) {
        self.pooled.clear();
        let mut rest = &history.pieces[kept..];
        while let [first, ..] = rest {
            let limit = limit(first.start);
            let fits = |piece: &Piece| piece.start == first.start || piece.end <= limit;
            let bucket;
            (bucket, rest) =
                rest.split_at(rest.iter().position(|piece| !fits(piece)).unwrap_or(rest.len()));
            self.bucket.list.clear();
            for piece in bucket {
                self.bucket.add(piece.culprit, piece.nanos);
            }
            let (start, end) = (first.start, bucket[bucket.len() - 1].end);
            thin(&mut self.bucket.list, start ^ now.rotate_left(32));
            let pieces = self.bucket.list.iter().map(|&Share { culprit, nanos }| Piece {
                start,
                end,
                nanos,
                culprit,
            });
            self.pooled.extend(pieces);
        }
        history.pieces.truncate(kept);
        history.pieces.extend(&self.pooled);
        (history.pooled, history.whole_until) = (history.pieces.len(), 0);
        if kept == 0 {
            history.repooled = history.pooled;
        }
    }
}

/// Where a bucket that begins at `start` may end, for its age.
#[inline(always)]
fn widest(start: u64, now: u64) -> u64 {
    start + FINEST_BUCKET.max(now.saturating_sub(start) / (AGE_PER_WIDTH + 1))
}

/// Cuts a bucket down to [`BUCKET_CULPRITS`]. Of two small shares one takes the other's time,
/// with odds in proportion to its own, so that on average no culprit gains or loses.
fn thin(shares: &mut Vec<Share>, mut seed: u64) {
    if shares.len() > BUCKET_CULPRITS {
        shares.sort_by_key(|share| std::cmp::Reverse(share.nanos));
        while shares.len() > BUCKET_CULPRITS
            && let Some(least) = shares.pop()
        {
            let other = BUCKET_CULPRITS / 2 + shares.len() % (BUCKET_CULPRITS / 2);
            let other = &mut shares[other];
            other.nanos += least.nanos;
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            if (u128::from(seed) * u128::from(other.nanos)) >> 64 < u128::from(least.nanos) {
                other.culprit = least.culprit;
            }
        }
    }
}
