//! Passes a test binary's output on, and sees in it how the tests end.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use super::fifo::{self, MORE_THAN_FITS};

/// One of these is the binary's last line.
const LAST_LINES: [&[u8]; 2] = [b"PASS\n", b"FAIL\n"];
/// A dump of all goroutines follows this.
const TIMED_OUT: &[u8] = b"panic: test timed out after ";
/// What `trace.Start` says to a second caller: up to Go 1.24, and since.
const REFUSALS: [&[u8]; 2] = [b"tracing is already enabled", b"tracer already enabled"];
/// The filler begins with so many random bytes, by which it is told from the output.
const MARK: usize = 8;

/// What the output has shown.
#[derive(Default)]
pub struct Seen {
    pub last_line: bool,
    pub refusal: bool,
    /// All that came after the words of a timeout.
    pub held: Option<File>,
}

/// One stream of the binary's.
pub struct Relay {
    /// `None` once nobody reads what is passed on. The binary then finds its own pipe closed.
    from: Option<File>,
    /// As many bytes as the pipe holds.
    filler: Vec<u8>,
    to: File,
    /// The last few bytes, since a read can end within the words that are looked for.
    tail: Vec<u8>,
    is_holding: bool,
}

impl Relay {
    /// With the end that the binary is to write to. `path` is for the pipe.
    pub fn to(stream: BorrowedFd<'_>, path: &Path) -> io::Result<(Self, File)> {
        let mut from = fifo::create(path)?;
        let mut filler = RandomState::new().hash_one(path).to_le_bytes().to_vec();
        filler.resize(MORE_THAN_FITS, 0);
        let room = from.write(&filler)?;
        filler.truncate(room);
        from.read_exact(&mut filler)?;
        let to = stream.try_clone_to_owned()?.into();
        let relay = Self { from: Some(from), filler, to, tail: Vec::new(), is_holding: false };
        Ok((relay, File::options().write(true).open(path)?))
    }

    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.from.as_ref().map(AsFd::as_fd)
    }

    /// Passes on what has come.
    pub fn pass_on(&mut self, seen: &mut Seen) {
        self.pass_on_without_filler(0, seen);
    }

    /// Calls `during` with the pipe so full that the binary can say nothing, unless the binary has
    /// said something that is not yet read.
    pub fn while_silenced<T>(&mut self, seen: &mut Seen, during: impl FnOnce() -> T) -> Option<T> {
        let filled = self.from.as_ref()?.write(&self.filler).unwrap_or(0);
        let result = (filled == self.filler.len()).then(during);
        self.pass_on_without_filler(filled, seen);
        result
    }

    fn pass_on_without_filler(&mut self, filled: usize, seen: &mut Seen) {
        let Some(from) = &self.from else { return };
        let mut bytes = Vec::new();
        // It ends with an error when the pipe is empty.
        let _ = from.take(MORE_THAN_FITS as u64).read_to_end(&mut bytes);
        let mark = &self.filler[..filled.min(MARK)];
        if let Some(start) = (0..bytes.len()).find(|&at| bytes[at..].starts_with(mark)) {
            bytes.drain(start..bytes.len().min(start + filled));
        }
        if self.take(&bytes, seen).is_err() {
            self.from = None;
        }
    }

    fn take(&mut self, mut bytes: &[u8], seen: &mut Seen) -> io::Result<()> {
        let before = self.tail.len();
        self.tail.extend(bytes);
        let end_of = |words: &[u8]| {
            let start = self.tail.windows(words.len()).rposition(|window| window == words)?;
            (start + words.len()).checked_sub(before).filter(|&end| end > 0)
        };
        seen.last_line |= LAST_LINES.into_iter().any(|line| end_of(line).is_some());
        seen.refusal |= REFUSALS.into_iter().any(|words| end_of(words).is_some());
        if let Some(end) = end_of(TIMED_OUT) {
            // Any earlier one was only a test's own output.
            if let Some(mut earlier) = seen.held.take() {
                earlier.rewind()?;
                io::copy(&mut earlier, &mut self.to)?;
            }
            self.to.write_all(&bytes[..end])?;
            bytes = &bytes[end..];
            seen.held = tempfile::tempfile().ok();
            self.is_holding = true;
        }
        self.tail.drain(..self.tail.len().saturating_sub(TIMED_OUT.len()));
        seen.held.as_mut().filter(|_| self.is_holding).unwrap_or(&mut self.to).write_all(bytes)
    }
}
