//! What function names say about Go's runtime and standard library.

use std::borrow::Cow;

use crate::libraries::{self, is_standard};

/// Whose goroutine it is, judged by its entry function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Program,
    /// The runtime's or the tracer's own. It may still run the program's code, as a finalizer.
    System,
    /// Lent to a C thread that calls into Go. The runtime gives such IDs out again and again.
    Callback,
}

/// The first Go frame of a goroutine that runs on a C thread.
pub const CALLBACK_ENTRY: &str = "runtime.cgocallback";

impl Role {
    pub fn of(entry: &str) -> Self {
        const SYSTEM: [&str; 5] = [
            "runtime.",
            "runtime/trace.",
            "runtime/pprof.profileWriter",
            "os/signal.loop",
            "unique.runtime_",
        ];
        match entry {
            CALLBACK_ENTRY => Self::Callback,
            // These only call what the program gave them.
            "runtime.main" | "runtime.corostart" | "runtime/trace.WithRegion" => Self::Program,
            _ if SYSTEM.iter().any(|prefix| entry.starts_with(prefix)) => Self::System,
            _ => Self::Program,
        }
    }

    /// Goroutine 1 is the program's, whatever is at the root of its stack.
    pub fn for_goroutine(self, id: u64) -> Self {
        if self == Self::System && id == 1 { Self::Program } else { self }
    }
}

/// The entry function that a stack of these functions, leaf first, shows. One that is empty or
/// cut shows none.
pub fn entry<'f>(functions: &[&'f str]) -> Option<&'f str> {
    if is_cut(functions) {
        return None;
    }
    // Under `runtime.SetCgoTraceback`, frames of C lie beyond a callback's first Go frame.
    let crossing = functions.iter().rfind(|f| [CALLBACK_ENTRY, "runtime.cgocall"].contains(f));
    match *crossing.filter(|&&f| f == CALLBACK_ENTRY).or(functions.last())? {
        // The main goroutine shows these before `main.main`, and in the old format's start stacks.
        "runtime.main" | "runtime.doInit" | "runtime.doInit1" => Some("main.main"),
        // Preempted in a function with no frame of its own, a goroutine can show no more than this.
        "runtime.asyncPreempt" => None,
        root => Some(root),
    }
}

/// Whether the runtime seems to have cut a stack at its limit of 128 frames, which the trace does
/// not say. The limit counts frames that the runtime then drops: up to eight of its own, and a
/// wrapper for each level of a recursion.
pub fn is_cut(functions: &[&str]) -> bool {
    let Some((root, rest)) = functions.split_last() else { return false };
    *root != "main.main"
        && (functions.len() >= 120 || (functions.len() >= 60 && rest.contains(root)))
}

/// Whether `function` ends other goroutines' network waits on purpose. Any other code that wakes
/// them only happened to poll the network.
pub fn interrupts_io(function: &str) -> bool {
    function.starts_with("internal/poll.")
        && ["Close", "evict", "Deadline"].iter().any(|part| function.contains(part))
}

/// Up to Go 1.13, timers had goroutines of their own, with this entry function.
pub fn runs_timers(entry: &str) -> bool {
    entry == "runtime.timerproc"
}

/// Whether a goroutine with this entry function works for the collector.
pub fn collects(entry: &str) -> bool {
    matches!(entry, "runtime.gcBgMarkWorker" | "runtime.bgsweep")
}

/// Whether a goroutine that stops under `function` does so for the collector, whatever its reason.
pub fn is_gc(function: &str) -> bool {
    const PARTS: [&str; 7] = [
        "gcStart",
        "gcMarkDone",
        "gcMarkTermination",
        "gcAssistAlloc",
        "gcParkAssist",
        "gcWaitOnMark",
        "gcBgMarkWorker",
    ];
    function == "runtime.GC"
        || function.strip_prefix("runtime.").is_some_and(|name| PARTS.contains(&name))
}

/// Whether a block in `function` waits for something to come, as against for a lock or for room.
pub fn awaits(function: &str) -> bool {
    const STARTS: [&str; 10] = [
        "runtime.chanrecv",
        "runtime.selectgo",
        "runtime.block",
        "runtime.coro",
        "sync.(*Cond).Wait",
        "sync.(*WaitGroup).Wait",
        "time.Sleep",
        "internal/poll.(*FD).Accept",
        "internal/poll.(*FD).R",
        "internal/poll.spliceDrain",
    ];
    STARTS.iter().any(|start| function.starts_with(start))
}

/// Whether a goroutine that wakes another under `function` does so because a deadline has passed.
pub fn is_deadline(function: &str) -> bool {
    ["context.WithDeadline", "net/http.setRequestCancel.func"]
        .iter()
        .any(|start| function.starts_with(start))
        && is_closure(function)
}

