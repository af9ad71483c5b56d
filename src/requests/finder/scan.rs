//! Reads one timeline's events in order, and begins, names and ends requests by them.

use foldhash::{HashMap, HashSet};

use super::{Finder, Handle, Member, Open};
use crate::libraries::Serving;
use crate::limits;
use crate::requests::events::{Happened, WorkEvent, WorkEvents};
use crate::requests::found::{Found, Request};
use crate::requests::task_names::TaskName;
use crate::symbols::{NameId, StackId};
use crate::waits::{Interval, Kind, Link, Span, Target, Timeline};

/// The reading of one timeline.
struct Scan<'s, 'a> {
    finder: &'s mut Finder<'a>,
    timeline: &'s Timeline,
    /// By life.
    members: Vec<Member>,
    /// The ends of tasks that have yet to begin: one thread's events can be ahead of another's.
    early_ends: HashMap<u64, (u64, Link)>,
    /// The open tasks that only name a server's request, and so end none.
    naming_tasks: HashSet<u64>,
    /// The index of the first interval that the join added.
    joined: usize,
    /// Those of its tasks.
    names: Vec<TaskName>,
    found: Found,
    handles: Vec<Handle>,
}

/// `names` are those of the timeline's tasks.
pub fn read(
    finder: &mut Finder<'_>,
    timeline: &Timeline,
    mut events: WorkEvents,
    names: Vec<TaskName>,
) -> Found {
    let members = vec![Member::default(); timeline.lives.len()];
    let mut scan = Scan {
        finder,
        timeline,
        members,
        early_ends: Default::default(),
        naming_tasks: Default::default(),
        joined: events.count,
        names,
        found: Default::default(),
        handles: Default::default(),
    };
    // What the join added are goroutines of which no more will be heard.
    let abandoned = (events.count..timeline.intervals.len())
        .filter(|&index| timeline.intervals[index].span.is_open());
    for index in abandoned {
        events.intervals.push(index as u32);
        events.lasts.push((timeline.intervals[index].life, Link::interval(index as u32)));
    }
    for &(life, last) in &events.lasts {
        scan.bring(life, last != Link::NOBODY);
    }
    let mut later = &events.events[..];
    for (position, &index) in events.intervals.iter().enumerate() {
        // Another core wrote these, so each is a cache miss.
        if let Some(&ahead) = events.intervals.get(position + 32) {
            timeline.fetch(Link::interval(ahead));
        }
        while let [event, rest @ ..] = later
            && event.after <= index
        {
            later = rest;
            scan.event(event);
        }
        scan.interval(&timeline.intervals[index as usize]);
    }
    later.iter().for_each(|event| scan.event(event));
    events.lasts.into_iter().for_each(|(life, last)| scan.leave(life, last));
    scan.finish()
}

impl Scan<'_, '_> {
    /// Hands a goroutine that does something here the state in which it was left.
    fn bring(&mut self, life: u32, is_active: bool) {
        let known = &self.timeline.lives[life as usize];
        if is_active
            && known.earlier.is_some()
            && let Some(member) = self.finder.members.remove(&known.id)
        {
            self.members[life as usize] = member;
            self.enter(life, 0, member.request);
        }
    }

    fn interval(&mut self, interval: &Interval) {
        let timeline = self.timeline;
        let life = interval.life;
        if let Target::Start(_) = interval.previous.target() {
            self.first_interval(interval);
        }
        let serving = match self.finder.symbols.facts(interval.stack).serving {
            // A CPU sample or an assist can name a request. Only some readings have those, so they bound none.
            Serving::Idle
            | Serving::Starts
            | Serving::Busy
            | Serving::Finishes
            | Serving::Answered
                if matches!(interval.kind, Kind::Running | Kind::RuntimeWork) =>
            {
                Serving::Unclear
            }
            serving => serving,
        };
        if serving != Serving::No {
            self.see(life, serving, interval.stack, interval.previous, || {
                timeline.time_of(interval.previous)
            });
        }
        // A request is there once the read for it is woken, however long it then waits for a CPU.
        if matches!(serving, Serving::Idle | Serving::Answered)
            && matches!(interval.kind, Kind::Net | Kind::Sync)
        {
            self.members[life as usize].ready_at = Some(interval.end);
        }
        if interval.kind != Kind::Sched
            && let Some(waker) = timeline.index_of(interval.waker)
        {
            let serving = self.finder.symbols.facts(interval.waker_stack).serving;
            if !matches!(serving, Serving::No | Serving::Idle) {
                self.see(waker, serving, interval.waker_stack, interval.waker, || interval.end);
            }
        }
    }

