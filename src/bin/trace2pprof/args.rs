//! The command line, as typed.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum, ValueHint};
use regex::Regex;
use trace2pprof::Severity;

use crate::messages::masked;
use crate::plan::jobs_table;

/// These may have one dash.
const GO_FLAGS: [&str; 4] = ["-pprof", "-tls_ca", "-tls_cert", "-tls_key"];

const TYPES: &str = "\
Types:
  sync     Channels, select and package sync    wall     All of every goroutine's time
  net      The network poller                   latency  The critical path of each request
  syscall  System calls and C calls             gc       Time lost to the collector and to pauses
  sched    Waiting for a CPU                    cpu      The trace's CPU samples
  all      sync, net, syscall and sched";

const EXAMPLES: &str = "\
Examples:
  trace2pprof trace.out                         Say what is wrong
  trace2pprof localhost:6060                    The same, from five seconds of a running server
  trace2pprof trace.out -o report.html          The same, as a page to explore and share
  go test -exec 'trace2pprof --go-test' ./...   Fail each package whose tests leak or hang
  trace2pprof new.out --base old.out            Tell whether a change helped
  trace2pprof URL --watch --out-dir incidents/  Catch the stall that comes once an hour
  trace2pprof URL -o trace.out                  Save a server's trace
  trace2pprof trace.out -o block.pb.gz          Write a profile for `go tool pprof`
  trace2pprof trace.out -t wall -o wall.svg     Draw all of every goroutine's time
  trace2pprof trace.out -o timeline.pftrace     Write a timeline for ui.perfetto.dev
  trace2pprof traces/ -o waits.parquet          Write a row for each wait, for SQL";

const EXIT_STATUS: &str = "\
Exit status: 0 on success, 1 on a failure, 2 on wrong usage. --fail-on and --go-test give 3 on a
finding. --fail-on gives 1 if it could not judge.";

/// Says why a Go program is slow or stuck, from its execution trace, and makes contention profiles.
#[derive(Parser)]
#[command(version, arg_required_else_help = true, max_term_width = 100)]
pub struct Args {
    /// Trace files, folders or URLs, or - for stdin
    #[arg(value_name = "TRACE", value_hint = ValueHint::AnyPath)]
    #[arg(required_unless_present_any = ["completions", "unix_socket"])]
    pub inputs: Vec<PathBuf>,

    /// Say what is wrong, as text, JSON or HTML [default on a terminal]
    #[arg(long)]
    pub diagnose: bool,

    /// Compare with an earlier trace
    #[arg(long, value_name = "BEFORE", value_hint = ValueHint::FilePath)]
    pub base: Option<PathBuf>,

    /// Diagnose, and exit with 3 on a finding this bad, or if worse than --base
    #[arg(long, value_name = "WHAT", requires_if("worse", "base"))]
    pub fail_on: Option<FailArg>,

    /// Write a table of these, as Parquet or JSON lines
    #[arg(long, value_name = "KIND")]
    pub rows: Option<RowsArg>,

    /// The profiles to make, of the types below [default: sync]
    #[arg(short = 't', long = "type", value_name = "TYPE", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    pub types: Vec<TypeArg>,

    /// As -t, with the figures of `go tool trace`, which leave out every hang. Also -pprof=TYPE
    #[arg(long, value_name = "TYPE", value_delimiter = ',', conflicts_with = "types")]
    #[arg(hide_possible_values = true)]
    pub pprof: Vec<TypeArg>,

    /// Write to FILE, or - for stdout. With several types, each gets its name before the suffix
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Write each input's result apart, under DIR, as PATH.TYPE.pb.gz
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,

