//! Whether the goroutines at one stack are stuck, by their own evidence.

use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::finding::FindingKind;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::tests_run::test_of;
use crate::diagnosis::thresholds::{LEAST_GAIN, MANY, MATERIAL, OVERDUE, STALL, TENFOLD, ratio};
use crate::diagnosis::work::{Sites, WorkKind};
use crate::go_names::Role;
use crate::libraries::{BlockedOn, Is, Serving};
use crate::measure::{Column, GoroutineAtEnd, Named};
use crate::symbols::ReasonId;
use crate::waits::Kind;

/// What shows that goroutines are stuck. A later one says more of a whole hang.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    /// They have waited far longer than such a wait takes.
    Overdue,
    /// More and more come, and none leaves.
    PilesUp,
    /// The tests have ended, and they are still there.
    OutlivesTests,
    /// The main goroutine or a test waits, and nothing else moves.
    NothingMoves,
    /// `go test` gave up.
    TimedOut,
}

/// A wait that is odd, though the trace cannot prove it to be a hang.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// Work is surely held up, but not yet for long. It may be for long enough to warn of.
    TooBrief { warns: bool },
    /// Requests wait for an answer, and may be meant to.
    Unanswered { warns: bool },
    /// An idle goroutine would look the same.
    MaybeIdle,
}

impl Doubt {
    pub fn kind(self, group: &BlockedGroup<'_>) -> FindingKind {
        match self {
            Self::TooBrief { .. } if group.blocked_on() == BlockedOn::Lock => FindingKind::Lock,
            Self::TooBrief { .. } => FindingKind::Queue,
            Self::Unanswered { .. } if group.kind == Kind::Syscall => FindingKind::Syscall,
            Self::Unanswered { .. } => FindingKind::Network,
            Self::MaybeIdle => FindingKind::Stuck,
        }
    }
}

/// What shows that the program has begun to shut down, so that its main goroutine should soon end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    AcceptLoopEnded,
    /// The main goroutine has gone on to another wait since a signal came.
    Signal,
    /// One of the program's loops woke the main goroutine as it ended.
    LoopEnded,
}

/// What the goroutines that are left say of each other.
pub struct Scene {
    alive: HashSet<u64>,
    /// The low bits of the IDs of those whose children may yet finish something.
    parents: HashSet<u32>,
    /// It ran tests, and every one has ended.
    tests_ended: bool,
    /// All the program's goroutines that were started in the trace are blocked.
    is_quiet: bool,
    /// For a long while, only timers have woken the program's goroutines, and those have woken nobody.
    nothing_moves: bool,
    /// A goroutine waits for clients or for messages, so the program may just have nothing to do.
    is_a_daemon: bool,
    still_accepts: bool,
    /// The tests that had not ended when `go test` gave up.
    timed_out: HashSet<Arc<str>>,
    pub stop: Option<Stop>,
}

