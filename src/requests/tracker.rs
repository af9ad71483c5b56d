//! The state machine that begins, names and ends requests by one timeline's signs.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::found::{Found, Request};
use super::names::{Handlers, Naming};
use super::open::{Handle, Member, Open, OpenRequests, Unknown};
use super::task_names::TaskName;
use crate::libraries::Serving;
use crate::symbols::{Memo, NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Link, Span, Timeline};

/// Where each goroutine stands, by life.
pub trait Members {
    fn of(&mut self, life: u32) -> &mut Member;
}

impl Members for Vec<Member> {
    #[inline(always)]
    fn of(&mut self, life: u32) -> &mut Member {
        &mut self[life as usize]
    }
}

/// For a reading that mostly looks at few of the lives.
pub struct FewMembers {
    /// By life, its index in the list. The first there stands for all that have not been asked for.
    places: Vec<u32>,
    list: Vec<Member>,
}

impl FewMembers {
    pub fn new(timeline: &Timeline) -> Self {
        Self { places: vec![0; timeline.lives.len()], list: vec![Member::default()] }
    }

    #[inline(always)]
    pub fn peek(&self, life: u32) -> &Member {
        &self.list[self.places[life as usize] as usize]
    }
}

impl Members for FewMembers {
    #[inline(always)]
    fn of(&mut self, life: u32) -> &mut Member {
        let place = &mut self.places[life as usize];
        if *place == 0 {
            *place = self.list.len() as u32;
            self.list.push(Member::default());
        }
        &mut self.list[*place as usize]
    }
}

pub struct Tracker<'t, M> {
    timeline: &'t Timeline,
    symbols: &'t Symbols,
    handlers: &'t Handlers,
    /// By entry function.
    styles: Memo<Serving>,
    pub members: M,
    pub open: OpenRequests,
    /// The ends of tasks that have yet to begin: one thread's events can be ahead of another's.
    pub early_ends: HashMap<u64, (u64, Link)>,
    /// The open tasks that only name a server's request, and so end none.
    naming_tasks: HashSet<u64>,
    pub found: Found,
    /// The names that found no room, each with the index of its request among those that have ended.
    pub folded: Vec<(usize, Arc<str>)>,
    /// Each request that a goroutine came into, if that is to be noted.
    pub entered: Option<Vec<Handle>>,
}

/// A stack that a goroutine had at some point.
#[derive(Clone, Copy)]
pub struct Sight {
    pub life: u32,
    pub serving: Serving,
    pub stack: StackId,
    pub point: Link,
    /// If it is not that of `point`.
    pub time: Option<u64>,
}

impl<'t, M: Members> Tracker<'t, M> {
    pub fn new(
        timeline: &'t Timeline,
        symbols: &'t Symbols,
        handlers: &'t Handlers,
        members: M,
        notes_entries: bool,
    ) -> Self {
        Self {
            timeline,
            symbols,
            handlers,
            styles: Memo::default(),
            members,
            open: OpenRequests::default(),
            early_ends: HashMap::default(),
            naming_tasks: HashSet::default(),
            found: Found::default(),
            folded: Vec::new(),
            entered: notes_entries.then(Vec::new),
        }
    }

    /// What all the stacks of a goroutine say of its requests.
    #[inline(always)]
    pub fn style(&mut self, life: u32) -> Serving {
        let symbols = self.symbols;
        let entry = self.timeline.lives[life as usize].entry;
        self.styles.get(entry.0, || Serving::of_entry(&symbols.name(entry)))
    }

    /// Takes a goroutine's first interval.
    pub fn first(&mut self, interval: &Interval) {
        let life = interval.life;
        let known = &self.timeline.lives[life as usize];
        // One that was created just before the timeline has yet to leave its entry function.
        let is_at_entry =
            || interval.kind == Kind::Sched && self.symbols.stack(interval.stack).len() == 1;
        let is_born = !interval.span.began_before()
            && (known.earlier.is_none() || (interval.span != Span::Inside && is_at_entry()));
        self.start(life, is_born);
    }

    /// Takes a goroutine that is about to do something for the first time in the timeline.
    #[inline(always)]
    pub fn start(&mut self, life: u32, is_born: bool) {
        let style = self.style(life);
        let member = self.members.of(life);
        if is_born {
            member.ready_at = Some(self.timeline.lives[life as usize].since);
        }
        if style == Serving::Whole && !member.serves && !member.is_bridged {
            self.serve(life);
        }
    }