    fn first_interval(&mut self, interval: &Interval) {
        let life = interval.life;
        let known = &self.timeline.lives[interval.life as usize];
        // One that was created just before the timeline has yet to leave its entry function.
        let is_at_entry =
            || interval.kind == Kind::Sched && self.finder.symbols.stack(interval.stack).len() == 1;
        let is_born = !interval.span.began_before()
            && (known.earlier.is_none() || (interval.span != Span::Inside && is_at_entry()));
        let style = self.finder.style(self.timeline, life);
        let member = &mut self.members[life as usize];
        if is_born {
            member.ready_at = Some(known.since);
        }
        if style == Serving::Whole && !member.serves && !member.is_bridged {
            self.serve(life, known.since);
        } else if known.id == 1
            && self.finder.main.is_none()
            && self.finder.needs.main_as_request
            && !self.finder.any_real
        {
            let handle = self.begin(life, known.since, Span::Inside);
            let name = self.finder.symbols.name_id("main.main");
            self.finder.main = Some(handle);
            if let Some(open) = self.finder.get(handle) {
                open.request.name = Some(name);
                open.request.is_main = true;
            }
        }
    }

    /// Takes in a stack of a server's goroutine, which it had at `point`.
    #[inline(always)]
    fn see(
        &mut self,
        life: u32,
        serving: Serving,
        stack: StackId,
        point: Link,
        time: impl Fn() -> u64,
    ) {
        let member = self.members[life as usize];
        let serving = match serving {
            Serving::Whole if member.is_bridged => Serving::Names,
            Serving::Finishes if member.has_answered => return,
            serving => serving,
        };
        let ends = match serving {
            Serving::Idle | Serving::Starts | Serving::Answered => member.serves,
            Serving::Busy => member.serves && member.is_finishing,
            _ => false,
        };
        if ends {
            self.end(member.request, time(), point, false);
            self.members[life as usize] = Member { ready_at: Some(time()), ..Member::default() };
        }
        let member = &mut self.members[life as usize];
        match serving {
            Serving::Idle | Serving::Answered => {
                member.has_answered = serving == Serving::Answered;
                return member.ready_at = member.ready_at.or_else(|| Some(time()));
            }
            Serving::Starts | Serving::Busy | Serving::Finishes | Serving::Whole
                if !member.serves =>
            {
                member.has_answered = false;
                self.serve(life, self.timeline.lives[life as usize].since)
            }
            _ => {}
        }
        let member = &mut self.members[life as usize];
        member.is_finishing |= serving == Serving::Finishes;
        if member.serves || serving == Serving::Names {
            let request = member.request;
            self.finder.learn(request, stack);
        }
    }

    /// Begins the request that a goroutine serves: when it was ready, or else before the trace.
    fn serve(&mut self, life: u32, since: u64) {
        let ready_at = self.members[life as usize].ready_at;
        let span = if ready_at.is_some() { Span::Inside } else { Span::BeforeTrace };
        let handle = self.begin(life, ready_at.unwrap_or(since), span);
        if let Some(open) = self.finder.get(handle) {
            open.is_served = true;
        }
        self.members[life as usize].serves = true;
    }

    fn event(&mut self, &WorkEvent { time, life, what, .. }: &WorkEvent) {
        match what {
            Happened::Creates(child, point, stack) => {
                let facts = self.finder.symbols.facts(stack);
                if facts.serving != Serving::No {
                    self.see(life, facts.serving, stack, point, || time);
                }
                let within = self.finder.get(self.members[life as usize].request);
                self.members[child as usize].born_in =
                    within.and_then(|open| open.request.name).unwrap_or_default();
                self.members[child as usize].is_bridged = facts.is_bridge;
                self.members[child as usize].request = self.members[life as usize].request;
                self.enter(child, time, self.members[life as usize].request);
            }
            Happened::BeginsTask(task, name) => {
                self.begin_task(life, time, task, self.names[name as usize].clone())
            }
            Happened::EndsTask(task, _) if self.naming_tasks.remove(&task) => {}
            Happened::EndsTask(task, point) => match self.finder.tasks.remove(&task) {
                Some(handle) => self.end(handle, time, point, false),
                None => drop(self.early_ends.insert(task, (time, point))),
            },
        }
    }

    fn begin_task(&mut self, life: u32, time: u64, task: u64, name: TaskName) {
        if self.finder.style(self.timeline, life) == Serving::Unclear {
            self.see(life, Serving::Busy, StackId::NONE, Link::NOBODY, || time);
        }
        let within = self.finder.get(self.members[life as usize].request);
        let is_served = within.is_some_and(|open| open.is_served);
        let handle = if is_served {
            self.members[life as usize].request
        } else {
            self.begin(life, time, Span::Inside)
        };
        if let Some(open) = self.finder.get(handle)
            && open.request.name.is_some()
            && !open.request.is_named_by_task
            && !(is_served && name.is_bare_method)
        {
            open.request.name = Some(name.id);
            open.request.is_named_by_task = true;
            open.folded = name.folded;
        }
        if is_served {
            self.naming_tasks.insert(task);
            return;
        }
        let skewed = self.finder.early_ends.get(&task).map(|&end| (end, Link::NOBODY));
        match self.early_ends.remove(&task).or(skewed) {
            Some((end, point)) => self.end(handle, end, point, false),
            None => drop(self.finder.tasks.insert(task, handle)),
        }
    }

