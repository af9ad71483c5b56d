//! What usually mends each mechanism.

use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::explain::hang::Hang;
use crate::diagnosis::explain::{Mechanism, Question};
use crate::diagnosis::rows::Row;
use crate::diagnosis::work::WorkKind;
use crate::libraries::{BlockedOn, Is, Known};
use crate::measure::TimeKind;
use crate::waits::Kind;

pub fn of_cause(question: &Question<'_>, mechanism: &Mechanism<'_>) -> String {
    let row = question.rows[0];
    let advice = match mechanism {
        Mechanism::Plain => return of_plain_time(row),
        Mechanism::Held(holder) => return of_holder(holder.row),
        Mechanism::Gc { is_forced: false, .. } => return of_heap(question.measured.all.heap),
        Mechanism::Dials { .. } => {
            return with_setting("Keep connections open, and use them again", row.call);
        }
        Mechanism::BackOff => {
            return with_setting(
                "See what fails, and whether trying again can help. In a test, make the waits short",
                row.call,
            );
        }
        Mechanism::Switching { polls: true, .. } => {
            "Wait for the event itself, on a channel or a Cond, or look less often."
        }
        Mechanism::Switching { site, .. } if site.facts.blocked_on == BlockedOn::Lock => {
            "Give each goroutine its own copy of what the lock guards, or take the lock once for many items."
        }
        Mechanism::Switching { .. } => "Send items in batches, or do both steps on one goroutine.",
        Mechanism::Calls(calls) if calls.lines.is_some() => {
            "If they do not depend on each other, make them at the same time."
        }
        Mechanism::Calls(calls) if calls.are_writes => {
            "Put a buffer in front of the writes, as bufio.Writer does."
        }
        Mechanism::Calls(_) if row.end == TimeKind::Child => {
            "Start one process for all the items, or do the work in this one."
        }
        Mechanism::Calls(_) => {
            "Each call is quick, and their number is the cost. Make one call for many items, or several at once."
        }
        Mechanism::TimedOut => {
            "See why no answer comes. If the work can do without one, wait for less time, or not at all."
        }
        Mechanism::Straggler { .. } => {
            "Hand out small items from one queue, so that no goroutine idles. Or give the slow one a deadline."
        }
        Mechanism::Serial { .. } => {
            "Make it cheaper, or if its items do not depend on each other, share them among as many goroutines as there are CPUs."
        }
        Mechanism::NeverIdle { .. } if question.sites.accepts(question.work.id) => {
            "Do nothing in the accept loop but start a goroutine. If a limit on connections holds it up, raise that, or close idle ones."
        }
        Mechanism::NeverIdle { .. } => {
            "Run more of these workers, or make each job shorter. If it only tries again, make it pause."
        }
        Mechanism::Spin | Mechanism::Hog { spins: true, .. } => {
            "Make the loop block. A closed channel is always ready, and so is a select with a default."
        }
        Mechanism::Runaway { .. } => {
            "Look for an input on which the loop there does not advance, or a job that is far larger than the rest."
        }
        Mechanism::SetUp { .. } => {
            "Do it once for all the tests, as in TestMain, or let them run at the same time with t.Parallel."
        }
        Mechanism::Periodic => {
            "Tick less often, or look only at what has changed since the last tick."
        }
        Mechanism::Shutdown { .. } if row.is() == Some(Is::Shutdown) => SHUTDOWN,
        Mechanism::Shutdown { .. } => OPEN_CONNECTIONS,
        Mechanism::Hog { .. } => {
            "Make it cheaper, run fewer at once than there are CPUs, or add CPUs."
        }
        Mechanism::Load => {
            "Add CPUs or shed load. A CPU profile during the trace shows where they go."
        }
        Mechanism::CrowdedHost { is_brief: true, .. } => {
            "Each wake-up takes a moment, so only fewer of them would help."
        }
        Mechanism::CrowdedHost { .. } => {
            "Look for other work on the host, and at the container's CPU quota beside GOMAXPROCS."
        }
        Mechanism::Gc { .. } => "Do not call runtime.GC or debug.FreeOSMemory under load.",
        Mechanism::Pause { .. } => {
            "Make that call less often. A dump of all goroutines stops the world for longer the more there are."
        }
        Mechanism::Frozen => {
            "Look outside the program: at the container's CPU limit and nr_throttled in its cpu.stat, at swapping, or at a debugger."
        }
    };
    advice.into()
}

const SHUTDOWN: &str = "A shutdown waits for every open request, and cancels none. End streams first, as by a context that the shutdown cancels.";

const OPEN_CONNECTIONS: &str = "A client can keep its connection for ever. In a shutdown, close each one, or make its read's deadline pass.";

fn with_setting(advice: &str, row: Option<&Known>) -> String {
    match row.filter(|row| !row.setting.is_empty()) {
        Some(row) => format!("{advice} ({}).", row.setting),
        None => format!("{advice}."),
    }
}