impl Scene {
    pub fn of(measured: &Measured<'_>, sites: &Sites, groups: &[BlockedGroup<'_>]) -> Self {
        let at_end = &measured.live.at_end;
        let facts = |goroutine: &GoroutineAtEnd| measured.symbols.facts(goroutine.stack);
        let is_held = |goroutine: &GoroutineAtEnd| {
            goroutine.kind == Kind::Sync && facts(goroutine).blocked_on >= BlockedOn::Group
        };
        let is_active = |goroutine: &GoroutineAtEnd| {
            goroutine.role != Role::System
                && goroutine.history.born.is_some()
                && (!goroutine.kind.is_block() || goroutine.reason == ReasonId::SLEEP)
                && facts(goroutine).has_program
        };
        let listens = |group: &BlockedGroup<'_>| {
            group.is_idle
                && !group.stack.facts.is_test
                && (group.kind == Kind::Net && group.stack.facts.is_on_a_socket
                    || group.stack.facts.row.is_some_and(|row| row.is == Is::Idle)
                        && !group.is_main())
        };
        let children =
            at_end.iter().filter(|goroutine| !is_held(goroutine) && goroutine.role != Role::System);
        let accepts = |stack| measured.symbols.facts(stack).is() == Some(Is::Accept);
        let has_stopped_accepting = measured.all.ended.each().any(|(&stack, _)| {
            accepts(stack) && measured.lives(measured.symbols.facts(stack).entry).exits > 0
        }) && !at_end
            .iter()
            .any(|goroutine| accepts(goroutine.stack) && facts(goroutine).has_program);
        let alive: HashSet<_> = at_end.iter().map(|goroutine| goroutine.id).collect();
        let main = groups.iter().find(|group| group.is_main() && !group.is_idle);
        let is_signalled = |main: &BlockedGroup<'_>| {
            !main.loops() && measured.follows_a_signal(main.members[0].history.woken_at)
        };
        let has_lost_a_loop = |main: &BlockedGroup<'_>| {
            let (waker, stack) = main.ended.last_waker;
            let entry = measured.symbols.facts(stack).entry;
            main.loops()
                && waker != 0
                && !alive.contains(&waker)
                && sites.kind(entry) == WorkKind::Turn
        };
        let stop = match main {
            _ if has_stopped_accepting => Some(Stop::AcceptLoopEnded),
            Some(main) if is_signalled(main) => Some(Stop::Signal),
            Some(main) if has_lost_a_loop(main) => Some(Stop::LoopEnded),
            _ => None,
        };
        let in_tests = at_end.iter().filter(|one| measured.has_timed_out && facts(one).is_test);
        Self {
            stop,
            timed_out: in_tests.filter_map(|goroutine| test_of(measured, goroutine)).collect(),
            still_accepts: groups.iter().any(|group| group.stack.accepts_itself()),
            alive,
            parents: children.map(|goroutine| goroutine.creator).collect(),
            tests_ended: measured.ran_tests
                && measured.is_whole_run
                && !at_end.iter().any(|goroutine| facts(goroutine).is_test),
            is_quiet: !at_end.iter().any(is_active),
            nothing_moves: last_move(measured) + OVERDUE <= measured.end,
            is_a_daemon: stop.is_none() && groups.iter().any(listens),
        }
    }

    /// Whether the one goroutine that used to end a group's waits has itself ended.
    pub fn has_lost_its_waker(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        let (waker, stack) = group.ended.last_waker;
        let facts = measured.symbols.facts(stack);
        let exits = measured.lives(facts.entry).exits;
        waker != 0
            && facts.has_program
            && !self.alive.contains(&waker)
            && (1..=group.ended.count / 3).contains(&exits)
    }

    /// Whether a group comes from a test that had ended before another timed out.
    pub fn is_of_an_earlier_test(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        measured.has_timed_out
            && test_of(measured, group.members[0])
                .is_some_and(|test| !self.timed_out.contains(&test))
    }

    fn outlives_its_test(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        let age = measured.end.saturating_sub(group.since());
        self.tests_ended
            && group.members[0].history.born.is_some()
            && group.stack.facts.has_program
            && (self.is_quiet || age >= STALL.max(2 * group.ended.longest))
    }

    /// Whether stuck goroutines are only left over, and hold no work up.
    pub fn is_only_left(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        let was_to_end = (group.blocked_on() == BlockedOn::Send || group.on_nil_channel())
            && !group.loops()
            && (!group.used_to_end() || measured.is_passed_once(group.stack));
        self.tests_ended && group.blocked_on() != BlockedOn::Lock
            || was_to_end && !group.is_awaited() && !group.is_main()
    }

    pub fn why_stuck(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> Option<Why> {
        let count = group.held().len() as u64;
        if measured.has_timed_out && group.is_in_test() {
            return Some(Why::TimedOut);
        }
        if self.outlives_its_test(measured, group)
            && (group.blocked_on().is_contention()
                || group.on_nil_channel()
                || count >= MANY && !group.calls_out())
        {
            return Some(Why::OutlivesTests);
        }
        if group.on_nil_channel() {
            // A context that is never cancelled has a nil channel, on which a watcher waits for ever by design.
            return (group.is_awaited()
                || count >= MANY
                || group.stack.function(0).starts_with("runtime.chansend"))
            .then_some(Why::Overdue);
        }
        if group.stack.facts.is() == Some(Is::Shutdown) {
            let waited =
                group.ended.nanos.saturating_add(measured.end.saturating_sub(group.since()));
            return (waited >= OVERDUE).then_some(Why::Overdue);
        }
        if group.overdue == 0
            || group.reason == ReasonId::SLEEP
            || !(group.stack.facts.has_program || group.blocked_on().is_contention())
        {
            return None;
        }
        if self.stops_the_program(measured, group) {
            return Some(Why::NothingMoves);
        }
        // Clients may go on talking to a server that was told to stop. While it accepts more, it is not draining.
        if group.is_main() && self.stop == Some(Stop::Signal) && self.still_accepts {
            return Some(Why::Overdue);
        }
        if group.is_awaited()
            && group.overdue as u64 >= MANY
            && group
                .grows(measured, |goroutine| Some(goroutine.since).filter(|_| !goroutine.is_old))
        {
            return Some(Why::PilesUp);
        }
        self.is_overdue_for_its_kind(measured, group).then_some(Why::Overdue)
    }

    fn is_overdue_for_its_kind(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        let count = group.held().len() as u64;
        let has_stopped = group.none_ends && group.used_to_end() && !group.is_old();
        match group.blocked_on() {
            BlockedOn::Lock => true,
            // A generator, or a producer ahead of long jobs, waits like this by design.
            BlockedOn::Send | BlockedOn::Pool => {
                group.is_awaited()
                    || count >= MANY
                    || !(group.is_old() || group.loops())
                    || self.has_lost_its_waker(measured, group)
            }
            BlockedOn::Group => {
                let has_nobody = |goroutine: &&GoroutineAtEnd| {
                    goroutine.history.born.is_some()
                        && !self.parents.contains(&(goroutine.id as u32))
                        && (group.is_awaited() || !self.parents.contains(&goroutine.creator))
                };
                has_stopped || group.held().iter().all(has_nobody)
            }
            _ if group.is_idle => false,
            // A peer that does not read has stopped, and nobody waits for work by writing.
            _ if group.stack.facts.writes => true,
            _ if group.is_old() => false,
            _ if group.is_awaited() => {
                let is_left_behind = group.used_to_end() && group.overdue > 1;
                is_left_behind
                    || (group.overdue > 1 && name_has_stopped(measured, group))
                    || (has_stopped && self.has_lost_its_waker(measured, group))
            }
            // A worker has stopped in the middle of a job that it has often done.
            _ => {
                let is_far_longer =
                    measured.end.saturating_sub(group.since()) / TENFOLD >= group.ended.longest;
                has_stopped && is_far_longer && group.work == WorkKind::Turn && !group.is_main()
            }
        }
    }

    /// Whether it is the main goroutine or a test, in a wait that nothing is left to end.
    fn stops_the_program(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
        let facts = &group.stack.facts;
        let is_for_a_signal = facts.blocked_on == BlockedOn::Signal && facts.row.is_none();
        let is_near_root = group.stack.program.len() <= 2;
        // A server's main goroutine waits for its end, or for the loops that it has started.
        let only_parks = match group.blocked_on() {
            _ if group.is_idle => true,
            _ if is_for_a_signal || facts.blocked_on == BlockedOn::Group => {
                self.is_a_daemon
                    || group.is_old()
                    || (is_near_root
                        && self.stop.is_none()
                        && (is_for_a_signal || ticks(measured, group)))
            }
            _ => false,
        };
        self.nothing_moves
            && (group.is_in_test() || (group.is_main() && !measured.ran_tests && !only_parks))
    }

    /// What is odd about a group that is not stuck, if anything.
    pub fn doubt(&self, measured: &Measured<'_>, group: &BlockedGroup<'_>) -> Option<Doubt> {
        let age = measured.end.saturating_sub(group.since());
        let count = group.held().len() as u64;
        // Others of its kind waited there once, and went on.
        let is_left_behind =
            group.used_to_end() && measured.is_passed_once(group.stack) && !group.calls_out();
        let may_be_odd =
            !group.is_idle || is_left_behind || self.outlives_its_test(measured, group);
        if !group.stack.facts.has_program || group.reason == ReasonId::SLEEP || !may_be_odd {
            return None;
        }
        let is_longest =
            age >= STALL.min((measured.end - measured.start) / 2) && age >= 2 * group.ended.longest;
        let is_grave =
            !measured.is_thrashing() && age >= STALL && group.nanos(measured) >= LEAST_GAIN;
        match group.blocked_on() {
            BlockedOn::Lock => is_longest.then_some(Doubt::TooBrief { warns: is_grave }),
            BlockedOn::Pool | BlockedOn::Send if group.overdue == 0 => {
                let is_stall = is_longest && (group.none_ends || !group.used_to_end());
                is_stall.then_some(Doubt::TooBrief {
                    warns: is_grave && count >= MANY && !measured.is_whole_run,
                })
            }
            _ if self.outlives_its_test(measured, group) => Some(Doubt::MaybeIdle),
            _ if group.overdue == 0 || group.is_main() && !group.calls_out() => None,
            _ if group.is_awaited() && group.calls_out() => {
                Some(Doubt::Unanswered { warns: count > 1 })
            }
            _ if group.is_old() && !group.is_awaited() && !group.blocked_on().is_contention() => {
                None
            }
            _ => Some(Doubt::MaybeIdle),
        }
    }
}

