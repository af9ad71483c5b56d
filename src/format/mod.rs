//! Writes a profile as pprof, a report, JSON, folded stacks or a flame graph, and a diagnosis as
//! text, JSON or a page. Exports write single records.

mod existing;
pub mod export;
pub mod file_name;
mod folded;
#[cfg(feature = "html")]
pub mod html;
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
pub(crate) use save::save_export;
pub use save::{hold_saves, save_file, save_trace};

use crate::diagnosis::{Comparison, Diagnosis, Finding};
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::records::RecordKind;

/// What a file holds.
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
    /// A page with a time axis, for a diagnosis with [charts](crate::Options::charts). Needs the
    /// `html` feature.
    Html,
    /// A Go execution trace, or a [part](crate::Options::for_each_excerpt) of one. See [`save_trace`].
    Trace,
    /// A table of [one kind of record](Output::rows). Needs the `parquet` feature. See [`Batch::export`](crate::Batch::export).
    Parquet,
    /// The same, with a JSON object on each line. Needs the `json` feature.
    Jsonl,
    /// A timeline for Perfetto's UI. See [`Batch::export`](crate::Batch::export).
    Perfetto,
}

impl Format {
    /// The end of a file name in this format, such as `pb.gz`.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Pprof => "pb.gz",
            Self::Text => "txt",
            Self::Json => "json",
            Self::Folded => "folded",
            Self::Svg => "svg",
            Self::Html => "html",
            Self::Trace => "trace",
            Self::Parquet => "parquet",
            Self::Jsonl => "jsonl",
            Self::Perfetto => "pftrace",
        }
    }

    /// Whether it is no text, and so not for a terminal.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Pprof | Self::Trace | Self::Parquet | Self::Perfetto)
    }

    /// Whether it holds single records, and no sums.
    pub fn is_export(self) -> bool {
        matches!(self, Self::Parquet | Self::Jsonl | Self::Perfetto)
    }

    /// Whether it shows what [`Options::statistics`](crate::Options::statistics) keeps.
    /// Without that option, it leaves those figures blank.
    pub fn shows_statistics(self) -> bool {
        matches!(self, Self::Text | Self::Json)
    }

    /// Whether a [`Diagnosis`] can be written in it.
    pub fn shows_diagnosis(self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Html)
    }

    fn lacks_feature(self) -> io::Error {
        let feature = if self == Self::Jsonl { Self::Json } else { self }.suffix();
        unsupported(&format!("turn on the `{feature}` feature of trace2pprof"))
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
    top: Option<usize>,
    sort: Sort,
    width: usize,
    color: bool,
    has_commands: bool,
    is_for_stores: bool,
    rows: RecordKind,
}

