//! Books a stretch of a goroutine's life that has ended: clips, filters and blames it.

use super::blame::{Blamer, Causes};
use super::filter::Selector;
use super::history::{History, Piece};
use super::infer;
use super::life::Life;
use super::routes::{Context, Routes};
use super::starts::{FEW_PIECES, Starts};
use super::wait::{Kind, Kinds, NOWHERE, Owner, Route, Share, Sink, Site, Span, Wait};
use crate::go_names::{self, Role};
use crate::options::{Clip, Options, ProfileType};
use crate::symbols::{FrameId, FrameKey, Memo, StackId, Symbols};
use crate::wire::event::State;

/// Coroutines switch with no stack, so their waits could pile up unnamed for ever.
const MOST_UNNAMED: usize = 16;

/// What ends a stretch.
#[derive(Clone, Copy)]
pub enum Ending<'l> {
    /// The goroutine runs.
    Run,
    /// Another goroutine wakes it, from this stack.
    WokenBy(&'l Life, StackId),
    /// The trace ends first.
    Open,
    Other,
}

pub struct Books<'a, S> {
    pub sink: S,
    pub selector: Selector<'a>,
    symbols: &'a Symbols,
    wanted: Kinds,
    /// Those whose waits are blamed, or pass blame on.
    blamed: Kinds,
    clip: Option<Clip>,
    routes: Routes,
    all_waits: bool,
    blamer: Option<Blamer>,
    causes: Causes,
    unknown_entry: FrameId,
    /// By entry function.
    running_stacks: Memo<StackId>,
    entries: Memo<(FrameId, Role)>,
    timer_entries: Memo<bool>,
    last_owner: Owner,
}

impl<'a, S: Sink> Books<'a, S> {
    pub fn new(options: &Options, symbols: &'a Symbols, sink: S) -> Self {
        Self {
            sink,
            selector: Selector::new(options, symbols),
            symbols,
            wanted: Kinds::wanted(options),
            blamed: Kinds::blamed(options),
            clip: options.clip.active(),
            routes: Routes::new(options.has_type(ProfileType::Sched)),
            all_waits: options.all_waits,
            blamer: options.blame.then(Blamer::default),
            causes: Causes::new(symbols),

            unknown_entry: symbols.named_frame("[unknown]"),
            running_stacks: Memo::default(),

            entries: Memo::default(),
            timer_entries: Memo::default(),
            last_owner: 0,
        }
    }

    /// Takes the goroutine's entry function from the root of a stack of its own, if it lacks one.
    #[inline(always)]
    pub fn identify(&mut self, life: &mut Life, stack: StackId) {
        if life.site.entry == FrameId::NONE {
            self.name(life, stack);
        }
    }

    #[inline(never)]
    fn name(&mut self, life: &mut Life, stack: StackId) {
        if stack != StackId::NONE {
            let (entry, role) = self.entries.get(stack.0, || entry_of(self.symbols, stack));
            (life.site.entry, life.site.system) = (entry, role.is_system(life.id));
            self.selector.goroutine(entry);
            if role == Role::Callback {
                self.mark_callback(life);
            }
            self.book_unnamed(life);
        }
    }

    /// For a goroutine that stops with no entry function yet, or without having run.
    #[cold]
    #[inline(never)]
    pub fn prepare_stop(&mut self, life: &mut Life, state: State, stack: StackId) {
        self.identify(life, stack);
        // Between callbacks, a C thread's goroutine is in a syscall with no stack.
        if state == State::Syscall && life.site.entry == FrameId::NONE {
            self.mark_callback(life);
        }
        // Only a run settles that a wait before the first one does not count.
        if !life.ran {
            life.unroute();
        }
    }

    fn mark_callback(&mut self, life: &mut Life) {
        life.role = Role::Callback;
        self.own(life);
    }

    fn own(&mut self, life: &mut Life) -> Owner {
        if life.site.owner == 0 {
            self.last_owner = self.last_owner.checked_add(1).unwrap_or(1);
            life.site.owner = self.last_owner;
            life.unroute();
        }
        life.site.owner
    }

    /// The goroutine's first run takes back what was booked for it as tentative.
    #[inline(always)]
    pub fn first_run(&mut self, life: &mut Life) {
        life.ran = true;
        if life.site.owner != 0 {
            self.sink.supersede(std::mem::take(&mut life.site.owner));
            if life.role == Role::Callback {
                self.own(life);
            }
        }
    }

    /// Lets a life's stretches be routed, if nothing about it calls for the full rules.
    #[inline(always)]
    pub fn enrol(&mut self, life: &mut Life) {
        if S::ROUTES && life.site.owner == 0 && life.site.entry != FrameId::NONE {
            (life.context, life.running) = (self.routes.context(&life.site), None);
        } else {
            life.context = Context::NONE;
            life.unroute();
        }
    }

