//! Takes as much trace as is wished for, in requests that are each short enough to abandon.
//!
//! Some servers go on tracing after their client has left, and keep all of it in memory. And any
//! request holds up a graceful shutdown until it ends. So a long trace is taken in turns.

use std::io::{self, Seek, Write};
use std::time::{Duration, Instant, SystemTime};

use super::TICK;
use super::news::News;
use super::request::{Refusal, Request};
use super::socket::Stop;
use super::target::{DEFAULT_SECONDS, Target};

/// The most seconds that a request asks for: of any target, and of one that has passed the probe.
const SAFE_TURN: f64 = 10.0;
const LONGEST_TURN: f64 = 60.0;
/// A limit shorter than this leaves no trace worth having. An answer that ends so soon is a refusal,
/// or else a stored trace.
const SHORTEST_TURN: f64 = 0.75;
/// A turn stays this far within a limit that the server has shown.
const WITHIN_LIMIT: f64 = 0.8;
/// A turn that ends so many seconds before its time has been cut short.
const EARLY: f64 = 0.25;
/// The probe asks for so many seconds, and has to see bytes and then an end by these times.
const PROBE: f64 = 5.0;
const PROBE_STREAMS_BY: f64 = 3.5;
const PROBE_ENDS_BY: f64 = 4.5;
/// A request may take twice its length, and this many seconds more.
const PATIENCE: f64 = 30.0;
/// A capture may have so many bytes, and so many more for each second, up to the most.
const BYTES: f64 = (1u64 << 30) as f64;
const BYTES_PER_SECOND: f64 = (128 << 20) as f64;
const MOST_BYTES: f64 = (16u64 << 30) as f64;

/// How much trace to take.
#[derive(Clone, Copy)]
pub struct Wish {
    /// In all. `None` is one request, with the URL as it is.
    seconds: Option<f64>,
    /// The longest turn that is wanted: once the target is seen to stream, and before that.
    turn: f64,
    unstreamed_turn: f64,
    /// After a stop, it waits for a target that sends nothing until its time is up.
    lingers: bool,
}

/// Where the turns go.
pub trait Sink: Write {
    /// The bytes that follow are a new trace, which was asked for at this time.
    fn begin_turn(&mut self, started: SystemTime);

    fn end_turn(&mut self) {}
}

/// How one request went.
struct Turn {
    outcome: Result<(), Refusal>,
    /// The seconds that it asked for, that it took, and that passed before its first bytes.
    asked: f64,
    took: f64,
    first_bytes: Option<f64>,
}

struct Taker<'t> {
    target: &'t Target,
    wish: Wish,
    stop: &'t Stop,
    news: &'t News,
    /// The longest turn that is safe, and that the server allows.
    safe: f64,
    allowed: f64,
    has_streamed: bool,
    /// Until then, a trace that is running there may be the last one of ours.
    ours_until: Instant,
    /// How many more bytes it may take.
    room: u64,
}

impl Wish {
    pub fn capture(seconds: Option<f64>) -> Self {
        Self { seconds, turn: LONGEST_TURN, unstreamed_turn: LONGEST_TURN, lingers: true }
    }

    /// A scrape has no time to spare for a probe.
    pub fn scrape(seconds: f64) -> Self {
        Self { seconds: Some(seconds), turn: SAFE_TURN, unstreamed_turn: SAFE_TURN, lingers: false }
    }

    /// With no end. `turn` is what the user asked for, and `window` the time that has to fit in one.
    pub fn watch(turn: Option<f64>, window: Duration) -> Self {
        let needed = 2.0 * window.as_secs_f64();
        Self {
            seconds: Some(f64::INFINITY),
            turn: turn.unwrap_or(needed.max(SAFE_TURN)),
            unstreamed_turn: turn.unwrap_or(if needed > SAFE_TURN {
                needed
            } else {
                DEFAULT_SECONDS
            }),
            lingers: false,
        }
    }
}

/// Fills `sink` until the wish is met, `stop` is set or the target is lost. Then it ends `news`.
pub fn take(target: &Target, wish: Wish, stop: &Stop, sink: &mut dyn Sink, news: &News) {
    let seconds = wish.seconds.unwrap_or(LONGEST_TURN);
    let mut taker = Taker {
        target,
        wish,
        stop,
        news,
        safe: SAFE_TURN,
        allowed: f64::INFINITY,
        has_streamed: false,
        ours_until: Instant::now(),
        room: room_for(seconds),
    };
    news.end(taker.take(sink));
}

