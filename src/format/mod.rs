//! Writes a profile: as pprof, a report, JSON, folded stacks or a flame graph.

mod folded;
#[cfg(feature = "json")]
mod json;
mod pprof;
mod report;
mod save;
#[cfg(feature = "svg")]
mod svg;

use std::io::{self, Write};
use std::path::Path;

pub use report::Sort;
pub use save::hold_saves;

use crate::error::{Error, Result};
use crate::profile::Profile;

/// A way to write a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Gzipped protobuf, for `go tool pprof`.
    #[default]
    Pprof,
    /// A report of the places that wait most.
    Text,
    /// One object, with a row for each record. Needs the `json` feature.
    Json,
    /// A line for each stack, root first, with its nanoseconds.
    Folded,
    /// A flame graph. Needs the `svg` feature.
    Svg,
}

impl Format {
    /// The format that a path's extension stands for. One that stands for none means pprof.
    ///
    /// ```
    /// use trace2pprof::Format;
    ///
    /// assert_eq!(Format::of_path("waits.svg"), Format::Svg);
    /// assert_eq!(Format::of_path("block.prof"), Format::Pprof);
    /// ```
    pub fn of_path(path: impl AsRef<Path>) -> Self {
        let extension = path.as_ref().extension().unwrap_or_default();
        let formats = [Self::Text, Self::Json, Self::Folded, Self::Svg];
        formats
            .into_iter()
            .find(|format| extension.eq_ignore_ascii_case(format.suffix()))
            .unwrap_or_default()
    }

    /// The end of a file name in this format, such as `pb.gz`.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Pprof => "pb.gz",
            Self::Text => "txt",
            Self::Json => "json",
            Self::Folded => "folded",
            Self::Svg => "svg",
        }
    }

    /// Whether it shows what [`Options::statistics`](crate::Options::statistics) keeps.
    /// Without that option, it leaves those figures blank.
    pub fn shows_statistics(self) -> bool {
        matches!(self, Self::Text | Self::Json)
    }
}

/// A format, with the settings of the report.
///
/// ```
/// use trace2pprof::{Format, Input, Options, Output, Sort};
///
/// let profile = Options::new().statistics(true).convert(Input::path("corpora/planted/p99.trace"))?;
/// let mut report = Vec::new();
/// Output::new(Format::Text).top(3).sort(Sort::Max).write(&profile, &mut report)?;
/// assert!(String::from_utf8(report)?.contains("main.rare"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Output {
    format: Format,
    top: usize,
    sort: Sort,
    width: usize,
    color: bool,
}

impl Output {
    /// This format. A report has the top 10 places by total, in 120 columns, with no colour.
    pub fn new(format: Format) -> Self {
        Self { format, top: 10, sort: Sort::Total, width: 120, color: false }
    }

    /// Sets how many places a report lists.
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// Sets the order of a report's places.
    pub fn sort(self, sort: Sort) -> Self {
        Self { sort, ..self }
    }

    /// Sets how many columns a report may fill.
    pub fn width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// Sets whether a report has ANSI colours.
    pub fn color(self, color: bool) -> Self {
        Self { color, ..self }
    }

    /// The format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Writes `profile` to `writer`. The same profile always gives the same bytes.
    ///
    /// # Errors
    /// If the writer fails, or the format's feature is off.
    pub fn write(&self, profile: &Profile, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        match self.format {
            Format::Pprof => pprof::write(profile, &mut writer)?,
            Format::Text => report::write(profile, self, &mut writer)?,
            Format::Folded => folded::write(profile, &mut writer)?,
            #[cfg(feature = "json")]
            Format::Json => json::write(profile, &mut writer)?,
            #[cfg(feature = "svg")]
            Format::Svg => svg::write(profile, &mut writer)?,
            #[cfg(not(all(feature = "json", feature = "svg")))]
            format => {
                let advice = format!("turn on the `{}` feature of trace2pprof", format.suffix());
                return Err(io::Error::new(io::ErrorKind::Unsupported, advice));
            }
        }
        writer.flush()
    }

    /// Writes `profile` to a file, whole or not at all.
    ///
    /// # Errors
    /// [`Error::Write`], and then any file that was there is as it was.
    pub fn save(&self, profile: &Profile, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let written = self.write(profile, &mut bytes).and_then(|()| save::save(path, &bytes));
        written.map_err(|source| Error::Write { path: path.to_owned(), source })
    }
}

impl Profile {
    /// Writes a file, whole or not at all, in the [format of its extension](Format::of_path).
    ///
    /// # Errors
    /// [`Error::Write`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Output::new(Format::of_path(&path)).save(self, path)
    }

    /// Writes gzipped pprof.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write_pprof(&self, writer: impl Write) -> io::Result<()> {
        Output::new(Format::Pprof).write(self, writer)
    }
}
