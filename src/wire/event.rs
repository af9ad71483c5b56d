//! What events say about goroutines, and the parser for those of Go 1.22 and later.

use std::convert::Infallible;

use super::varint::{short_varints, varints};
use super::{Malformed, Version};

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

    /// It takes a syscall that does not block in one visit, which saves a third of its cost.
    const TAKES_WHOLE_SYSCALLS: bool = false;

    /// Comes first for every event, with the input from there on. The last is where it stopped.
    fn at(&mut self, input: &[u8]) -> Visit<Self> {
        Ok(())
    }

    /// Comes next, with the ticks since the batch's last event.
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
    /// A syscall's beginning, and its end so many ticks later.
    fn whole_syscall(&mut self, stack: u64, ticks: u64) -> Visit<Self> {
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
    fn heap(&mut self, heap: Heap) -> Visit<Self> {
        Ok(())
    }
    fn log(&mut self, task: u64, category: u64, message: Text<'_, u64>, stack: u64) {}
    /// The world stops, for a reason and at a stack, or it goes on.
    fn pause(&mut self, begins: Option<(Text<'_, u64>, u64)>) {}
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

/// Why a parser stopped. The end of its input is [`Malformed::Overrun`].
pub enum Unread<Halt> {
    Halted(Halt),
    Malformed(Malformed),
}

pub type Stopped<V> = Result<Infallible, Unread<<V as Visitor>::Halt>>;

impl<Halt> From<nom::Err<Malformed>> for Unread<Halt> {
    #[inline(always)]
    fn from(error: nom::Err<Malformed>) -> Self {
        Self::Malformed(error.into())
    }
}

/// Work for the runtime that a goroutine does while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Assist,
    Sweep,
    /// It has stopped the world: for any reason, or as is known, for the collector.
    Pause,
    CollectorPause,
}

/// Words that an event has.
#[derive(Clone, Copy, Debug)]
pub enum Text<'a, Id> {
    InTable(Id),
    /// The old format has a log's message in the event, and a number for why the world stops.
    Inline(&'a [u8]),
    Number(u64),
}

/// News of the heap, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Heap {
    /// What was live after the last cycle, and all that was allocated since.
    Size(u64),
    /// The size at which the next cycle is to have ended.
    Goal(u64),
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
    RegionEnd {
        task: u64,
        name: Name,
    },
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
            Self::RegionEnd { task, name } => Annotation::RegionEnd { task, name: new(name)? },
        })
    }
}

/// Parses a time delta and the named arguments from `$numbers`, and makes the visit. It leaves
/// `$input` after them.
macro_rules! args {
    ($input:ident, $numbers:ident, $visitor:ident, [$($argument:pat),*] => $visit:expr) => {{
        let (rest, [delta, $($argument),*]) = varints($numbers)?;
        $input = rest;
        $visitor.tick(delta).map_err(Unread::Halted)?;
        $visit.map_err(Unread::Halted)?
    }};
}
pub(super) use args;

/// The arms of the commonest events, which go on to the next event when they are done. They are
/// tried in turn: that predicts better than the one indirect jump of a `match`, by a fifth of a
/// replay's time. An arm with `then` takes two events, where the second follows at once.
macro_rules! commonest {
    ($input:ident, $numbers:ident, $kind:ident, $visitor:ident:
     $($pattern:pat, [$($argument:pat),*]
       $(then $next:literal, [$($later:pat),*] if $takes_both:expr)? => $visit:expr;)*) => {
        // With this much at hand, no read needs a bounds check.
        if let Some(window @ &[$kind, ..]) = super::varint::window($input) {$(
            if let $pattern = $kind
                $(&& $takes_both)?
                && let Some((end, [delta, $($argument),*])) = short_varints(window, 1)
                $(&& window[end] == $next
                && let Some((end, [$($later),*])) = short_varints(window, end + 1))?
            {
                $input = &$input[end..];
                $visitor.tick(delta).map_err(Unread::Halted)?;
                $visit.map_err(Unread::Halted)?;
                continue;
            }
            // Or the compiler would make a jump table of them again.
            std::hint::black_box(());
        )*}
        let ($numbers, $kind) = super::varint::kind($input)?;
        $(commonest!(@alone $input, $numbers, $kind, $visitor: $pattern, [$($argument),*] $(then $next)? => $visit);)*
    };
    (@alone $input:ident, $numbers:ident, $kind:ident, $visitor:ident:
     $pattern:pat, [$($argument:pat),*] => $visit:expr) => {
        if let $pattern = $kind {
            crate::memory::cold_path();
            args!($input, $numbers, $visitor, [$($argument),*] => $visit);
            continue;
        }
    };
    (@alone $($pair:tt)*) => {};
}
pub(super) use commonest;

