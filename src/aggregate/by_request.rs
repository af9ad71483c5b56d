//! What a request makes of the waits in it: their label, and whether the filters keep them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::collector::{Part, Setup};
use crate::memory::streamed;
use crate::options::{Clip, Filter, Label};
use crate::requests::{Request, RequestId};
use crate::scope::Stay;
use crate::symbols::{Memo, NameId};
use crate::waits::{Context, Span};

/// All that tells one request's critical path from another's in a profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class {
    name: NameId,
    entry: NameId,
    pub span: Span,
    is_named_by_task: bool,
    is_fast: bool,
}

impl std::hash::Hash for Class {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.name.0) << 32 | u64::from(self.entry.0));
    }
}

/// A request's label, and whether the filters refuse it.
pub type Judgement = (Option<Arc<str>>, bool);

/// Puts requests to the filters, each name once.
pub struct RequestFilter<'j> {
    setup: &'j Setup<'j>,
    known: Memo<Judgement>,
}

impl<'j> RequestFilter<'j> {
    pub fn new(setup: &'j Setup<'j>) -> Self {
        Self { setup, known: Memo::default() }
    }

    pub fn judge(&mut self, request: &Request) -> Judgement {
        let options = self.setup.options;
        match request.name {
            Some(name) => self.by_name(name, request.nanos() < options.slower_than.unwrap_or(0)),
            None => (None, options.has_filter([Filter::Request]) || options.slower_than.is_some()),
        }
    }

    /// The context of a critical path. Its only task is one that names its request.
    pub fn context(&mut self, class: Class) -> Context {
        let Setup { options, symbols, filters, .. } = self.setup;
        let (request, excluded) = self.by_name(class.name, class.is_fast);
        let task = class.is_named_by_task.then(|| symbols.name(class.name));
        let is_in_task = !options.has_filter([Filter::Task])
            || task.as_ref().is_some_and(|task| filters.passes_name(Filter::Task, task));
        Context {
            entry: class.entry.or_unknown(),
            task: task.filter(|_| options.has_label(Label::Task)),
            request,
            excluded: excluded || !is_in_task || options.has_filter([Filter::Region]),
            ..Context::default()
        }
    }

    fn by_name(&mut self, name: NameId, is_fast: bool) -> Judgement {
        let Setup { options, symbols, filters, .. } = self.setup;
        let (label, excluded) = self.known.get(name.0, || {
            let name = symbols.name(name);
            let passes = filters.passes_name(Filter::Request, &name);
            (options.has_label(Label::Request).then_some(name), !passes)
        });
        (label, excluded || is_fast)
    }
}

impl Part {
    /// Each goroutine's times in requests, by life.
    pub fn stays(&self, setup: &Setup<'_>) -> Vec<Stay> {
        let options = setup.options;
        let mut filter = RequestFilter::new(setup);
        let stay = |request: &Request| {
            let (name, excluded) = filter.judge(request);
            let to = if request.has_ended { request.end } else { u64::MAX };
            let is_pending =
                !request.has_ended && options.is_by_request() && setup.needs.every.is_none();
            let is_real = request.name.is_some() && !request.is_main;
            let pending = if is_pending { request.id } else { 0 };
            let id = if request.name.is_some() { request.id } else { 0 };
            (request.id, Stay { to, is_real, id, name, excluded, pending, ..Stay::default() })
        };
        let requests = self.found.requests.iter().filter(|_| setup.needs.members);
        let by_id: HashMap<RequestId, _> = requests.map(stay).collect();
        let entries = self.found.entries.iter();
        let mut stays: Vec<_> = entries
            .filter_map(|&(life, from, id)| Some(Stay { life, from, ..by_id.get(&id)?.clone() }))
            .collect();
        stays.sort_by_key(|stay| stay.life);
        stays
    }

    /// The requests that end here and that the window touches, each with what that leaves of it.
    pub fn ended_requests(
        &self,
        setup: &Setup<'_>,
    ) -> impl Iterator<Item = (&Request, Class, (u64, u64))> {
        self.ended_requests_and_streams(setup).filter(|(request, ..)| !request.is_stream)
    }

    pub fn ended_requests_and_streams(
        &self,
        setup: &Setup<'_>,
    ) -> impl Iterator<Item = (&Request, Class, (u64, u64))> {
        let clip = setup.options.clip.active();
        let slower_than = setup.options.slower_than.unwrap_or(0);
        let is_due = |request: &&Request| {
            request.has_ended
                && self.interval.as_ref().is_none_or(|(_, ends)| ends.contains(&request.end))
        };
        streamed(&self.found.requests).filter(is_due).filter_map(move |request| {
            let Request { entry, span, is_named_by_task, .. } = *request;
            let class = Class {
                name: request.name?,
                entry,
                span,
                is_named_by_task,
                is_fast: request.nanos() < slower_than,
            };
            Some((request, class, Clip::apply(&clip, request.start, request.end)?))
        })
    }
}
