//! Gathers a job's inputs, and checks that its outputs will harm none of them.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};

use trace2pprof::{Batch, FileState, Options};

use crate::messages::Messages;
use crate::plan::{Destination, Job, Plan, Source, is_stream};
use crate::{Outcome, live, make_folder};

/// The inputs, with a trace taken from each URL, and the options with a progress bar.
pub fn gather(plan: &Plan, messages: &mut Messages) -> (Batch, Options) {
    let targets: Vec<_> = plan.sources.iter().filter_map(Source::target).collect();
    let mut captures = live::capture(&targets, plan.args.seconds, messages).into_iter();
    let mut batch = Batch::new().keep_going(plan.args.keep_going);
    for source in &plan.sources {
        batch = match source {
            Source::Stdin => batch.stdin(),
            Source::Path(path) => batch.path(path),
            Source::Url(target) => match captures.next() {
                Some(capture) => batch.input(&target.name, move || capture.input()),
                None => batch,
            },
        };
    }
    messages.skipped(batch.skipped());
    // A merged profile has these among its own warnings, and `--strict` makes them errors.
    let is_merge = plan.job == Job::Convert && !matches!(plan.destination, Destination::Folder(_));
    for doubt in batch.doubts().iter().filter(|_| !(is_merge || plan.args.strict)) {
        messages.warning(format_args!("skipped {doubt}"));
    }
    let options = plan.options.clone().progress(messages.progress(batch.size()));
    (batch, options)
}

/// Fails on a bad place for the output while that still costs no capture and no conversion.
pub fn check_destination(plan: &Plan) -> Outcome {
    let files = match &plan.destination {
        Destination::Folder(folder) => return make_folder(folder),
        Destination::Files(files) => files,
        Destination::Stdout => return Ok(()),
    };
    for file in files.iter().filter(|file| !is_stream(file)) {
        if file.parent().is_some_and(|folder| folder != "" && !folder.is_dir()) {
            return Err(format!("{file:?}: cannot write: its folder does not exist").into());
        }
        if let Some(folder) = file.parent().filter(|_| file.symlink_metadata().is_err()) {
            make_folder(&Path::new(".").join(folder))?;
        }
        plan.output.format().check_replaces(file)?;
    }
    Ok(())
}

/// The files that `-o` stands for, unless one of them, or stdout in their place, is an input or a trace.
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

/// What a batch says of the files in its folder.
pub struct Files(Receiver<(PathBuf, FileState)>);

impl Files {
    pub fn of(batch: Batch) -> (Batch, Self) {
        let (sender, receiver) = mpsc::channel();
        (
            batch.on_file(move |path, state| drop(sender.send((path.to_owned(), state)))),
            Self(receiver),
        )
    }

    /// Warns of each stale one, and returns those that were written.
    pub fn finish(self, messages: &Messages) -> Vec<PathBuf> {
        let (written, stale): (Vec<_>, Vec<_>) =
            self.0.try_iter().partition(|(_, state)| *state == FileState::Written);
        for (path, _) in stale {
            messages.warning(format_args!(
                "{path:?} is stale: an earlier run wrote it, and this one has no result for it"
            ));
        }
        written.into_iter().map(|(path, _)| path).collect()
    }
}
