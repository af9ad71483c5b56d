//! All that a trace holds, as typed records for a caller that wants each one.
//!
//! A worker lists what each timeline has on a [`Sheet`]. The caller's thread takes the sheets in order,
//! completes what spans several of them, and makes the records.

mod annotations;
mod goroutines;
mod hold;
mod kinds;
mod others;
mod release;
mod request;
mod requests;
mod runtime;
mod sheet;
mod wait;
mod waits;
mod work;

pub use kinds::{Cut, PauseKind, Reason, RecordKind, State};
pub use others::{GcCycle, Goroutine, Heap, Log, Pause, Region, Task, Unit};
pub use release::Release;
pub use request::{Request, Segment};
pub use sheet::{Lister, Wanted};
pub use wait::Wait;

#[cfg(doc)]
use sheet::Sheet;

/// One thing in a trace. See [`Options::for_each_record`](crate::Options::for_each_record).
///
/// Records join by ID within one trace. All times are from the trace's start.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Record<'r> {
    /// One stretch of one goroutine's time.
    Wait(&'r Wait),
    /// A request, a top-level task, or the run of a program that has neither.
    Request(&'r Request),
    /// A unit of any kind of work that a diagnosis counts.
    Work(&'r Unit),
    /// A goroutine's life.
    Goroutine(&'r Goroutine),
    /// A task of `runtime/trace`.
    Task(&'r Task),
    /// A region of `runtime/trace`.
    Region(&'r Region),
    /// A message of `trace.Log`.
    Log(&'r Log),
    /// A cycle of the garbage collector.
    GcCycle(&'r GcCycle),
    /// A time for which the world was stopped.
    Pause(&'r Pause),
    /// A change in the heap's size or goal.
    Heap(&'r Heap),
}

/// Takes each record.
type Each<'e> = &'e mut dyn FnMut(Record<'_>);
