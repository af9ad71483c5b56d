//! Follows a target until stopped, and diagnoses its last few seconds again and again.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use trace2pprof::{Error, Excerpt, Input, Options};

use super::TICK;
use super::feed::follow;
use super::incidents::{Incidents, Scene};
use super::recording::Recording;
use super::target::{DEFAULT_SECONDS, FOR_EVER, Refusal, Target};
use crate::Outcome;
use crate::args::Args;
use crate::messages::Messages;
use crate::signals::{self, Defer};

/// Each diagnosis is of at least this long, and comes this long after the last. A generation is a
/// little over a second.
const WINDOW: Duration = Duration::from_millis(4500);
const STEP: Duration = Duration::from_millis(1500);
/// A window is shorter where it would take more.
const MOST_BYTES: usize = 128 << 20;
/// A trace of this many seconds shows which format the target writes.
const PROBE: f64 = 0.1;
/// Traces taken in turn are halved to fit a server's WriteTimeout, until they are this short.
const SHORTEST_TURN: f64 = 1.0;

pub struct Watch {
    pub slower_than: Option<Duration>,
    pub folder: Option<PathBuf>,
    pub most_bytes: u64,
    pub seconds: Option<f64>,
}

impl Watch {
    pub fn new(args: &Args) -> Self {
        let (folder, most_bytes) = (args.out_dir.clone(), u64::from(args.keep_mb) * 1_000_000);
        Self { slower_than: args.slower_than, folder, most_bytes, seconds: args.seconds }
    }
}

struct Watcher<'w> {
    target: &'w Target,
    seconds: f64,
    window: Duration,
    incidents: Incidents<'w>,
    messages: &'w mut Messages,
    /// How far the target has been seen, and whether it has been out of sight since.
    seen: Option<SystemTime>,
    is_lost: bool,
}

/// The last few generations of one stream.
struct Recent {
    excerpts: VecDeque<Excerpt>,
    started: SystemTime,
    examined: Duration,
}

pub fn watch(
    target: &Target,
    watch: &Watch,
    options: &Options,
    messages: &mut Messages,
) -> Outcome {
    signals::defer(Defer::InterruptAndTerminate);
    let mut watcher = Watcher {
        target,
        seconds: watch.seconds.unwrap_or(DEFAULT_SECONDS),
        // A request that is just too slow has to fit, wherever it ends.
        window: WINDOW.max(watch.slower_than.unwrap_or_default().saturating_add(2 * STEP)),
        incidents: Incidents::new(watch, options)?,
        messages,
        seen: None,
        is_lost: false,
    };
    while !signals::is_ending() && watcher.incidents.has_reader() {
        let Err(cause) = watcher.connect()? else { continue };
        if watcher.seen.is_none() && !signals::is_ending() {
            return Err(format!("{}: {cause}", target.name).into());
        }
        if !std::mem::replace(&mut watcher.is_lost, true) && !signals::is_ending() {
            watcher
                .messages
                .warning(format_args!("{}: {cause}; trying again each second", target.name));
        }
        (0..10).take_while(|_| !signals::is_ending()).for_each(|_| std::thread::sleep(TICK));
    }
    signals::end_if_asked();
    Ok(())
}

