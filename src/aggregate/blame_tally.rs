//! Blames one replay's waits, knowing nothing of other generations.
//!
//! Here each goroutine's history is known only from some time on. A wait that began before its
//! waker's time goes to the ledger, after the pieces of history that the ledger lacks. The part
//! from that time on is still traced here, so that the waits of a queue come back to the tally.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::shards::Shards;
use super::stat::Stat;
use super::tally::{Sites, Tally};
use super::track::{Tag, Track, Tracker};
use crate::generation::Linker;
use crate::go_names;
use crate::options::{Clip, Options};
use crate::replay::{Change, NOBODY, Observer, RawStep, Slot, Step};
use crate::symbols::{Memo, StackId};
use crate::waits::{Blamer, Causes, FEW_PIECES, History, Kind, Kinds, Site, Starts};
use crate::wire::event::State;

#[derive(Default)]
struct Goroutine {
    id: u64,
    track: Track,
    history: History,
    /// Only the ledger has its history before this time.
    known_from: u64,
    /// The ledger has its history up to here.
    told_until: u64,
}

pub struct BlameTally<'a> {
    tracker: Tracker<'a>,
    /// By slot. A wake needs two at once, so the replay cannot hold them.
    goroutines: Vec<Goroutine>,
    blamer: Blamer,
    causes: Causes,
    counted: Kinds,
    clip: Option<Clip>,
    statistics: bool,
    /// By reason.
    kinds: Memo<Kind>,
    /// By stack: whether its goroutine runs timers, and a stack of just its first_user_frame.
    timers: Memo<bool>,
    victims: Memo<StackId>,
    /// By tag, victim and culprit.
    sums: HashMap<(Tag, StackId, StackId), Stat>,
    /// Once the replay has ended, the times at which later waits can begin.
    starts: OnceCell<Option<Starts>>,
    sites: Sites<'a>,
}

impl<'a> Tally<'a> for BlameTally<'a> {
    /// Each cut passes on every history, and the waits that follow from those open at it.
    const CUT_COST: usize = 4;

    fn new(linker: &'a Linker<'a>, options: &Options, most_passed: usize) -> Self {
        Self {
            tracker: Tracker::new(linker, most_passed),
            goroutines: vec![Goroutine::default()],
            starts: OnceCell::new(),
            blamer: Blamer::default(),
            causes: Causes::new(linker.symbols),
            counted: Kinds::counted(options),
            clip: options.clip.active(),
            statistics: options.statistics,
            kinds: Memo::default(),
            timers: Memo::default(),
            victims: Memo::default(),
            sums: HashMap::default(),
            sites: Sites::new(linker, options),
        }
    }

    fn finish(mut self, shards: &Shards) -> Vec<Step> {
        shards.add(self.sums.into_iter().filter_map(|((tag, stack, waker_stack), stat)| {
            Some((Site { stack, waker_stack, ..self.sites.of(tag)? }, stat))
        }));
        self.tracker.passed
    }
}

impl Observer for BlameTally<'_> {
    type Track = ();

    #[inline(always)]
    fn observe(&mut self, (): &mut (), id: u64, step: RawStep) {
        let RawStep { time, slot, change } = step;
        match change {
            Change::Found { .. } => self.seat(slot, id, time),
            Change::Created { .. } => self.seat(slot, id, 0),
            Change::Wake { by, stack } if self.wake(slot, time, by, stack).is_break() => {
                return;
            }
            Change::Run if self.counted.has(Kind::Syscall) => self.end_syscall(slot, time),
            _ => {}
        }
        self.tracker.follow(&mut self.goroutines[slot as usize].track, id, step, |_, _| {});
    }

    fn leave_off(&mut self, (): &mut (), slot: Slot, id: u64) {
        if let Some(starts) = self.starts.get_or_init(|| later_starts(&self.goroutines, self.clip))
        {
            let Goroutine { history, told_until, .. } = &mut self.goroutines[slot as usize];
            self.blamer.pooler.sum_up(history, *told_until, starts);
        }
        self.tell(slot);
        self.goroutines[slot as usize].history = History::default();
        self.tracker.hand_over(&mut self.goroutines[slot as usize].track, slot, id);
    }

    fn is_full(&self) -> bool {
        self.tracker.is_full()
    }
}

fn later_starts(goroutines: &[Goroutine], clip: Option<Clip>) -> Option<Starts> {
    let tracks = goroutines.iter().map(|goroutine| &goroutine.track);
    let open = tracks.clone().filter(|track| track.state == State::Blocked || track.is_passing());
    let end = tracks.map(|track| track.since).max()?;
    let pieces: usize = goroutines.iter().map(|goroutine| goroutine.history.len()).sum();
    (pieces > FEW_PIECES).then(|| Starts::new(open.map(|track| track.since), clip, end))
}

