//! A trace to read, and how each kind of it is opened.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::chunk::Chunk;
use super::decompress::{self, Compression};
use super::feed::Feed;
use super::identify::{SAMPLE_BYTES, may_hide_trace, why_not_a_trace};
use crate::error::Failure;
use crate::wire::header::{HEADER_BYTES, signature};

/// A trace to read: a path, bytes in memory, or any reader.
///
/// It may be compressed with gzip or zstd, and may hold several traces one after another.
///
/// ```
/// use trace2pprof::{Input, Options};
///
/// let reader = std::fs::File::open("corpora/go1.26/mixed.trace")?;
/// let profile = Options::new().convert(Input::reader(reader).named("upload"))?;
/// assert_eq!(profile.traces()[0].name(), "upload");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Input<'a> {
    name: String,
    origin: Origin<'a>,
    start_time: Option<SystemTime>,
}

/// What an input holds.
pub enum Contents {
    /// A trace, if perhaps a ruined one.
    Trace,
    /// Perhaps one that is packed, or lies behind something else.
    Hidden(Failure),
    Unreadable,
    Other,
}

enum Origin<'a> {
    Path(PathBuf),
    Bytes(&'a [u8]),
    Reader(Box<dyn Read + 'a>),
    Stdin,
}

impl<'a> Input<'a> {
    /// A file, which is memory-mapped where it can be, or a FIFO or device, which is read as a stream.
    ///
    /// The system ends a process whose mapped file shrinks. For a file that another program
    /// may truncate, open it and use [`Input::reader`].
    pub fn path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(path.display().to_string(), Origin::Path(path.to_owned()))
    }

    /// Bytes in memory, which are parsed where they are.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::new("<bytes>".into(), Origin::Bytes(bytes))
    }

    /// A stream, which is read on the calling thread and converted as it arrives.
    pub fn reader(reader: impl Read + 'a) -> Self {
        Self::new("<stream>".into(), Origin::Reader(Box::new(reader)))
    }

    /// Sets what errors and results call this input.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets when the trace began, for one that has no wall clock, as before Go 1.25.
    pub fn started(self, time: SystemTime) -> Self {
        Self { start_time: Some(time), ..self }
    }

    fn new(name: String, origin: Origin<'a>) -> Self {
        Self { name, origin, start_time: None }
    }

    pub(crate) fn start_time(&self) -> Option<SystemTime> {
        self.start_time
    }

    pub(crate) fn stdin() -> Self {
        Self::new("stdin".into(), Origin::Stdin)
    }

    /// For a pipe or device, a way to open it on another thread.
    pub(crate) fn opener_of_pipe(
        &self,
    ) -> Option<impl FnOnce() -> Result<Feed<'static>, Failure> + Send + use<>> {
        let path = match &self.origin {
            Origin::Path(path) if path.metadata().is_ok_and(|found| !found.is_file()) => {
                Some(path.clone())
            }
            Origin::Stdin => None,
            _ => return None,
        };
        Some(move || path.map_or_else(Input::stdin, Input::path).open())
    }

    /// What a command line would call it.
    pub(crate) fn argument(&self) -> &str {
        if matches!(self.origin, Origin::Stdin) { "-" } else { &self.name }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// What its first bytes show.
    pub(crate) fn contents(self) -> Contents {
        let Ok(mut feed) = self.open() else { return Contents::Unreadable };
        let Ok(start) = feed.window(0, 2 * HEADER_BYTES) else { return Contents::Unreadable };
        // Saving as text adds a byte-order mark, and perhaps a NUL to each byte.
        let text: Vec<u8> = start.iter().copied().filter(|byte| (1..0x80).contains(byte)).collect();
        if signature(&text).is_ok() {
            return Contents::Trace;
        }
        let Ok(start) = feed.window(0, SAMPLE_BYTES).map(<[u8]>::to_vec) else {
            return Contents::Unreadable;
        };
        match start.len() <= 2 * HEADER_BYTES && feed.take_fault(start.len() as u64).is_some() {
            true => Contents::Unreadable,
            false if may_hide_trace(&start) => Contents::Hidden(why_not_a_trace(&start)),
            false => Contents::Other,
        }
    }

    pub(crate) fn open(self) -> Result<Feed<'a>, Failure> {
        match self.origin {
            Origin::Path(path) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                if !metadata.is_file() || metadata.len() == 0 {
                    return stream(Box::new(file));
                }
                let is_plain = |chunk: &Chunk<'_>| Compression::of(chunk.bytes()).is_none();
                match Chunk::map(&file, 0).ok().filter(is_plain).filter(Chunk::leaves_room) {
                    Some(chunk) => Ok(Feed::whole(chunk, Some(file))),
                    None => stream(Box::new(file)),
                }
            }
            Origin::Bytes(bytes) => match Compression::of(bytes) {
                Some(_) => stream(Box::new(bytes)),
                None => Ok(Feed::whole(Chunk::borrowed(bytes), None)),
            },
            Origin::Reader(reader) => stream(reader),
            Origin::Stdin => stream(Box::new(std::io::stdin().lock())),
        }
    }
}

fn stream<'a>(reader: Box<dyn Read + 'a>) -> Result<Feed<'a>, Failure> {
    Ok(Feed::stream(decompress::Decoded::new(reader)?))
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).finish_non_exhaustive()
    }
}