    /// What an interval shows of its own goroutine, if that is a server's.
    #[inline(always)]
    pub fn own_sight(&self, interval: &Interval) -> Option<Sight> {
        let serving = match self.symbols.facts(interval.stack).serving {
            Serving::No => return None,
            serving @ (Serving::Names | Serving::Whole) => serving,
            // A CPU sample or an assist can name a request. Only some readings have those, so they bound none.
            _ if matches!(interval.kind, Kind::Running | Kind::RuntimeWork) => Serving::Unclear,
            serving => serving,
        };
        let Interval { life, stack, previous, .. } = *interval;
        Some(Sight { life, serving, stack, point: previous, time: None })
    }

    /// What an interval shows of its waker, if that serves a request.
    #[inline(always)]
    pub fn waker_sight(&self, interval: &Interval) -> Option<Sight> {
        let serving = self.symbols.facts(interval.waker_stack).serving;
        if interval.kind == Kind::Sched || matches!(serving, Serving::No | Serving::Idle) {
            return None;
        }
        let Interval { waker, waker_stack: stack, end, .. } = *interval;
        let life = self.timeline.index_of(waker)?;
        Some(Sight { life, serving, stack, point: waker, time: Some(end) })
    }

    /// What the stack at which it creates another shows of a goroutine, if that is a server's.
    #[inline(always)]
    pub fn creator_sight(
        &self,
        life: u32,
        time: u64,
        point: Link,
        stack: StackId,
    ) -> Option<Sight> {
        let serving = self.symbols.facts(stack).serving;
        (serving != Serving::No).then_some(Sight { life, serving, stack, point, time: Some(time) })
    }

    /// Takes an interval with its own sight.
    #[inline(always)]
    pub fn stop(&mut self, interval: &Interval, sight: Sight) {
        self.see(sight);
        // A request is there once the read for it is woken, however long it then waits for a CPU.
        if sight.awaits_request(interval) {
            self.members.of(sight.life).ready_at = Some(interval.end);
        }
    }

    #[inline(always)]
    pub fn see(&mut self, sight: Sight) {
        let Sight { life, stack, point, .. } = sight;
        let timeline = self.timeline;
        let time = || sight.time.unwrap_or_else(|| timeline.time_of(point));
        let member = self.members.of(life);
        let serving = match sight.serving {
            _ if sight.only_names(member) => Serving::Names,
            Serving::Finishes if member.has_answered => return,
            serving => serving,
        };
        let ends = match serving {
            Serving::Idle | Serving::Starts | Serving::Answered => member.serves,
            Serving::Busy => member.serves && member.is_finishing,
            _ => false,
        };
        if ends {
            let ready = Member { ready_at: Some(time()), ..Member::default() };
            let request = std::mem::replace(member, ready).request;
            self.end(request, time(), point, false);
        }
        let member = self.members.of(life);
        match serving {
            Serving::Idle | Serving::Answered => {
                member.has_answered = serving == Serving::Answered;
                return member.ready_at = member.ready_at.or_else(|| Some(time()));
            }
            Serving::Starts | Serving::Busy | Serving::Finishes | Serving::Whole
                if !member.serves =>
            {
                member.has_answered = false;
                self.serve(life)
            }
            _ => {}
        }
        let member = self.members.of(life);
        member.is_finishing |= serving == Serving::Finishes;
        if member.serves || serving == Serving::Names {
            let request = member.request;
            self.learn(request, stack);
        }
    }

    /// Takes in what a stack of its handler's goroutine says of a request's name and kind.
    #[inline(always)]
    fn learn(&mut self, handle: Handle, stack: StackId) {
        let Some(open) = self.open.get(handle) else { return };
        let facts = self.symbols.facts(stack);
        open.request.is_stream |=
            facts.is_stream || (open.has_flushed && facts.has_program && facts.awaits_a_signal());
        open.has_flushed |= facts.flushes;
        match *self.handlers.name(self.symbols, stack) {
            // A router may call its middleware and then its handler from one place.
            Naming::Handler(depth, name) if depth >= open.depth => {
                open.depth = depth;
                open.request.handler = name;
                if !open.request.is_named_by_task {
                    open.request.name = Some(name);
                }
            }
            Naming::Profiler => {
                open.depth = usize::MAX;
                open.request.name = None;
            }
            _ => {}
        }
    }

    /// Begins the request that a goroutine serves: when it was ready, or else before the trace.
    #[inline(never)]
    fn serve(&mut self, life: u32) {
        let member = self.members.of(life);
        member.serves = true;
        let (start, span) = match member.ready_at {
            Some(ready_at) => (ready_at, Span::Inside),
            None => (self.timeline.lives[life as usize].since, Span::BeforeTrace),
        };
        self.begin(life, start, span, true);
    }

