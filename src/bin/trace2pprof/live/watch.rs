//! Follows a target until stopped, and diagnoses its last few seconds again and again.

use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, SystemTime};

use trace2pprof::{Error, Excerpt, Input, Options};

use super::TICK;
use super::feed::follow;
use super::incidents::Incidents;
use super::request::Refusal;
use super::scene::{Recent, Scene};
use super::target::Target;
use super::turns::Wish;
use super::watch_settings::Watch;
use crate::messages::Messages;
use crate::signals::{self, Defer};
use crate::{Outcome, no_room};

/// Each diagnosis is of at least this long, and comes this long after the last. A generation is a
/// little over a second.
const WINDOW: Duration = Duration::from_millis(4500);
const STEP: Duration = Duration::from_millis(1500);
/// A window is shorter where it would take more.
const MOST_BYTES: u64 = 48 << 20;
/// Up to this header, a trace has no generations, and can be read only at its end.
const LAST_OLD_HEADER: &[u8] = b"go 1.21";

struct Watcher<'w> {
    target: &'w Target,
    seconds: Option<f64>,
    window: Duration,
    incidents: Incidents<'w>,
    messages: &'w mut Messages,
    /// How far the target has been seen, and whether it has been out of sight since.
    seen: Option<SystemTime>,
    is_lost: bool,
    /// How far this turn has been examined.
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
        seconds: watch.seconds,
        // A request that is just too slow has to fit, wherever it ends.
        window: WINDOW.max(watch.slower_than.unwrap_or_default().saturating_add(2 * STEP)),
        incidents: Incidents::new(watch, options)?,
        messages,
        seen: None,
        is_lost: false,
        examined: Duration::ZERO,
    };
    let mut told = None;
    while !signals::is_ending() && watcher.incidents.has_reader() {
        let Err(cause) = watcher.connect()? else { continue };
        if watcher.seen.is_none() && !signals::is_ending() {
            return Err(format!("{}: {cause}", target.name).into());
        }
        let was_lost = std::mem::replace(&mut watcher.is_lost, true);
        let warning = format!("{}: {cause}; trying again each second", target.name);
        if !signals::is_ending() && (!was_lost || told.as_ref() != Some(&warning)) {
            watcher.messages.warning(told.insert(warning));
        }
        (0..10).take_while(|_| !signals::is_ending()).for_each(|_| std::thread::sleep(TICK));
    }
    if let Some(seen) = watcher.seen.filter(|_| watcher.is_lost && told.is_some()) {
        watcher.tell_of_gap("it did not come back", seen..SystemTime::now());
    }
    signals::end_if_asked();
    Ok(())
}

impl Watcher<'_> {
    /// Watches until the target is lost, which is the inner error.
    fn connect(&mut self) -> Outcome<Result<(), Refusal>> {
        let mut feed = follow(self.target, Wish::watch(self.seconds, self.window))?;
        let news = feed.news();
        while self.incidents.has_reader() {
            let Some(started) = feed.next_turn() else { return Ok(news.wait().clone()) };
            let mut header = Vec::new();
            feed.by_ref().take(LAST_OLD_HEADER.len() as u64).read_to_end(&mut header)?;
            match header.starts_with(b"go") && *header <= *LAST_OLD_HEADER {
                true => self.read_whole(header.chain(&mut feed), started)?,
                false => self.read_generations(header.chain(&mut feed), started)?,
            }
            for note in news.take_notes() {
                self.messages.warning(format_args!("{}: {note}", self.target.name));
            }
        }
        Ok(Ok(()))
    }

    fn read_generations(&mut self, turn: impl Read, started: SystemTime) -> Outcome {
        let mut recent = Recent::new(started);
        self.examined = Duration::ZERO;
        let input = Input::reader(turn).named(&self.target.name);
        let flow = Options::new().for_each_excerpt(input, |excerpt| {
            match self.take(&mut recent, excerpt) {
                Ok(()) if self.incidents.has_reader() => ControlFlow::Continue(()),
                outcome => ControlFlow::Break(outcome),
            }
        });
        self.flush(&mut recent)?;
        match flow {
            Ok(ControlFlow::Break(outcome)) => return outcome,
            Err(error @ (Error::NotATrace { .. } | Error::UnsupportedVersion { .. }))
                if self.seen.is_none() =>
            {
                return Err(error.into());
            }
            Err(error) if !signals::is_ending() => self.messages.warning(error),
            _ => {}
        }
        Ok(())
    }

    fn read_whole(&mut self, turn: impl Read, started: SystemTime) -> Outcome {
        let scene = Scene::read(turn, started).map_err(no_room)?;
        self.see(started..SystemTime::now());
        self.incidents.examine(&scene, started, true, self.messages)
    }

    fn take(&mut self, recent: &mut Recent, excerpt: Excerpt) -> Outcome {
        let span = excerpt.span();
        if !excerpt.follows() {
            self.flush(recent)?;
            self.is_lost |= span.start > STEP;
        }
        self.see(recent.started + span.start..recent.started + span.end);
        recent.push(excerpt).map_err(no_room)?;
        if span.end >= self.examined + STEP { self.examine(recent, false) } else { Ok(()) }
    }

    /// If it `is_last`, no later scene will show how a stall that is open ends.
    fn examine(&mut self, recent: &mut Recent, is_last: bool) -> Outcome {
        let Some(end) = recent.end() else { return Ok(()) };
        // Under a flood there is no time to make a page twice.
        if end > self.examined && recent.bytes() <= MOST_BYTES {
            self.incidents.sequel(|| Ok(recent.scene().map_err(no_room)?), self.messages)?;
        }
        let from = std::mem::replace(&mut self.examined, end);
        recent.trim(|start, bytes| {
            start + self.window <= end || (bytes > MOST_BYTES && start <= from)
        });
        let scene = recent.scene().map_err(no_room)?;
        self.incidents.examine(&scene, recent.started + from, is_last, self.messages)
    }

    /// Deals with all that is left of a turn, at its end or a gap in it.
    fn flush(&mut self, recent: &mut Recent) -> Outcome {
        self.examine(recent, true)?;
        recent.clear();
        Ok(())
    }

    fn see(&mut self, span: Range<SystemTime>) {
        match self.seen.replace(span.end) {
            None => self.messages.note(format_args!("watching {}; Ctrl-C stops", self.target.name)),
            Some(seen) if self.is_lost => {
                self.incidents.note_gap();
                self.tell_of_gap("reconnected", seen..span.start);
            }
            Some(_) => {}
        }
        self.is_lost = false;
    }

    fn tell_of_gap(&self, outcome: &str, gap: Range<SystemTime>) {
        let missed = gap.end.duration_since(gap.start).unwrap_or_default().as_secs_f64();
        let [from, to] = [gap.start, gap.end].map(humantime::format_rfc3339_millis);
        let name = &self.target.name;
        self.messages
            .warning(format_args!("{name}: {outcome}; missed {missed:.1} s, from {from} to {to}"));
    }
}
