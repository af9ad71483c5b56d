//! Sums waits by stack and labels, for every profile asked for.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::collector::{Collector, Part, Setup};
use super::stat::Stat;
use super::table::{Brief, Table};
use crate::go_names::Role;
use crate::options::{Filter, Label, ProfileType};
use crate::symbols::{FrameId, NameId, ReasonId, StackId};
use crate::waits::{Interval, Kind, Kinds, Owner, Site, Span, Verdict};

/// Sums are kept in this many maps, so that many merge in parallel.
const SHARDS: usize = 16;
const FEW_SUMS: usize = 1 << 12;

/// What waits are summed by. Fields that no option asks for are empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    /// `None` for a block from before the trace that may be of either type.
    pub profile: Option<ProfileType>,
    pub kind: Kind,
    pub span: Span,
    pub system: bool,
    pub stack: StackId,
    pub reason: ReasonId,
    pub entry: NameId,
    pub task: Option<Arc<str>>,
    pub region: Option<Arc<str>>,
    /// Under blame, the code that waited, and whether it was taking the trace.
    pub victim: FrameId,
    pub victim_traces: bool,
}

/// The sums of some timelines.
#[derive(Default)]
pub struct Sums {
    pub(super) shards: [HashMap<Key, Stat>; SHARDS],
    /// For each timeline that has any: its provisional sums, and then its verdicts.
    pub(super) news: Vec<(Vec<Sum>, Vec<(Owner, Verdict)>)>,
}

/// Waits that no filter has seen yet, with their culprit under blame.
pub(super) type Sum = (Site, StackId, Stat);

/// The collector of profiles.
pub struct ByStack<'a> {
    setup: &'a Setup<'a>,
    counted: Kinds,
    wall: bool,
}

impl Collector for ByStack<'_> {
    type Summary = Sums;

    fn collect(&self, mut part: Part) -> Sums {
        let summed = std::mem::take(&mut part.sums);
        let Setup { options, symbols, .. } = *self.setup;
        // Stacks that make no difference to the result must not split the sums.
        let by_frames = options.has_filter([Filter::Focus, Filter::Ignore]);
        let (by_peer, by_own) = (options.blame && !by_frames, self.wall || by_frames);
        let by_waker = self.counted.has(Kind::Sched) && !options.blame;
        let mut table = Table::new(options.statistics, part.timeline.intervals.len());
        let contexts = part.each_wait(
            self.setup,
            #[inline(always)]
            |wait, clipped| {
                let Interval { kind, span, reason, stack, waker_stack, .. } = *wait.interval;
                let stack = match kind {
                    _ if by_peer => symbols.facts(stack).peer,
                    Kind::Sched if !by_own => StackId::NONE,
                    _ => stack,
                };
                let waker_stack =
                    if by_waker && kind == Kind::Sched { waker_stack } else { StackId::NONE };
                let brief = Brief::new(wait.context, kind, span, reason, stack, waker_stack);
                match clipped {
                    // The filters still get to see its site, and so do not seem to match nothing.
                    None => _ = table.stat(brief, StackId::NONE, &wait),
                    Some((start, end, [])) => {
                        table.stat(brief, StackId::NONE, &wait).add(start, end - start)
                    }
                    Some((start, _, shares)) => {
                        for (index, share) in shares.iter().enumerate() {
                            table.stat(brief, share.culprit, &wait).add_share(
                                start,
                                share.nanos,
                                index,
                            );
                        }
                    }
                }
            },
        );
        let kept = table.into_sums(&contexts);
        let summed = summed.into_iter().map(|(site, stat)| (site, StackId::NONE, stat));
        let (mut sums, mut provisional) = (Sums::default(), Vec::new());
        for sum in summed.chain(kept) {
            match sum.0.context.owner {
                0 => self.settle(sum, &mut sums),
                _ => provisional.push(sum),
            }
        }
        // The filter is to know of goroutines that never wait, too.
        if options.has_filter([Filter::Goroutine]) {
            let entries = part
                .timeline
                .lives
                .iter()
                .map(|life| life.entry)
                .filter(|&entry| entry != NameId::NONE);
            entries
                .collect::<foldhash::HashSet<_>>()
                .into_iter()
                .for_each(|entry| _ = self.setup.filters.passes_goroutine(entry));
        }
        if !provisional.is_empty() || !part.timeline.verdicts.is_empty() {
            sums.news.push((provisional, part.timeline.verdicts.clone()));
        }
        sums
    }

    fn merge(&self, earlier: &mut Sums, later: Sums) {
        earlier.news.extend(later.news);
        let merge =
            |(ours, theirs): (&mut HashMap<Key, Stat>, HashMap<Key, Stat>)| match ours.is_empty() {
                true => *ours = theirs,
                false => theirs.into_iter().for_each(|(key, stat)| add(ours, key, stat)),
            };
        if later.shards.iter().map(HashMap::len).sum::<usize>() > FEW_SUMS {
            earlier.shards.par_iter_mut().zip(later.shards).for_each(merge);
        } else {
            earlier.shards.iter_mut().zip(later.shards).for_each(merge);
        }
    }
}

impl<'a> ByStack<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        Self {
            setup,
            counted: Kinds::counted(setup.options),
            wall: setup.options.has_type(ProfileType::Wall),
        }
    }

    /// Puts waits of which no more will be learnt to the filters, and adds them to each profile
    /// that has them.
    pub(super) fn settle(&self, (mut site, culprit, stat): Sum, sums: &mut Sums) {
        let Setup { options, symbols, filters } = self.setup;
        site.complete(symbols);
        if !filters.admit(&site) || stat.count == 0 {
            return;
        }
        let Site { context, kind, span, reason, stack, waker_stack } = site;
        let victim = (culprit != StackId::NONE).then(|| symbols.facts(stack));
        let key = Key {
            profile: kind.profile(),
            kind,
            span,
            system: context.role == Role::System,
            stack: if victim.is_some() { culprit } else { stack },
            reason,
            entry: if options.has_label(Label::Goroutine) { context.entry } else { NameId::NONE },
            task: context.task,
            region: context.region,
            victim: victim
                .filter(|_| options.statistics)
                .map_or(FrameId::NONE, |victim| victim.first_user_frame),
            victim_traces: victim.is_some_and(|victim| victim.is_tracing),
        };
        let mut add =
            |key: Key, stat| add(&mut sums.shards[key.stack.0 as usize % SHARDS], key, stat);
        let is_counted = self.counted.has(kind) || kind == Kind::Unknown;
        let is_by_waker = kind == Kind::Sched && victim.is_none();
        let own =
            |key: Key| Key { stack: if is_by_waker { waker_stack } else { key.stack }, ..key };
        if !self.wall || span == Span::Tentative {
            return if is_counted {
                add(own(key), stat)
            };
        }
        if is_counted {
            add(own(key.clone()), stat.clone());
        }
        let span = if options.all_waits && span != Span::Superseded { span } else { Span::Inside };
        add(Key { profile: Some(ProfileType::Wall), span, ..key }, stat);
    }
}

pub(super) fn add<K: Hash + Eq>(sums: &mut HashMap<K, Stat>, key: K, stat: Stat) {
    match sums.get_mut(&key) {
        Some(sum) => sum.merge(&stat),
        None => drop(sums.insert(key, stat)),
    }
}
