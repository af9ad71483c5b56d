//! What is remembered of a live goroutine, from step to step and across generations.

use super::filter::Selector;
use super::history::History;
use super::routes::Context;
use super::scope::{Named, Scope, Tasks};
use super::wait::{Route, Share, Site, Span, Wait};
use crate::go_names::Role;
use crate::symbols::StackId;

#[derive(Default)]
pub struct Life {
    pub id: u64,
    pub alive: bool,
    /// It has run in this trace.
    pub ran: bool,
    /// The open stretch began before the trace.
    pub inherited: bool,
    pub role: Role,
    /// The stretch that is open. Its `entry`, `system` and `owner` last for the whole life.
    pub site: Site,
    pub since: u64,
    /// The site's task and region, and `context`, hold for stretches that open before this.
    pub labelled_until: u64,
    /// `NONE` unless its stretches can be routed.
    pub context: Context,
    /// Where the open stretch goes. Without a route, it is booked by the full rules.
    pub route: Option<Route>,
    /// Where its running goes, once that has been looked up.
    pub running: Option<Route>,
    /// The goroutine of `site.waker_stack`, or zero.
    pub waker: u64,
    pub extras: Option<Box<Extras>>,
}

/// What most goroutines in most conversions do without.
#[derive(Default)]
pub struct Extras {
    pub scope: Scope,
    pub history: History,
    /// Waits that ended before any stack showed the entry function.
    pub unnamed: Vec<(Wait, Vec<Share>)>,
    /// When a syscall from before the trace was first reported, and with what stack.
    pub reported: Option<(u64, StackId)>,
}

impl Life {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub fn history(&self) -> &History {
        self.extras.as_ref().map_or(History::EMPTY, |extras| &extras.history)
    }

    /// The span of a stretch that begins and ends in the trace.
    pub fn span(&self) -> Span {
        if self.ran { Span::Inside } else { Span::BeforeFirstRun }
    }

    /// Drops its routes, and has the next stretch looked at afresh.
    pub fn unroute(&mut self) {
        (self.route, self.running, self.labelled_until) = (None, None, 0);
    }

    /// Works out the task and region as of the open stretch's start.
    #[inline(always)]
    pub fn relabel(&mut self, tasks: &mut Tasks, known_until: u64, selector: &Selector<'_>) {
        let ((task, first_end), region) = match &mut self.extras {
            Some(extras) => (extras.scope.task(tasks, self.since), extras.scope.region()),
            None => ((Named::default(), None), Named::default()),
        };
        (self.site.task, self.site.region) = (task.name, region.name);
        self.site.in_scope = selector.in_scope(task, region);
        self.labelled_until = first_end.map_or(u64::MAX, |end| end.min(known_until));
    }

    /// As much as it takes to close this life as it stands now.
    pub fn snapshot(&self) -> Self {
        let unnamed =
            self.extras.as_ref().map(|extras| &extras.unnamed).filter(|waits| !waits.is_empty());
        let extras = unnamed
            .map(|unnamed| Box::new(Extras { unnamed: unnamed.clone(), ..Extras::default() }));
        Self { extras, ..*self }
    }
}
