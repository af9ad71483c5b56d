//! Divides the time of requests, and of all other goroutines, among what their paths met.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::classes::Stretch;
use super::spent::{Named, Spent, Whose, bucket};
use super::subsampler::{Pick, Subsampler, bits_of};
use super::{At, DistinctCount, Measurements};
use crate::aggregate::RequestFilter;
use crate::blame::{Paths, Unit};
use crate::collector::{Part, Setup};
use crate::memory::{Numbers, Sharded};
use crate::requests::Request;
use crate::stats::{Bins, Grid, Stat, Tally};
use crate::symbols::{NameId, StackId, Symbols};
use crate::waits::{Link, Span};

/// With more keys than this in a timeline, long and short waits of goroutines are not kept apart.
const MANY_KEYS: usize = 8192;

/// The requests of one name that touch the window.
#[derive(Default)]
pub struct Requests {
    pub is_named_by_task: bool,
    /// Those that lie wholly in the trace, with their whole latencies.
    pub whole: Stat,
    /// Those that began before the trace and ended in it, and those that it leaves open.
    pub begun_before: u64,
    pub unfinished: u64,
    /// When the last one ended that did.
    pub last_end: u64,
    /// How many there are and their time in the window, by bucket of latency and whether they are whole.
    pub buckets: Vec<((u8, bool), Spent)>,
    /// The number and the latencies of the whole ones, by when they began.
    pub over_time: [Bins; 2],
}

/// The sums of one timeline.
struct Sums<'p> {
    paths: Paths<'p>,
    groups: Vec<Whose>,
    /// By key.
    spent: Vec<Spent>,
    goroutines_at: &'p mut Sharded<At, DistinctCount>,
    symbols: &'p Symbols,
    /// At how many stacks waits ended.
    stacks: usize,
    is_sampled: bool,
}

/// The requests of one [`Whose`].
struct Group {
    number: u32,
    subsampler: Subsampler,
    requests: usize,
    bucket: usize,
}

/// Returns the goroutine and name of each request that the trace cuts short.
pub fn walk(
    part: &Part,
    setup: &Setup<'_>,
    stretches: &[Stretch],
    all: &mut Measurements,
) -> Vec<(u64, Named)> {
    let mut sums = Sums {
        paths: Paths::new(&part.timeline, &part.past, setup.symbols, true),
        groups: Vec::new(),
        spent: Vec::new(),
        goroutines_at: &mut all.goroutines_at,
        symbols: setup.symbols,
        stacks: all.ended.len(),
        is_sampled: false,
    };
    let unfinished = sums.add_requests(part, setup, &mut all.requests);
    sums.paths.renew_steps();
    sums.add_stretches(part, stretches);
    all.is_sampled = sums.is_sampled;
    let keys = sums.paths.keys();
    let is_crowded = keys.len() > MANY_KEYS;
    for (&(group, key), spent) in keys.iter().zip(sums.spent).filter(|(_, spent)| spent.nanos > 0) {
        let whose = sums.groups[group as usize];
        let whose = if is_crowded { whose.without_length() } else { whose };
        all.spent.entry((whose, key)).or_default().merge(&spent);
    }
    unfinished
}

