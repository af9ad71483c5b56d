//! A trace that a thread of its own drains into a spool.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use tempfile::SpooledTempFile;
use trace2pprof::{Input, Options};

use super::lock;
use super::news::News;
use super::request::Refusal;
use super::socket::Stop;
use super::target::Target;
use super::turns::{self, Sink, Wish};

/// Dropping it ends the trace. It can be read while it grows, by several at once.
pub struct Recording {
    spool: Arc<Mutex<Spool>>,
    pub news: Arc<News>,
    stop: Stop,
    pub since: Instant,
}

struct Spool {
    file: SpooledTempFile,
    length: u64,
    /// Where each turn begins, and when.
    turns: Vec<(u64, SystemTime)>,
}

/// Reads a part of a recording.
pub struct Playback {
    spool: Arc<Mutex<Spool>>,
    bytes: Range<u64>,
}

struct Recorder(Arc<Mutex<Spool>>);

impl Recording {
    pub fn start(target: &Target, wish: Wish) -> Result<Self, Refusal> {
        let failed = |error| Refusal::Other(crate::no_room(error));
        let spool = Spool { file: super::spool(), length: 0, turns: Vec::new() };
        let recording = Self {
            spool: Arc::new(Mutex::new(spool)),
            news: Arc::default(),
            stop: Stop::default(),
            since: Instant::now(),
        };
        let mut recorder = Recorder(recording.spool.clone());
        let target = target.clone();
        let stop = recording.stop.clone();
        let news = recording.news.clone();
        thread::Builder::new()
            .spawn(move || turns::take(&target, wish, &stop, &mut recorder, &news))
            .map_err(failed)?;
        Ok(recording)
    }

    /// Ends it early, and waits until the target is free for another.
    pub fn end(&self) {
        self.stop.set();
        self.news.wait();
    }

    pub fn bytes(&self) -> u64 {
        lock(&self.spool).length
    }

    fn play(&self, bytes: Range<u64>) -> Playback {
        Playback { spool: self.spool.clone(), bytes }
    }

    /// Each turn, which is a trace in itself.
    pub fn turns(&self) -> Vec<Playback> {
        let spool = lock(&self.spool);
        let starts = spool.turns.iter().map(|&(start, _)| start);
        let ends = starts.clone().skip(1).chain([spool.length]);
        starts.zip(ends).map(|(start, end)| self.play(start..end)).collect()
    }

    /// So many of its first bytes, as one trace.
    pub fn input(&self, bytes: u64) -> Input<'static> {
        let input = Input::reader(self.play(0..bytes)).in_turns();
        match lock(&self.spool).turns.first() {
            Some(&(_, started)) => input.started(started),
            None => input,
        }
    }

    /// The length of the generations up to `time`, if they have come. The old format has none.
    pub fn bytes_until(&self, time: Duration) -> Option<u64> {
        whole_bytes(self.play(0..self.bytes()), time)
            .filter(|&(_, end)| end >= time)
            .map(|(bytes, _)| bytes)
    }

    /// Drops what follows the last whole generation, and says whether anything is left.
    pub fn keep_whole(&self) -> bool {
        let Some(last) = self.turns().pop() else { return false };
        let start = last.bytes.start;
        let whole = whole_bytes(last, Duration::MAX).map_or(0, |(bytes, _)| bytes);
        let mut spool = lock(&self.spool);
        spool.length = start + whole;
        spool.turns.pop_if(|_| whole == 0);
        spool.length > 0
    }
}

/// The length of the whole generations up to `time` or the end, and how far they reach.
fn whole_bytes(playback: Playback, time: Duration) -> Option<(u64, Duration)> {
    let mut bytes = 0;
    let mut end = Duration::ZERO;
    let flow = Options::new().for_each_excerpt(Input::reader(playback).in_turns(), |excerpt| {
        bytes += excerpt.bytes().len() + if excerpt.follows() { 0 } else { excerpt.header().len() };
        end = excerpt.span().end;
        if end >= time { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    flow.ok().map(|_| (bytes as u64, end))
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.stop.set();
    }
}

impl Sink for Recorder {
    fn begin_turn(&mut self, started: SystemTime) {
        let spool = &mut *lock(&self.0);
        spool.turns.push((spool.length, started));
    }
}

impl Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Spool { file, length, .. } = &mut *lock(&self.0);
        let written = file.seek(SeekFrom::Start(*length)).and_then(|_| file.write(bytes));
        written
            .inspect(|&count| *length += count as u64)
            .map_err(|error| io::Error::other(crate::no_room(error)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Playback {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = &mut lock(&self.spool).file;
        file.seek(SeekFrom::Start(self.bytes.start))?;
        let read = file.take(self.bytes.end - self.bytes.start).read(buffer);
        read.inspect(|&count| self.bytes.start += count as u64)
    }
}