impl BlameTally<'_> {
    #[inline(always)]
    fn seat(&mut self, slot: Slot, id: u64, known_from: u64) {
        if self.goroutines.len() <= slot as usize {
            self.goroutines.resize_with(slot as usize + 1, Goroutine::default);
        }
        self.goroutines[slot as usize].id = id;
        self.start_over(slot, known_from, 0);
    }

    #[inline(always)]
    fn start_over(&mut self, slot: Slot, known_from: u64, told_until: u64) {
        let goroutine = &mut self.goroutines[slot as usize];
        goroutine.history.clear();
        (goroutine.known_from, goroutine.told_until) = (known_from, told_until);
    }

    #[inline(never)]
    fn end_syscall(&mut self, slot: Slot, time: u64) {
        let track = self.goroutines[slot as usize].track;
        if track.state == State::Syscall && !track.is_passing() && self.counted.has(Kind::Syscall) {
            self.count(&track, time.max(track.since), NOBODY, self.causes.kernel);
        }
    }

    /// Breaks if the wake has gone to the ledger.
    #[inline(never)]
    fn wake(&mut self, slot: Slot, time: u64, by: Slot, stack: u32) -> ControlFlow<()> {
        let (linker, track) = (self.tracker.linker, self.goroutines[slot as usize].track);
        let (start, end) = (track.since, time.max(track.since));
        if track.is_passing() {
            self.pass(slot, time, by, linker.stack(stack));
            // Only the ledger knows whether this was a sync wait.
            self.start_over(slot, end, end);
            return ControlFlow::Break(());
        }
        if track.state == State::Syscall {
            self.end_syscall(slot, time);
            return ControlFlow::Continue(());
        }
        let kind =
            self.kinds.get(track.reason, || Kind::of_reason(&linker.tables.string(track.reason)));
        let (is_sync, is_counted) = (kind == Kind::Sync, self.counted.has(kind));
        if !is_sync && !is_counted {
            return ControlFlow::Continue(());
        }

        let (waker, direct) = self.cause(slot, by, stack);
        let known_from = self.goroutines[waker as usize].known_from;
        if start < known_from {
            self.pass(slot, time, waker, direct);
            if is_sync {
                // The ledger traces all of this wait, and so is told none of it.
                self.start_over(slot, known_from, end);
                self.remember(slot, waker, direct, (known_from.min(end), end));
            }
            return ControlFlow::Break(());
        }
        if is_sync {
            self.remember(slot, waker, direct, (start, end));
        }
        match is_counted {
            true if is_sync && self.clip.is_none() => self.charge(&track, start),
            true => self.count(&track, end, waker, direct),
            false => {}
        }
        ControlFlow::Continue(())
    }

    /// The slot whose history a wait follows, and the stack that takes the rest.
    #[inline(always)]
    fn cause(&mut self, slot: Slot, by: Slot, stack: u32) -> (Slot, StackId) {
        let linker = self.tracker.linker;
        let own =
            Some(self.goroutines[by as usize].track.entry).filter(|&own| own != 0).unwrap_or(stack);
        let runs_timers =
            || linker.tables.root(own).is_some_and(|root| go_names::runs_timers(&root));
        // Only damage can make a goroutine wake itself.
        match by == NOBODY || by == slot || self.timers.get(own, runs_timers) {
            true => (NOBODY, self.causes.timer),
            false => (by, linker.stack(stack)),
        }
    }

    /// Divides a stretch of a sync wait, and adds it to its goroutine's history.
    #[inline(always)]
    fn remember(&mut self, slot: Slot, waker: Slot, direct: StackId, stretch: (u64, u64)) {
        if let Ok([own, waker]) = self.goroutines.get_disjoint_mut([slot as usize, waker as usize])
        {
            self.blamer.divide(&waker.history, direct, stretch, Some(&mut own.history));
        }
    }

    fn count(&mut self, track: &Track, end: u64, waker: Slot, direct: StackId) {
        if let Some(clipped) = Clip::apply(&self.clip, track.since, end) {
            self.blamer.divide(&self.goroutines[waker as usize].history, direct, clipped, None);
            self.charge(track, clipped.0);
        }
    }

    /// Adds up the shares of the wait that was last divided.
    #[inline(always)]
    fn charge(&mut self, track: &Track, start: u64) {
        let (linker, tag) = (self.tracker.linker, track.tag());
        let victim = match self.statistics {
            true => self.victims.get(track.stack, || linker.first_user_frame(track.stack)),
            false => StackId::NONE,
        };
        for (index, share) in self.blamer.shares().iter().enumerate() {
            let stat = self.sums.entry((tag, victim, share.culprit));
            stat.or_insert_with(|| Stat::new(self.statistics)).add_share(start, share.nanos, index);
        }
    }

    /// Leaves a wait to the ledger.
    #[cold]
    fn pass(&mut self, slot: Slot, time: u64, waker: Slot, stack: StackId) {
        self.tell(slot);
        if waker != NOBODY {
            self.tell(waker);
        }
        let Goroutine { id, track, .. } = &mut self.goroutines[slot as usize];
        self.tracker.hand_over(track, slot, *id);
        self.tracker.pass_wake(track, (time, slot), waker, stack);
    }

    /// Brings the ledger's history of a goroutine up to date.
    fn tell(&mut self, slot: Slot) {
        let Goroutine { id, track, history, told_until, .. } = &mut self.goroutines[slot as usize];
        self.tracker.introduce(track, slot, *id);
        history.after(*told_until, |piece| {
            let change =
                Change::Blamed { start: piece.start, nanos: piece.nanos, culprit: piece.culprit };
            self.tracker.passed.push(Step { time: piece.end, slot, change });
            *told_until = piece.end;
        });
    }
}