fn room_for(seconds: f64) -> u64 {
    (BYTES + BYTES_PER_SECOND * seconds).min(MOST_BYTES) as u64
}

impl Taker<'_> {
    fn take(&mut self, sink: &mut dyn Sink) -> Result<(), Refusal> {
        let Some(mut left) = self.wish.seconds else {
            let turn = self.turn(None, sink);
            return self.explain_stop(turn);
        };
        let mut probe = if left.min(self.wish.turn) > SAFE_TURN { self.probe(sink)? } else { None };
        // A failure is a limit only if a shorter turn then gets through.
        let mut failure = None;
        loop {
            let turn = probe.take().unwrap_or_else(|| self.turn(Some(self.length(left)), sink));
            sink.end_turn();
            if self.stop.is_set() {
                return self.explain_stop(turn);
            }
            if turn.first_bytes.is_some() {
                left -= turn.took.min(turn.asked);
                self.has_streamed |= turn.first_bytes < Some(turn.asked - EARLY);
                if let Some((_, limit)) = failure.take() {
                    self.news.note(format!("{limit}; taking traces of {} s in turn", self.allowed));
                }
            }
            match turn.limit() {
                Some((seconds, limit)) if seconds >= SHORTEST_TURN && left > EARLY => {
                    self.allowed = (seconds * 10.0).floor() / 10.0;
                    let refusal =
                        turn.outcome.err().unwrap_or_else(|| Refusal::Other(limit.clone()));
                    failure = Some((refusal, limit));
                }
                _ if turn.outcome.is_err() => {
                    return failure.map_or(turn.outcome, |(first, _)| Err(first));
                }
                _ if left <= EARLY => return Ok(()),
                _ if turn.took < turn.asked - EARLY => return self.end_short(&turn),
                _ => {}
            }
        }
    }

    /// What is left is divided evenly, so that no turn is too short to diagnose.
    fn length(&self, left: f64) -> f64 {
        let wanted = if self.has_streamed { self.wish.turn } else { self.wish.unstreamed_turn };
        let longest = wanted.min(self.safe).min(self.allowed);
        let length = if left.is_finite() { left / (left / longest).ceil() } else { longest };
        (length * 1e3).round() / 1e3
    }

    /// An answer that is whole at once is a stored trace, and all that there is to have.
    fn end_short(&self, turn: &Turn) -> Result<(), Refusal> {
        match turn.took < SHORTEST_TURN && self.wish.seconds.is_some_and(f64::is_finite) {
            true => Ok(()),
            false => Err(Refusal::Other("the target ended the trace".into())),
        }
    }

    fn explain_stop(&self, turn: Turn) -> Result<(), Refusal> {
        if self.stop.is_set() && turn.took < turn.asked - EARLY {
            self.news.set_stopped();
        }
        match turn.outcome {
            Err(Refusal::BrokeOff(_) | Refusal::Gateway(_)) if self.stop.is_set() => Err(Refusal::Other(
                "when it was stopped, a proxy in front of the target dropped the rest of the trace".into(),
            )),
            Err(_) if self.stop.is_set() && turn.first_bytes.is_none() => {
                Err(Refusal::Other("it was stopped before the target had sent any of the trace".into()))
            }
            outcome => outcome,
        }
    }

    /// Sees whether the target streams, and stops tracing on a hang-up. If it does, longer turns are
    /// safe. If it does not stream, the probe runs to its end, and is returned as the first turn.
    fn probe(&mut self, sink: &mut dyn Sink) -> Result<Option<Turn>, Refusal> {
        let failed = |error| Refusal::Other(crate::no_room(error));
        let started = SystemTime::now();
        let since = Instant::now();
        let hang_up = self.stop.child();
        let mut file = super::spool();
        let turn = self.request(Some(PROBE), &hang_up, &mut |is_first, bytes| {
            if is_first && since.elapsed().as_secs_f64() < PROBE_STREAMS_BY {
                hang_up.set();
            }
            file.write_all(bytes).map_err(|error| io::Error::other(crate::no_room(error)))
        });
        // A trace that came whole at once was stored, and showed no stream.
        let is_stored = turn.took < EARLY && turn.outcome.is_ok();
        if hang_up.is_set() && !self.stop.is_set() && !is_stored && turn.took < PROBE_ENDS_BY {
            self.has_streamed = true;
            // Go allows one trace at a time, so to get another shows that the first has stopped.
            self.ours_until = since + Duration::from_secs_f64(PROBE_ENDS_BY);
            match self.request(Some(0.01), self.stop, &mut |_, _| Ok(())).outcome {
                Ok(()) => self.safe = LONGEST_TURN,
                Err(_) => self.ours_until = since + Duration::from_secs_f64(PROBE + 1.0),
            }
            if !self.stop.is_set() {
                return Ok(None);
            }
        }
        if turn.first_bytes.is_some() {
            sink.begin_turn(started);
            file.rewind().and_then(|()| io::copy(&mut file, sink)).map_err(failed)?;
        }
        Ok(Some(turn))
    }

    fn turn(&mut self, seconds: Option<f64>, sink: &mut dyn Sink) -> Turn {
        if self.wish.seconds == Some(f64::INFINITY) {
            self.room = room_for(seconds.unwrap_or(LONGEST_TURN));
        }
        let started = SystemTime::now();
        self.request(seconds, self.stop, &mut |is_first, bytes| {
            if is_first {
                sink.begin_turn(started);
            }
            sink.write_all(bytes)
        })
    }

    /// Calls `take` with each piece of the trace, and with whether that is the first.
    fn request(&mut self, seconds: Option<f64>, stop: &Stop, take: &mut Take<'_>) -> Turn {
        let asked = seconds.unwrap_or(0.0);
        let lingers = self.wish.lingers && asked <= SAFE_TURN;
        let request = Request {
            target: self.target,
            seconds,
            stop,
            patience: Duration::from_secs_f64(2.0 * seconds.unwrap_or(LONGEST_TURN) + PATIENCE),
            linger: Duration::from_secs_f64(if lingers { asked } else { 0.0 }),
        };
        loop {
            let since = Instant::now();
            let mut meter = Meter { take, room: &mut self.room, since, first_bytes: None };
            let outcome = request.send(&mut meter);
            if matches!(outcome, Err(Refusal::Busy))
                && Instant::now() < self.ours_until
                && !stop.is_set()
            {
                std::thread::sleep(TICK);
                continue;
            }
            self.ours_until = since + Duration::from_secs_f64(asked + 1.0);
            return Turn {
                outcome,
                asked,
                took: since.elapsed().as_secs_f64(),
                first_bytes: meter.first_bytes,
            };
        }
    }
}

