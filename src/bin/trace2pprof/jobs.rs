//! The jobs that read all their inputs whole: converting, diagnosing and comparing.

use std::io::{self, Write};
use std::path::PathBuf;

use rayon::prelude::*;
use trace2pprof::{Batch, Comparison, Diagnosis, Format, Options, Output, Profile, Verdict};

use crate::args::FailArg;
use crate::messages::Messages;
use crate::plan::{Destination, Plan, Source};
use crate::{Outcome, live, make_folder, to_stdout};

/// The inputs, with a trace taken from each URL, and the options with a progress bar.
fn gather(plan: &Plan, messages: &mut Messages) -> Outcome<(Batch, Options)> {
    let targets: Vec<_> = plan.sources.iter().filter_map(Source::target).collect();
    if !targets.is_empty() {
        check_early(plan)?;
    }
    let mut captures = live::capture(&targets, plan.seconds, messages).into_iter();
    let batch = plan.sources.iter().fold(Batch::new(), |batch, source| match source {
        Source::Stdin => batch.stdin(),
        Source::Path(path) => batch.path(path),
        Source::Url(target) => captures
            .by_ref()
            .take(1)
            .fold(batch, |batch, capture| batch.input(&target.name, move || capture.input())),
    });
    messages.skipped(batch.skipped());
    for doubt in batch.doubts().iter().filter(|_| !plan.is_strict) {
        messages.warning(format_args!("skipped {doubt}"));
    }
    let options = plan.options.clone().progress(messages.progress(batch.size()));
    Ok((batch, options))
}

/// Fails on a bad place for the output while that still costs no capture.
pub fn check_early(plan: &Plan) -> Outcome {
    if let Destination::Folder(folder) = &plan.destination {
        make_folder(folder)?;
    }
    let has_no_folder =
        |file: &&PathBuf| file.parent().is_some_and(|folder| folder != "" && !folder.is_dir());
    match checked_files(plan, &Batch::new())?.iter().find(has_no_folder) {
        Some(file) => Err(format!("{file:?}: cannot write: its folder does not exist").into()),
        None => Ok(()),
    }
}

/// The files that `-o` stands for, unless one of them, or stdout in their place, is a trace.
pub fn checked_files<'p>(plan: &'p Plan, batch: &Batch) -> Outcome<&'p [PathBuf]> {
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

pub fn convert(plan: &Plan, messages: &mut Messages) -> Outcome {
    let (batch, options) = gather(plan, messages)?;
    if let Destination::Folder(folder) = &plan.destination {
        return Ok(batch.write_each(&options, &plan.output, folder, |result| match result {
            Ok(written) => messages.profile(written.profile()),
            Err(error) => messages.error(error),
        })?);
    }
    let files = checked_files(plan, &batch)?;
    let profiles = batch.merge(&options).map_err(|error| match error {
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
    .map(drop)
}

/// Returns whether a finding is as bad as `--fail-on` says.
pub fn diagnose(plan: &Plan, messages: &mut Messages) -> Outcome<bool> {
    let (batch, options) = gather(plan, messages)?;
    let file = checked_files(plan, &batch)?.first();
    let mut diagnoses = Vec::new();
    let report = |result| match result {
        Ok(diagnosis) => diagnoses.push(diagnosis),
        Err(error) => messages.error(error),
    };
    match &plan.destination {
        Destination::Folder(folder) => {
            batch.write_diagnoses(&options, &plan.output, folder, report)?
        }
        _ => batch.diagnose(&options, report),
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
            _ = to_stdout(|out| Output::new(Format::Text).write_diagnoses(&diagnoses, out))?
        }
        (None, _) => _ = to_stdout(|out| plan.output.write_diagnoses(&diagnoses, out))?,
    }
    let is_found = diagnoses.iter().any(|diagnosis| plan.fails_on(diagnosis));
    // A gate must not pass for a typing error.
    if plan.fail_on.is_some() && !is_found && diagnoses.iter().all(|one| is_unmatched(plan, one)) {
        diagnoses.iter().for_each(|one| messages.error(nothing_to("judge", one)));
    }
    Ok(is_found)
}

/// Whether the window, or the filter by request, has left nothing of a trace.
fn is_unmatched(plan: &Plan, diagnosis: &Diagnosis) -> bool {
    diagnosis.duration().is_zero() || (plan.has_request && diagnosis.requests().is_empty())
}

fn nothing_to(verb: &str, diagnosis: &Diagnosis) -> String {
    format!("{:?}: nothing to {verb}: {}", diagnosis.trace().name(), diagnosis.notes().join("; "))
}

/// Returns whether the change, or a finding after it, is as bad as `--fail-on` says.
pub fn compare(plan: &Plan, messages: &mut Messages) -> Outcome<bool> {
    let (batch, options) = gather(plan, messages)?;
    let (file, mut results) = (checked_files(plan, &batch)?.first(), Vec::new());
    batch.diagnose(&options, |result| results.push(result));
    messages.end_progress();
    let diagnoses = results.into_iter().collect::<Result<Vec<_>, _>>()?;
    let [before, after] = <[_; 2]>::try_from(diagnoses).map_err(|all| {
        format!(
            "--base compares one trace with one, and these inputs hold {}; name two single traces",
            all.len()
        )
    })?;
    if let Some(side) = [&before, &after].into_iter().find(|side| is_unmatched(plan, side)) {
        return Err(nothing_to("compare", side).into());
    }
    if !plan.reports_on_screen {
        messages.warn(before.trace().warnings().chain(after.trace().warnings()).collect());
    }
    let (comparison, mut bytes) = (Comparison::new(before, after), Vec::new());
    plan.output.write_comparison(&comparison, &mut bytes)?;
    save_or_print(file, &bytes[..])?;
    let is_worse =
        matches!(plan.fail_on, Some(FailArg::Worse)) && comparison.verdict() == Verdict::Worse;
    Ok(is_worse || plan.fails_on(comparison.after()))
}

pub fn save_or_print(file: Option<&PathBuf>, mut contents: impl io::Read) -> Outcome {
    match file {
        Some(file) => Ok(trace2pprof::save_file(file, contents)?),
        None => to_stdout(|out| io::copy(&mut contents, out).map(drop)).map(drop),
    }
}
