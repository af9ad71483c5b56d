//! Lists a timeline's waits, and passes on those that the profiles count.
//!
//! Waits are many and their sites few. So each site becomes a [`Wait`] once, and each wait only
//! puts its numbers in that.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::hold::{Held, Hold};
use super::requests::Walked;
use super::{Each, Record, Wait};
use crate::aggregate::{Counter, Fate, Key, keys, path_site};
use crate::blame::{PathEnd, Share};
use crate::collector::{Part, Setup};
use crate::memory::Numbers;
use crate::options::ProfileType;
use crate::profile::Resolver;
use crate::scope::{Ids, Stay};
use crate::symbols::{NameId, StackId};
use crate::waits::{Correction, Kind, Kinds, Owner, Site, Span};

/// A goroutine's waits are held back for its entry function, but no more than this many.
const MOST_UNNAMED: usize = 16;

/// A cause pairs stacks, so there can be the square of their number. Past so many, a new one has
/// only the stack of the goroutine at its chain's end.
const MOST_CAUSES: usize = 50_000;

/// One wait, as the window leaves it.
#[derive(Clone, Copy)]
pub struct Row {
    /// Indexes into the sites and the members.
    site: u32,
    member: u32,
    pub goroutine: u64,
    /// Zero if there is none.
    pub waker: u64,
    pub start: u64,
    pub end: u64,
}

/// A site, and whether its waits are pieces of critical paths.
#[derive(Clone)]
pub struct Place {
    pub site: Site,
    is_on_a_path: bool,
    /// More than one of the timeline's waits is here.
    is_shared: bool,
}

/// Those of one timeline, in its order.
#[derive(Default)]
pub struct Waits {
    rows: Vec<Row>,
    places: Vec<Place>,
    members: Vec<(u32, Ids)>,
    /// Under blame, each row's range of the shares.
    ranges: Vec<Range<u32>>,
    shares: Vec<Share>,
    corrections: Vec<(Owner, Correction)>,
}

/// One that stands by itself, so that it can be held back.
pub struct Single {
    pub place: Place,
    row: Row,
    pub ids: Ids,
    shares: Vec<Share>,
}

impl Waits {
    pub fn of(part: &Part, setup: &Setup<'_>, stays: &[Stay]) -> Self {
        let mut waits = Self { corrections: part.timeline.corrections.clone(), ..Self::default() };
        if !Kinds::wanted(setup.options).is_empty() {
            waits.add_intervals(part, setup, stays);
        }
        waits
    }

    fn add_intervals(&mut self, part: &Part, setup: &Setup<'_>, stays: &[Stay]) {
        let timeline = &*part.timeline;
        let Self { rows, ranges, shares: all_shares, .. } = self;
        *rows = setup.buffers.lend();
        rows.reserve(timeline.intervals.len());
        let blames = setup.options.blame;
        // Until the contexts are known, a row's site is that of its interval alone.
        let mut numbers = Numbers::new();
        let mut intervals = Vec::new();
        let (contexts, members) = part.each_wait(
            setup,
            stays,
            #[inline(always)]
            |wait, clipped| {
                let interval = wait.interval;
                // A later event could take a tentative wait back.
                let Some((start, end, shares)) =
                    clipped.filter(|_| interval.span != Span::Tentative)
                else {
                    return;
                };
                let stacks = u64::from(interval.stack.0) << 32 | u64::from(interval.waker_stack.0);
                let class = u32::from(interval.reason.0) << 16
                    | (interval.kind as u32) << 8
                    | interval.span as u32;
                let site = numbers.get((stacks, class), || intervals.push(interval));
                rows.push(Row {
                    site,
                    member: wait.context,
                    goroutine: timeline.lives[interval.life as usize].id,
                    waker: timeline.life_of(interval.waker).map_or(0, |waker| waker.id),
                    start,
                    end: if interval.kind == Kind::Sample {
                        start + part.sample_nanos
                    } else {
                        end
                    },
                });
                if blames {
                    ranges.push(all_shares.len() as u32..(all_shares.len() + shares.len()) as u32);
                    all_shares.extend(shares);
                }
            },
        );
        let mut numbers = Numbers::new();
        for row in &mut self.rows {
            let (context, _) = members[row.member as usize];
            let known = self.places.len();
            row.site = numbers.get((u64::from(row.site) << 32 | u64::from(context), 0), || {
                let site =
                    Site::of(intervals[row.site as usize], contexts[context as usize].clone());
                self.places.push(Place { site, is_on_a_path: false, is_shared: false });
            });
            self.places[row.site as usize].is_shared = (row.site as usize) < known;
        }
        self.members = members;
    }

    /// The pieces of these requests' critical paths. `causes` has those of earlier pieces.
    pub fn of_paths(walked: &[Walked], setup: &Setup<'_>, causes: &mut HashSet<PathEnd>) -> Self {
        let mut waits = Self { rows: setup.buffers.lend(), ..Self::default() };
        waits.add_paths(walked, setup, causes);
        waits
    }

