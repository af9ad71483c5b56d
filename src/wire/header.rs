//! The sixteen bytes that open a trace.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::u32;
use nom::sequence::delimited;

use super::Parsed;

pub const HEADER_BYTES: usize = 16;

/// A trace format, named for the first Go release that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    Go111,
    Go119,
    Go121,
    Go122,
    Go123,
    Go125,
    Go126,
}

impl Version {
    pub fn from_minor(minor: u32) -> Option<Self> {
        Some(match minor {
            11 => Self::Go111,
            19 => Self::Go119,
            21 => Self::Go121,
            22 => Self::Go122,
            23 => Self::Go123,
            25 => Self::Go125,
            26 => Self::Go126,
            _ => return None,
        })
    }

    /// The Go releases that write this format. The first four characters are the header's.
    pub fn releases(self) -> &'static str {
        match self {
            Self::Go111 => "1.11-1.18",
            Self::Go119 => "1.19-1.20",
            Self::Go121 => "1.21",
            Self::Go122 => "1.22",
            Self::Go123 => "1.23-1.24",
            Self::Go125 => "1.25",
            Self::Go126 => "1.26-1.27",
        }
    }

    /// The bytes that open a trace in this format.
    pub fn header(self) -> [u8; HEADER_BYTES] {
        let text = format!("go {} trace", &self.releases()[..4]);
        std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
    }

    /// Whether this is the format from before generations.
    pub fn is_legacy(self) -> bool {
        self < Self::Go122
    }
}

/// The `N` of `go 1.N trace`, whatever follows it.
pub fn signature(input: &[u8]) -> Parsed<'_, u32> {
    delimited(tag("go 1."), u32, tag(" trace")).parse(input)
}

/// The minor version in a whole header, which is padded with NULs.
pub fn header(input: &[u8]) -> Option<u32> {
    let (padding, minor) = signature(input.get(..HEADER_BYTES)?).ok()?;
    padding.iter().all(|&byte| byte == 0).then_some(minor)
}