    /// Write a profile for each interval of this length, as in 10s, to --out-dir
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "out_dir")]
    pub every: Option<Duration>,

    /// The output format [default: by FILE's extension; text on a terminal; else pprof]
    #[arg(long)]
    pub format: Option<FormatArg>,

    /// Merge or export the inputs that can be read, and name the others in a warning
    #[arg(long)]
    pub keep_going: bool,

    /// Fail on any damage, in place of keeping what is whole
    #[arg(long)]
    pub strict: bool,

    /// How many threads to use [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,

    /// Print a completion script for SHELL
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<clap_complete::Shell>,

    /// How long a trace to take from a URL [default: 5]
    #[arg(long, value_name = "N", value_parser = seconds)]
    pub seconds: Option<f64>,

    /// Send 'NAME: VALUE' with each request, or the lines of @FILE
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,

    /// Reach the server through this Unix socket
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, conflicts_with = "go_test")]
    pub unix_socket: Option<PathBuf>,

    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, alias = "tls_ca", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub cacert: Option<PathBuf>,

    /// Show the client certificate in this PEM file
    #[arg(long, alias = "tls_cert", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub cert: Option<PathBuf>,

    /// The PEM file with its key [default: that of --cert]
    #[arg(long, alias = "tls_key", value_name = "FILE", value_hint = ValueHint::FilePath)]
    #[arg(requires = "cert")]
    pub key: Option<PathBuf>,

    /// Print each new finding, and each request over --slower-than; save them to --out-dir
    #[arg(long)]
    pub watch: bool,

    /// How many MB of incidents --watch keeps
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub keep_mb: u32,

    /// Serve its profiles on PORT or HOST:PORT, as /debug/pprof/TYPE?seconds=N
    #[arg(long, value_name = "ADDR")]
    pub serve: Option<String>,

    /// Run a test binary, and fail on a leak or a hang: go test -exec 'trace2pprof --go-test' ./...
    #[arg(long)]
    pub go_test: bool,

    /// Let goroutines that run in this function, or that it started, outlive the tests, as in 'cache.*'
    #[arg(long, value_name = "FUNCTION")]
    pub allow: Vec<String>,

    /// How long goroutines have to end after the last test [default: 500ms]
    #[arg(long, value_name = "TIME", value_parser = grace)]
    pub grace: Option<Duration>,

    /// Count the waits of the runtime's and the tracer's own goroutines too
    #[arg(long)]
    pub all_waits: bool,

    /// Charge each wait to the code that caused it
    #[arg(long)]
    pub blame: bool,

    /// Drop waits for work: worker loops, tickers, accept loops, keep-alive reads
    #[arg(long)]
    pub hide_idle: bool,

    /// Labels to write, for pprof's -tagfocus and -tagroot
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    pub labels: Vec<LabelArg>,

    /// Keep what lies in a request whose name matches
    #[arg(long, value_name = "REGEX")]
    pub request: Option<Regex>,

    /// Keep what lies in requests at least this slow, as in 100ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub slower_than: Option<Duration>,

    /// Keep goroutines whose entry function matches
    #[arg(long, value_name = "REGEX")]
    pub goroutine: Option<Regex>,

    /// Keep waits inside a task that matches
    #[arg(long, value_name = "REGEX")]
    pub task: Option<Regex>,

    /// Keep waits inside a region that matches
    #[arg(long, value_name = "REGEX")]
    pub region: Option<Regex>,

    /// Keep waits whose reason matches
    #[arg(long, value_name = "REGEX")]
    pub reason: Option<Regex>,

    /// Keep waits with a function or file on their stack that matches
    #[arg(long, value_name = "REGEX")]
    pub focus: Option<Regex>,

    /// Drop waits with a function or file on their stack that matches
    #[arg(long, value_name = "REGEX")]
    pub ignore: Option<Regex>,

    /// Clip waits to this time from the trace's start and later, as in 1.5s
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub from: Option<Duration>,

    /// Clip waits to before this time from the trace's start
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub to: Option<Duration>,

    /// Read only the Nth of the traces that are joined in a file
    #[arg(long, value_name = "N")]
    pub trace: Option<NonZeroU64>,

    /// Drop waits shorter than this, as in 10ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub min_wait: Option<Duration>,

    /// How many rows, findings or requests to list
    #[arg(short = 'n', long, value_name = "N")]
    pub top: Option<usize>,

    /// The order of the rows [default: total]
    #[arg(long)]
    pub sort: Option<SortArg>,

    /// The options that were given, each by its long name.
    #[arg(skip)]
    pub given: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TypeArg {
    Sync,
    Net,
    Syscall,
    Sched,
    Wall,
    Latency,
    Gc,
    Cpu,
    All,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailArg {
    Critical,
    Warning,
    Worse,
}

impl FailArg {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Critical => Some(Severity::Critical),
            Self::Warning => Some(Severity::Warning),
            Self::Worse => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FormatArg {
    Pprof,
    Text,
    Json,
    Folded,
    Svg,
    Html,
    Trace,
    Parquet,
    Jsonl,
    Perfetto,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum RowsArg {
    Waits,
    Requests,
    Work,
    Goroutines,
    Tasks,
    Regions,
    Logs,
    Gc,
    Heap,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LabelArg {
    Reason,
    Goroutine,
    Task,
    Region,
    Request,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SortArg {
    Total,
    Count,
    Max,
    P99,
}

/// humantime wants a digit before the point.
fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&format!("{}{text}", if text.starts_with('.') { "0" } else { "" }))
}

/// `go test` kills a binary that outlasts its timeout by a minute.
fn grace(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(200)..=Duration::from_secs(30);
    duration(text).ok().filter(|time| allowed.contains(time)).ok_or("give a time from 200ms to 30s")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim_end_matches('s').parse().ok();
    seconds
        .filter(|seconds| (0.001..=1e6).contains(seconds))
        .ok_or("give a number from 0.001 to 1000000")
}

impl Args {
    /// The command, with its options in the groups of the table of jobs.
    pub fn with_help() -> clap::Command {
        let heading = |arg: clap::Arg| match arg.get_long().and_then(jobs_table::heading) {
            Some(heading) => arg.help_heading(heading),
            None => arg,
        };
        let template = format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{EXAMPLES}\n\n{{all-args}}{{after-help}}"
        );
        Self::command()
            .mut_args(heading)
            .help_template(template)
            .after_help([TYPES, EXIT_STATUS].join("\n\n"))
    }

    /// Parses a command line, with some flags as Go's tools spell them.
    pub fn from_words(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let words: Vec<_> = words.into_iter().collect();
        let mut flags = words.iter().take_while(|&word| word != "--");
        let is_go_test = flags.any(|word| word == "--go-test");
        let mut flags_ended = is_go_test;
        let words = words.into_iter().map(|word| {
            flags_ended |= word == "--";
            match word.to_str() {
                Some(flag)
                    if !flags_ended
                        && GO_FLAGS.iter().any(|&own| flag.split('=').next() == Some(own)) =>
                {
                    OsString::from(format!("-{flag}"))
                }
                _ => word,
            }
        });
        let mut command = Self::with_help();
        if is_go_test {
            // All that follows the test binary is its own, even an empty word.
            let any_word = OsStringValueParser::new().map(PathBuf::from);
            command =
                command.mut_arg("inputs", |arg| arg.trailing_var_arg(true).value_parser(any_word));
        }
        let matches = command.try_get_matches_from_mut(words)?;
        let is_given = |arg: &&clap::Arg| {
            let id = arg.get_id().as_str();
            matches.try_contains_id(id).is_ok()
                && matches.value_source(id) == Some(ValueSource::CommandLine)
        };
        let given = command.get_arguments().filter(is_given).filter_map(clap::Arg::get_long);
        Ok(Self { given: given.map(String::from).collect(), ..Self::from_arg_matches(&matches)? })
    }
}

/// Prints the help or a usage error, and exits. An error may repeat a URL that is out of place.
pub fn exit(error: &clap::Error) -> ! {
    let text = error.to_string();
    if !error.use_stderr() || masked(&text) == text {
        error.exit();
    }
    let _ = std::io::Write::write_all(&mut std::io::stderr(), masked(&text).as_bytes());
    std::process::exit(error.exit_code())
}
