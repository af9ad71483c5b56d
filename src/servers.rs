//! How each server library shows its requests in stacks. To add a library, add a row.

/// One way in which a library runs requests.
struct Server {
    /// Part of the entry function of the goroutines that do.
    entry: &'static str,
    /// What it means when the entry function calls one of these. With none, such a goroutine's
    /// whole life is one request.
    calls: &'static [(&'static str, Serving)],
}

const SERVERS: [Server; 5] = [
    Server {
        entry: "net/http.(*conn).serve",
        calls: &[
            (".Peek", Serving::Idle),
            (".readRequest", Serving::Idle),
            (".maybeServeUnencryptedHTTP2", Serving::Idle),
            (".Handshake", Serving::Idle),
            (".closeWriteAndWait", Serving::Idle),
            ("(*conn).serve.func", Serving::Idle),
            (".startBackgroundRead", Serving::Starts),
            ("serverHandler.ServeHTTP", Serving::Busy),
            (".finishRequest", Serving::Finishes),
        ],
    },
    Server { entry: "net/http.(*timeoutHandler).ServeHTTP.func", calls: &[("", Serving::Names)] },
    Server { entry: "erverConn).runHandler", calls: &[] },
    Server { entry: "grpc.(*Server).serveStreams.func", calls: &[] },
    Server {
        entry: "grpc.(*Server).serverWorker",
        calls: &[("runtime.chanrecv", Serving::Idle), ("grpc.(*Server).", Serving::Busy)],
    },
];

/// The ends of the names of functions that pass a request on, and are no handler themselves.
const DISPATCHERS: [&str; 11] = [
    "net/http.HandlerFunc.ServeHTTP",
    "net/http.(*ServeMux).ServeHTTP",
    "net/http.serverHandler.ServeHTTP",
    "net/http.initALPNRequest.ServeHTTP",
    "net/http.(*timeoutHandler).ServeHTTP",
    "net/http.(*timeoutHandler).ServeHTTP.func1",
    "caddyhttp.HandlerFunc.ServeHTTP",
    "gin.(*Context).Next",
    "echo/v4.(*Echo).add.func1",
    "httprouter.(*Router).ServeHTTP",
    "mux.(*Router).ServeHTTP",
];

/// What a stack says of its goroutine's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Serving {
    /// It is no server's goroutine.
    #[default]
    No,
    /// It is between two requests.
    Idle,
    /// A request begins, whatever came before.
    Starts,
    Busy,
    /// The handler has returned.
    Finishes,
    /// It serves one request after another, and this stack does not tell where it is.
    Unclear,
    /// It runs the handler for the goroutine that started it.
    Names,
    /// Its whole life is one request.
    Whole,
}

/// `functions` are leaf first, and `entry` is the entry function that they show.
pub fn serving(functions: &[&str], entry: Option<&str>) -> Serving {
    let Some(server) =
        entry.and_then(|entry| SERVERS.iter().find(|server| entry.contains(server.entry)))
    else {
        return Serving::No;
    };
    if server.calls.is_empty() {
        return Serving::Whole;
    }
    let callee = functions.iter().rev().nth(1).unwrap_or(&"");
    server
        .calls
        .iter()
        .find(|(name, _)| callee.contains(name))
        .map_or(Serving::Unclear, |&(_, serving)| serving)
}

/// Whether `function` is what gRPC generates for a method: `_Service_Method_Handler`.
pub fn is_grpc_method(function: &str) -> bool {
    function.ends_with("_Handler") && function.contains("._")
}

pub fn is_dispatcher(function: &str) -> bool {
    DISPATCHERS.iter().any(|name| function.ends_with(name))
}

/// Whether `function` calls nothing but a handler.
pub fn is_adapter(function: &str) -> bool {
    function.ends_with(".HandlerFunc.ServeHTTP")
}

/// Whether `function` is an `http.Handler`'s method, be that a handler or a middleware.
pub fn is_http_handler(function: &str) -> bool {
    function.ends_with(".ServeHTTP")
}

/// Whether goroutines with this entry function only tend a connection for others.
pub fn tends_connections(entry: &str) -> bool {
    [".backgroundRead", "onn).readLoop", "onn).writeLoop", "onn).readFrames"]
        .iter()
        .any(|name| entry.ends_with(name))
}

/// Whether `function` serves a profile or a trace, which is no request of the program's.
pub fn is_profiler(function: &str) -> bool {
    function.starts_with("net/http/pprof.")
}
