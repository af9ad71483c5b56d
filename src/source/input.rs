//! A trace to read, and how each kind of it is opened.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::chunk::Chunk;
use super::decompress::{self, Compression};
use super::feed::Feed;
use super::identify::{self, Contents, SAMPLE_BYTES};
use super::name::{mask_credentials, name_of_path, shell_word};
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
    /// What a suggested command calls it, where that is not its name.
    argument: Option<String>,
    pub(crate) start_time: Option<SystemTime>,
    pub(crate) is_in_turns: bool,
    pub(crate) early_end: Option<String>,
}

enum Origin<'a> {
    Path(PathBuf),
    File(&'a File),
    Bytes(&'a [u8]),
    Reader(Box<dyn Read + 'a>),
    Stdin,
}

impl<'a> Input<'a> {
    /// A file, which is memory-mapped where it can be, or a FIFO or device, which is read as a stream.
    ///
    /// A mapped file that another program truncates gives an error. To that end, the first map on
    /// Unix installs a handler for SIGBUS, which passes every other such fault on.
    pub fn path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(name_of_path(path), Origin::Path(path.to_owned()))
    }

    /// A regular file that is open already, such as one with no name. It is read from its start.
    pub fn file(file: &'a File) -> Self {
        Self::new("<file>".into(), Origin::File(file))
    }

    /// Bytes in memory, which are parsed where they are.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::new("<bytes>".into(), Origin::Bytes(bytes))
    }

    /// A stream, which is read on the calling thread and converted as it arrives.
    pub fn reader(reader: impl Read + 'a) -> Self {
        Self::new("<stream>".into(), Origin::Reader(Box::new(reader)))
    }

    /// Sets what errors and results call this input. In a URL, any password and query are masked.
    pub fn named(self, name: impl Into<String>) -> Self {
        let name = name.into();
        Self { name: if name.contains("://") { mask_credentials(&name) } else { name }, ..self }
    }

    /// Sets what stands for this input in a [suggested command](crate::Finding::command), in place
    /// of its name. It is given to the shell as it is, so it can be a variable.
    pub fn in_commands(self, argument: impl Into<String>) -> Self {
        Self { argument: Some(argument.into()), ..self }
    }

    /// Says that its joined traces were taken from one process, one after another. They are then
    /// read as one trace, with a gap between each two.
    pub fn in_turns(self) -> Self {
        Self { is_in_turns: true, ..self }
    }

    /// Says that it holds less than was asked for, and why. Results then carry that as a warning,
    /// and a diagnosis is [no all-clear](crate::Diagnosis::unjudged).
    pub fn ended_early(self, cause: impl Into<String>) -> Self {
        Self { early_end: Some(cause.into()), ..self }
    }

    /// Sets when the trace began, for one that has no wall clock, as before Go 1.25.
    pub fn started(self, time: SystemTime) -> Self {
        Self { start_time: Some(time), ..self }
    }

    fn new(name: String, origin: Origin<'a>) -> Self {
        Self { name, origin, argument: None, start_time: None, is_in_turns: false, early_end: None }
    }

    /// The process's standard input, which is read on a thread of its own.
    pub fn stdin() -> Self {
        Self::new("stdin".into(), Origin::Stdin).in_commands("-")
    }

    /// Whether it has an end that can be reached with no waiting.
    pub(crate) fn is_stored(&self) -> bool {
        match &self.origin {
            Origin::Path(path) => path.is_file(),
            Origin::File(_) | Origin::Bytes(_) => true,
            Origin::Reader(_) | Origin::Stdin => false,
        }
    }

    /// A way to open it on another thread, if reading it takes a thread's time: for a pipe, a device
    /// or a compressed file. A thread of the pool unpacks its own file, since the others have theirs.
    pub(crate) fn opener_of_stream(
        &self,
    ) -> Option<impl FnOnce() -> Result<Feed<'static>, Failure> + Send + use<>> {
        let path = match &self.origin {
            Origin::Path(path) if path.metadata().is_ok_and(|found| !found.is_file()) => {
                Some(path.clone())
            }
            Origin::Path(path)
                if rayon::current_thread_index().is_none() && is_compressed(path) =>
            {
                Some(path.clone())
            }
            Origin::Stdin => None,
            _ => return None,
        };
        Some(move || path.map_or_else(Input::stdin, Input::path).open())
    }

    /// What a command line would call it.
    pub(crate) fn argument(&self) -> String {
        self.argument.clone().unwrap_or_else(|| match &self.origin {
            // Only the path has the bytes that are no UTF-8.
            Origin::Path(path) if path.to_string_lossy() == self.name => shell_word(path),
            _ => shell_word(&self.name),
        })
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
            false => identify::contents(&start),
        }
    }

    pub(crate) fn open(self) -> Result<Feed<'a>, Failure> {
        match self.origin {
            Origin::Path(path) => map(File::open(path)?),
            Origin::File(mut file) => {
                file.rewind()?;
                map(file.try_clone()?)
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

fn is_compressed(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && Compression::of(&magic).is_some()
}

fn map<'a>(file: File) -> Result<Feed<'a>, Failure> {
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

fn stream<'a>(reader: Box<dyn Read + 'a>) -> Result<Feed<'a>, Failure> {
    Ok(Feed::stream(decompress::Decoded::new(reader)?))
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).finish_non_exhaustive()
    }
}
