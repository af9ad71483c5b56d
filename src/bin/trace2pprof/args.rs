//! The command line, as typed.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, CommandFactory, FromArgMatches, Parser, ValueEnum, ValueHint};
use regex::Regex;

const AFTER_HELP: &str = "\
Types:
  sync     Channels, select and package sync    wall     All of every goroutine's time
  net      The network poller                   latency  The critical path of each request
  syscall  System calls and C calls             gc       Time lost to the collector and to pauses
  sched    Waiting for a CPU                    cpu      The trace's CPU samples
  all      sync, net, syscall and sched

Examples:
  trace2pprof trace.out                         Say what is wrong
  trace2pprof http://localhost:6060             The same, from five seconds of a running server
  trace2pprof trace.out --diagnose -o r.html    Write a report with a time axis
  trace2pprof trace.out --fail-on critical      Fail a CI job on a hang or a leak
  trace2pprof new.out --base old.out            Tell whether a change helped
  trace2pprof URL --watch --out-dir incidents/  Catch the stall that comes once an hour
  trace2pprof trace.out -o block.pb.gz          Write a profile for `go tool pprof`
  trace2pprof -pprof=sync trace.out > s.pprof   The same, as `go tool trace` spells it
  trace2pprof trace.out -t wall -o wall.svg     Draw all of every goroutine's time
  trace2pprof traces/ -t all --out-dir out/     Convert a folder to Go's four profiles

Exit status: 0 on success, 1 on a failure, 2 on wrong usage, 3 for --fail-on.";

/// The options that only a profile has.
#[rustfmt::skip]
const PROFILE_OPTIONS: [&str; 14] = [
    "types", "all_waits", "blame", "hide_idle", "labels", "slower_than", "goroutine", "task",
    "region", "reason", "focus", "ignore", "min_wait", "sort",
];

/// The options that mean nothing for a trace with no end.
const ONE_TRACE_OPTIONS: [&str; 7] = ["output", "format", "from", "to", "every", "base", "fail_on"];

/// Says why a Go program is waiting, from its execution trace, and makes contention profiles.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, arg_required_else_help = true, max_term_width = 100)]
#[command(group = ArgGroup::new("profile").args(PROFILE_OPTIONS).multiple(true))]
pub struct Args {
    /// Trace files, folders or URLs, or - for stdin
    #[arg(value_name = "TRACE", required_unless_present = "completions", value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<PathBuf>,

    /// Say what is wrong, as text, JSON or HTML [default on a terminal]
    #[arg(long, conflicts_with = "profile")]
    pub diagnose: bool,

    /// Compare with an earlier trace
    #[arg(long, value_name = "BEFORE", value_hint = ValueHint::FilePath)]
    #[arg(conflicts_with_all = ["profile", "out_dir"])]
    pub base: Option<PathBuf>,

    /// Diagnose, and exit with 3 on a finding this bad, or if worse than --base
    #[arg(long, value_name = "WHAT", conflicts_with = "profile", requires_if("worse", "base"))]
    pub fail_on: Option<FailArg>,

    /// The profiles to make, of the types below [default: sync]
    #[arg(short = 't', long = "type", alias = "pprof", value_name = "TYPE", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    pub types: Vec<TypeArg>,

    /// Write to FILE, or - for stdout. With several types, each gets its name before the suffix
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub output: Option<PathBuf>,

    /// Convert each input apart, to DIR/NAME.TYPE.pb.gz
    #[arg(long, value_name = "DIR", conflicts_with = "output", value_hint = ValueHint::DirPath)]
    pub out_dir: Option<PathBuf>,