/// Visits events until one is refused or does not parse.
#[inline(always)]
pub fn events<V: Visitor>(mut input: &[u8], version: Version, v: &mut V) -> Stopped<V> {
    use Annotation::*;
    use State::*;
    let from_123 = version >= Version::Go123;
    loop {
        v.at(input).map_err(Unread::Halted)?;
        commonest! { input, numbers, kind, v:
            16, [g, seq] => v.start(g, Some(seq));
            21, [g, seq, stack] => v.unblock(g, Some(seq), stack);
            20, [reason, stack] => v.stop(Blocked, reason, stack);
            22, [_, stack] then 23, [ticks] if V::TAKES_WHOLE_SYSCALLS => v.whole_syscall(stack, ticks);
            22, [_, stack] => v.syscall_begin(stack);
            23, [] => v.syscall_end(Running);
        }
        macro_rules! with {
        ($($arguments_and_visit:tt)*) => { args!(input, numbers, v, $($arguments_and_visit)*) };
    }
        match kind {
            14 => with!([g, start, stack] => v.create(g, Runnable, start, stack)),
            15 => with!([g] => v.create_in_syscall(g)),
            17 => with!([] => v.exit(Running)),
            18 => with!([] => v.exit(Syscall)),
            19 => with!([reason, stack] => v.stop(Runnable, reason, stack)),
            24 => with!([] => v.syscall_end(Runnable)),
            25 => with!([g, thread, code] => v.status(g, thread, state(code)?, 0)),
            40 => with!([task, parent, name, _] => {
                v.annotate(TaskBegin { task, parent, name })
            }),
            41 => with!([task, _] => v.annotate(TaskEnd { task })),
            42 => with!([task, name, _] => v.annotate(RegionBegin { task, name })),
            43 => with!([task, name, _] => v.annotate(RegionEnd { task, name })),
            44 => with!([task, category, message, stack] => {
                v.log(task, category, Text::InTable(message), stack);
                Ok(())
            }),
            45 | 46 if from_123 => with!([g, seq] => v.switch(g, seq, kind == 46)),
            47 if from_123 => with!([g, start, stack] => v.create(g, Blocked, start, stack)),
            48 if from_123 => with!([g, m, code, stack] => v.status(g, m, state(code)?, stack)),
            9 => with!([count, _] => v.processors(count)),
            26 => with!([name, stack] => {
                v.pause(Some((Text::InTable(name), stack)));
                v.activity(Activity::Pause, true, name, stack)
            }),
            27 => with!([] => {
                v.pause(None);
                v.activity(Activity::Pause, false, 0, 0)
            }),
            29 => with!([_, _] => v.collector(true)),
            30 => with!([_] => v.collector(false)),
            32 => with!([stack] => v.activity(Activity::Sweep, true, 0, stack)),
            33 => with!([_, _] => v.activity(Activity::Sweep, false, 0, 0)),
            35 => with!([stack] => v.activity(Activity::Assist, true, 0, stack)),
            36 => with!([] => v.activity(Activity::Assist, false, 0, 0)),
            37 => with!([bytes] => v.heap(Heap::Size(bytes))),
            38 => with!([bytes] => v.heap(Heap::Goal(bytes))),
            // Processors and the collector, and from 128 the events of
            // GODEBUG=traceallocfree=1, by their number of arguments.
            11 => with!([] => Ok(())),
            28 | 31 | 34 | 39 | 130 | 133 | 136 => with!([_] => Ok(())),
            10 | 13 | 131 | 132 | 134 | 135 => with!([_, _] => Ok(())),
            12 | 128 | 129 => with!([_, _, _] => Ok(())),
            _ => return Err(Unread::Malformed(Malformed::UnknownEvent(kind))),
        }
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
