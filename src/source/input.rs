//! A trace to read, and how each kind of it is opened.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::chunk::Chunk;
use super::decompress::{self, Compression};
use super::feed::Feed;
use crate::error::Failure;
use crate::wire::header::{HEADER_BYTES, header};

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
}

enum Origin<'a> {
    Path(PathBuf),
    Bytes(&'a [u8]),
    Reader(Box<dyn Read + 'a>),
}

impl<'a> Input<'a> {
    /// A file, which is memory-mapped, or a FIFO or device, which is read as a stream.
    ///
    /// The system ends a process whose mapped file shrinks. For a file that another program
    /// may truncate, open it and use [`Input::reader`].
    pub fn path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { name: path.display().to_string(), origin: Origin::Path(path.to_owned()) }
    }

    /// Bytes in memory, which are parsed where they are.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { name: "<bytes>".into(), origin: Origin::Bytes(bytes) }
    }

    /// A stream, which is read on the calling thread and converted as it arrives.
    pub fn reader(reader: impl Read + 'a) -> Self {
        Self { name: "<stream>".into(), origin: Origin::Reader(Box::new(reader)) }
    }

    /// Sets what errors and results call this input.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether it begins as a trace does.
    pub(crate) fn holds_trace(self) -> bool {
        self.open().is_ok_and(|mut feed| {
            feed.window(0, HEADER_BYTES).is_ok_and(|start| header(start).is_some())
        })
    }

    pub(crate) fn open(self) -> Result<Feed<'a>, Failure> {
        match self.origin {
            Origin::Path(path) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                if !metadata.is_file() || metadata.len() == 0 {
                    return stream(Box::new(file));
                }
                let chunk = Chunk::map(&file, 0)?;
                match Compression::of(chunk.bytes()) {
                    Some(_) => stream(Box::new(file)),
                    None => Ok(Feed::whole(chunk, Some(file))),
                }
            }
            Origin::Bytes(bytes) => match Compression::of(bytes) {
                Some(_) => stream(Box::new(bytes)),
                None => Ok(Feed::whole(Chunk::borrowed(bytes), None)),
            },
            Origin::Reader(reader) => stream(reader),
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