impl Sums<'_> {
    fn add_requests(
        &mut self,
        part: &Part,
        setup: &Setup<'_>,
        by_name: &mut HashMap<Named, Requests>,
    ) -> Vec<(u64, Named)> {
        let grid = part.grid(setup);
        let bits = bits_of(part);
        let mut filter = RequestFilter::new(setup);
        let mut indexes = Numbers::new();
        let mut groups = Vec::<Option<Group>>::new();
        let mut numbers = HashMap::default();
        let mut names = Vec::<(Named, Requests)>::new();
        let mut unfinished = Vec::new();
        let mut ended = Vec::with_capacity(part.found.requests.len());
        // The run of `main` is measured as that goroutine's own time.
        let requests = part.ended_requests_and_streams(setup).filter(|(one, ..)| !one.is_main);
        for (index, (request, _, span)) in (0..).zip(requests) {
            ended.push((request, span));
            let whose = Whose::of(request);
            let group = indexes.get(whose.as_key(), || {
                groups.push((!filter.judge(request).1).then(|| {
                    let requests = *numbers.entry(whose.name).or_insert_with(|| {
                        names.push((whose.name, Requests::new(grid)));
                        names.len() - 1
                    });
                    let buckets = &mut names[requests].1.buckets;
                    buckets.push(((whose.bucket, whose.is_whole), Spent::default()));
                    let number = self.add_group(whose);
                    Group {
                        number,
                        subsampler: Subsampler::NEW,
                        requests,
                        bucket: buckets.len() - 1,
                    }
                }))
            });
            let Some(group) = &mut groups[group as usize] else { continue };
            names[group.requests].1.add(request, span, group.bucket);
            unfinished.extend(request.span.is_open().then_some((request.goroutine, whose.name)));
            let nanos = span.1 - span.0;
            if group.subsampler.is_due(index, nanos) {
                let pick = group.subsampler.pick(index, nanos, bits);
                self.divide(group.number, (request.goroutine, request.last), span, pick);
            }
        }
        let rest = groups
            .iter()
            .flatten()
            .filter_map(|group| Some((group.number, group.subsampler.rest()?)));
        let mut rest: Vec<_> = rest.collect();
        rest.sort_unstable_by_key(|&(number, _)| number);
        for (number, pick) in rest {
            let (request, span) = ended[pick.index as usize];
            self.divide(number, (request.goroutine, request.last), span, pick);
        }
        by_name.extend(names);
        unfinished
    }

    fn add_stretches(&mut self, part: &Part, stretches: &[Stretch]) {
        let mut groups = HashMap::default();
        for &Stretch { entry, class, end, root, pick } in stretches {
            // Lengths only tell a stall from steady waiting here, so few buckets will do.
            let whose = Whose {
                name: Named::Goroutines(entry),
                bucket: bucket(pick.nanos) & !3,
                is_whole: false,
            };
            let group =
                *groups.entry((class, whose.bucket)).or_insert_with(|| self.add_group(whose));
            let last = Link::interval(pick.index);
            let goroutine = part.timeline.life_of(last).map_or(0, |life| life.id);
            self.paths.walker.root = root;
            self.divide(group, (goroutine, last), (end - pick.nanos, end), pick);
        }
    }

    fn add_group(&mut self, whose: Whose) -> u32 {
        self.groups.push(whose);
        self.groups.len() as u32 - 1
    }

    #[inline(always)]
    fn divide(&mut self, group: u32, (goroutine, last): (u64, Link), span: (u64, u64), pick: Pick) {
        let Self { paths, spent, goroutines_at, symbols, stacks, .. } = self;
        let mut see = |stack: StackId, goroutine| {
            goroutines_at.entry(At::of(symbols, stack, *stacks)).or_default().add(goroutine)
        };
        paths.divide(Unit { group, last, span, weight: pick.count }, |piece| {
            let nanos = piece.end - piece.start;
            if piece.cause.victim != StackId::NONE && nanos >= pick.nanos / 4 {
                see(piece.cause.stack, piece.goroutine);
                see(piece.hold.release, piece.hold.holder);
            }
        });
        spent.resize(paths.keys().len(), Spent::default());
        let shares = paths.shares();
        let scale = pick.all_nanos as f64 / pick.nanos as f64;
        let mut left = pick.all_nanos;
        // The largest share comes first, and takes what rounding leaves.
        for (rank, share) in shares.iter().enumerate().rev() {
            let nanos =
                if rank == 0 { left } else { left.min((share.nanos as f64 * scale) as u64) };
            left -= nanos;
            let pieces = match shares {
                [only] => u64::from(only.pieces) * u64::from(pick.count),
                _ => (f64::from(share.pieces) * scale).round() as u64,
            };
            let longest = (share.nanos.min(nanos), Reverse(span.0));
            let units = pick.count.into();
            spent[share.cause as usize].merge(&Spent { nanos, units, pieces, longest, span });
            if share.nanos >= pick.nanos / 16 || rank == 0 {
                see(paths.keys()[share.cause as usize].1.own(), goroutine);
            }
            self.is_sampled |= share.is_estimate || pick.count > 1;
        }
    }
}

impl Whose {
    /// The same, in no bucket unless it is of requests.
    pub(super) fn without_length(self) -> Self {
        match self.name {
            Named::Goroutines(_) => Self { bucket: 0, ..self },
            _ => self,
        }
    }

    fn as_key(self) -> (u64, u32) {
        let (kind, name) = match self.name {
            Named::Requests(name) => (0, name),
            Named::Streams(name) => (1, name),
            Named::Goroutines(name) => (2, name),
        };
        (kind << 32 | u64::from(name.0), u32::from(self.bucket) << 1 | u32::from(self.is_whole))
    }

    fn of(request: &Request) -> Self {
        let name = request.name.unwrap_or(NameId::UNKNOWN);
        Self {
            name: if request.is_stream { Named::Streams(name) } else { Named::Requests(name) },
            bucket: bucket(request.nanos()),
            is_whole: request.span == Span::Inside,
        }
    }
}

impl Requests {
    fn new(grid: Grid) -> Self {
        Self {
            whole: Stat::new(true),
            over_time: [(); 2].map(|()| Bins::new(grid)),
            ..Self::default()
        }
    }

    /// Adds a request of which the window leaves `start..end`.
    #[inline(always)]
    fn add(&mut self, request: &Request, (start, end): (u64, u64), bucket: usize) {
        self.buckets[bucket].1.merge(&Spent::of(start, end));
        self.is_named_by_task |= request.is_named_by_task;
        if request.span.is_open() {
            return self.unfinished += 1;
        }
        self.last_end = self.last_end.max(request.end);
        if request.span != Span::Inside {
            return self.begun_before += 1;
        }
        self.whole.add(start, request.nanos());
        self.over_time[0].add_at(start, 1);
        self.over_time[1].add_at(start, request.nanos());
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.is_named_by_task |= other.is_named_by_task;
        self.whole.merge(&other.whole);
        self.begun_before += other.begun_before;
        self.unfinished += other.unfinished;
        self.last_end = self.last_end.max(other.last_end);
        for (class, spent) in &other.buckets {
            match self.buckets.iter_mut().find(|(known, _)| known == class) {
                Some((_, sum)) => sum.merge(spent),
                None => self.buckets.push((*class, *spent)),
            }
        }
        self.over_time
            .iter_mut()
            .zip(&other.over_time)
            .for_each(|(ours, theirs)| ours.merge(theirs));
    }
}
