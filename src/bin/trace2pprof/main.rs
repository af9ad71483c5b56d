//! The `trace2pprof` command, a thin client of the library.

mod args;
mod jobs;
mod live;
mod messages;
mod pieces;
mod plan;
mod signals;

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;

use args::Args;
use messages::Messages;
use plan::{Job, Plan};

/// The code for what `--fail-on` names.
const FOUND: u8 = 3;
/// More threads than this gain nothing, and could exhaust the system.
const MOST_THREADS: usize = 512;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let args = Args::from_env();
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), "trace2pprof", &mut script);
        return ExitCode::from(u8::from(to_stdout(|out| out.write_all(&script)).is_err()));
    }
    let plan = Plan::new(&args)
        .unwrap_or_else(|usage| Args::command().error(ErrorKind::ArgumentConflict, usage).exit());
    signals::listen();
    let mut messages = Messages::new(args.quiet);
    plan.warning.iter().for_each(|warning| messages.warning(warning));

    let outcome = start_threads(&args).and_then(|()| run(&plan, &mut messages));
    messages.end_progress();
    let is_found = outcome.unwrap_or_else(|error| {
        if !is_closed_stdout(&*error) {
            messages.error(error);
        }
        false
    });
    ExitCode::from(match (messages.failed(), is_found) {
        (true, _) => 1,
        (_, true) => FOUND,
        _ => 0,
    })
}

fn start_threads(args: &Args) -> Outcome {
    let from_env = || std::env::var("RAYON_NUM_THREADS").ok()?.parse().ok();
    let threads = args.jobs.or_else(from_env).map_or(0, |jobs| jobs.get().min(MOST_THREADS));
    // Off the pool, this thread hands out work at once, and not only between jobs of its own.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let pool = if threads == 1 && args.serve.is_none() { pool.use_current_thread() } else { pool };
    Ok(pool
        .build_global()
        .map_err(|error| format!("cannot start threads: {error}; try a lower -j"))?)
}

/// Returns whether it found what `--fail-on` names.
fn run(plan: &Plan, messages: &mut Messages) -> Outcome<bool> {
    match &plan.job {
        Job::Convert => jobs::convert(plan, messages)?,
        Job::Diagnose => return jobs::diagnose(plan, messages),
        Job::Compare => return jobs::compare(plan, messages),
        Job::Cut => pieces::cut(plan, messages)?,
        Job::Every(length, folder) => pieces::every(plan, *length, folder, messages)?,
        Job::Watch(target, watch) => live::watch(target, watch, &plan.options, messages)?,
        Job::Serve(target, address) => {
            live::serve(address, target, plan.seconds, &plan.options, messages)?
        }
    }
    Ok(false)
}

/// Whether `-o` named stdout, and its reader has seen enough.
fn is_closed_stdout(error: &(dyn Error + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(trace2pprof::Error::Write { path, source, .. })
        if plan::is_stdout(path) && source.kind() == io::ErrorKind::BrokenPipe)
}

fn make_folder(folder: &Path) -> Outcome {
    Ok(std::fs::create_dir_all(folder)
        .map_err(|error| format!("{folder:?}: cannot write: {error}"))?)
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
