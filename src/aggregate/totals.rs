//! The sums of a whole trace, for every profile asked for.

use foldhash::HashMap;

use super::stat::Stat;
use crate::options::{Label, Options, ProfileType};
use crate::runtime;
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};
use crate::waits::{Kind, Kinds, Owner, Share, Sink, Site, Span, Wait};

/// What waits are summed by. Fields that no option asks for are `NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

impl std::hash::Hash for Key {
    /// Two multiplications, where field by field would take several times that.
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let pair = |a: u32, b: u32| u64::from(a) << 32 | u64::from(b);
        let flags = u32::from_le_bytes([
            self.kind as u8,
            self.span as u8,
            self.wall.into(),
            self.surplus.into(),
        ]);
        state.write_u64(pair(self.stack.0, self.reason.0));
        state.write_u64(pair(self.entry.0, flags));
        state.write_u64(pair(self.task.0, self.region.0));
        state.write_u64(pair(self.victim.0, self.owner));
    }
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
    victims: Memo<FrameId>,
    /// Of the generation in hand.
    staged: Sums,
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
            victims: Memo::default(),
            staged: Sums::default(),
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

    #[inline(always)]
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

    #[inline(always)]
    fn stage(&mut self, key: Key, start: u64, nanos: u64) {
        match self.staged.get_mut(&key) {
            Some(stat) => stat.add(start, nanos),
            None => self.stage_first(key, start, nanos),
        }
    }

    #[inline(never)]
    fn stage_first(&mut self, key: Key, start: u64, nanos: u64) {
        self.staged.entry(key).or_insert(Stat::new(self.statistics)).add(start, nanos);
    }

    #[inline(always)]
    fn charge(&mut self, wait: &Wait, shares: &[Share], wall: bool) {
        let key = self.key(&wait.site, wall);
        if shares.is_empty() {
            self.stage(key, wait.start, wait.end - wait.start);
        } else {
            self.charge_shares(key, wait, shares);
        }
    }

    #[inline(never)]
    fn charge_shares(&mut self, key: Key, wait: &Wait, shares: &[Share]) {
        let (symbols, stack) = (self.symbols, wait.site.stack);
        let victim =
            || symbols.stack(stack).get(runtime::landmark(&symbols.functions(stack))).copied();
        let victim = if self.statistics {
            self.victims.get(stack.0, || victim().unwrap_or_default())
        } else {
            FrameId::NONE
        };
        for share in shares {
            self.stage(Key { stack: share.culprit, victim, ..key }, wait.start, share.nanos);
        }
        if shares.len() > 1 {
            let key = Key { surplus: true, stack: StackId::NONE, ..key };
            self.staged.entry(key).or_default().count += shares.len() as u64 - 1;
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
    #[inline(always)]
    fn wait(&mut self, wait: &Wait, shares: &[Share]) {
        if self.wall && wait.site.span != Span::Tentative {
            self.charge(wait, shares, true);
        }
        if self.counted.has(wait.site.kind) || wait.site.kind == Kind::Unknown {
            self.charge(wait, shares, false);
        }
    }

    fn supersede(&mut self, owner: Owner) {
        self.superseded.push(owner);
    }

    fn commit(&mut self) {
        for (key, stat) in self.staged.drain() {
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
        self.superseded.clear();
    }
}
