//! The last few seconds of a watched target. A flood of events is kept on disk, and all else in memory.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use tempfile::{SpooledData, SpooledTempFile};
use trace2pprof::{Excerpt, Input};

/// Some seconds, as a trace.
pub struct Scene {
    data: SpooledData,
    pub bytes: u64,
    pub started: SystemTime,
}

/// The last few generations of one turn.
pub struct Recent {
    header: Vec<u8>,
    generations: VecDeque<Generation>,
    /// When the turn began.
    pub started: SystemTime,
}

struct Generation {
    file: SpooledTempFile,
    bytes: u64,
    span: Range<Duration>,
}

impl Scene {
    pub fn read(mut trace: impl Read, started: SystemTime) -> io::Result<Self> {
        let mut file = super::spool();
        let bytes = io::copy(&mut trace, &mut file)?;
        Ok(Self { data: file.into_inner(), bytes, started })
    }

    pub fn input(&self) -> Input<'_> {
        // Each reading of a scene has a peak of its own.
        super::trim_heap();
        let input = match &self.data {
            SpooledData::InMemory(bytes) => Input::bytes(bytes.get_ref()),
            SpooledData::OnDisk(file) => Input::file(file),
        };
        input.named("the target's trace").started(self.started)
    }

    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.data {
            SpooledData::InMemory(bytes) => Box::new(&bytes.get_ref()[..]),
            SpooledData::OnDisk(file) => Box::new({ file }.rewind().map(|()| file)?),
        })
    }
}

impl Recent {
    pub fn new(started: SystemTime) -> Self {
        Self { header: Vec::new(), generations: VecDeque::new(), started }
    }

    pub fn push(&mut self, excerpt: Excerpt) -> io::Result<()> {
        let mut file = super::spool();
        file.write_all(excerpt.bytes())?;
        self.header = excerpt.header().into();
        let bytes = excerpt.bytes().len() as u64;
        self.generations.push_back(Generation { file, bytes, span: excerpt.span() });
        Ok(())
    }

    /// From the turn's start. `None` if it has no generation.
    pub fn end(&self) -> Option<Duration> {
        self.generations.back().map(|last| last.span.end)
    }

    pub fn bytes(&self) -> u64 {
        self.generations.iter().map(|one| one.bytes).sum()
    }

    pub fn clear(&mut self) {
        self.generations.clear();
    }

    /// Drops the first generation for as long as `is_spare` holds, of the second one's start and the size of all.
    pub fn trim(&mut self, is_spare: impl Fn(Duration, u64) -> bool) {
        while let Some(second) = self.generations.get(1)
            && is_spare(second.span.start, self.bytes())
        {
            self.generations.pop_front();
        }
    }

    pub fn scene(&mut self) -> io::Result<Scene> {
        let start = self.generations.front().map_or(Duration::ZERO, |first| first.span.start);
        let mut trace: Box<dyn Read> = Box::new(&self.header[..]);
        for Generation { file, .. } in &mut self.generations {
            file.rewind()?;
            trace = Box::new(trace.chain(file));
        }
        Scene::read(trace, self.started + start)
    }
}
