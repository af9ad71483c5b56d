//! A trace that a thread of its own drains into a temporary file, which has no name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Instant, SystemTime};

use super::lock;
use super::socket::Stop;
use super::target::{Refusal, Target};

/// Dropping it ends the trace. It can be read while it grows, by several at once.
pub struct Recording {
    shared: Arc<Shared>,
    stop: Stop,
    pub started: SystemTime,
    pub since: Instant,
    pub seconds: Option<f64>,
}

struct Shared {
    /// With its length.
    file: Mutex<(File, u64)>,
    outcome: OnceLock<Result<(), Refusal>>,
}

/// Reads a recording from its start.
pub struct Playback {
    shared: Arc<Shared>,
    at: u64,
}

impl Recording {
    pub fn start(target: &Target, seconds: Option<f64>) -> Result<Self, Refusal> {
        let failed = |error| Refusal::Other(crate::no_room(error));
        let file = Mutex::new((tempfile::tempfile().map_err(failed)?, 0));
        let (shared, stop) = (Arc::new(Shared { file, outcome: OnceLock::new() }), Stop::default());
        let recording = Self {
            shared: shared.clone(),
            stop: stop.clone(),
            started: SystemTime::now(),
            since: Instant::now(),
            seconds,
        };
        let target = target.clone();
        thread::Builder::new()
            .spawn(move || shared.outcome.set(target.fetch(seconds, &stop, &mut &*shared)))
            .map_err(failed)?;
        Ok(recording)
    }

    /// `None` until it has ended.
    pub fn outcome(&self) -> Option<&Result<(), Refusal>> {
        self.shared.outcome.get()
    }

    pub fn wait(&self) -> &Result<(), Refusal> {
        self.shared.outcome.wait()
    }

    /// Ends it early, and waits until the target is free for another.
    pub fn end(&self) {
        self.stop.set();
        self.wait();
    }

    pub fn bytes(&self) -> u64 {
        lock(&self.shared.file).1
    }

    pub fn play(&self) -> io::Take<Playback> {
        Playback { shared: self.shared.clone(), at: 0 }.take(self.bytes())
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.stop.set();
    }
}

impl Write for &Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (file, length) = &mut *lock(&self.file);
        file.seek(SeekFrom::Start(*length))?;
        file.write(bytes).inspect(|&count| *length += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Playback {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (file, _) = &mut *lock(&self.shared.file);
        file.seek(SeekFrom::Start(self.at))?;
        file.read(buffer).inspect(|&count| self.at += count as u64)
    }
}
