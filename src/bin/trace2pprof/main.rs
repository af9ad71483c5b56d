//! The `trace2pprof` command, a thin client of the library.

mod args;
mod messages;
mod plan;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use clap::error::ErrorKind;
use rayon::prelude::*;
use trace2pprof::{Batch, Diagnosis, Format, Output, Profile};

use args::Args;
use messages::Messages;
use plan::{Destination, Plan};

/// The shell's code for a process ended by Ctrl-C.
const INTERRUPTED: i32 = 130;
/// The code for a finding that `--fail-on` names.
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
    let mut plan = Plan::new(&args)
        .unwrap_or_else(|usage| Args::command().error(ErrorKind::ArgumentConflict, usage).exit());

    // This fails only where the caller has chosen to ignore such signals, as nohup does.
    let _ = ctrlc::try_set_handler(|| {
        let _held = trace2pprof::hold_saves();
        std::process::exit(INTERRUPTED);
    });

    let add = |batch: Batch, input: &PathBuf| {
        if input.as_os_str() == "-" { batch.stdin() } else { batch.path(input) }
    };
    let batch = args.inputs.iter().fold(Batch::new(), add);
    let mut messages = Messages::new(args.quiet, batch.size());
    messages.warn(plan.warning.into_iter().map(String::from).collect());
    messages.skipped(batch.skipped());
    plan.options = plan.options.progress(messages.advance());

    let mut is_found = false;
    let threads = args.jobs.map_or(0, |jobs| jobs.get().min(MOST_THREADS));
    // Off the pool, this thread hands out work at once, and not only between jobs of its own.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let outcome = match if threads == 1 { pool.use_current_thread() } else { pool }.build_global() {
        Ok(()) if plan.diagnoses => {
            diagnose(&plan, batch, &mut messages).map(|found| is_found = found)
        }
        Ok(()) => convert(&plan, batch, &mut messages),
        Err(error) => Err(format!("cannot start threads: {error}; try a lower -j").into()),
    };
    messages.end_progress();
    if let Err(error) = outcome {
        messages.error(error);
    }
    ExitCode::from(if messages.failed() {
        1
    } else if is_found {
        FOUND
    } else {
        0
    })
}

/// Returns whether a finding is as bad as `--fail-on` says.
fn diagnose(plan: &Plan, batch: Batch, messages: &mut Messages) -> Outcome<bool> {
    let file = checked_files(plan, &batch)?.first();
    let mut diagnoses = Vec::new();
    let report = |result| match result {
        Ok(diagnosis) => diagnoses.push(diagnosis),
        Err(error) => messages.error(error),
    };
    match &plan.destination {
        Destination::Folder(folder) => {
            batch.write_diagnoses(&plan.options, &plan.output, folder, report)?
        }
        _ => batch.diagnose(&plan.options, report),
    }
    messages.end_progress();
    Diagnosis::rank(&mut diagnoses);
    if !(plan.reports_on_screen && diagnoses.len() == 1) {
        diagnoses
            .iter()
            .for_each(|diagnosis| messages.warn(diagnosis.trace().warnings().collect()));
    }
    match (file, &plan.destination) {
        _ if diagnoses.is_empty() => {}
        (Some(file), _) => plan.output.save_diagnoses(&diagnoses, file)?,
        (None, Destination::Folder(_)) if messages.is_quiet() => {}
        (None, Destination::Folder(_)) => {
            to_stdout(|out| Output::new(Format::Text).write_diagnoses(&diagnoses, out))?
        }
        (None, _) => to_stdout(|out| plan.output.write_diagnoses(&diagnoses, out))?,
    }
    Ok(plan.fail_on.is_some()
        && diagnoses.iter().any(|diagnosis| diagnosis.severity() >= plan.fail_on))
}

/// The files that `-o` stands for, unless one of them, or stdout in their place, is a trace.
fn checked_files<'p>(plan: &'p Plan, batch: &Batch) -> Outcome<&'p [PathBuf]> {
    match &plan.destination {
        Destination::Files(files) => {
            files.iter().try_for_each(|file| batch.check_output(file))?;
            return Ok(files);
        }
        // As in `trace2pprof t.out >> t.out`.
        Destination::Stdout => batch.check_output("/dev/stdout")?,
        Destination::Folder(_) => {}
    }
    Ok(&[])
}

fn convert(plan: &Plan, batch: Batch, messages: &mut Messages) -> Outcome {
    if let Destination::Folder(folder) = &plan.destination {
        return Ok(batch.write_each(
            &plan.options,
            &plan.output,
            folder,
            |result| match result {
                Ok(written) => messages.profile(written.profile()),
                Err(error) => messages.error(error),
            },
        )?);
    }
    let files = checked_files(plan, &batch)?;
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
