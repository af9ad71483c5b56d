//! The sums of a whole trace, for every profile asked for.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::stat::Stat;
use crate::go_names;
use crate::options::{Label, Options, ProfileType};
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::waits::{Kind, Kinds, NOWHERE, Owner, Route, Share, Sink, Site, Span, Wait};

/// What waits are summed by. Fields that no option asks for are `NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// For the wall profile, and not for that of `kind`.
    pub wall: bool,
    pub kind: Kind,
    pub span: Span,
    pub system: bool,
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
    /// The keys of the generation in hand, and the sum at each one's place.
    places: IndexSet<Key, RandomState>,
    staged: Vec<Stat>,
    /// Each culprit's shares of the waits at a place.
    charges: HashMap<(u32, StackId), Stat>,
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
            places: IndexSet::default(),
            staged: Vec::new(),
            charges: HashMap::default(),
            superseded: Vec::new(),
            held: HashMap::default(),
            settled: Sums::default(),
        }
    }

    /// Adds waits that a tally summed, which are of a whole generation. Under blame they are
    /// shares: the waker's stack is their culprit, and their own is only its first_user_frame.
    pub fn add_sum(&mut self, site: &Site, stat: Stat) {
        let key = self.key(site, false);
        let stack = if self.blame { site.waker_stack } else { key.stack };
        add(&mut self.settled, Key { stack, ..key }, stat);
    }

    /// The sums. Those with a span other than `Inside` are there whether asked for or not.
    pub fn finish(mut self) -> Sums {
        for (key, stat) in self.held.into_values().flatten() {
            let span = if key.span == Span::Tentative { Span::Inside } else { key.span };
            add(&mut self.settled, Key { owner: 0, span, ..key }, stat);
        }
        self.settled
    }

    /// Under blame, it has yet to get a culprit's stack.
    fn key(&mut self, site: &Site, wall: bool) -> Key {
        let blamed = self.blame && site.kind != Kind::Running;
        let Self { symbols, victims, .. } = self;
        let first_user_frame = || {
            let index = go_names::first_user_frame(symbols.functions(site.stack));
            symbols.stack(site.stack).get(index).copied().unwrap_or_default()
        };
        Key {
            wall,
            kind: site.kind,
            span: if wall && !self.all_waits { Span::Inside } else { site.span },
            system: site.system,
            owner: if wall { 0 } else { site.owner },
            stack: match site.kind {
                _ if blamed => StackId::NONE,
                Kind::Sched if !wall => site.waker_stack,
                _ => site.stack,
            },
            reason: site.reason,
            entry: if self.by_entry { site.entry } else { FrameId::NONE },
            task: if self.by_task { site.task } else { NameId::NONE },
            region: if self.by_region { site.region } else { NameId::NONE },
            victim: match blamed && self.statistics {
                true => victims.get(site.stack.0, first_user_frame),
                false => FrameId::NONE,
            },
        }
    }

    fn place(&mut self, site: &Site, wall: bool) -> u32 {
        let key = self.key(site, wall);
        let (place, is_new) = self.places.insert_full(key);
        self.staged.extend(is_new.then(|| Stat::new(self.statistics)));
        place as u32
    }

    #[inline(always)]
    fn charge(&mut self, place: u32, start: u64, shares: &[Share]) {
        for (index, share) in shares.iter().enumerate() {
            let stat = self.charges.entry((place, share.culprit));
            stat.or_insert_with(|| Stat::new(self.statistics)).add_share(start, share.nanos, index);
        }
    }
}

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
            match self.staged.get_mut(place as usize) {
                Some(stat) if shares.is_empty() => stat.add(start, nanos),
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
        let (places, charged) = (self.places.len(), self.charges.len());
        let charges = self
            .charges
            .drain()
            .map(|((place, stack), stat)| (Key { stack, ..self.places[place as usize] }, stat));
        let staged = self.places.iter().copied().zip(self.staged.drain(..));
        for (key, stat) in charges.chain(staged).filter(|(_, stat)| stat.count > 0) {
            let sums = if key.owner == 0 {
                &mut self.settled
            } else {
                self.held.entry(key.owner).or_default()
            };
            add(sums, key, stat);
        }
        // Emptying a table takes as long as it has room.
        self.places.clear();
        self.places.shrink_to(2 * places);
        self.charges.shrink_to(2 * charged);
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
        self.places.clear();
        self.staged.clear();
        self.charges.clear();
        self.superseded.clear();
    }
}