impl Turn {
    /// If it looks as if a timeout cut it short: the seconds to ask for next, and what was seen.
    fn limit(&self) -> Option<(f64, String)> {
        let is_early = self.took < self.asked - EARLY;
        let seen = match &self.outcome {
            Err(Refusal::WriteTimeout) => {
                let seen =
                    format!("a trace of {} s would outlast the server's WriteTimeout", self.asked);
                return Some((self.asked / 2.0, seen));
            }
            Err(Refusal::Gateway(status)) => format!("the server answered {status}"),
            Err(Refusal::BrokeOff(_)) => "the trace broke off".into(),
            Ok(()) if is_early => "the server ended the trace".into(),
            _ => return None,
        };
        let seen = format!("{seen} after {:.1} s of {} s, as at a timeout", self.took, self.asked);
        Some((self.took.min(self.asked) * WITHIN_LIMIT, seen))
    }
}

type Take<'t> = dyn FnMut(bool, &[u8]) -> io::Result<()> + 't;

/// Passes a trace on, notes when it began to come, and bounds its size.
struct Meter<'m, 't> {
    take: &'m mut Take<'t>,
    room: &'m mut u64,
    since: Instant,
    first_bytes: Option<f64>,
}

impl Write for Meter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(|| {
            io::Error::other("hung up, since the trace is over the limit on a capture's size; ask for fewer --seconds")
        })?;
        let is_first = self.first_bytes.is_none();
        self.first_bytes.get_or_insert_with(|| self.since.elapsed().as_secs_f64());
        (self.take)(is_first, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