    fn begin(&mut self, life: u32, start: u64, span: Span) -> Handle {
        let finder = &mut *self.finder;
        let known = &self.timeline.lives[life as usize];
        finder.last_id += 1;
        let request = Request {
            id: finder.last_id,
            name: Some(NameId::UNKNOWN),
            is_named_by_task: false,
            handler: NameId::NONE,
            is_stream: false,
            is_main: false,
            goroutine: known.id,
            entry: known.entry,
            start,
            end: start,
            span,
            has_ended: false,
            is_awaited: false,
            last: Link::NOBODY,
        };
        let index = finder.free.pop().unwrap_or_else(|| {
            finder.open.push(None);
            finder.open.len() as u32 - 1
        });
        finder.open[index as usize] = Some(Open {
            request,
            handler: None,
            depth: 0,
            is_served: false,
            has_flushed: false,
            folded: None,
        });
        let handle = (index, finder.last_id);
        self.members[life as usize].request = handle;
        self.enter(life, start, handle);
        handle
    }

    fn enter(&mut self, life: u32, time: u64, handle: Handle) {
        if self.finder.needs.members && self.finder.get(handle).is_some() {
            self.found.entries.push((life, time, handle.1));
            self.handles.push(handle);
        }
    }

    fn end(&mut self, handle: Handle, time: u64, last: Link, is_cut: bool) {
        if self.finder.get(handle).is_some()
            && let Some(mut open) = self.finder.open[handle.0 as usize].take()
        {
            self.finder.free.push(handle.0);
            open.request.last = last;
            let request = self.finder.conclude(open, time, is_cut);
            self.found.requests.push(request);
        }
    }

    /// Keeps a goroutine's state for the next timeline, or ends its request with it.
    fn leave(&mut self, life: u32, last: Link) {
        let known = &self.timeline.lives[life as usize];
        let member = self.members[life as usize];
        match last.target() {
            _ if known.open_since.is_some() => {
                if known.earlier.is_none() && member.born_in != NameId::NONE {
                    self.found.born_in.push((known.id, member.born_in));
                }
                let is_in_one = self.finder.get(member.request).is_some();
                let is_server = self.finder.style(self.timeline, life) != Serving::No;
                if let Some(ready_at) =
                    member.ready_at.filter(|_| is_server && !member.serves && !known.is_blocked)
                {
                    self.finder.unseen = self.finder.unseen.min(ready_at);
                }
                if is_in_one || (is_server && member.ready_at.is_some()) {
                    self.finder.members.insert(known.id, member);
                }
            }
            Target::Interval(index) if member.serves || known.id == 1 || index >= self.joined => {
                let interval = &self.timeline.intervals[index];
                let main = self.finder.main.filter(|_| known.id == 1);
                let is_cut = interval.span.is_open();
                let begun_here = self
                    .finder
                    .get(member.request)
                    .is_some_and(|open| open.request.goroutine == known.id);
                let own = (member.serves || (is_cut && begun_here)).then_some(member.request);
                for handle in own.into_iter().chain(main) {
                    self.end(handle, interval.end, last, is_cut);
                }
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Found {
        if let Some(main) = self.finder.main.filter(|_| self.finder.any_real) {
            self.end(main, self.finder.now, Link::NOBODY, false);
        }
        if self.finder.tasks.len() > limits::OPEN_TASKS {
            let mut tasks: Vec<_> = self.finder.tasks.drain().collect();
            tasks.sort_unstable();
            self.finder.tasks.extend(tasks.drain(tasks.len() - limits::OPEN_TASKS / 2..));
            tasks
                .into_iter()
                .for_each(|(_, handle)| self.end(handle, self.finder.now, Link::NOBODY, true));
            self.finder.warnings.insert(crate::scope::too_many_tasks());
        }
        self.finder.early_ends =
            self.early_ends.iter().map(|(&task, &(end, _))| (task, end)).collect();
        self.finder.covers.rename(&mut self.found.requests);
        let now = self.finder.now;
        self.handles.sort_unstable();
        self.handles.dedup();
        for handle in self.handles {
            let Some(Open { request, .. }) = self.finder.get(handle) else { continue };
            request.is_awaited = true;
            request.end = now.max(request.start);
            self.found.requests.push(*request);
        }
        self.found
    }
}
