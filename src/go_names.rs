//! What function names say about Go's runtime.

/// Whose goroutine it is, judged by its entry function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Program,
    /// The runtime's or the tracer's own.
    System,
    /// Lent to a C thread that calls into Go. The runtime gives such IDs out again and again.
    Callback,
}

/// The root frame of a goroutine that runs on a C thread.
pub const CALLBACK_ENTRY: &str = "runtime.cgocallback";

impl Role {
    pub fn of(entry: &str) -> Self {
        const SYSTEM: [&str; 4] =
            ["runtime.", "runtime/trace.", "runtime/pprof.profileWriter", "os/signal.loop"];
        match entry {
            CALLBACK_ENTRY => Self::Callback,
            // The main goroutine, while packages initialise.
            "runtime.main" | "runtime.doInit" => Self::Program,
            _ if SYSTEM.iter().any(|prefix| entry.starts_with(prefix)) => Self::System,
            _ => Self::Program,
        }
    }

    /// Goroutine 1 is the program's, whatever is at the root of its stack.
    pub fn is_system(self, goroutine: u64) -> bool {
        self == Self::System && goroutine != 1
    }
}

/// Up to Go 1.13, timers had goroutines of their own, with this entry function.
pub fn runs_timers(entry: &str) -> bool {
    entry == "runtime.timerproc"
}

/// Whether `function` is machinery of waiting, and so no answer to "where?".
fn is_plumbing(function: &str) -> bool {
    ["runtime.", "runtime/internal/", "sync.", "sync/", "internal/"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
}

/// Whether a goroutine with `function` on its stack is busy taking the trace.
pub fn is_tracing(function: &str) -> bool {
    matches!(function, "net/http/pprof.Trace" | "runtime.StopTrace" | "runtime.StartTrace")
        || function.starts_with("runtime/trace.(*FlightRecorder).")
        || function.starts_with("runtime/trace.(*traceMultiplexer).")
}

/// Whether `function` is in Go's standard library.
pub fn is_standard(function: &str) -> bool {
    #[rustfmt::skip]
    const ROOTS: &[&str] = &[
        "archive", "bufio", "bytes", "compress", "container", "context", "crypto", "database",
        "encoding", "errors", "expvar", "fmt", "go", "hash", "html", "image", "internal", "io",
        "iter", "log", "maps", "math", "mime", "net", "os", "path", "reflect", "regexp", "runtime",
        "slices", "sort", "strconv", "strings", "sync", "syscall", "testing", "text", "time",
        "unique", "vendor",
    ];
    let root = function.split(['/', '.']).next().unwrap_or_default();
    // A domain such as go.etcd.io begins as the package go/types does.
    let domain = function
        .split_once('/')
        .is_some_and(|(first, _)| first.contains('.') && !first.contains('['));
    !domain && ROOTS.contains(&root)
}

/// Which of a stack's functions, leaf first, is the place that waits: the first outside the
/// machinery of waiting. Frames that stand for no code, such as `[running]`, are passed over.
pub fn place<S: AsRef<str>>(functions: &[S]) -> usize {
    let position = |skip: fn(&str) -> bool| {
        functions.iter().map(AsRef::as_ref).position(|f| !f.starts_with('[') && !skip(f))
    };
    position(is_plumbing).or_else(|| position(|_| false)).unwrap_or(0)
}

/// Which function best tells a stack from others at its place: the first in the program's own
/// code, or else the root.
pub fn first_user_frame(
    functions: impl IntoIterator<Item: AsRef<str>, IntoIter: ExactSizeIterator>,
) -> usize {
    let mut functions = functions.into_iter();
    let root = functions.len().saturating_sub(1);
    functions.position(|f| !f.as_ref().starts_with('[') && !is_standard(f.as_ref())).unwrap_or(root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_standard_library_from_modules() {
        for function in ["net/http.(*conn).serve", "go/types.check", "slices.Sort[go.shape.x/y.T]"]
        {
            assert!(is_standard(function), "{function}");
        }
        for function in ["main.main", "go.etcd.io/etcd/raft.run", "shop/cart.Add", "context_test.F"]
        {
            assert!(!is_standard(function), "{function}");
        }
    }
}
