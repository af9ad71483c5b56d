//! Saves a capture, or the generations of a trace that cover a window.
//!
//! Go's tool reads no trace with a gap, so each unbroken run gets a file of its own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::time::Duration;

use trace2pprof::{Batch, Excerpt, Format, Input, TraceInfo};

use super::inputs::{check_destination, checked_files};
use crate::messages::Messages;
use crate::plan::{Plan, Source, is_stream, with_infix};
use crate::{Outcome, live, no_room, to_stdout};

/// Runs of generations, in a file with no name. They are gathered there first, since a save holds
/// Ctrl-C back, and since damage under `--strict` must leave no file.
struct Spool {
    file: File,
    /// Each run's bytes in the file, and its time in its trace.
    runs: Vec<(Range<u64>, Range<Duration>)>,
}

pub fn cut(plan: &Plan, messages: &mut Messages) -> Outcome {
    check_destination(plan)?;
    let (batch, source) = match &plan.sources[0] {
        Source::Path(path) => (Batch::new().path(path), Some(path.as_path())),
        Source::Stdin => (Batch::new().stdin(), None),
        Source::Url(_) => (Batch::new(), None),
    };
    let file = checked_files(plan, &batch)?.first();
    let input = match &plan.sources[0] {
        Source::Path(path) => Input::path(path),
        Source::Stdin => Input::stdin(),
        Source::Url(target) => {
            let capture = live::capture(&[target], plan.args.seconds, messages).remove(0);
            if plan.args.from.or(plan.args.to).is_none() {
                // With nothing to cut off, a capture of the old format can be kept too.
                messages.warn(plan.options.convert(capture.input())?.warnings().collect());
                return save_capture(&capture, file, messages);
            }
            capture.input()
        }
    };
    let mut spool = Spool { file: tempfile::tempfile().map_err(no_room)?, runs: Vec::new() };
    let options =
        plan.options.clone().progress(messages.progress(batch.size().filter(|&size| size > 0)));
    let flow = options.for_each_excerpt(input, |excerpt| {
        spool.add(&excerpt).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    });
    messages.end_progress();
    match flow? {
        ControlFlow::Break(error) => return Err(no_room(error).into()),
        ControlFlow::Continue(traces) => {
            messages.warn(traces.iter().flat_map(TraceInfo::warnings).collect())
        }
    }
    spool.save(file, source, messages)
}

fn save_capture(capture: &live::Capture, file: Option<&PathBuf>, messages: &Messages) -> Outcome {
    let turns = capture.turns();
    let Some(file) = file.filter(|file| !is_stream(file)) else {
        return turns.into_iter().try_for_each(|turn| save(file.map(PathBuf::as_path), turn, None));
    };
    let files = numbered(file, turns.len())?;
    files.iter().zip(turns).try_for_each(|(file, turn)| save(Some(file), turn, None))?;
    if let [first, .., last] = &files[..] {
        messages.warning(format_args!(
            "the capture has {} parts, which are in {first:?} to {last:?}",
            files.len()
        ));
    }
    Ok(())
}

impl Spool {
    fn add(&mut self, excerpt: &Excerpt) -> io::Result<()> {
        let (bytes, span) = match self.runs.pop_if(|_| excerpt.follows()) {
            Some(run) => run,
            None => {
                let start = self.file.stream_position()?;
                self.file.write_all(excerpt.header())?;
                (start..start, excerpt.span())
            }
        };
        self.file.write_all(excerpt.bytes())?;
        self.runs.push((bytes.start..self.file.stream_position()?, span.start..excerpt.span().end));
        Ok(())
    }

    fn save(
        mut self,
        file: Option<&PathBuf>,
        source: Option<&Path>,
        messages: &Messages,
    ) -> Outcome {
        let files = match (self.runs.len(), file) {
            (0, _) => {
                return Err("no whole generation lies between --from and --to; choose a window inside the trace".into());
            }
            (1, _) => vec![file.cloned()],
            (count, Some(file)) if !is_stream(file) => {
                numbered(file, count)?.into_iter().map(Some).collect()
            }
            (count, _) => {
                return Err(format!(
                    "the cut is in {count} parts, for damage or joined traces, and Go's tool reads \
                     no trace with a gap; give -o FILE, and each part gets a file"
                )
                .into());
            }
        };
        for (file, (bytes, span)) in files.iter().zip(&self.runs) {
            self.file.seek(SeekFrom::Start(bytes.start))?;
            save(file.as_deref(), (&self.file).take(bytes.end - bytes.start), source)?;
            let [from, to] = [span.start, span.end].map(|time| time.as_secs_f64());
            let has = format!("has {from:.6}s to {to:.6}s, and its own times count from its start");
            match file.as_ref().filter(|_| files.len() > 1) {
                Some(file) => messages.warning(format_args!("the cut is in parts: {file:?} {has}")),
                None => messages.note(format_args!("the cut {has}")),
            }
        }
        Ok(())
    }
}

/// `part.trace`, `part~2.trace` and so on, unless any of them is taken.
fn numbered(file: &Path, count: usize) -> Outcome<Vec<PathBuf>> {
    let later = (2..=count).map(|number| with_infix(file, &format!("~{number}")));
    let files: Vec<_> = [file.to_owned()].into_iter().chain(later).collect();
    files.iter().try_for_each(|file| Format::Trace.check_replaces(file))?;
    Ok(files)
}

fn save(file: Option<&Path>, mut trace: impl Read, source: Option<&Path>) -> Outcome {
    match file {
        Some(file) => Ok(trace2pprof::save_trace(file, trace, source)?),
        None => to_stdout(|out| io::copy(&mut trace, out).map(drop)).map(drop),
    }
}
