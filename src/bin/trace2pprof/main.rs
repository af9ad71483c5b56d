//! The `trace2pprof` command, a thin client of the library.

mod args;
mod go_test;
mod jobs;
mod live;
mod messages;
mod plan;
mod signals;

use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;

use args::Args;
use messages::Messages;
use plan::{Job, Plan, Terminals};

/// More threads than this gain nothing, and could exhaust the system.
const MOST_THREADS: usize = 512;
/// Each thread takes memory, and `--watch` mostly runs beside its target.
const WATCHING_THREADS: usize = 2;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let args = Args::from_words(std::env::args_os()).unwrap_or_else(|error| args::exit(&error));
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::with_help(), "trace2pprof", &mut script);
        return ExitCode::from(u8::from(to_stdout(|out| out.write_all(&script)).is_err()));
    }
    let plan = Plan::new(args, Terminals::of_process()).unwrap_or_else(|usage| {
        args::exit(&Args::with_help().error(ErrorKind::ArgumentConflict, usage))
    });
    signals::listen(plan.job == Job::GoTest);
    let mut messages = Messages::new(plan.args.quiet);
    let outcome = start_threads(&plan.args).and_then(|()| jobs::run(&plan, &mut messages));
    messages.end_progress();
    if let Err(error) = outcome
        && !is_closed_stdout(&*error)
    {
        messages.error(error);
    }
    messages.exit_code()
}

fn start_threads(args: &Args) -> Outcome {
    let from_env = || std::env::var("RAYON_NUM_THREADS").ok()?.parse().ok();
    let usual = if args.watch { WATCHING_THREADS } else { 0 };
    let threads = args.jobs.or_else(from_env).map_or(usual, |jobs| jobs.get().min(MOST_THREADS));
    // Off the pool, this thread hands out work at once, and not only between jobs of its own.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let pool = if threads == 1 && args.serve.is_none() { pool.use_current_thread() } else { pool };
    Ok(pool
        .build_global()
        .map_err(|error| format!("cannot start threads: {error}; try a lower -j"))?)
}

/// Whether `-o` named stdout, and its reader has seen enough.
fn is_closed_stdout(error: &(dyn Error + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(trace2pprof::Error::Write { path, source, .. })
        if plan::is_stdout(path) && source.kind() == io::ErrorKind::BrokenPipe)
}

/// Also sees that files can be made in it.
fn make_folder(folder: &Path) -> Outcome {
    let made = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    Ok(made.map(drop).map_err(|error| format!("{folder:?}: cannot write: {}", error.kind()))?)
}

/// Names in `folder` for a trace and its page, which no file has yet.
fn free_names(folder: &Path, stem: &str) -> [PathBuf; 2] {
    let mut number = 1;
    loop {
        let infix = if number > 1 { format!("-{number}") } else { String::new() };
        let names = ["trace", "html"].map(|suffix| folder.join(format!("{stem}{infix}.{suffix}")));
        if names.iter().all(|name| name.symlink_metadata().is_err()) {
            return names;
        }
        number += 1;
    }
}

/// What to say when a temporary file fails.
fn no_room(error: io::Error) -> String {
    let folder = std::env::temp_dir();
    format!("cannot keep the trace in {folder:?}: {error}; set TMPDIR to a folder with room")
}

/// Returns whether stdout is still open. A reader that has seen enough, such as `head`, is no failure.
fn to_stdout(write: impl FnOnce(&mut io::StdoutLock<'_>) -> io::Result<()>) -> Outcome<bool> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("stdout: cannot write: {error}").into())
        }
        outcome => Ok(outcome.is_ok()),
    }
}
