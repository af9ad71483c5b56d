//! Writes records as they come: as the rows of a table, or as a timeline.

#[cfg(any(feature = "json", feature = "parquet"))]
mod columns;
#[cfg(feature = "json")]
mod jsonl;
#[cfg(feature = "parquet")]
mod parquet;
mod perfetto;
mod texts;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::{Format, Output, unsupported};
use crate::options::{Filter, Label, Options, ProfileType};
use crate::records::{Record, RecordKind};

/// Where an export goes.
pub type Writer<'w> = &'w mut (dyn Write + Send);

/// One file that is being written.
pub trait Sink {
    /// Takes a record of the trace with this name.
    fn take(&mut self, trace: &Arc<str>, record: Record<'_>) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// What an export reads.
pub struct Reading {
    pub options: Options,
    pub kinds: Vec<RecordKind>,
    /// Requests come with their critical paths.
    pub paths: bool,
}

impl Output {
    pub(crate) fn reading(&self, options: &Options) -> Reading {
        let is_narrow = options.slower_than.is_some() || options.has_filter([Filter::Request]);
        let options = options.clone().blame(false).labels([Label::Request]);
        if self.format != Format::Perfetto {
            return Reading { options, kinds: vec![self.rows], paths: false };
        }
        let is_drawn = |kind: &_| !matches!(kind, RecordKind::Goroutines | RecordKind::Work);
        let kinds = RecordKind::ALL.into_iter().filter(is_drawn);
        // Every request's path would double a timeline. For a few, it is what the reader has come for.
        Reading {
            options: options.types([ProfileType::Wall]),
            kinds: kinds.collect(),
            paths: is_narrow,
        }
    }

    pub(crate) fn sink<'w>(
        &self,
        options: &Options,
        writer: Writer<'w>,
    ) -> io::Result<Box<dyn Sink + 'w>> {
        Ok(match self.format {
            Format::Perfetto => Box::new(perfetto::Timeline::new(writer, options.clip.from)),
            #[cfg(feature = "json")]
            Format::Jsonl => Box::new(columns::Table::new(jsonl::Lines::new(self.rows, writer))),
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                Box::new(columns::Table::new(parquet::File::new(self.rows, writer)?))
            }
            format if format.is_export() => return Err(format.lacks_feature()),
            _ => {
                return Err(unsupported(
                    "an export is Parquet, JSON lines or a timeline for Perfetto",
                ));
            }
        })
    }

    /// What stands between an input's name and the suffix, in a folder of exports.
    pub(crate) fn infix(&self) -> &'static str {
        if self.format == Format::Perfetto { "timeline" } else { self.rows.name() }
    }
}

/// If a file is an export in this format, the name of its first trace, or an empty one. `head` is its start, unpacked.
#[cfg_attr(not(feature = "parquet"), allow(unused_variables))]
pub fn source_of(format: Format, path: &Path, head: &[u8]) -> Option<String> {
    match format {
        Format::Perfetto => perfetto::source_of(head),
        #[cfg(feature = "json")]
        Format::Jsonl => jsonl::source_of(head),
        #[cfg(feature = "parquet")]
        Format::Parquet => parquet::source_of(path),
        _ => None,
    }
}
