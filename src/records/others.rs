//! The records other than waits and requests.

use std::sync::Arc;
use std::time::Duration;

use super::{Cut, PauseKind};
use crate::diagnosis::WorkKind;
use crate::options::Clip;
use crate::profile::Frame;

/// One unit of work: a request, a test, an exchange on a connection, a turn of a worker's loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unit {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// What it is.
    pub kind: WorkKind,
    /// The [name](crate::WorkSummary::name) that a diagnosis has for it.
    pub name: Arc<str>,
    /// The goroutine on which it began.
    pub goroutine: u64,
    /// For a request, a task or a stream, the [ID](super::Request::id) that its waits have.
    pub request: Option<u64>,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
}

/// A goroutine's life. Its times in the four states add up to its duration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Goroutine {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// Go's ID for it. Callbacks from C take one ID in turn.
    pub id: u64,
    /// Its entry function, or `[unknown]`.
    pub name: Arc<str>,
    /// Whether it is the runtime's or the tracer's own.
    pub is_system: bool,
    /// The goroutine that started it, if one did in the trace.
    pub creator: Option<u64>,
    /// Where that one stood, leaf first.
    pub creator_stack: Option<Arc<[Frame]>>,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
    /// Its time with a CPU.
    pub running: Duration,
    /// Its time waiting for a CPU.
    pub runnable: Duration,
    /// Its time in system calls and in C.
    pub syscall: Duration,
    /// Its time waiting for anything else.
    pub blocked: Duration,
}

/// A task of `runtime/trace`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// Go's ID for it.
    pub id: u64,
    /// The task that it is a part of.
    pub parent: Option<u64>,
    /// Its name, which is empty if it began before the trace.
    pub name: Arc<str>,
    /// The goroutine that began it, or else the one that ended it.
    pub goroutine: u64,
    /// The [ID](super::Request::id) of the request that its goroutine was in as it began.
    pub request: Option<u64>,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
}

/// A region of `runtime/trace`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Region {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// An ID that no other region of this reading has. Go gives it none.
    pub id: u64,
    /// The region that it lies in, if the trace has the start of that.
    pub parent: Option<u64>,
    /// The task of its context.
    pub task: Option<u64>,
    /// Its name.
    pub name: Arc<str>,
    /// Its goroutine.
    pub goroutine: u64,
    /// The [ID](super::Request::id) of the request that its goroutine was in as it began.
    pub request: Option<u64>,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
}

/// A message of `trace.Log`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// When it was logged.
    pub time: Duration,
    /// Its category, which may be empty.
    pub category: Arc<str>,
    /// The message. Bytes that are no UTF-8 are each U+FFFD.
    pub message: Arc<str>,
    /// Where it was logged, leaf first.
    pub stack: Arc<[Frame]>,
    /// The goroutine that logged it.
    pub goroutine: u64,
    /// The task of its context.
    pub task: Option<u64>,
    /// The innermost region that the goroutine was in.
    pub region: Option<u64>,
    /// The [ID](super::Request::id) of the request that the goroutine was in.
    pub request: Option<u64>,
}

/// A cycle of the garbage collector, from its start to the end of its marking.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GcCycle {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// Its number among the trace's cycles, from one.
    pub id: u64,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
}

/// A time for which the world was stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pause {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// Why.
    pub kind: PauseKind,
    /// Why, in the runtime's words, such as `GC mark termination`.
    pub name: Arc<str>,
    /// The goroutine that stopped it.
    pub goroutine: Option<u64>,
    /// Where that stood, leaf first. Traces have it from Go 1.22.
    pub stack: Option<Arc<[Frame]>>,
    /// When it began, or where the trace or the window does.
    pub start: Duration,
    /// As much of its length as the trace and the window hold.
    pub duration: Duration,
    /// Which of its ends the trace lacks.
    pub cut: Option<Cut>,
}

/// The heap's size and goal, after a change in either.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Heap {
    /// Which of the input's traces it is in, from zero.
    pub trace: usize,
    /// When.
    pub time: Duration,
    /// The bytes that were live after the last cycle, and all that were allocated since. `None` until the trace tells.
    pub size: Option<u64>,
    /// The size at which the next cycle is to have ended. `None` until the trace tells, and zero with the collector off.
    pub goal: Option<u64>,
}

/// The start and the length that a window leaves of a time. The least length of a wait does not apply.
pub(super) fn clipped(window: Clip, start: u64, end: u64) -> Option<(Duration, Duration)> {
    let (start, end) =
        Clip::apply(&Clip { shortest: 0, ..window }.active(), start, end.max(start))?;
    Some((Duration::from_nanos(start), Duration::from_nanos(end - start)))
}

/// IDs begin at one.
pub(super) fn id(id: u64) -> Option<u64> {
    (id != 0).then_some(id)
}