    fn add_paths(&mut self, walked: &[Walked], setup: &Setup<'_>, causes: &mut HashSet<PathEnd>) {
        let mut numbers = HashMap::default();
        for (request, context, path) in walked {
            let member = self.members.len() as u32;
            self.members.push((0, Ids { request: request.id, ..Ids::default() }));
            for piece in path {
                let key = (
                    request.name,
                    request.is_named_by_task,
                    request.entry,
                    request.span,
                    piece.cause,
                );
                let site = *numbers.entry(key).or_insert_with(|| {
                    let mut cause = piece.cause;
                    if causes.len() < MOST_CAUSES {
                        causes.insert(cause);
                    } else if !causes.contains(&cause) {
                        cause = PathEnd { via: StackId::NONE, victim: StackId::NONE, ..cause };
                    }
                    let site = path_site(setup, context.clone(), request.span, cause);
                    self.places.push(Place { site, is_on_a_path: true, is_shared: true });
                    self.places.len() as u32 - 1
                });
                self.rows.push(Row {
                    site,
                    member,
                    goroutine: piece.goroutine,
                    waker: 0,
                    start: piece.start,
                    end: piece.end,
                });
            }
        }
    }

    #[inline(always)]
    fn shares(&self, row: usize) -> &[Share] {
        self.ranges
            .get(row)
            .map_or(&[], |range| &self.shares[range.start as usize..range.end as usize])
    }
}

/// What becomes of the waits at one place.
enum Way {
    Passed(Box<Wait>),
    Dropped,
    /// Their goroutine's entry function, or their request's name, has yet to show.
    Held,
    /// It has one wait. Among thousands of stacks most do, and their records would not all fit in memory.
    Once,
}

/// Passes on each wait once all that is to be known of it is.
pub struct Releaser<'a> {
    setup: &'a Setup<'a>,
    trace: usize,
    counter: Counter<'a>,
    unnamed: HashMap<Owner, Vec<Single>>,
}

impl<'a> Releaser<'a> {
    pub fn new(setup: &'a Setup<'a>, trace: usize) -> Self {
        Self { setup, trace, counter: Counter::new(setup), unnamed: HashMap::default() }
    }

    pub fn take(
        &mut self,
        mut waits: Waits,
        hold: &mut Hold,
        resolver: &mut Resolver<'_>,
        each: &mut impl FnMut(Record<'_>),
    ) {
        // These come first, as they release waits of earlier timelines.
        for &(owner, correction) in &waits.corrections {
            let Correction::Named(..) = correction else { continue };
            for mut wait in self.unnamed.remove(&owner).into_iter().flatten() {
                wait.place.site.hear(correction);
                self.pass(wait, resolver, each);
            }
        }
        let way = |place: &Place| match place.site.context.pending != 0 || is_unnamed(&place.site) {
            true => Way::Held,
            false if !place.is_shared => Way::Once,
            false => self
                .admit(place.clone(), resolver)
                .map_or(Way::Dropped, |wait| Way::Passed(wait.into())),
        };
        let mut ways: Vec<_> = waits.places.iter().map(way).collect();
        for (index, row) in waits.rows.iter().enumerate() {
            let (_, ids) = waits.members[row.member as usize];
            match &mut ways[row.site as usize] {
                Way::Passed(wait) => {
                    wait.fill(row, ids, waits.shares(index), resolver);
                    each(Record::Wait(wait));
                }
                Way::Dropped => {}
                way @ (Way::Held | Way::Once) => {
                    let place = waits.places[row.site as usize].clone();
                    let wait = Single { place, row: *row, ids, shares: waits.shares(index).into() };
                    match way {
                        Way::Held => self.hold(wait, hold, resolver, each),
                        _ => self.pass(wait, resolver, each),
                    }
                }
            }
        }
        self.setup.buffers.keep(&mut waits.rows);
    }

    fn hold(&mut self, wait: Single, hold: &mut Hold, resolver: &mut Resolver<'_>, each: Each<'_>) {
        let context = &wait.place.site.context;
        if context.pending != 0 {
            return hold.add(context.pending, Held::Wait(wait));
        }
        let unnamed = self.unnamed.entry(context.owner).or_default();
        unnamed.push(wait);
        if unnamed.len() > MOST_UNNAMED {
            std::mem::take(unnamed).into_iter().for_each(|wait| self.pass(wait, resolver, each));
        }
    }

    pub fn pass(&mut self, single: Single, resolver: &mut Resolver<'_>, each: Each<'_>) {
        if let Some(mut wait) = self.admit(single.place, resolver) {
            wait.fill(&single.row, single.ids, &single.shares, resolver);
            each(Record::Wait(&wait));
        }
    }

    /// If the profiles count the waits at a place, one with the type and the reason that they have there.
    fn admit(
        &mut self,
        Place { mut site, is_on_a_path, .. }: Place,
        resolver: &mut Resolver<'_>,
    ) -> Option<Wait> {
        let setup = self.setup;
        let filters = &setup.filters;
        let mut profile = ProfileType::Latency;
        if is_on_a_path {
            filters.passes_reason(site.reason).then_some(())?;
        } else {
            site.complete(setup.symbols);
            // Who is to blame has no bearing on whether a wait counts.
            let culprit = if setup.options.blame { site.stack } else { StackId::NONE };
            let counts = |key: &Key| {
                key.profile.is_some_and(|profile| self.counter.fate(profile, key) == Fate::Counted)
                    && filters.passes_reason(key.reason)
            };
            // Wall time has every wait, so any other type says more.
            let keys = keys(setup, &site, culprit).filter(counts);
            let key = keys.min_by_key(|key| key.profile == Some(ProfileType::Wall))?;
            let finer = key.profile.filter(|&profile| profile != ProfileType::Wall);
            profile = finer.or(site.kind.profile()).unwrap_or(ProfileType::Wall);
            site.reason = key.reason;
        }
        filters.admit(&site).then(|| Wait::at(&site, profile, self.trace, resolver))
    }
}

fn is_unnamed(site: &Site) -> bool {
    site.context.entry == NameId::NONE && site.context.owner != 0
}