/// Whether `function` reads or writes a socket for its caller.
pub fn is_socket_io(function: &str) -> bool {
    [
        "net.(*netFD).",
        "net.(*conn).",
        "net.(*TCPConn).",
        "net.(*UDPConn).",
        "net.(*UnixConn).",
        "net.(*rawConn).",
    ]
    .iter()
    .any(|start| function.starts_with(start))
}

/// Whether `function` sends data to a file descriptor.
pub fn is_write(function: &str) -> bool {
    ["internal/poll.(*FD).Write", "internal/poll.SendFile", "internal/poll.splicePump"]
        .iter()
        .any(|start| function.starts_with(start))
}

/// Whether `function` is machinery of waiting, and so no answer to "where?".
pub fn is_plumbing(function: &str) -> bool {
    ["runtime.", "runtime/internal/", "sync.", "sync/", "internal/"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
}

/// The handler of `/debug/pprof/trace`.
pub const TRACE_HANDLER: &str = "net/http/pprof.Trace";

/// The entry function of each test's goroutine.
pub const TEST_RUNNER: &str = "testing.tRunner";

/// What a test binary calls after its last test, just before it stops its trace. `--go-test` holds it
/// up there, so that goroutines which are about to end can do so.
pub const AFTER_TESTS: &str = "testing/internal/testdeps.TestDeps.StopTestLog";

/// Whether a goroutine with this entry function ends a generation each second.
pub fn ends_generations(entry: &str) -> bool {
    entry.starts_with("runtime.(*traceAdvancerState).")
}

/// Whether a goroutine with `function` on its stack is busy taking the trace.
pub fn is_tracing(function: &str) -> bool {
    matches!(function, TRACE_HANDLER | AFTER_TESTS | "runtime.StopTrace" | "runtime.StartTrace")
        || function.starts_with("runtime/trace.(*FlightRecorder).")
        || function.starts_with("runtime/trace.(*traceMultiplexer).")
}

/// Whether a goroutine with this entry function copies the trace to the program's writer.
pub fn writes_trace(entry: &str) -> bool {
    entry.starts_with("runtime/trace.") && Role::of(entry) == Role::System
}

/// Whether `function` is the program's: it is real code, and not of the standard library.
pub fn is_program(function: &str) -> bool {
    !function.is_empty() && !function.starts_with('[') && !is_standard(function)
}

/// The named function that `function` lies in. The numbers of closures change with any edit above them.
pub fn without_closures(mut function: &str) -> &str {
    while is_closure(function)
        && let Some((outer, _)) = function.rsplit_once('.')
    {
        function = outer;
    }
    function
}

/// Whether `function` has no name of its own, as `main.serve.func1`.
pub fn is_closure(function: &str) -> bool {
    let last = function.rsplit('.').next().unwrap_or_default();
    let stem = last.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() < last.len() && ["", "func", "gowrap", "deferwrap"].contains(&stem)
}

/// The type of a method on a pointer, with its package.
pub fn receiver(function: &str) -> Option<&str> {
    function.split_once(").").map(|(receiver, _)| receiver)
}

/// `function` with its package's name in place of its import path.
pub fn without_path(function: &str) -> Cow<'_, str> {
    let (path, name) = libraries::split(function);
    let module = libraries::without_version(path);
    let package = libraries::last_part(module);
    match module.len() == path.len() {
        true => function[path.len() - package.len()..].into(),
        false => format!("{package}.{name}").into(),
    }
}

/// Which of a stack's functions, leaf first, is the place that waits: the first outside the
/// machinery of waiting. Frames that stand for no code, such as `[running]`, are passed over.
pub fn place<S: AsRef<str>>(functions: &[S]) -> usize {
    let position = |skip: fn(&str) -> bool| {
        functions.iter().map(AsRef::as_ref).position(|f| !f.starts_with('[') && !skip(f))
    };
    position(is_plumbing).or_else(|| position(|_| false)).unwrap_or(0)
}

/// Which of a stack's functions, leaf first, a line about it names: the first of the program's, or else its place.
pub fn frame_to_show<S: AsRef<str>>(functions: &[S]) -> usize {
    let own = functions.iter().position(|function| is_program(function.as_ref()));
    own.unwrap_or_else(|| place(functions))
}

/// Which function best tells a stack from others at its place: the first in the program's own
/// code, or else the root.
pub fn first_user_frame<S: AsRef<str>>(functions: &[S]) -> usize {
    let root = functions.len().saturating_sub(1);
    functions.iter().position(|function| is_program(function.as_ref())).unwrap_or(root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_major_version_is_no_package() {
        for (function, short) in [
            ("github.com/labstack/echo/v5.(*Echo).ServeHTTP", "echo.(*Echo).ServeHTTP"),
            ("example.com/web/api/v1.(*API).query", "v1.(*API).query"),
            ("slices.Sort[go.shape.x/y.T]", "slices.Sort[go.shape.x/y.T]"),
            ("[unknown]", "[unknown]"),
        ] {
            assert_eq!(without_path(function), short);
        }
    }
}