/// When a goroutine or the network last woke one of the program's goroutines, or one computed or
/// finished a request.
fn last_move(measured: &Measured<'_>) -> u64 {
    let facts = |stack| measured.symbols.facts(stack);
    let wakes = measured.all.ended.each().filter(|&(&stack, waits)| {
        let is_work = facts(stack).has_program || facts(stack).serving == Serving::Busy;
        let is_input = facts(stack).awaits && facts(stack).is_on_a_socket
            || facts(stack).is() == Some(Is::Child);
        is_work
            && !facts(stack).is_tracing
            && (is_input
                || facts(waits.last_waker.1).has_program
                    && !facts(waits.last_waker.1).is_tracing
                    && waits.last_end + STALL < measured.end)
    });
    let series = &measured.all.series;
    let since = series.index(measured.until().saturating_sub(OVERDUE).max(measured.window.from));
    let computes =
        ratio(series.column(Column::Running).skip(since).fold(0, u64::saturating_add), OVERDUE)
            >= MATERIAL;
    let finishing = measured.all.requests.values().filter(|requests| requests.whole.count >= MANY);
    let last_wake = wakes.map(|(_, waits)| waits.last_end).max();
    finishing
        .map(|requests| requests.last_end)
        .chain(last_wake)
        .chain(computes.then_some(measured.end))
        .max()
        .unwrap_or(0)
}

/// Whether a goroutine that a group's function started has been woken lately, as by a ticker.
fn ticks(measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
    let function = group.stack.own_function();
    let is_child =
        |goroutine: &&GoroutineAtEnd| measured.stack(goroutine.history.creator_stack).has(function);
    let mut children = measured.live.at_end.iter().filter(is_child).peekable();
    children.peek().is_some()
        && children.any(|child| {
            child.since + OVERDUE > measured.end
                || child.history.last_block == crate::symbols::StackId::NONE
        })
}

/// Whether requests of a group's name used to finish, and none has for a long while.
fn name_has_stopped(measured: &Measured<'_>, group: &BlockedGroup<'_>) -> bool {
    let requests = group
        .request
        .filter(|named| matches!(named, Named::Requests(_)))
        .and_then(|named| measured.all.requests.get(&named));
    requests.is_some_and(|requests| {
        let longest = requests.whole.longest().map_or(0, |(nanos, _)| nanos);
        requests.whole.count >= MANY && requests.last_end + OVERDUE.max(2 * longest) <= measured.end
    })
}
