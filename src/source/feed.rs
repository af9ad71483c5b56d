//! One way to read forward through any input, by offset.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::chunk::Chunk;
use super::decompress::Decoded;
use crate::damage::Damage;
use crate::error::Failure;

/// Up to this size, a mapped file may as well be resident whole.
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// How much to read around a batch header, so that a run of small batches takes one call.
const PEEK_BYTES: usize = 256;
/// Pages are released, and a stream's buffer shifted, in steps of this size.
const DISCARD_BYTES: u64 = 4 << 20;

/// An input of which everything from the last [`take`](Self::take) or
/// [`discard`](Self::discard) on can be read.
pub enum Feed<'a> {
    Whole(Whole<'a>),
    Stream(Stream<'a>),
}

pub struct Whole<'a> {
    chunk: Chunk<'a>,
    /// Touching a batch header in the map would fault in the 64 KiB around it, on the one thread
    /// that frames. So headers are read from the file, and workers take the faults.
    file: Option<Arc<File>>,
    peeked: Vec<u8>,
    peeked_at: u64,
    released: u64,
    reported: u64,
}

pub struct Stream<'a> {
    decoded: Decoded<'a>,
    buffer: Vec<u8>,
    buffer_at: u64,
    /// A file that takes discarded bytes, and the offset of its first.
    spool: Option<(File, u64)>,
    reported: u64,
}

impl<'a> Feed<'a> {
    pub(super) fn whole(chunk: Chunk<'a>, file: Option<File>) -> Self {
        Self::Whole(Whole {
            chunk,
            file: file.map(Arc::new),
            peeked: Vec::new(),
            peeked_at: 0,
            released: 0,
            reported: 0,
        })
    }