    /// Adds a piece that a tally traced to the goroutine's history.
    pub fn recall(&mut self, life: &mut Life, piece: Piece) {
        if let Some(blamer) = &mut self.blamer {
            blamer.pooler.append(&mut life.extras().history, piece);
        }
    }

    /// Shortens the histories of all that are alive at a generation's end.
    pub fn sum_up(&mut self, lives: &mut [Life], end: u64) {
        let pieces = || lives.iter().map(|life| life.history().len()).sum::<usize>();
        let Some(blamer) = self.blamer.as_mut().filter(|_| pieces() > FEW_PIECES) else { return };
        let open = lives.iter().filter(|life| life.site.kind.state() == State::Blocked);
        let starts = Starts::new(open.map(|life| life.since), self.clip, end);
        for extras in lives.iter_mut().filter_map(|life| life.extras.as_mut()) {
            blamer.pooler.sum_up(&mut extras.history, 0, &starts);
        }
    }

    pub fn commit(&mut self) {
        self.sink.commit();
        self.routes.forget();
    }

    pub fn roll_back(&mut self) {
        self.sink.roll_back();
        self.routes.forget();
    }

    /// Finds the route of a stretch that has just opened, if it can have one.
    #[inline(always)]
    pub fn open(&mut self, life: &mut Life, state: State) {
        match life.running {
            Some(route) if state == State::Running => life.route = Some(route),
            None if state == State::Running => self.open_first_running(life),
            _ => life.route = self.route(life),
        }
    }

    #[inline(never)]
    fn open_first_running(&mut self, life: &mut Life) {
        let route = self.route(life);
        (life.route, life.running) = (route, route);
    }

    #[inline(always)]
    fn route(&mut self, life: &Life) -> Option<Route> {
        if !self.wanted.has(life.site.kind) {
            return Some([NOWHERE; 2]);
        }
        if life.context == Context::NONE || !(life.ran || life.site.kind == Kind::Sched) {
            return None;
        }
        let key = self.routes.key(life.context, &life.site, life.ran);
        Some(self.routes.get(key).unwrap_or_else(|| self.first_route(life)))
    }

    #[cold]
    #[inline(never)]
    fn first_route(&mut self, life: &Life) -> Route {
        let mut site = Site { span: life.span(), ..life.site };
        let route = if self.admit(&mut site) { self.sink.route(&site) } else { [NOWHERE; 2] };
        self.routes.put(self.routes.key(life.context, &life.site, life.ran), route);
        route
    }

    /// Ends the goroutine's open stretch, and returns when: where threads' clocks disagree, not
    /// before it began.
    #[inline(always)]
    pub fn close(&mut self, life: &mut Life, time: u64, ending: Ending<'_>) -> u64 {
        let end = time.max(life.since);
        match life.route {
            Some(route) if !self.blamed.has(life.site.kind) => {
                if let Some((start, end)) = Clip::apply(&self.clip, life.since, end) {
                    self.sink.credit(route, start, end - start, &[]);
                }
            }
            Some(route) => self.close_blamed(life, end, ending, route),
            None => self.close_rare(life, end, ending),
        }
        end
    }

    #[inline(never)]
    fn close_blamed(&mut self, life: &mut Life, end: u64, ending: Ending<'_>, route: Route) {
        let routed = Clip::apply(&self.clip, life.since, end).map(|clipped| (route, clipped));
        self.blame(life, end, ending, routed);
    }

    /// Adds a sync wait to its goroutine's history, and credits any routed wait to its culprits.
    #[inline(always)]
    fn blame(
        &mut self,
        life: &mut Life,
        end: u64,
        ending: Ending<'_>,
        routed: Option<(Route, (u64, u64))>,
    ) {
        let ((waker, direct), whole) = (self.cause(life, ending), (life.since, end));
        let Some(blamer) = &mut self.blamer else { return };
        let history = (life.site.kind == Kind::Sync).then(|| &mut life.extras().history);
        let shares = blamer.divide(waker, direct, whole, history);
        if let Some((route, clipped @ (start, end))) = routed {
            let shares =
                if clipped == whole { shares } else { blamer.divide(waker, direct, clipped, None) };
            self.sink.credit(route, start, end - start, shares);
        }
    }

    #[inline(never)]
    fn close_rare(&mut self, life: &mut Life, end: u64, ending: Ending<'_>) {
        if let Ending::Open = ending {
            self.reclassify(&mut life.site);
        }
        if self.wanted.has(life.site.kind) {
            self.book(life, end, ending);
        }
        if life.site.kind == Kind::Sync && self.blamer.is_some() {
            self.blame(life, end, ending, None);
        }
    }

    /// A send or receive on a nil channel blocks "forever". It is a leak like any other.
    fn reclassify(&self, site: &mut Site) {
        if site.kind == Kind::Parked && infer::is_nil_channel(self.symbols, site.reason, site.stack)
        {
            site.kind = Kind::Sync;
        }
    }