impl Watcher<'_> {
    /// Watches until the target is lost, which is the inner error.
    fn connect(&mut self) -> Outcome<Result<(), Refusal>> {
        let can_stream = self.record(PROBE).and_then(|probe| {
            let input = Input::reader(probe.play()).named("its answer");
            match Options::new().for_each_excerpt(input, |_| ControlFlow::Break(())) {
                Ok(_) => Ok(true),
                Err(Error::OldFormat { .. }) => Ok(false),
                Err(error) => Err(Refusal::Other(error.to_string())),
            }
        });
        match can_stream {
            Ok(true) => match self.stream()? {
                Err(Refusal::WriteTimeout) => self.take_turns(),
                outcome => Ok(outcome),
            },
            Ok(false) => self.take_turns(),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn record(&self, seconds: f64) -> Result<Recording, Refusal> {
        let recording = Recording::start(self.target, Some(seconds))?;
        recording.wait().clone().map(|()| recording)
    }

    fn stream(&mut self) -> Outcome<Result<(), Refusal>> {
        let mut recent = Recent {
            excerpts: VecDeque::new(),
            started: SystemTime::now(),
            examined: Duration::ZERO,
        };
        let mut feed = follow(self.target, Some(FOR_EVER.as_secs_f64()))?;
        let input = Input::reader(&mut feed).named("its answer");
        let flow = Options::new().for_each_excerpt(input, |excerpt| {
            match self.take(&mut recent, excerpt) {
                Ok(()) if self.incidents.has_reader() => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        });
        let (refusal, has_begun) = (feed.refusal(), feed.has_begun());
        drop(feed);
        self.flush(&mut recent)?;
        Ok(match (flow, refusal) {
            (Ok(ControlFlow::Break(outcome)), _) => Ok(outcome?),
            (_, Some(refusal)) => Err(refusal),
            (Err(error), _) if has_begun => Err(Refusal::Other(error.to_string())),
            _ => Err(Refusal::Other("the target ended the trace".into())),
        })
    }

    fn take(&mut self, recent: &mut Recent, excerpt: Excerpt) -> Outcome {
        let span = excerpt.span();
        if !excerpt.follows() {
            self.flush(recent)?;
            self.is_lost |= span.start > STEP;
        }
        self.see(recent.started + span.start..recent.started + span.end, "");
        recent.excerpts.push_back(excerpt);
        if span.end >= recent.examined + STEP { self.examine(recent) } else { Ok(()) }
    }

    fn examine(&mut self, recent: &mut Recent) -> Outcome {
        self.incidents.save(|| recent.scene(), self.messages)?;
        let end = recent.excerpts.back().map_or(Duration::ZERO, |last| last.span().end);
        while recent.excerpts.get(1).is_some_and(|second| {
            let (start, bytes) =
                (second.span().start, recent.excerpts.iter().map(|excerpt| excerpt.bytes().len()));
            start + self.window <= end
                || (bytes.sum::<usize>() > MOST_BYTES && start <= recent.examined)
        }) {
            recent.excerpts.pop_front();
        }
        if end > recent.examined {
            self.incidents.examine(
                &recent.scene(),
                recent.started + recent.examined,
                false,
                self.messages,
            )?;
        }
        recent.examined = end;
        Ok(())
    }

    /// Deals with all that is left of a stream, at its end or a gap in it.
    fn flush(&mut self, recent: &mut Recent) -> Outcome {
        self.examine(recent)?;
        self.incidents.save(|| recent.scene(), self.messages)?;
        recent.excerpts.clear();
        Ok(())
    }

    /// Takes short traces, each begun before the last is examined.
    fn take_turns(&mut self) -> Outcome<Result<(), Refusal>> {
        let mut next = Recording::start(self.target, Some(self.seconds));
        loop {
            let recording = match next.and_then(|next| next.wait().clone().map(|()| next)) {
                Ok(recording) => recording,
                Err(Refusal::WriteTimeout) if self.seconds > SHORTEST_TURN => {
                    self.seconds /= 2.0;
                    return Ok(Ok(()));
                }
                Err(refusal) => return Ok(Err(refusal)),
            };
            let is_last = signals::is_ending() || !self.incidents.has_reader();
            let following = (!is_last).then(|| Recording::start(self.target, Some(self.seconds)));
            self.see(
                recording.started..SystemTime::now(),
                &format!(", in traces of {} s, since it cannot stream", self.seconds),
            );
            let mut bytes = Vec::new();
            recording.play().read_to_end(&mut bytes)?;
            let scene = Scene { bytes, started: recording.started };
            self.incidents.examine(&scene, recording.started, true, self.messages)?;
            self.incidents.save(|| scene, self.messages)?;
            match following {
                Some(following) => next = following,
                None => return Ok(Ok(())),
            }
        }
    }

    fn see(&mut self, span: Range<SystemTime>, how: &str) {
        let name = &self.target.name;
        match self.seen.replace(span.end) {
            None => self.messages.note(format_args!("watching {name}{how}; Ctrl-C stops")),
            Some(seen) if self.is_lost => {
                let missed = span.start.duration_since(seen).unwrap_or_default().as_secs_f64();
                let [from, to] = [seen, span.start].map(humantime::format_rfc3339_millis);
                self.messages.warning(format_args!(
                    "{name}: reconnected; missed {missed:.1} s, from {from} to {to}"
                ));
            }
            Some(_) => {}
        }
        self.is_lost = false;
    }
}

impl Recent {
    fn scene(&self) -> Scene {
        let first = self.excerpts.front();
        let parts =
            first.map(Excerpt::header).into_iter().chain(self.excerpts.iter().map(Excerpt::bytes));
        Scene {
            bytes: parts.collect::<Vec<_>>().concat(),
            started: self.started + first.map_or(Duration::ZERO, |first| first.span().start),
        }
    }
}