impl Output {
    /// This format. A report has the top 10 places by total, in 120 columns, with no colour.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            top: None,
            sort: Sort::Total,
            width: 120,
            color: false,
            has_commands: true,
            is_for_stores: false,
            rows: RecordKind::Waits,
        }
    }

    /// Sets how many places a report lists, or how many findings and requests a diagnosis does.
    pub fn top(self, top: usize) -> Self {
        Self { top: Some(top), ..self }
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

    /// Sets whether each finding in a report ends with commands that show more. Turn that off for
    /// a trace that is not kept.
    pub fn commands(self, has_commands: bool) -> Self {
        Self { has_commands, ..self }
    }

    /// Sets whether pprof is as Pyroscope and Parca take it: with the period type of a block profile,
    /// and in 16,000 samples and 2 MiB, for which the smallest stacks become one.
    pub fn for_stores(self, is_for_stores: bool) -> Self {
        Self { is_for_stores, ..self }
    }

    /// Sets which records a table has. They are waits unless this is called.
    pub fn rows(self, rows: RecordKind) -> Self {
        Self { rows, ..self }
    }

    /// The format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Writes `profile` to `writer`. The same profile always gives the same bytes.
    ///
    /// # Errors
    /// If the writer fails, the format's feature is off, or it is HTML, which shows only a diagnosis.
    pub fn write(&self, profile: &Profile, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        match self.format {
            Format::Pprof => pprof::write(profile, self.is_for_stores, &mut writer)?,
            Format::Text => report::write(profile, self, &mut writer)?,
            Format::Folded => folded::write(profile, &mut writer)?,
            #[cfg(feature = "json")]
            Format::Json => json::write(profile, &mut writer)?,
            #[cfg(feature = "svg")]
            Format::Svg => svg::write(profile, &mut writer)?,
            Format::Html => {
                return Err(unsupported("a page shows a diagnosis, and no single profile"));
            }
            Format::Trace => return Err(unsupported("a profile cannot be made a trace again")),
            Format::Parquet | Format::Jsonl | Format::Perfetto => {
                return Err(unsupported(
                    "a profile has only sums; export the trace's records with Batch::export",
                ));
            }
            #[cfg(not(all(feature = "json", feature = "svg")))]
            format => return Err(format.lacks_feature()),
        }
        writer.flush()
    }

    /// Writes `profile` to a file, whole or not at all. A name that ends in `.gz` or `.zst` has it
    /// compressed.
    ///
    /// # Errors
    /// [`Error::Write`], or as for [`Format::check_name`] and [`Format::check_replaces`]. Any file
    /// that was there is then as it was.
    pub fn save(&self, profile: &Profile, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), |bytes| self.write(profile, bytes))
    }

    /// Writes one diagnosis whole. Several get a line each, in the order given: in text their
    /// worst finding, and in JSON their whole object. Text then has each [fault](crate::Fault) once.
    ///
    /// # Errors
    /// If the writer fails, the format [shows no diagnosis](Format::shows_diagnosis), or it is HTML
    /// and there is not just one.
    pub fn write_diagnoses(&self, diagnoses: &[Diagnosis], writer: impl Write) -> io::Result<()> {
        self.write_fleet(diagnoses, &[], writer)
    }

    /// Writes some findings as a diagnosis in text has them, whatever the format.
    ///
    /// # Errors
    /// If the writer fails.
    pub fn write_findings(&self, findings: &[Finding], writer: impl Write) -> io::Result<()> {
        report::diagnosis::write_only_findings(findings, self, writer)
    }

    /// As [`write_diagnoses`](Self::write_diagnoses). In text and JSON, each input that failed has a line too.
    ///
    /// # Errors
    /// The same.
    pub fn write_fleet(
        &self,
        diagnoses: &[Diagnosis],
        failures: &[Error],
        writer: impl Write,
    ) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        match (self.format, diagnoses) {
            (Format::Text, [one]) if failures.is_empty() => {
                report::diagnosis::write(one, self, &mut writer)?
            }
            (Format::Text, _) => report::fleet::write(diagnoses, failures, self, &mut writer)?,
            #[cfg(feature = "json")]
            (Format::Json, _) => {
                json::diagnosis::write_all(diagnoses, failures, self.top, &mut writer)?
            }
            #[cfg(feature = "html")]
            (Format::Html, [one]) => html::write(one, &mut writer)?,
            (Format::Html, [] | [_, _, ..]) => {
                return Err(unsupported(
                    "a page shows one trace; write several to a folder, with --out-dir",
                ));
            }
            (format, _) if format.shows_diagnosis() => return Err(format.lacks_feature()),
            _ => return Err(unsupported("a diagnosis is text, JSON or HTML")),
        }
        writer.flush()
    }

    /// As [`write_diagnoses`](Self::write_diagnoses), to a file, whole or not at all.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_diagnoses(&self, diagnoses: &[Diagnosis], path: impl AsRef<Path>) -> Result<()> {
        self.save_fleet(diagnoses, &[], path)
    }

    /// As [`write_fleet`](Self::write_fleet), to a file, whole or not at all.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_fleet(
        &self,
        diagnoses: &[Diagnosis],
        failures: &[Error],
        path: impl AsRef<Path>,
    ) -> Result<()> {
        self.save_with(path.as_ref(), |bytes| self.write_fleet(diagnoses, failures, bytes))
    }

    /// Writes how one trace differs from an earlier one. For HTML, make both diagnoses with
    /// [charts](crate::Options::charts).
    ///
    /// # Errors
    /// If the writer fails, or the format [shows no diagnosis](Format::shows_diagnosis).
    pub fn write_comparison(&self, comparison: &Comparison, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        match self.format {
            Format::Text => report::comparison::write(comparison, self, &mut writer)?,
            #[cfg(feature = "json")]
            Format::Json => json::comparison::write(comparison, &mut writer)?,
            #[cfg(feature = "html")]
            Format::Html => html::write_comparison(comparison, &mut writer)?,
            format if format.shows_diagnosis() => return Err(format.lacks_feature()),
            _ => return Err(unsupported("a comparison is text, JSON or HTML")),
        }
        writer.flush()
    }

    /// As [`write_comparison`](Self::write_comparison), to a file, whole or not at all.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_comparison(&self, comparison: &Comparison, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path.as_ref(), |bytes| self.write_comparison(comparison, bytes))
    }

    /// Whether an export has the program's log messages.
    pub(crate) fn has_logs(&self) -> bool {
        self.format == Format::Perfetto || self.rows == RecordKind::Logs
    }

    fn save_with(
        &self,
        path: &Path,
        write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        write(&mut bytes).map_err(|source| Error::Write { path: path.to_owned(), source })?;
        save::save_result(self.format, path, &bytes)
    }
}

fn unsupported(advice: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, advice)
}

impl Profile {
    /// Writes a file, whole or not at all, in the [format of its extension](Format::of_path).
    ///
    /// # Errors
    /// As for [`Output::save`].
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
