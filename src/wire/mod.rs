//! The bytes of a trace, as nom parsers that borrow their input and keep no state.

pub mod batch;
pub mod event;
pub mod header;
pub mod legacy;
pub mod table;
mod varint;

pub use header::Version;

/// Why some bytes did not parse. Running out of them is [`nom::Err::Incomplete`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("bytes that do not belong here")]
    Unexpected,
    #[error("a number wider than 64 bits")]
    WideNumber,
    #[error("unknown event type {0}")]
    UnknownEvent(u8),
    #[error("an unknown goroutine status")]
    UnknownStatus,
    #[error("no batch header where one is due")]
    NotABatch,
    #[error("a batch over the limit of 64 KiB")]
    LongBatch,
    #[error("a string over the limit of 1 MiB")]
    LongString,
    #[error("a stack over the limit of 16384 frames")]
    DeepStack,
    #[error("an entry that runs past the end of its batch")]
    Overrun,
}

impl nom::error::ParseError<&[u8]> for Malformed {
    fn from_error_kind(_: &[u8], _: nom::error::ErrorKind) -> Self {
        Self::Unexpected
    }

    fn append(_: &[u8], _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// For input whose end is known, such as a batch's body.
impl From<nom::Err<Malformed>> for Malformed {
    fn from(error: nom::Err<Malformed>) -> Self {
        match error {
            nom::Err::Incomplete(_) => Self::Overrun,
            nom::Err::Error(cause) | nom::Err::Failure(cause) => cause,
        }
    }
}

pub type Parsed<'a, T> = nom::IResult<&'a [u8], T, Malformed>;

fn reject<'a, T>(cause: Malformed) -> Parsed<'a, T> {
    Err(nom::Err::Failure(cause))
}
