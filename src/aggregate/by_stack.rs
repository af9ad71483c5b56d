//! Sums waits by stack and labels, for every profile asked for.

use foldhash::HashMap;

use super::held::{Update, add};
use super::key::{Key, Sum, keys};
use super::latency::{Latency, latencies, path_site};
use super::sums::Sums;
use super::table::{Addend, Brief, Table};
use crate::collector::{Collector, Part, Setup, Summed};
use crate::go_names::Role;
use crate::options::Options;
use crate::options::{Filter, ProfileType};
use crate::scope::Stay;
use crate::stats::{Portion, Stat};
use crate::symbols::{FrameId, NameId, StackId};
use crate::waits::Needs;
use crate::waits::{Context, Interval, Kind, Life, Site};

/// The collector of profiles.
pub struct ByStack<'a> {
    setup: &'a Setup<'a>,
}

impl Collector for ByStack<'_> {
    type Summary = Sums;

    fn needs(options: &Options) -> Needs {
        Needs::of_profiles(options)
    }

    fn collect(&self, mut part: Part) -> Sums {
        self.sum(&mut part)
    }

    fn merge(&self, earlier: &mut Sums, later: Sums) {
        earlier.merge(later);
    }
}

impl<'a> ByStack<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Self {
        Self { setup }
    }

    /// Sums the timeline's waits by all that can make a difference to the result.
    #[inline(never)]
    fn tabulate<'p>(&self, part: &'p Part, stays: &'p [Stay]) -> (Table<'p, Stat>, Vec<Context>) {
        let Setup { options, symbols, .. } = *self.setup;
        let by_frames = options.has_filter([Filter::Focus, Filter::Ignore]);
        let by_peer = options.blame && !by_frames && !options.has_type(ProfileType::Gc);
        let by_own = options.has_type(ProfileType::Wall) || by_frames || options.blame;
        let by_waker = options.has_type(ProfileType::Sched);
        // By kind, all ones where its own stack counts and where its waker's does.
        let masks = Kind::ALL.map(|kind| {
            let is_sched = kind == Kind::Sched;
            [kind != Kind::Running && (by_own || !is_sched), by_waker && is_sched]
                .map(|counts| if counts { u32::MAX } else { 0 })
        });
        // On a goroutine that may be the runtime's, a wait's own stack tells whose the wait is.
        let may_be_system = |life: u32| {
            let life = &part.timeline.lives[life as usize];
            life.role == Role::System || life.owner != 0
        };
        let mut table = Table::new(Stat::new(options.statistics));
        let (contexts, _) = part.each_wait(
            self.setup,
            stays,
            #[inline(always)]
            |wait, clipped| {
                let interval @ &Interval { kind, stack, waker_stack, .. } = wait.interval;
                let [own, waker] = masks[kind as usize];
                let own = if !by_own && may_be_system(interval.life) { u32::MAX } else { own };
                let Some((start, _, shares @ [_, ..])) = clipped else {
                    // The filters get to see even a wait that is clipped away, so as not to seem
                    // to match nothing.
                    let stacks = [stack.0 & own, waker_stack.0 & waker].map(StackId);
                    return table.add(Addend {
                        brief: Brief::new(&wait, stacks),
                        interval,
                        culprit: StackId::NONE,
                        portion: clipped.map(|(start, end, _)| Portion::whole(start, end - start)),
                    });
                };
                let stack = if by_peer { symbols.facts(stack).user_frame_stack } else { stack };
                for (cause, portion) in Portion::of(start, shares) {
                    let culprit = StackId(cause);
                    // All waits for a CPU have one culprit. Their waker tells the tracer's apart.
                    let second = if waker == 0 { culprit } else { waker_stack };
                    let brief = Brief::new(&wait, [stack, second]);
                    table.add(Addend { brief, interval, culprit, portion: Some(portion) });
                }
            },
        );
        (table, contexts)
    }

    pub(super) fn sum(&self, part: &mut Part) -> Sums {
        let Summed { sites, runs } = std::mem::take(&mut part.summed);
        let options = self.setup.options;
        let stays = part.stays(self.setup);
        let (table, contexts) = self.tabulate(part, &stays);
        let kept = table.into_sums(&contexts);
        let mut by_entry = HashMap::default();
        for (life, stat) in runs {
            let Life { entry, role, .. } = part.timeline.lives[life as usize];
            add(&mut by_entry, (entry, role), stat);
        }
        let runs =
            by_entry.into_iter().map(|((entry, role), stat)| (Site::running(entry, role), stat));
        let summed = sites.into_iter().chain(runs).map(|(site, stat)| (site, StackId::NONE, stat));
        let all = summed.chain(kept);
        let mut sums = Sums::default();
        sums.by_key.reserve(all.size_hint().0);
        let news = Update::of(part, self.setup, all, |sum| self.settle(sum, &mut sums));
        sums.news.extend(news);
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
        if options.has_type(ProfileType::Latency) {
            latencies(part, self.setup)
                .into_iter()
                .for_each(|latency| self.settle_latency(latency, &mut sums));
        }
        sums
    }

    /// Puts waits of which no more will be learnt to the filters, and adds them to each profile
    /// that has them.
    pub(super) fn settle(&self, (mut site, culprit, stat): Sum, sums: &mut Sums) {
        site.complete(self.setup.symbols);
        let is_kept = self.setup.filters.admit(&site) && stat.count > 0;
        let passes = |key: &Key| self.setup.filters.passes_reason(key.reason) && is_kept;
        let mut keys = keys(self.setup, &site, culprit).filter(passes).peekable();
        while let Some(key) = keys.next() {
            match keys.peek() {
                Some(_) => sums.by_key.list(key, stat.clone()),
                None => return sums.by_key.list(key, stat),
            }
        }
    }

    fn settle_latency(&self, (context, span, cause, stat): Latency, sums: &mut Sums) {
        let Setup { options, symbols, filters, .. } = self.setup;
        let site = path_site(self.setup, context, span, cause);
        if filters.admit(&site) & filters.passes_reason(site.reason) {
            let victim = if options.statistics {
                symbols.facts(cause.victim).wait_frame
            } else {
                FrameId::NONE
            };
            sums.by_key
                .list(Key { victim, ..Key::new(options, Some(ProfileType::Latency), &site) }, stat);
        }
    }
}
