//! One slow unit of work, step by step and in the words of the diagnosis.

use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::causes::Subject;
use super::evidence::{self, Evidence};
use super::holder::Holder;
use super::measured::Measured;
use super::rows::Row;
use super::stack::Stack;
use super::words::{self, Words};
use super::work::{Sites, WorkKind};
use crate::chart::{Hue, Slow, SlowUnits, Stretch};
use crate::libraries::BlockedOn;
use crate::measure::{LONG_RUN, Named, TimeKind};
use crate::profile::Frame;
use crate::symbols::StackId;

#[derive(Clone)]
#[cfg_attr(not(feature = "html"), allow(dead_code))]
pub struct Waterfall {
    pub work: Arc<str>,
    pub is_request: bool,
    pub goroutine: u64,
    pub span: (u64, u64),
    pub is_whole: bool,
    /// Each thing that it did, once.
    pub steps: Vec<Step>,
    /// In the order of time: a span, the index of its step, and how many other pieces are folded into it.
    pub bars: Vec<((u64, u64), usize, u32)>,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "html"), allow(dead_code))]
pub struct Step {
    pub goroutine: u64,
    /// The function that stands for that goroutine.
    pub function: Frame,
    pub doing: Words,
    pub hue: Hue,
    pub location: Frame,
    pub evidence: Evidence,
    /// If that goroutine is another, what the unit's own did meanwhile.
    pub waiting: Option<(Words, Hue)>,
}

impl Waterfall {
    /// Requests, the turns of those that do wait for work, and the lives of all others.
    pub fn all(measured: &Measured<'_>, sites: &Sites, units: SlowUnits) -> Vec<Self> {
        let SlowUnits { requests, mut turns, mut lives } = units;
        let has_turns = |slow: &Slow| match slow.named {
            Named::Goroutines(entry) => {
                matches!(sites.kind(entry), WorkKind::Turn | WorkKind::Exchange)
            }
            _ => false,
        };
        let is_parted = |slow: &Slow| sites.is_idle(measured.stack(slow.next_wait));
        let parted: HashSet<_> = turns
            .iter()
            .filter(|slow| has_turns(slow) && is_parted(slow))
            .map(|slow| slow.named)
            .collect();
        turns.retain(|slow| {
            parted.contains(&slow.named) && (is_parted(slow) || slow.next_wait == StackId::NONE)
        });
        lives.retain(|slow| !parted.contains(&slow.named));
        // A page may have room for only the first, so the kinds take turns.
        let ranked =
            [requests, turns, lives].into_iter().flat_map(|units| units.into_iter().enumerate());
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().map(|(_, slow)| Self::of(measured, sites, slow)).collect()
    }

    fn of(measured: &Measured<'_>, sites: &Sites, slow: Slow) -> Self {
        let Slow { named, goroutine, span, is_whole, path, .. } = slow;
        let is_whole_run =
            measured.is_whole_run && measured.gap.is_none() && measured.window.active().is_none();
        let is_whole =
            is_whole || (goroutine == 1 && is_whole_run && span.0 <= measured.start + LONG_RUN);
        let (Named::Requests(name) | Named::Streams(name) | Named::Goroutines(name)) = named;
        let work = measured.name(name);
        let mut steps = IndexMap::<_, _, RandomState>::default();
        let mut bars = Vec::new();
        for Stretch { goroutine: doer, span, key, folded } in path {
            let entry = steps.entry((doer, key));
            bars.push((span, entry.index(), folded));
            entry.or_insert_with(|| {
                let row = Row::new(measured, named, key, Vec::new());
                Step::of(&row, sites, &work, doer, doer == goroutine)
            });
        }
        let is_request = !matches!(named, Named::Goroutines(_));
        let steps = steps.into_values().collect();
        Self { work, is_request, goroutine, span, is_whole, steps, bars }
    }
}

impl Step {
    fn of(row: &Row, sites: &Sites, work: &str, goroutine: u64, is_own: bool) -> Self {
        let title = |subject| words::title_of_step(subject, row, work);
        let is_the_machine = matches!(
            row.end,
            TimeKind::Gc | TimeKind::Stopped | TimeKind::Frozen | TimeKind::Runnable
        );
        let subject =
            if is_the_machine { Subject::Machine(row.end) } else { Subject::Plain(row.end) };
        let held = (row.blocked_on != BlockedOn::None).then(|| {
            let hue = if row.blocked_on == BlockedOn::Lock { Hue::Lock } else { Hue::Queue };
            (title(Subject::Held(Holder::of(&[row]))), hue)
        });
        let (doing, hue) = match &held {
            _ if is_own && sites.has_idle(row) => {
                (words::plain("waiting for work".into()), Hue::Other)
            }
            Some(held) if is_own => held.clone(),
            _ => (title(subject), if is_own { evidence::hue(row) } else { row.end.into() }),
        };
        let function = outermost(row.site);
        let waits = || (words::waiting_for(function.function()), Hue::Other);
        let waiting = (!is_own).then(|| held.unwrap_or_else(waits));
        Self {
            goroutine,
            function,
            doing,
            hue,
            location: row.site.frame(row.site.depth).clone(),
            evidence: Evidence::of(row, 0),
            waiting,
        }
    }
}

/// The program's outermost function that has a name.
fn outermost(stack: &Stack) -> Frame {
    let depth = stack.callers(stack.depth).last().unwrap_or(stack.depth);
    stack.frame(depth).clone()
}
