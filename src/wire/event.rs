//! What events say about goroutines, and the parser for those of Go 1.22 and later.

use super::varint::{kind, varints};
use super::{Malformed, Parsed, Version, reject};

/// What a goroutine is doing. Tables by state go by these numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    #[default]
    Running = 0,
    Runnable = 1,
    Syscall = 2,
    Blocked = 3,
}

/// Takes the events of either format, less all that no wait depends on.
///
/// The parsers call these from the arms of their one match, in place of returning an enum that
/// would be matched again. An event then costs a single hard-to-predict branch.
///
/// `g` is a goroutine's ID. Where there is none, the event is about the thread's current
/// goroutine. `seq` counts `g`'s starts and wakes; the old format leaves it out when this
/// thread also made the one before.
#[allow(unused_variables)]
pub trait Visitor {
    /// Why an event is not taken.
    type Halt;

    /// Comes first for every event, with the ticks since the batch's last.
    fn tick(&mut self, delta: u64) -> Visit<Self>;

    /// What each method does unless it is given a body.
    fn unhandled(&mut self) -> Visit<Self> {
        Ok(())
    }

    fn status(&mut self, g: u64, thread: u64, state: State, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// `start` is the stack that `g` will begin with.
    fn create(&mut self, g: u64, state: State, start: u64, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// A C thread calls into Go, and `g` comes to be on it, in a syscall.
    fn create_in_syscall(&mut self, g: u64) -> Visit<Self> {
        self.unhandled()
    }
    fn start(&mut self, g: u64, seq: Option<u64>) -> Visit<Self> {
        self.unhandled()
    }
    fn exit(&mut self, from: State) -> Visit<Self> {
        self.unhandled()
    }
    /// It yields or blocks.
    fn stop(&mut self, to: State, reason: u64, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    fn unblock(&mut self, g: u64, seq: Option<u64>, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// A coroutine switch to `g`, by which the current goroutine blocks or exits.
    fn switch(&mut self, g: u64, seq: u64, exit: bool) -> Visit<Self> {
        self.unhandled()
    }
    fn syscall_begin(&mut self, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    fn syscall_end(&mut self, to: State) -> Visit<Self> {
        self.unhandled()
    }
    fn annotate(&mut self, annotation: Annotation<u64>) -> Visit<Self> {
        self.unhandled()
    }
    /// GOMAXPROCS, which each generation states once or more.
    fn processors(&mut self, count: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// A cycle of the collector begins or ends.
    fn collector(&mut self, begins: bool) -> Visit<Self> {
        self.unhandled()
    }
    /// `name` is the string that says why the world stops.
    fn activity(&mut self, activity: Activity, begins: bool, name: u64, stack: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// Old format: a syscall begins. It has an end only if a handoff comes next, in `rest`.
    fn legacy_syscall(&mut self, stack: u64, rest: &[u8]) -> Visit<Self> {
        self.unhandled()
    }
    /// Old format: the syscall has blocked, and the goroutine leaves its processor.
    fn legacy_handoff(&mut self) -> Visit<Self> {
        self.unhandled()
    }
    /// Old format: `g`'s syscall returned at `ticks`, or just now if that is zero.
    fn legacy_return(&mut self, g: u64, seq: Option<u64>, ticks: u64) -> Visit<Self> {
        self.unhandled()
    }
    /// Old format: `g`, just created, is not runnable after all.
    fn legacy_status(&mut self, g: u64, state: State) -> Visit<Self> {
        self.unhandled()
    }
}

pub type Visit<V> = Result<(), <V as Visitor>::Halt>;

/// Work for the runtime that a goroutine does while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Assist,
    Sweep,
    /// It has stopped the world: for any reason, or as is known, for the collector.
    Pause,
    CollectorPause,
}

/// An edge of a task or region of `runtime/trace`.
#[derive(Clone, Copy, Debug)]
pub enum Annotation<Name> {
    /// `parent` is zero for a top-level task.
    TaskBegin {
        task: u64,
        parent: u64,
        name: Name,
    },
    TaskEnd {
        task: u64,
    },
    RegionBegin {
        task: u64,
        name: Name,
    },
    RegionEnd,
}

impl<Name> Annotation<Name> {
    #[inline(always)]
    pub fn rename<New, E>(
        self,
        new: impl FnOnce(Name) -> Result<New, E>,
    ) -> Result<Annotation<New>, E> {
        Ok(match self {
            Self::TaskBegin { task, parent, name } => {
                Annotation::TaskBegin { task, parent, name: new(name)? }
            }
            Self::TaskEnd { task } => Annotation::TaskEnd { task },
            Self::RegionBegin { task, name } => Annotation::RegionBegin { task, name: new(name)? },
            Self::RegionEnd => Annotation::RegionEnd,
        })
    }
}

/// Parses a time delta and the named arguments, and makes the visit.
macro_rules! args {
    ($input:ident, $visitor:ident, [$($argument:pat),*] => $visit:expr) => {{
        let (rest, [delta, $($argument),*]) = varints($input)?;
        let ticked = $visitor.tick(delta);
        Ok((rest, if ticked.is_ok() { $visit } else { ticked }))
    }};
}
pub(super) use args;

/// Match arms that are tried in turn, and return. These branches predict better than the one
/// indirect jump of a `match`, by a fifth of a replay's time.
macro_rules! commonest {
    ($kind:ident: $($pattern:pat => $arm:expr,)*) => {$(
        if let $pattern = $kind {
            return $arm;
        }
        // Or the compiler would make a jump table of them again.
        std::hint::black_box(());
    )*};
}
pub(super) use commonest;

#[inline(always)]
pub fn event<'a, V: Visitor>(input: &'a [u8], version: Version, v: &mut V) -> Parsed<'a, Visit<V>> {
    use Annotation::*;
    use State::*;
    let (i, kind) = kind(input)?;
    let from_123 = version >= Version::Go123;
    commonest! { kind:
        16 => args!(i, v, [g, seq] => v.start(g, Some(seq))),
        21 => args!(i, v, [g, seq, stack] => v.unblock(g, Some(seq), stack)),
        20 => args!(i, v, [reason, stack] => v.stop(Blocked, reason, stack)),
        22 => args!(i, v, [_, stack] => v.syscall_begin(stack)),
        23 => args!(i, v, [] => v.syscall_end(Running)),
    }
    match kind {
        14 => args!(i, v, [g, start, stack] => v.create(g, Runnable, start, stack)),
        15 => args!(i, v, [g] => v.create_in_syscall(g)),
        17 => args!(i, v, [] => v.exit(Running)),
        18 => args!(i, v, [] => v.exit(Syscall)),
        19 => args!(i, v, [reason, stack] => v.stop(Runnable, reason, stack)),
        24 => args!(i, v, [] => v.syscall_end(Runnable)),
        25 => args!(i, v, [g, thread, code] => v.status(g, thread, state(code)?, 0)),
        40 => args!(i, v, [task, parent, name, _] => {
            v.annotate(TaskBegin { task, parent, name })
        }),
        41 => args!(i, v, [task, _] => v.annotate(TaskEnd { task })),
        42 => args!(i, v, [task, name, _] => v.annotate(RegionBegin { task, name })),
        43 => args!(i, v, [_, _, _] => v.annotate(RegionEnd)),
        45 | 46 if from_123 => args!(i, v, [g, seq] => v.switch(g, seq, kind == 46)),
        47 if from_123 => args!(i, v, [g, start, stack] => v.create(g, Blocked, start, stack)),
        48 if from_123 => args!(i, v, [g, m, code, stack] => v.status(g, m, state(code)?, stack)),
        9 => args!(i, v, [count, _] => v.processors(count)),
        26 => args!(i, v, [name, stack] => v.activity(Activity::Pause, true, name, stack)),
        27 => args!(i, v, [] => v.activity(Activity::Pause, false, 0, 0)),
        29 => args!(i, v, [_, _] => v.collector(true)),
        30 => args!(i, v, [_] => v.collector(false)),
        32 => args!(i, v, [stack] => v.activity(Activity::Sweep, true, 0, stack)),
        33 => args!(i, v, [_, _] => v.activity(Activity::Sweep, false, 0, 0)),
        35 => args!(i, v, [stack] => v.activity(Activity::Assist, true, 0, stack)),
        36 => args!(i, v, [] => v.activity(Activity::Assist, false, 0, 0)),
        // Processors, the collector, the heap and logs, and from 128 the events of
        // GODEBUG=traceallocfree=1, by their number of arguments.
        11 => args!(i, v, [] => Ok(())),
        28 | 31 | 34 | 37..=39 | 130 | 133 | 136 => args!(i, v, [_] => Ok(())),
        10 | 13 | 131 | 132 | 134 | 135 => args!(i, v, [_, _] => Ok(())),
        12 | 128 | 129 => args!(i, v, [_, _, _] => Ok(())),
        44 => args!(i, v, [_, _, _, _] => Ok(())),
        _ => reject(Malformed::UnknownEvent(kind)),
    }
}

fn state(code: u64) -> Result<State, nom::Err<Malformed>> {
    match code {
        1 => Ok(State::Runnable),
        2 => Ok(State::Running),
        3 => Ok(State::Syscall),
        4 => Ok(State::Blocked),
        _ => Err(nom::Err::Failure(Malformed::UnknownStatus)),
    }
}
