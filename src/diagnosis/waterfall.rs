//! One slow unit of work, step by step and in the words of the diagnosis.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::causes::Subject;
use super::evidence::{self, Evidence};
use super::holder::Holder;
use super::measured::Measured;
use super::rows::Row;
use super::stack::Stack;
use super::words::{self, Words};
use super::work::Sites;
use crate::chart::{Hue, Slow, Stretch};
use crate::libraries::BlockedOn;
use crate::measure::{Named, TimeKind};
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
    /// `None` if the wait that ends it has turned out to be no wait for work.
    pub fn of(measured: &Measured<'_>, sites: &Sites, slow: Slow) -> Option<Self> {
        let Slow { named, goroutine, span, is_whole, next_wait, path } = slow;
        if next_wait != StackId::NONE && !sites.is_idle(&measured.stack(next_wait)) {
            return None;
        }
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
        Some(Self { work, is_request, goroutine, span, is_whole, steps, bars })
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
        let waits = || (words::plain("waiting for another goroutine".into()), Hue::Other);
        Self {
            goroutine,
            function: outermost(&row.site),
            doing,
            hue,
            location: row.site.frames[row.site.depth].clone(),
            evidence: Evidence::of(row, 0),
            waiting: (!is_own).then(|| held.unwrap_or_else(waits)),
        }
    }
}

/// The program's outermost function that has a name.
fn outermost(stack: &Stack) -> Frame {
    let depth = stack.callers(stack.depth).last().unwrap_or(stack.depth);
    stack.frames[depth].clone()
}
