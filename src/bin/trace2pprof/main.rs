//! The `trace2pprof` command, a thin client of the library.

mod args;
mod messages;
mod plan;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;
use rayon::prelude::*;
use trace2pprof::{Batch, Format, Profile};

use args::Args;
use messages::Messages;
use plan::{Destination, Plan};

/// The shell's code for a process ended by Ctrl-C.
const INTERRUPTED: i32 = 130;
/// More threads than this gain nothing, and could exhaust the system.
const MOST_THREADS: usize = 512;

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let args = Args::from_env();
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), "trace2pprof", &mut script);
        return ExitCode::from(u8::from(to_stdout(|out| out.write_all(&script)).is_err()));
    }
    let mut plan = Plan::new(&args)
        .unwrap_or_else(|usage| Args::command().error(ErrorKind::ArgumentConflict, usage).exit());

    // This fails only where the caller has chosen to ignore such signals, as nohup does.
    let _ = ctrlc::try_set_handler(|| {
        let _held = trace2pprof::hold_saves();
        std::process::exit(INTERRUPTED);
    });

    let add = |batch: Batch, input: &std::path::PathBuf| {
        if input.as_os_str() == "-" { batch.stdin() } else { batch.path(input) }
    };
    let batch = args.inputs.iter().fold(Batch::new(), add);
    let mut messages = Messages::new(args.quiet, batch.size());
    messages.skipped(batch.skipped());
    plan.options = plan.options.progress(messages.advance());

    let threads = args.jobs.map_or(0, |jobs| jobs.get().min(MOST_THREADS));
    // Off the pool, this thread hands out work at once, and not only between jobs of its own.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let outcome = match if threads == 1 { pool.use_current_thread() } else { pool }.build_global() {
        Ok(()) => run(&plan, batch, &mut messages),
        Err(error) => Err(format!("cannot start threads: {error}; try a lower -j").into()),
    };
    messages.end_progress();
    if let Err(error) = outcome {
        messages.error(error);
    }
    ExitCode::from(u8::from(messages.failed()))
}

fn run(plan: &Plan, batch: Batch, messages: &mut Messages) -> Outcome {
    let files =
        match &plan.destination {
            Destination::Folder(folder) => {
                return Ok(batch.write_each(&plan.options, &plan.output, folder, |result| {
                    match result {
                        Ok(written) => messages.profile(written.profile()),
                        Err(error) => messages.error(error),
                    }
                })?);
            }
            Destination::Files(files) => &files[..],
            Destination::Stdout => {
                // As in `trace2pprof t.out >> t.out`.
                batch.check_output("/dev/stdout")?;
                &[]
            }
        };
    files.iter().try_for_each(|file| batch.check_output(file))?;
    let profiles = batch.merge(&plan.options).map_err(|error| match error {
        trace2pprof::Error::Inputs { any_usable: true, .. } => {
            format!("{error}\nnothing was merged; --out-dir converts each good trace apart")
        }
        _ => error.to_string(),
    })?;
    messages.end_progress();
    let saves =
        profiles.par_iter().zip(files).map(|(profile, file)| plan.output.save(profile, file));
    let mut saves = saves.collect::<Vec<_>>().into_iter();
    for (index, profile) in profiles.iter().enumerate() {
        match saves.next() {
            Some(saved) => saved?,
            None => print(plan, profile, index > 0)?,
        }
        if !plan.reports_on_screen {
            messages.profile(profile);
        }
    }
    // Freeing a large profile takes a while, and the process is about to end.
    std::mem::forget(profiles);
    Ok(())
}

fn print(plan: &Plan, profile: &Profile, follows: bool) -> Outcome {
    to_stdout(|out| {
        if follows && plan.output.format() == Format::Text {
            writeln!(out)?;
        }
        plan.output.write(profile, out)
    })
}

/// A reader that has seen enough, such as `head`, is no failure.
fn to_stdout(write: impl FnOnce(&mut io::StdoutLock<'_>) -> io::Result<()>) -> Outcome {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("stdout: cannot write: {error}").into())
        }
        _ => Ok(()),
    }
}