    /// Puts a new goroutine in the request that its creator is in.
    #[inline(always)]
    pub fn hand_on(&mut self, life: u32, child: u32, time: u64, stack: StackId) {
        let request = self.members.of(life).request;
        let born_in = self.open.get(request).and_then(|open| open.request.name);
        let member = self.members.of(child);
        member.born_in = born_in.unwrap_or_default();
        member.is_bridged = self.symbols.facts(stack).is_bridge;
        member.request = request;
        self.enter(child, time, request);
    }

    /// A task shows that a server's goroutine is at work, where its stacks may not.
    pub fn prepare_task(&mut self, life: u32, time: u64) {
        if self.style(life) == Serving::Unclear {
            let (stack, point) = (StackId::NONE, Link::NOBODY);
            self.see(Sight { life, serving: Serving::Busy, stack, point, time: Some(time) });
        }
    }

    pub fn begin_task(&mut self, life: u32, time: u64, task: u64, name: &TaskName) {
        let within = self.members.of(life).request;
        let is_served = self.open.get(within).is_some_and(|open| open.is_served);
        let handle = if is_served { within } else { self.begin(life, time, Span::Inside, false) };
        if let Some(open) = self.open.get(handle)
            && open.request.name.is_some()
            && !open.request.is_named_by_task
            && !(is_served && name.is_bare_method)
        {
            open.request.name = Some(name.id);
            open.request.is_named_by_task = true;
            open.folded.clone_from(&name.folded);
        }
        if is_served {
            self.naming_tasks.insert(task);
            return;
        }
        match self.early_ends.remove(&task) {
            Some((end, point)) => self.end(handle, end, point, false),
            None => drop(self.open.tasks.insert(task, handle)),
        }
    }

    /// Returns whether the task was known to have begun.
    pub fn end_task(&mut self, task: u64, time: u64, point: Link) -> bool {
        if self.naming_tasks.remove(&task) {
            return true;
        }
        let handle = self.open.tasks.remove(&task);
        match handle {
            Some(handle) => self.end(handle, time, point, false),
            None => drop(self.early_ends.insert(task, (time, point))),
        }
        handle.is_some()
    }

    #[inline(always)]
    pub fn begin(&mut self, life: u32, start: u64, span: Span, is_served: bool) -> Handle {
        let known = &self.timeline.lives[life as usize];
        self.open.last_id += 1;
        let request = Request {
            id: self.open.last_id,
            name: Some(NameId::UNKNOWN),
            is_named_by_task: false,
            handler: NameId::NONE,
            is_stream: false,
            is_main: false,
            goroutine: known.id,
            entry: known.entry,
            life,
            start,
            end: start,
            span,
            has_ended: false,
            is_awaited: false,
            last: Link::NOBODY,
        };
        let open = Open { request, depth: 0, is_served, has_flushed: false, folded: None };
        let handle = self.open.add(open);
        let member = self.members.of(life);
        member.request = handle;
        member.unknown = Unknown::Nothing;
        self.enter(life, start, handle);
        handle
    }

    #[inline(always)]
    pub fn enter(&mut self, life: u32, time: u64, handle: Handle) {
        if let Some(entered) = &mut self.entered
            && self.open.get(handle).is_some()
        {
            self.found.entries.push((life, time, handle.1));
            entered.push(handle);
        }
    }

    /// `last` is how far the goroutine that ends it has come.
    #[inline(never)]
    pub fn end(&mut self, handle: Handle, time: u64, last: Link, is_cut: bool) {
        if let Some(Open { request, folded, .. }) = self.open.remove(handle) {
            self.folded.extend(folded.map(|text| (self.found.requests.len(), text)));
            self.found.requests.push(Request { last, ..request.ended(time, is_cut) });
        }
    }
}

impl Sight {
    /// Whether all that it does is to name a request that another goroutine serves.
    #[inline(always)]
    pub fn only_names(&self, member: &Member) -> bool {
        self.serving == Serving::Names || (self.serving == Serving::Whole && member.is_bridged)
    }

    /// Whether its own interval is a block until the next request comes.
    #[inline(always)]
    pub fn awaits_request(&self, interval: &Interval) -> bool {
        matches!(self.serving, Serving::Idle | Serving::Answered)
            && matches!(interval.kind, Kind::Net | Kind::Sync)
    }
}
