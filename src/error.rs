//! What can go wrong, in words that name the file, the cause and the remedy.

use std::io;
use std::path::PathBuf;

use crate::damage::Damage;
use crate::text::Printable;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a conversion or a write failed.
///
/// ```
/// let error = trace2pprof::convert_bytes(b"404 page not found\n").unwrap_err();
/// assert!(matches!(error, trace2pprof::Error::NotATrace { .. }));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input could not be opened or read.
    #[error("{}: cannot read: {source}", Printable(input))]
    #[non_exhaustive]
    Read {
        /// The input's name.
        input: String,
        /// What the system reported.
        source: io::Error,
    },
    /// The input is something other than a Go execution trace.
    #[error("{}: {cause}", Printable(input))]
    #[non_exhaustive]
    NotATrace {
        /// The input's name.
        input: String,
        /// What it is instead, and what to do.
        cause: String,
    },
    /// The trace comes from a Go release that is too old or too new.
    #[error(
        "{}: the trace format of Go 1.{minor}, in the header at byte offset {offset}, is {}",
        Printable(input),
        unsupported(*minor)
    )]
    #[non_exhaustive]
    UnsupportedVersion {
        /// The input's name.
        input: String,
        /// The `N` of the header's `go 1.N trace`.
        minor: u32,
        /// Where that header is, which is not at zero for a later one of joined traces.
        offset: u64,
    },
    /// Damage leaves nothing to convert.
    #[error("{}: nothing is usable: {damage}. {}", Printable(input), damage.remedy())]
    #[non_exhaustive]
    Unusable {
        /// The input's name.
        input: String,
        /// The first damage.
        damage: Damage,
    },
    /// The trace is damaged and [`Options::strict`](crate::Options::strict) is on.
    #[error("{}: {damage}. Convert without strict mode to keep what is whole", Printable(input))]
    #[non_exhaustive]
    Damaged {
        /// The input's name.
        input: String,
        /// The first damage.
        damage: Damage,
    },
    /// The input is past one of the documented limits.
    #[error("{}: {cause}", Printable(input))]
    #[non_exhaustive]
    Limit {
        /// The input's name.
        input: String,
        /// The limit, and what to do.
        cause: String,
    },
    /// An output file could not be written.
    #[error("{}: cannot write: {source}", Printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    Write {
        /// The output's path.
        path: PathBuf,
        /// What the system reported.
        source: io::Error,
    },
    /// An output would replace one of the inputs, or another trace.
    #[error(
        "{}: this is an input or a trace, or may hold one, and will \
         not be overwritten; choose another output",
        Printable(&path.to_string_lossy())
    )]
    #[non_exhaustive]
    OutputIsTrace {
        /// The output's path.
        path: PathBuf,
    },
    /// An output would replace a file of another kind, or its name says that it is another kind.
    #[error("{}: {cause}", Printable(&path.to_string_lossy()))]
    #[non_exhaustive]
    WrongOutput {
        /// The output's path.
        path: PathBuf,
        /// What is amiss, and what to do.
        cause: String,
    },
    /// The trace does not have what was asked about, so a result would be empty for that reason alone.
    #[error("{}: nothing was measured: {cause}", Printable(input))]
    #[non_exhaustive]
    NothingMeasured {
        /// The input's name.
        input: String,
        /// What it lacks.
        cause: String,
    },
    /// Some inputs of a merge failed, so there is no sum.
    #[error("{}", errors.iter().map(Error::to_string).collect::<Vec<_>>().join("\n"))]
    #[non_exhaustive]
    Inputs {
        /// Each one's error, in the order of the inputs.
        errors: Vec<Error>,
        /// Whether any trace among the inputs could be converted.
        any_usable: bool,
    },
    /// The trace has no generations, so it cannot be taken apart.
    #[error(
        "{}: a trace in the old format, of Go 1.21 or before, cannot be \
         cut; record a shorter one, or use Go 1.22 or later",
        Printable(input)
    )]
    #[non_exhaustive]
    OldFormat {
        /// The input's name.
        input: String,
    },
}

impl Error {
    /// The name of the input that it is about, if it is about one.
    pub fn input(&self) -> Option<&str> {
        match self {
            Self::Read { input, .. }
            | Self::NotATrace { input, .. }
            | Self::UnsupportedVersion { input, .. }
            | Self::Unusable { input, .. }
            | Self::Damaged { input, .. }
            | Self::Limit { input, .. }
            | Self::NothingMeasured { input, .. }
            | Self::OldFormat { input, .. } => Some(input),
            _ => None,
        }
    }
}

fn unsupported(minor: u32) -> &'static str {
    match minor {
        ..11 => "too old; record the trace with Go 1.11 or later",
        27.. => "too new; this release reads the formats up to 1.26, so upgrade trace2pprof",
        _ => "one that no Go release writes; the header is damaged, so record the trace again",
    }
}

/// An error on its way up to the code that knows the input's name.
#[derive(Debug)]
pub(crate) enum Failure {
    Read(io::Error),
    NotATrace(String),
    UnsupportedVersion(u32, u64),
    Unusable(Damage),
    Damaged(Damage),
    Limit(String),
    OldFormat,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}

impl Failure {
    /// A temporary file for `what` has failed.
    pub fn no_room(what: &str, error: &std::io::Error) -> Self {
        let kind = error.kind();
        let folder = std::env::temp_dir();
        let advice = "set TMPDIR to a folder that exists and has room";
        let words = format!("{what} has to be kept in the temporary folder {folder:?} ({kind})");
        Self::Read(std::io::Error::new(kind, format!("{words}; {advice}")))
    }

    /// Ends the reading for a caller that has broken off, and never reaches it.
    pub(crate) fn stopped() -> Self {
        Self::Read(io::ErrorKind::Interrupted.into())
    }

    pub(crate) fn of(self, input: &str) -> Error {
        let input = input.to_owned();
        match self {
            Self::Read(source) => Error::Read { input, source },
            Self::NotATrace(cause) => Error::NotATrace { input, cause },
            Self::UnsupportedVersion(minor, offset) => {
                Error::UnsupportedVersion { input, minor, offset }
            }
            Self::Unusable(damage) => Error::Unusable { input, damage },
            Self::Damaged(damage) => Error::Damaged { input, damage },
            Self::OldFormat => Error::OldFormat { input },
            Self::Limit(cause) => Error::Limit { input, cause },
        }
    }
}
