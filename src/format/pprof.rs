//! Gzipped pprof that merges and diffs with the output of `go tool trace -pprof`.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::Message;

use crate::profile::{Frame, Profile};

/// Made from `proto/profile.proto`; a test keeps the two in step.
mod proto {
    include!("../../proto/perftools.profiles.rs");
}

/// Higher levels take several times as long, for a few percent.
const GZIP_LEVEL: u32 = 2;

/// Each table in the order of first use, which is also that of its IDs.
type Table<T> = IndexSet<T, RandomState>;

pub fn write(profile: &Profile, writer: impl Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(writer, Compression::new(GZIP_LEVEL));
    gzip.write_all(&message(profile).encode_to_vec())?;
    gzip.finish().map(drop)
}

fn signed(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

fn message(profile: &Profile) -> proto::Profile {
    let warnings: Vec<_> = profile.warnings().collect();
    let mut strings: Table<&str> = [""].into_iter().collect();
    let mut string = |text| signed(strings.insert_full(text).0);
    let mut frames = Table::<&Frame>::default();
    let mut functions = Table::<(i64, i64)>::default();

    let [contentions, delay, period] =
        [("contentions", "count"), ("delay", "nanoseconds"), ("trace", "count")]
            .map(|(name, unit)| proto::ValueType { r#type: string(name), unit: string(unit) });
    let sample = profile.records().iter().map(|record| proto::Sample {
        location_id: record
            .stack()
            .iter()
            .map(|frame| frames.insert_full(frame).0 as u64 + 1)
            .collect(),
        value: vec![signed(record.count()), signed(record.time().as_nanos())],
        label: record
            .labels()
            .map(|(key, value)| proto::Label { key: string(key), str: string(value) })
            .collect(),
    });
    let sample = sample.collect();
    let location = frames.iter().zip(1..).map(|(frame, id)| {
        let function_id =
            functions.insert_full((string(frame.function()), string(frame.file()))).0 as u64 + 1;
        let line = vec![proto::Line { function_id, line: signed(frame.line()) }];
        proto::Location { id, mapping_id: 1, address: frame.pc(), line }
    });
    let location = location.collect();
    let function = functions.iter().zip(1..).map(|(&(name, filename), id)| proto::Function {
        id,
        name,
        system_name: name,
        filename,
    });
    // A mapping that claims all its symbols stops pprof from looking for a binary.
    let mapping = proto::Mapping {
        id: 1,
        has_functions: true,
        has_filenames: true,
        has_line_numbers: true,
        has_inline_frames: true,
    };
    let start = profile.start_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok());

    proto::Profile {
        sample_type: vec![contentions, delay],
        default_sample_type: delay.r#type,
        period_type: Some(period),
        period: 1,
        sample,
        mapping: vec![mapping],
        location,
        function: function.collect(),
        time_nanos: signed(start.unwrap_or(Duration::ZERO).as_nanos()),
        duration_nanos: signed(profile.duration().as_nanos()),
        comment: warnings.iter().map(|warning| string(warning)).collect(),
        string_table: strings.into_iter().map(str::to_owned).collect(),
    }
}
