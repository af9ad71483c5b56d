//! Reads a reason from the stack in a status event, which gives none.
//!
//! Such a stack begins deep in the runtime. A block event at the same place leaves those frames
//! out, so they are trimmed here, and the two stacks become one.

use super::kind::Kind;
use crate::symbols::{ReasonId, StackId, Symbols};
use crate::wire::event::State;

/// Functions that a block event leaves out, with the reason that each gives away.
fn hidden(function: &str) -> Option<Option<&'static str>> {
    Some(match function {
        "runtime.chansend" => Some("chan send"),
        "runtime.chanrecv" => Some("chan receive"),
        "runtime.semacquire1" => Some("sync"),
        "sync.runtime_notifyListWait" | "runtime.notifyListWait" => Some("sync.(*Cond).Wait"),
        "runtime.netpollblock" => Some("network"),
        "runtime.gcParkAssist" => Some("GC mark assist wait for work"),
        "runtime.gopark"
        | "runtime.goparkunlock"
        | "runtime.semacquire"
        | "sync.(*Mutex).lockSlow"
        | "internal/sync.(*Mutex).lockSlow"
        | "internal/sync.(*Mutex).Lock"
        | "internal/poll.runtime_pollWait" => None,
        _ if function.contains(".runtime_Semacquire") => None,
        _ if function.starts_with("internal/poll.(*pollDesc).wait") => None,
        _ => return None,
    })
}

/// The reason of a goroutine whose first visible function this is.
fn shown(function: &str) -> Option<&'static str> {
    Some(match function {
        "runtime.selectgo" => "select",
        "runtime.block" => "forever",
        "time.Sleep" => "sleep",
        "runtime.gcWaitOnMark" => "wait until GC ends",
        "runtime.bgsweep" => "GC background sweeper wait",
        "runtime.coroswitch" | "runtime.corostart" => "coroutine",
        "internal/synctest.Run" | "internal/synctest.Wait" => "synctest",
        _ => return None,
    })
}

/// The kind and reason, and the stack as a block or syscall event would have it.
pub fn infer(symbols: &Symbols, state: State, stack: StackId) -> (Kind, ReasonId, StackId) {
    let functions = symbols.functions(stack);
    let leaf = functions.first().map_or("", |function| function);
    let (reason, trimmed) = if state == State::Syscall {
        // The event skips the function that enters the syscall, whichever that is.
        (None, usize::from(functions.len() > 1))
    } else if leaf == "runtime.gopark" {
        let reasons: Vec<_> = functions.iter().map_while(|function| hidden(function)).collect();
        let reason = reasons.iter().find_map(|&reason| reason);
        let reason = if parks_on_nil(symbols, stack) { Some("forever") } else { reason };
        let reason = reason.or_else(|| shown(functions.get(reasons.len())?));
        (reason.or(Some("system goroutine wait")), reasons.len())
    } else {
        (shown(leaf).or(Some("preempted")), 0)
    };
    let reason = reason.filter(|_| state == State::Blocked).unwrap_or_default();
    let (kind, reason) = Kind::classify(symbols, state, reason);
    (kind, reason, symbols.stack_id(&symbols.stack(stack)[trimmed..]))
}

/// Whether a status stack is parked on a nil channel. Only the line tells: `chansend` and
/// `chanrecv` test for nil first, some 20 lines below their callers `chansend1` and `chanrecv1`,
/// and their other park is 100 lines further on.
fn parks_on_nil(symbols: &Symbols, stack: StackId) -> bool {
    let [_, park, caller, ..] = symbols.stack(stack)[..] else { return false };
    let lines = symbols.frame(park).line.wrapping_sub(symbols.frame(caller).line);
    [park, caller].iter().all(|&frame| symbols.function(frame).starts_with("runtime.chan"))
        && (10..60).contains(&lines)
}

/// Whether a block for ever is a send or receive on a nil channel, and not a `select {}`.
pub fn is_nil_channel(symbols: &Symbols, reason: ReasonId, stack: StackId) -> bool {
    reason == ReasonId::FOREVER
        && symbols
            .stack(stack)
            .first()
            .is_some_and(|&f| symbols.function(f).starts_with("runtime.chan"))
}