    /// Write a profile for each interval of this length, as in 10s, to --out-dir
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "out_dir")]
    #[arg(conflicts_with_all = ["diagnose", "fail_on", "base"])]
    pub every: Option<Duration>,

    /// The output format [default: by FILE's extension; text on a terminal; else pprof]
    #[arg(long)]
    pub format: Option<FormatArg>,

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
    #[arg(long, value_name = "N", value_parser = seconds, help_heading = "A running server")]
    pub seconds: Option<f64>,

    /// Send 'NAME: VALUE' with each request, or the lines of @FILE
    #[arg(short = 'H', long = "header", value_name = "HEADER", help_heading = "A running server")]
    pub headers: Vec<String>,

    /// Print each new finding, and each request over --slower-than; save them to --out-dir
    #[arg(long, conflicts_with_all = ONE_TRACE_OPTIONS, help_heading = "A running server")]
    pub watch: bool,

    /// How many MB of incidents --watch keeps
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..),
        requires = "watch",
        help_heading = "A running server"
    )]
    pub keep_mb: u32,

    /// Serve its profiles on PORT or HOST:PORT, as /debug/pprof/TYPE?seconds=N
    #[arg(long, value_name = "ADDR", conflicts_with_all = ONE_TRACE_OPTIONS, help_heading = "A running server")]
    #[arg(conflicts_with_all = ["watch", "out_dir", "types", "diagnose"])]
    pub serve: Option<String>,

    /// Add waits open at the end, begun before the trace, or before a goroutine's first run
    #[arg(long, help_heading = "What to count")]
    pub all_waits: bool,

    /// Charge each wait to the code that caused it
    #[arg(long, help_heading = "What to count")]
    pub blame: bool,

    /// Drop waits for work: worker loops, tickers, accept loops, keep-alive reads
    #[arg(long, help_heading = "What to count")]
    pub hide_idle: bool,

    /// Labels to write, for pprof's -tagfocus and -tagroot
    #[arg(
        long = "label",
        value_name = "LABEL",
        value_delimiter = ',',
        help_heading = "What to count"
    )]
    pub labels: Vec<LabelArg>,

    /// Keep what lies in a request whose name matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub request: Option<Regex>,

    /// Keep what lies in requests at least this slow, as in 100ms
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Filters")]
    pub slower_than: Option<Duration>,

    /// Keep goroutines whose entry function matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub goroutine: Option<Regex>,

    /// Keep waits inside a task that matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub task: Option<Regex>,

    /// Keep waits inside a region that matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub region: Option<Regex>,

    /// Keep waits whose reason matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub reason: Option<Regex>,

    /// Keep waits with a function or file on their stack that matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub focus: Option<Regex>,

    /// Drop waits with a function or file on their stack that matches
    #[arg(long, value_name = "REGEX", help_heading = "Filters")]
    pub ignore: Option<Regex>,

    /// Clip waits to this time from the trace's start and later, as in 1.5s
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Filters")]
    pub from: Option<Duration>,

    /// Clip waits to before this time from the trace's start
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Filters")]
    pub to: Option<Duration>,

    /// Drop waits shorter than this, as in 10ms
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Filters")]
    pub min_wait: Option<Duration>,

    /// How many rows, findings or requests to list
    #[arg(short = 'n', long, value_name = "N", help_heading = "Report")]
    pub top: Option<usize>,

    /// The order of the rows [default: total]
    #[arg(long, help_heading = "Report")]
    pub sort: Option<SortArg>,

    /// Those of the [`PROFILE_OPTIONS`] that were given.
    #[arg(skip)]
    pub profile_options: Vec<String>,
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FormatArg {
    Pprof,
    Text,
    Json,
    Folded,
    Svg,
    Html,
    Trace,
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

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim_end_matches('s').parse().ok();
    seconds
        .filter(|seconds| (0.001..=1e6).contains(seconds))
        .ok_or("give a number from 0.001 to 1000000")
}

impl Args {
    /// Parses the process's arguments, taking Go's `-pprof` for `--pprof`.
    pub fn from_env() -> Self {
        let mut flags_ended = false;
        let matches = Self::command().get_matches_from(std::env::args_os().map(|arg| {
            flags_ended |= arg == "--";
            match arg.to_str() {
                Some(flag) if !flags_ended && flag.split('=').next() == Some("-pprof") => {
                    OsString::from(format!("-{flag}"))
                }
                _ => arg,
            }
        }));
        let args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let given = matches.get_many::<clap::Id>("profile").into_iter().flatten();
        Self { profile_options: given.map(ToString::to_string).collect(), ..args }
    }
}