    pub(super) fn stream(decoded: Decoded<'a>) -> Self {
        Self::Stream(Stream { decoded, buffer: Vec::new(), buffer_at: 0, spool: None, reported: 0 })
    }

    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Stream(_))
    }

    /// A mapped file, and its length.
    pub fn file(&self) -> Option<(&Arc<File>, u64)> {
        let Self::Whole(Whole { chunk, file, .. }) = self else { return None };
        Some((file.as_ref()?, chunk.extent().end))
    }

    /// Takes bytes of its file that another thread has read, for the next few windows.
    pub fn preload(&mut self, at: u64, bytes: &[u8]) {
        if let Self::Whole(whole) = self {
            bytes.clone_into(&mut whole.peeked);
            whole.peeked_at = at;
        }
    }

    /// Fails if it is a mapped file that has shrunk: what was read of it may then be zeros.
    pub fn check(&self) -> Result<(), Failure> {
        let Self::Whole(Whole { chunk, file: Some(file), .. }) = self else { return Ok(()) };
        if chunk.has_shrunk() || file.metadata()?.len() < chunk.extent().end {
            return Err(Failure::Read(io::Error::other(
                "the file was truncated while it was being read; \
                 wait until its program has ended, or convert a copy",
            )));
        }
        Ok(())
    }

    /// How many more bytes, before decompression, it took to come to `offset` than at the last call.
    pub fn progress(&mut self, offset: u64) -> u64 {
        let (now, reported) = match self {
            Self::Whole(whole) => (offset, &mut whole.reported),
            Self::Stream(stream) => (stream.decoded.consumed(), &mut stream.reported),
        };
        now.saturating_sub(std::mem::replace(reported, now))
    }

    /// The `length` bytes at `at`, or fewer at the end of the input.
    pub fn window(&mut self, at: u64, length: usize) -> Result<&[u8], Failure> {
        let end = self.reach(at + length as u64)?;
        let at = at.min(end);
        match self {
            Self::Whole(whole) => whole.window(at..end),
            Self::Stream(stream) => Ok(&stream.buffer[stream.index(at)..stream.index(end)]),
        }
    }

    /// `offset`, or the input's length if that is less.
    pub fn reach(&mut self, offset: u64) -> Result<u64, Failure> {
        let end = match self {
            Self::Whole(whole) => whole.chunk.extent().end,
            Self::Stream(stream) => {
                let missing = stream.index(offset).saturating_sub(stream.buffer.len());
                if missing > 0 {
                    stream.decoded.append(missing, &mut stream.buffer)?;
                }
                stream.buffer_at + stream.buffer.len() as u64
            }
        };
        Ok(offset.min(end))
    }

    /// Lets [`take`](Self::take) reach back to `from`, however much is discarded before then.
    pub fn retain_from(&mut self, from: u64) -> Result<(), Failure> {
        if let Self::Stream(stream) = self {
            stream.spool = None;
            stream.shift(from)?;
            stream.spool = Some((tempfile::tempfile().map_err(spool_failure)?, from));
        }
        Ok(())
    }

    /// Says that no window will begin before `offset`.
    pub fn discard(&mut self, offset: u64) -> Result<(), Failure> {
        match self {
            Self::Whole(whole) if offset >= whole.released + DISCARD_BYTES => {
                whole.chunk.slice(whole.released..offset).release();
                whole.released = offset;
            }
            Self::Stream(stream) if offset >= stream.buffer_at + DISCARD_BYTES => {
                stream.shift(offset)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Hands over bytes that have been reached, and discards all before their end.
    pub fn take(&mut self, range: Range<u64>) -> Result<Chunk<'a>, Failure> {
        match self {
            Self::Whole(whole) => {
                whole.released = range.end;
                Ok(whole.chunk.slice(range))
            }
            Self::Stream(stream) => stream.take(range),
        }
    }

    /// The fault in the compressed data that ended the input at `end`, if one did.
    pub fn take_fault(&mut self, end: u64) -> Option<Damage> {
        let Self::Stream(stream) = self else { return None };
        let at_end = stream.index(end) >= stream.buffer.len();
        let (kind, cause) = stream.decoded.fault.take_if(|_| at_end)?;
        Some(Damage::of_compression(kind, cause, end))
    }
}

impl Whole<'_> {
    fn window(&mut self, range: Range<u64>) -> Result<&[u8], Failure> {
        let length = (range.end - range.start) as usize;
        let is_peek = length <= PEEK_BYTES && self.chunk.extent().end > SMALL_FILE_BYTES;
        let Some(file) = self.file.as_ref().filter(|_| is_peek) else {
            return Ok(self.chunk.at(&range));
        };
        if range.start < self.peeked_at || range.end > self.peeked_at + self.peeked.len() as u64 {
            let left = self.chunk.extent().end - range.start;
            self.peeked.resize(left.min(PEEK_BYTES as u64) as usize, 0);
            self.peeked_at = range.start;
            read_at(file, range.start, &mut self.peeked)?;
        }
        Ok(&self.peeked[(range.start - self.peeked_at) as usize..][..length])
    }
}

impl<'a> Stream<'a> {
    fn index(&self, offset: u64) -> usize {
        (offset - self.buffer_at) as usize
    }

    fn shift(&mut self, offset: u64) -> Result<(), Failure> {
        let count = self.index(offset);
        if let Some((file, _)) = &mut self.spool {
            file.write_all(&self.buffer[..count]).map_err(spool_failure)?;
        }
        self.buffer.drain(..count);
        self.buffer_at = offset;
        Ok(())
    }

    fn take(&mut self, range: Range<u64>) -> Result<Chunk<'a>, Failure> {
        if range.start < self.buffer_at {
            self.shift(range.end)?;
        }
        if let Some((file, from)) = self.spool.take().filter(|_| range.start < self.buffer_at) {
            return Ok(Chunk::map(&file, from)?.slice(range));
        }
        let after = self.buffer.split_off(self.index(range.end));
        let mut bytes = std::mem::replace(&mut self.buffer, after);
        bytes.drain(..self.index(range.start));
        bytes.shrink_to_fit();
        self.buffer_at = range.end;
        Ok(Chunk::owned(bytes, range.start))
    }
}

/// Fills a buffer, whatever other threads do with the file.
pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(windows)]
    match std::os::windows::fs::FileExt::seek_read(file, buffer, offset)? {
        count if count == buffer.len() => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

fn spool_failure(error: io::Error) -> Failure {
    Failure::no_room("a stream in the old format", &error)
}