    fn book(&mut self, life: &mut Life, end: u64, ending: Ending<'_>) {
        let mut wait =
            Wait { site: life.site, goroutine: life.id, waker: life.waker, start: life.since, end };
        if let Ending::WokenBy(waker, stack) = ending {
            (wait.waker, wait.site.waker_stack) = (waker.id, stack);
        }
        wait.site.span = match (life.inherited, matches!(ending, Ending::Open)) {
            (false, false) => life.span(),
            (true, false) => Span::BeforeTrace,
            (false, true) => Span::OpenAtEnd,
            (true, true) => Span::WholeTrace,
        };
        self.submit(life, wait, ending);
        if !life.ran && !self.all_waits && !matches!(ending, Ending::Run | Ending::Open) {
            self.book_tentative(life, wait, ending);
        }
    }

    /// Go's tool takes a syscall from before the trace to begin with its status event.
    #[cold]
    fn book_tentative(&mut self, life: &mut Life, mut wait: Wait, ending: Ending<'_>) {
        match life.extras.as_mut().and_then(|extras| extras.reported.take()) {
            Some((time, stack)) => (wait.start, wait.site.stack) = (time.min(wait.end), stack),
            None if life.inherited || wait.site.kind.profile().is_none() => return,
            None => {}
        }
        (wait.site.span, wait.site.owner) = (Span::Tentative, self.own(life));
        self.submit(life, wait, ending);
    }

    fn submit(&mut self, life: &mut Life, mut wait: Wait, ending: Ending<'_>) {
        let named = wait.site.entry != FrameId::NONE || wait.site.span == Span::Tentative;
        if named && !self.admit(&mut wait.site) {
            return;
        }
        let Some(clipped) = Clip::apply(&self.clip, wait.start, wait.end) else { return };
        (wait.start, wait.end) = clipped;
        let cause = (self.blamer.is_some() && wait.site.kind != Kind::Running)
            .then(|| self.cause(life, ending));
        let shares = match (&mut self.blamer, cause) {
            (Some(blamer), Some((waker, direct))) => blamer.divide(waker, direct, clipped, None),
            _ => &[],
        };
        if named {
            return self.sink.wait(&wait, shares);
        }
        life.extras().unnamed.push((wait, shares.to_vec()));
        if life.extras().unnamed.len() > MOST_UNNAMED {
            self.book_unnamed(life);
        }
    }

    /// Books the waits that were held back for an entry function, with it or without.
    #[inline(always)]
    pub fn book_unnamed(&mut self, life: &mut Life) {
        if let Some(extras) = &mut life.extras {
            self.release(&life.site, std::mem::take(&mut extras.unnamed));
        }
    }

    #[inline(never)]
    fn release(&mut self, known: &Site, waits: Vec<(Wait, Vec<Share>)>) {
        for (mut wait, shares) in waits {
            (wait.site.entry, wait.site.system) = (known.entry, known.system);
            if self.admit(&mut wait.site) {
                self.sink.wait(&wait, &shares);
            }
        }
    }

    /// Fills in what depends on the site's entry function, and puts it to the filters.
    fn admit(&mut self, site: &mut Site) -> bool {
        if site.entry == FrameId::NONE {
            site.entry = self.unknown_entry;
        }
        if site.kind == Kind::Running {
            let stack =
                || self.symbols.stack_id(&[self.symbols.named_frame("[running]"), site.entry]);
            site.stack = self.running_stacks.get(site.entry.0, stack);
        }
        self.selector.admits(site)
    }

    /// The waker's history, and the stack that takes what that history does not.
    #[inline(always)]
    fn cause<'l>(&mut self, life: &Life, ending: Ending<'l>) -> (&'l History, StackId) {
        let cause = match (ending, life.site.kind) {
            (Ending::Open, _) => self.causes.still_waiting,
            (_, Kind::Sched) => self.causes.scheduler,
            (_, Kind::Syscall) => self.causes.kernel,
            (Ending::WokenBy(waker, stack), _) if !self.runs_timers(waker) => {
                return (waker.history(), stack);
            }
            _ => self.causes.timer,
        };
        (History::EMPTY, cause)
    }

    #[inline(always)]
    fn runs_timers(&mut self, life: &Life) -> bool {
        let entry = life.site.entry;
        life.site.system
            && self
                .timer_entries
                .get(entry.0, || go_names::runs_timers(&self.symbols.function(entry)))
    }
}

/// The root's function, at no particular line.
fn entry_of(symbols: &Symbols, stack: StackId) -> (FrameId, Role) {
    let root = symbols.frame(symbols.stack(stack).last().copied().unwrap_or_default());
    let name = symbols.name(root.function);
    // Only the old format's start stacks show this frame; all others end in `main.main`.
    let function =
        if &*name == "runtime.main" { symbols.name_id("main.main") } else { root.function };
    (symbols.frame_id(FrameKey { function, ..FrameKey::default() }), Role::of(&name))
}
