//! Lists single waits, for a caller that wants each one.

use foldhash::HashMap;

use super::collector::{Collector, Part, Setup};
use super::key::is_lost_to_runtime;
use crate::blame::Share;
use crate::options::ProfileType;
use crate::symbols::NameId;
use crate::waits::{Kind, Kinds, Owner, Site, Span, Verdict};

/// A goroutine's waits are held back for its entry function, but no more than this many.
const MOST_HELD: usize = 16;

/// One wait, as the window leaves it.
pub struct Listed {
    pub site: Site,
    pub goroutine: u64,
    /// Zero if there is none.
    pub waker: u64,
    pub start: u64,
    pub end: u64,
    pub shares: Vec<Share>,
}

/// The collector of single waits.
pub struct EachWait<'a>(pub &'a Setup<'a>);

/// Waits in the order of their timeline, and its verdicts.
type List = (Vec<Listed>, Vec<(Owner, Verdict)>);

impl Collector for EachWait<'_> {
    type Summary = Vec<List>;

    fn collect(&self, part: Part) -> Vec<List> {
        let (options, timeline) = (self.0.options, &*part.timeline);
        let (counted, wall) = (Kinds::counted(options), options.has_type(ProfileType::Wall));
        let (gc, mut waits) = (options.has_type(ProfileType::Gc), Vec::new());
        let stays = part.stays(self.0);
        let contexts = part.each_wait(self.0, &stays, |wait, clipped| {
            let (kind, span) = (wait.interval.kind, wait.interval.span);
            let is_gc = gc && is_lost_to_runtime(self.0.symbols, kind, wait.interval.stack);
            let counts = (counted.has(kind) || is_gc || kind == Kind::Sample)
                && (options.all_waits || span == Span::Inside);
            if let Some((start, end, shares)) =
                clipped.filter(|_| span != Span::Tentative && (counts || wall))
            {
                waits.push((wait, start, end, shares.to_vec()));
            }
        });
        let list = waits.into_iter().map(|(wait, start, end, shares)| Listed {
            site: wait.site(&contexts),
            goroutine: timeline.lives[wait.interval.life as usize].id,
            waker: timeline.life_of(wait.interval.waker).map_or(0, |waker| waker.id),
            start,
            end,
            shares,
        });
        vec![(list.collect(), timeline.verdicts.clone())]
    }

    fn merge(&self, earlier: &mut Vec<List>, later: Vec<List>) {
        earlier.extend(later);
    }
}

/// Passes on the waits that the filters keep, each once its entry function is known.
#[derive(Default)]
pub struct Release {
    held: HashMap<Owner, Vec<Listed>>,
}

impl Release {
    pub fn take(&mut self, setup: &Setup<'_>, lists: Vec<List>, mut each: impl FnMut(&Listed)) {
        let mut pass = |mut wait: Listed| {
            wait.site.complete(setup.symbols);
            if setup.filters.admit(&wait.site) {
                each(&wait);
            }
        };
        for (waits, verdicts) in lists {
            // These come first, as they release waits of earlier timelines.
            for (owner, verdict) in verdicts {
                let Verdict::Named(..) = verdict else { continue };
                for mut wait in self.held.remove(&owner).into_iter().flatten() {
                    wait.site.hear(verdict);
                    pass(wait);
                }
            }
            for wait in waits {
                if wait.site.context.entry != NameId::NONE || wait.site.context.owner == 0 {
                    pass(wait);
                    continue;
                }
                let held = self.held.entry(wait.site.context.owner).or_default();
                held.push(wait);
                if held.len() > MOST_HELD {
                    held.drain(..).for_each(&mut pass);
                }
            }
        }
    }
}
