//! The jobs that take one input apart as it is read: cutting it, and a profile for each interval.

use std::io::{self, Seek, Write};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::time::{Duration, SystemTime};

use trace2pprof::{Batch, Input, Options, TraceInfo};

use crate::jobs::{check_early, checked_files, save_or_print};
use crate::messages::Messages;
use crate::plan::{Plan, Source};
use crate::signals::{self, Defer};
use crate::{Outcome, live, make_folder, no_room};

type Flow = trace2pprof::Result<ControlFlow<Outcome, Vec<TraceInfo>>>;

/// A batch of the one input, which only names it and guards it from being overwritten.
fn listing(plan: &Plan) -> Batch {
    match &plan.sources[0] {
        Source::Stdin => Batch::new().stdin(),
        Source::Path(path) => Batch::new().path(path),
        Source::Url(target) => Batch::new().input(&target.name, || Input::bytes(&[])),
    }
}

/// Has `run` read the one input, and warns of any damage to it.
fn read(
    plan: &Plan,
    messages: &mut Messages,
    run: impl FnOnce(&Options, Input<'_>, &Messages) -> Flow,
) -> Outcome {
    let options = plan.options.clone().progress(messages.progress(listing(plan).size()));
    let flow = match &plan.sources[0] {
        Source::Stdin => run(&options, Input::reader(io::stdin()).named("stdin"), messages),
        Source::Path(path) => run(&options, Input::path(path), messages),
        Source::Url(target) => {
            signals::defer(Defer::Interrupt);
            let (started, mut feed) =
                (SystemTime::now(), live::follow(target, target.seconds(plan.seconds))?);
            let flow = run(
                &options,
                Input::reader(&mut feed).named(&target.name).started(started),
                messages,
            );
            signals::defer(Defer::Nothing);
            let refusal = feed.refusal().filter(|_| feed.has_begun());
            refusal
                .iter()
                .for_each(|refusal| messages.warning(format_args!("{}: {refusal}", target.name)));
            flow
        }
    };
    messages.end_progress();
    match flow? {
        ControlFlow::Break(outcome) => outcome,
        ControlFlow::Continue(traces) => {
            messages.warn(traces.iter().flat_map(TraceInfo::warnings).collect());
            Ok(())
        }
    }
}

/// Writes the generations that cover the window. They are gathered in a file with no name first,
/// since a save holds Ctrl-C back.
pub fn cut(plan: &Plan, messages: &mut Messages) -> Outcome {
    let file = checked_files(plan, &listing(plan))?.first();
    check_early(plan)?;
    // With nothing to cut off, a capture of the old format can be kept too.
    if let Some(target) = plan.sources[0].target().filter(|_| !plan.has_window) {
        let capture = live::capture(&[target], plan.seconds, messages).remove(0);
        messages
            .warn(plan.options.convert(capture.input().named(&target.name))?.warnings().collect());
        return save_or_print(file, capture.bytes());
    }
    let (mut spool, mut kept) = (tempfile::tempfile().map_err(no_room)?, None::<Range<Duration>>);
    read(plan, messages, |options, input, messages| {
        options.for_each_excerpt(input, |excerpt| {
            if kept.is_some() && !excerpt.follows() {
                messages.warning(
                    "the cut ends early, at damage or at another trace, \
                     since Go's tool reads no trace with a gap",
                );
                return ControlFlow::Break(Ok(()));
            }
            let header = if kept.is_none() { excerpt.header() } else { &[] };
            kept.get_or_insert(excerpt.span()).end = excerpt.span().end;
            match spool.write_all(header).and_then(|()| spool.write_all(excerpt.bytes())) {
                Ok(()) => ControlFlow::Continue(()),
                Err(error) => ControlFlow::Break(Err(no_room(error).into())),
            }
        })
    })?;
    let kept = kept.ok_or(
        "no whole generation lies between --from and --to; choose a window inside the trace",
    )?;
    spool.rewind()?;
    save_or_print(file, spool)?;
    let [from, to] = [kept.start, kept.end].map(|time| time.as_secs_f64());
    messages.note(format_args!(
        "the cut has {from:.6}s to {to:.6}s, and its own times count from its start"
    ));
    Ok(())
}

/// Writes `NAME.NUMBER.TYPE.pb.gz` for each interval.
pub fn every(plan: &Plan, length: Duration, folder: &Path, messages: &mut Messages) -> Outcome {
    make_folder(folder)?;
    let (batch, mut count) = (listing(plan), 0);
    let (name, mut last, mut trace) = (batch.names().swap_remove(0), None, 1);
    read(plan, messages, |options, input, _| {
        options.for_each_interval(input, length, |index, profiles| {
            trace += u32::from(last.replace(index) >= Some(index));
            let joined = if trace > 1 { format!("~{trace}") } else { String::new() };
            count += 1;
            let saved = profiles.iter().try_for_each(|profile| {
                let (kind, suffix) = (profile.profile_type().name(), plan.output.format().suffix());
                let file = folder.join(format!("{name}{joined}.{index:06}.{kind}.{suffix}"));
                batch.check_output(&file).and_then(|()| plan.output.save(profile, file))
            });
            saved.map_or_else(|error| ControlFlow::Break(Err(error.into())), ControlFlow::Continue)
        })
    })?;
    messages.note(format_args!("wrote {count} intervals to {folder:?}"));
    Ok(())
}
