//! What a kind of result is given, and what it has to do.

use std::sync::Arc;

use foldhash::HashMap;

use super::stat::Stat;
use crate::blame::{Blamer, Past, Share};
use crate::options::{Clip, Filter, Label, Options};
use crate::requests::{Found, Loops, Request, RequestId};
use crate::scope::{Annotations, Labeller, Stay, Wait};
use crate::symbols::{NameId, Symbols};
use crate::waits::{Context, Filters, Kinds, Site, Timeline};

/// What all the work on one trace shares.
pub struct Setup<'a> {
    pub options: &'a Options,
    pub symbols: &'a Symbols,
    pub filters: Filters<'a>,
}

/// One joined timeline, with all that is known of the trace before it.
#[derive(Default)]
pub struct Part {
    pub timeline: Arc<Timeline>,
    pub annotations: Annotations,
    /// These three are empty unless the options call for them.
    pub past: Past,
    pub found: Found,
    pub loops: Loops,
    /// The waits that were summed on the spot, and so are not in the timeline.
    pub sums: Vec<(Site, Stat)>,
}

/// One kind of result. Parts are collected on any thread, and their summaries merged in order.
pub trait Collector: Sync {
    type Summary: Default + Send;

    fn collect(&self, part: Part) -> Self::Summary;

    fn merge(&self, earlier: &mut Self::Summary, later: Self::Summary);
}

impl Part {
    /// Calls `each` with every wait of a wanted kind, and what the window leaves of it: a start,
    /// an end, and under blame the shares. Returns the contexts that the waits refer to.
    #[inline(always)]
    pub fn each_wait<'t>(
        &'t self,
        Setup { options, symbols, .. }: &Setup<'_>,
        stays: &'t [Stay],
        mut each: impl FnMut(Wait<'t>, Option<(u64, u64, &[Share])>),
    ) -> Vec<Context> {
        if Kinds::wanted(options).is_empty() {
            return Vec::new();
        }
        let is_idle = options.hide_idle.then(|| self.loops.test(symbols, &self.timeline));
        let mut labeller = Labeller::new(&self.timeline, &self.annotations, stays, options);
        let mut blamer = options.blame.then(|| Blamer::new(&self.timeline, &self.past, symbols));
        let clip = options.clip.active();
        for wait in &mut labeller {
            let is_idle =
                is_idle.as_ref().is_some_and(|is_idle| is_idle(wait.interval, wait.is_in_request));
            let clipped = Clip::apply(&clip, wait.start, wait.end).filter(|_| !is_idle);
            let shares = match (&mut blamer, clipped) {
                (Some(blamer), Some((start, end))) => blamer.divide(wait.interval, start, end),
                _ => &[],
            };
            each(wait, clipped.map(|(start, end)| (start, end, shares)));
        }
        labeller.contexts
    }

    /// Each goroutine's times in requests, by life.
    pub fn stays(&self, setup: &Setup<'_>) -> Vec<Stay> {
        let (options, mut judge) = (setup.options, setup.judge());
        let stay = |request: &Request| {
            let (name, excluded) = judge(request);
            let to = if request.has_ended { request.end } else { u64::MAX };
            let is_pending = !request.has_ended && options.is_by_request() && !options.streams;
            let (is_real, pending) = (
                request.name.is_some() && !request.is_main,
                if is_pending { request.id } else { 0 },
            );
            (request.id, Stay { to, is_real, name, excluded, pending, ..Stay::default() })
        };
        let requests = self.found.requests.iter().filter(|_| options.needs_members());
        let by_id: HashMap<RequestId, _> = requests.map(stay).collect();
        let entries = self.found.entries.iter();
        let mut stays: Vec<_> = entries
            .filter_map(|&(life, from, id)| Some(Stay { life, from, ..by_id.get(&id)?.clone() }))
            .collect();
        stays.sort_by_key(|stay| stay.life);
        stays
    }

    /// The requests that end here and that the window touches, each with its context and what the
    /// window leaves of it.
    pub fn ended_requests(
        &self,
        setup: &Setup<'_>,
    ) -> impl Iterator<Item = (&Request, Context, (u64, u64))> {
        let (options, mut judge) = (setup.options, setup.judge());
        let ended = self
            .found
            .requests
            .iter()
            .filter(|request| request.has_ended && request.name.is_some());
        ended.filter_map(move |request| {
            let ((name, excluded), task) =
                (judge(request), request.name.as_ref().filter(|_| request.is_named_by_task));
            let is_in_task = !options.has_filter([Filter::Task])
                || task.is_some_and(|task| setup.filters.passes_name(Filter::Task, task));
            let context = Context {
                entry: if request.entry == NameId::NONE { NameId::UNKNOWN } else { request.entry },
                task: task.filter(|_| options.has_label(Label::Task)).cloned(),
                request: name,
                excluded: excluded || !is_in_task || options.has_filter([Filter::Region]),
                ..Context::default()
            };
            Some((
                request,
                context,
                Clip::apply(&options.clip.active(), request.start, request.end)?,
            ))
        })
    }
}

impl Setup<'_> {
    /// Gives a request's label, and whether the filters refuse it.
    pub fn judge(&self) -> impl FnMut(&Request) -> (Option<Arc<str>>, bool) {
        let (options, mut passed) = (self.options, HashMap::<Arc<str>, bool>::default());
        let (by_name, shows) =
            (options.has_filter([Filter::Request]), options.has_label(Label::Request));
        move |request| {
            let Some(name) = &request.name else {
                return (None, by_name || options.slower_than.is_some());
            };
            let passes = !by_name
                || *passed
                    .entry(name.clone())
                    .or_insert_with(|| self.filters.passes_name(Filter::Request, name));
            (
                shows.then(|| name.clone()),
                !passes || request.nanos() < options.slower_than.unwrap_or(0),
            )
        }
    }
}
