//! The sums of a whole trace, for every profile asked for.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::stat::Stat;
use crate::options::{Label, Options, ProfileType};
use crate::runtime;
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::waits::{Kind, Kinds, Owner, Route, Share, Sink, Site, Span, Wait};

/// What waits are summed by. Fields that no option asks for are `NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// For the wall profile, and not for that of `kind`.
    pub wall: bool,
    pub kind: Kind,
    pub span: Span,
    pub system: bool,
    /// Under blame: no sum of waits, but a count of the shares beyond each wait's first.
    pub surplus: bool,
    pub owner: Owner,
    pub stack: StackId,
    pub reason: NameId,
    pub entry: FrameId,
    pub task: NameId,
    pub region: NameId,
    /// Under blame, the code that waited.
    pub victim: FrameId,
}

impl Key {
    pub fn profile(&self) -> Option<ProfileType> {
        if self.wall { Some(ProfileType::Wall) } else { self.kind.profile() }
    }
}

pub type Sums = HashMap<Key, Stat>;

pub struct Totals<'a> {
    symbols: &'a Symbols,
    counted: Kinds,
    wall: bool,
    all_waits: bool,
    statistics: bool,
    by_entry: bool,
    by_task: bool,
    by_region: bool,
    blame: bool,
    victims: Memo<FrameId>,
    /// Of the generation in hand.
    staged: IndexMap<Key, Stat, RandomState>,
    /// From a place in `staged` and a culprit, to the place of that culprit's shares of its waits.
    charges: HashMap<(u32, StackId), u32>,
    superseded: Vec<Owner>,
    /// Of whole generations, but for an owner who may yet be superseded.
    held: HashMap<Owner, Sums>,
    settled: Sums,
}

impl<'a> Totals<'a> {
    pub fn new(options: &Options, symbols: &'a Symbols) -> Self {
        Self {
            symbols,
            counted: Kinds::counted(options),
            wall: options.has_type(ProfileType::Wall),
            all_waits: options.all_waits,
            statistics: options.statistics,
            by_entry: options.has_label(Label::Goroutine),
            by_task: options.has_label(Label::Task),
            by_region: options.has_label(Label::Region),
            blame: options.blame,
            victims: Memo::default(),
            staged: IndexMap::default(),
            charges: HashMap::default(),
            superseded: Vec::new(),
            held: HashMap::default(),
            settled: Sums::default(),
        }
    }

    /// Adds waits that a tally summed, which are of a whole generation.
    pub fn add_sum(&mut self, site: &Site, stat: Stat) {
        let key = self.key(site, false);
        add(&mut self.settled, key, stat);
    }

    /// The sums. Those with a span other than `Inside` are there whether asked for or not.
    pub fn finish(mut self) -> Sums {
        for (key, stat) in self.held.into_values().flatten() {
            let span = if key.span == Span::Tentative { Span::Inside } else { key.span };
            add(&mut self.settled, Key { owner: 0, span, ..key }, stat);
        }
        self.settled
    }

    fn key(&self, site: &Site, wall: bool) -> Key {
        Key {
            wall,
            kind: site.kind,
            span: if wall && !self.all_waits { Span::Inside } else { site.span },
            system: site.system,
            surplus: false,
            owner: if wall { 0 } else { site.owner },
            stack: if site.kind == Kind::Sched && !wall { site.waker_stack } else { site.stack },
            reason: site.reason,
            entry: if self.by_entry { site.entry } else { FrameId::NONE },
            task: if self.by_task { site.task } else { NameId::NONE },
            region: if self.by_region { site.region } else { NameId::NONE },
            victim: FrameId::NONE,
        }
    }

    fn stage(&mut self, key: Key) -> u32 {
        let entry = self.staged.entry(key);
        let place = entry.index() as u32;
        entry.or_insert_with(|| Stat::new(self.statistics));
        place
    }

    #[inline(always)]
    fn charge(&mut self, place: u32, start: u64, shares: &[Share]) {
        for share in shares {
            let charged = self.charges.get(&(place, share.culprit)).copied();
            let charged = charged.unwrap_or_else(|| self.first_charge(place, share.culprit));
            self.staged[charged as usize].add(start, share.nanos);
        }
        self.staged[place as usize].count += shares.len() as u64 - 1;
    }

    #[cold]
    fn first_charge(&mut self, place: u32, culprit: StackId) -> u32 {
        let charged = self.stage(Key {
            stack: culprit,
            surplus: false,
            ..self.staged.keys()[place as usize]
        });
        self.charges.insert((place, culprit), charged);
        charged
    }

    fn place(&mut self, site: &Site, wall: bool) -> u32 {
        let mut key = self.key(site, wall);
        if self.blame && site.kind != Kind::Running {
            let Self { symbols, victims, .. } = self;
            let landmark = || {
                symbols
                    .stack(site.stack)
                    .get(runtime::landmark(&symbols.functions(site.stack)))
                    .copied()
            };
            let victim = self
                .statistics
                .then(|| victims.get(site.stack.0, || landmark().unwrap_or_default()));
            key = Key {
                surplus: true,
                stack: StackId::NONE,
                victim: victim.unwrap_or_default(),
                ..key
            };
        }
        self.stage(key)
    }
}

/// In a route: the wait is not in that profile.
const NOWHERE: u32 = u32::MAX;

fn add(sums: &mut Sums, key: Key, stat: Stat) {
    match sums.get_mut(&key) {
        Some(sum) => sum.merge(&stat),
        None => drop(sums.insert(key, stat)),
    }
}

impl Sink for Totals<'_> {
    const ROUTES: bool = true;

    /// Places in `staged`: for the wall profile, and for that of the site's kind.
    fn route(&mut self, site: &Site) -> Route {
        let in_wall = self.wall && site.span != Span::Tentative;
        let in_own = self.counted.has(site.kind) || site.kind == Kind::Unknown;
        [(true, in_wall), (false, in_own)]
            .map(|(wall, is_in)| if is_in { self.place(site, wall) } else { NOWHERE })
    }

    #[inline(always)]
    fn credit(&mut self, route: Route, start: u64, nanos: u64, shares: &[Share]) {
        for place in route {
            match self.staged.get_index_mut(place as usize) {
                Some((_, stat)) if shares.is_empty() => stat.add(start, nanos),
                Some(_) => self.charge(place, start, shares),
                None => {}
            }
        }
    }

    fn wait(&mut self, wait: &Wait, shares: &[Share]) {
        let route = self.route(&wait.site);
        self.credit(route, wait.start, wait.end - wait.start, shares);
    }

    fn supersede(&mut self, owner: Owner) {
        self.superseded.push(owner);
    }

    fn commit(&mut self) {
        self.charges.clear();
        for (key, stat) in self.staged.drain(..) {
            let sums = if key.owner == 0 {
                &mut self.settled
            } else {
                self.held.entry(key.owner).or_default()
            };
            add(sums, key, stat);
        }
        for (key, stat) in
            self.superseded.drain(..).filter_map(|owner| self.held.remove(&owner)).flatten()
        {
            let span = match key.span {
                Span::Tentative => continue,
                Span::Inside => Span::BeforeFirstRun,
                other => other,
            };
            add(&mut self.settled, Key { owner: 0, span, ..key }, stat);
        }
    }

    fn roll_back(&mut self) {
        self.staged.clear();
        self.charges.clear();
        self.superseded.clear();
    }
}