fn of_plain_time(row: &Row) -> String {
    let advice = match row.end {
        TimeKind::Network if super::names::writes(row) => "Write less, or in larger pieces",
        TimeKind::Network if row.last.facts.writes => {
            "The peer reads slowly. Set a deadline for the write, and do not make others wait for it"
        }
        TimeKind::Network => {
            "The time is spent outside this process: look at that peer, set a deadline, or cache its answer"
        }
        TimeKind::Dial => "Open the connection before it is needed, and keep it",
        TimeKind::Lookup => {
            "Go caches no look-up. Cache the answer, keep connections open, or do without the name"
        }
        TimeKind::Child => "The time is spent in another process: look at what that does",
        TimeKind::Syscall => {
            "Look at the disk or whatever serves that call, or take the call off the path of the work"
        }
        TimeKind::Sleep => {
            "If this is a retry, see what fails. If it waits for something to be ready, wait for the event itself"
        }
        TimeKind::Timer if row.is() == Some(Is::Limiter) => "Raise the limit, or refuse work early",
        TimeKind::Timer => {
            "If it polls, look at once and more often. If it waits for a batch to fill, make the wait shorter. If it is a rate limit, raise it"
        }
        TimeKind::Running => "This is no wait. Take a CPU profile during the trace, and see -t cpu",
        _ => {
            "The trace does not show what holds it up. One that begins earlier or lasts longer may"
        }
    };
    with_setting(
        advice,
        row.call.filter(|_| matches!(row.end, TimeKind::Timer | TimeKind::Dial | TimeKind::Child)),
    )
}

fn of_holder(row: &Row) -> String {
    let advice = match row.blocked_on {
        BlockedOn::Lock if row.end.is_outside() => {
            "Do the slow part outside the lock, and take the lock only to read or swap in the result"
        }
        BlockedOn::Lock => "Do less under the lock, take it less often, or split it by key",
        BlockedOn::Pool => {
            return with_setting(
                "Hold a slot for less time, give slow work a pool of its own, or raise the limit",
                row.wait.facts.row,
            );
        }
        BlockedOn::Send => {
            "Add receivers or permits, or make each one's work shorter. A larger buffer helps only with bursts"
        }
        _ => "Make each job shorter, let more run at once, or let callers go on without its result",
    };
    format!("{advice}.")
}

fn of_heap(heap: Option<(u64, u64)>) -> String {
    let megabytes = |bytes: u64| format!("{:.0} MB", (bytes as f64 / 1e6).max(1.0));
    let Some((size, goal)) = heap else {
        return "Allocate less there, or give the heap room with GOGC or GOMEMLIMIT.".into();
    };
    // With the usual GOGC of 100, the goal is twice the live heap.
    let setting = if goal < size.saturating_add(size / 2) {
        "GOMEMLIMIT if that is set, or else GOGC"
    } else {
        "GOGC"
    };
    format!(
        "About {} of the heap is live, and a cycle is due at {}. Allocate less there, or give the heap room: raise {setting}.",
        megabytes(size),
        megabytes(goal)
    )
}

pub fn of_hang(hang: &Hang<'_, '_>) -> String {
    let first = *hang.suspects.first().unwrap_or(&hang.stuck[0]);
    let on_locks =
        hang.suspects.iter().filter(|group| group.blocked_on() == BlockedOn::Lock).count();
    let has_lock = hang.stuck.iter().any(|group| group.blocked_on() == BlockedOn::Lock);
    let lingers =
        |test: fn(&BlockedGroup<'_>) -> bool| hang.shutdown.is_some_and(|(_, group)| test(group));
    match () {
        _ if hang.stuck.iter().any(|group| group.stack.facts.is() == Some(Is::Shutdown)) => SHUTDOWN.into(),
        _ if lingers(|group| group.work == WorkKind::Exchange) => OPEN_CONNECTIONS.into(),
        _ if lingers(|group| group.stack.accepts_itself()) => "Accept looks at no context. In a shutdown, close the listener.".into(),
        _ if lingers(|group| group.is_idle) => "Nothing tells that goroutine to stop. Make it wait for the shutdown's context or channel too.".into(),
        _ if hang.has_a_busy_receiver => "See why that job never ends. If it tries again, give up after some attempts.".into(),
        _ if on_locks > 1 => "See which lock each suspect holds at that line, and take locks in one order everywhere.".into(),
        _ if has_lock && first.blocked_on() != BlockedOn::Lock => "See whether a suspect holds the lock at that line, and release it before blocking.".into(),
        _ => of_blocked(first),
    }
}

/// For goroutines that stay at one stack.
pub fn of_blocked(group: &BlockedGroup<'_>) -> String {
    let facts = &group.stack.facts;
    let advice = match (group.blocked_on(), facts.is()) {
        _ if group.on_nil_channel() => "The channel is nil. Make it before it is used, or pass a context that can be cancelled",
        (_, Some(Is::MustClose)) => "Close it on every path, even where it is not read",
        (_, Some(Is::Child)) => "See what the child waits for: read both of its pipes, close its input, and give it a deadline",
        (BlockedOn::Lock, _) => {
            "Look for a return with no Unlock, or a second Lock by its holder. A trace that begins before the hang, with a region around each hold, would show the holder"
        }
        (BlockedOn::Pool, _) => return "Look for a slot that is never given back, or a holder that asks for a second one.".into(),
        (BlockedOn::Send, _) => "Nothing receives. Give the channel room for the result, or select on a context beside the send",
        (BlockedOn::Group, _) => "Look for a path that skips Done, or for a goroutine that cannot finish until the waiter does",
        _ if facts.writes => "The peer has stopped reading. Set a deadline for the write, and drop a peer that misses it",
        _ if group.stack.is_on_a_file() => "Nothing writes to that input, or closes it. If it is a child's, the child may wait for its other pipe to be read",
        _ if group.kind == Kind::Syscall => "Look at whatever serves that call. Each such goroutine keeps a thread",
        _ if group.calls_out() => "The peer does not answer or hang up. Set a deadline, and close the connection when the other side is done",
        _ => "Look for a path that skips the send, close, signal or cancel that should end the wait",
    };
    with_setting(advice, facts.row.filter(|row| matches!(row.is, Is::MustClose | Is::Child)))
}
