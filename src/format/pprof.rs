//! Gzipped pprof that merges and diffs with the output of `go tool trace -pprof`.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::Message;
use rayon::prelude::*;

use crate::options::ProfileType;
use crate::profile::{Frame, Profile, ProfileRecord};

/// Made from `proto/profile.proto`; a test keeps the two in step.
mod proto {
    include!("../../proto/perftools.profiles.rs");
}

/// Higher levels take several times as long, for a few percent.
const GZIP_LEVEL: u32 = 2;
/// Samples are encoded in parts of this many, on rayon.
const PART_RECORDS: usize = 2048;

/// Pyroscope refuses a profile with more samples. It also drops one of over 2 MiB unpacked, in which
/// it counts the labels that a scraper adds.
const MOST_SAMPLES: usize = 16_000;
const MOST_BYTES: usize = 2_000_000;

/// A mapping that claims all its symbols stops pprof from looking for a binary.
const MAPPING: proto::Mapping = proto::Mapping {
    id: 1,
    has_functions: true,
    has_filenames: true,
    has_line_numbers: true,
    has_inline_frames: true,
};
/// The period type that `go tool trace` writes.
const TRACE_PERIOD: &str = "trace";

/// What a profile says of itself. Decoding this passes over its samples.
#[derive(Message)]
struct Origin {
    #[prost(message, repeated, tag = "3")]
    mapping: Vec<proto::Mapping>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    string_table: Vec<Vec<u8>>,
    #[prost(message, tag = "11")]
    period_type: Option<proto::ValueType>,
    #[prost(int64, repeated, tag = "13")]
    comment: Vec<i64>,
}

/// Each table in the order of first use, which is also that of its IDs.
type Table<T> = IndexSet<T, RandomState>;

pub fn write(profile: &Profile, is_for_stores: bool, writer: impl Write) -> io::Result<()> {
    let mut parts = encode(profile, is_for_stores);
    let mut samples = profile.records().len();
    while is_for_stores
        && samples > 1
        && (samples > MOST_SAMPLES || parts.iter().map(Vec::len).sum::<usize>() > MOST_BYTES)
    {
        samples = (samples * 3 / 4).min(MOST_SAMPLES);
        parts = encode(&profile.folded(samples - 1), true);
    }
    let mut gzip = GzEncoder::new(writer, Compression::new(GZIP_LEVEL));
    parts.iter().try_for_each(|part| gzip.write_all(part))?;
    gzip.finish().map(drop)
}

/// Whether unpacked pprof was written by this crate or by `go tool trace`, or is past reading.
pub fn is_from_a_trace(bytes: &[u8]) -> bool {
    Origin::decode(bytes).ok().is_none_or(|origin| {
        let period = origin.period_type.map(|period| origin.string(period.r#type));
        origin.mapping == [MAPPING] || period.is_some_and(|period| period == TRACE_PERIOD)
    })
}

/// Those of unpacked pprof.
pub fn comments(bytes: &[u8]) -> Vec<String> {
    let origin = Origin::decode(bytes).unwrap_or_default();
    origin.comment.iter().map(|&index| origin.string(index)).collect()
}

impl Origin {
    fn string(&self, index: i64) -> String {
        let bytes = usize::try_from(index).ok().and_then(|index| self.string_table.get(index));
        String::from_utf8_lossy(bytes.map_or(&[], Vec::as_slice)).into()
    }
}

fn signed(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// A message of these records' samples alone. The tables have all that they name.
fn samples(
    records: &[ProfileRecord],
    frames: &Table<&Frame>,
    strings: &Table<&str>,
) -> proto::Profile {
    let string = |text| strings.get_index_of(text).map_or(0, signed);
    let location = |frame| frames.get_index_of(&frame).map_or(0, |index| index as u64 + 1);
    let sample = records.iter().map(|record| proto::Sample {
        location_id: record.stack().iter().map(location).collect(),
        value: vec![signed(record.count()), signed(record.time().as_nanos())],
        label: record
            .labels()
            .map(|(key, value)| proto::Label { key: string(key), str: string(value) })
            .collect(),
    });
    proto::Profile { sample: sample.collect(), ..proto::Profile::default() }
}

/// Encoded messages, which joined end to end are one with the fields of all.
fn encode(profile: &Profile, is_for_stores: bool) -> Vec<Vec<u8>> {
    let parts = profile.records().par_chunks(PART_RECORDS);
    let frames_in = |part| <[_]>::iter(part).flat_map(ProfileRecord::stack).collect::<Table<_>>();
    let frames: Table<_> =
        parts.clone().map(frames_in).collect::<Vec<_>>().into_iter().flatten().collect();
    let comments = profile.comments();
    let mut strings: Table<&str> = [""].into_iter().collect();
    let mut string = |text| signed(strings.insert_full(text).0);
    let mut functions = Table::<(i64, i64)>::default();

    let (types, period_length) = match profile.profile_type() {
        ProfileType::Cpu => (
            [("samples", "count"), ("cpu", "nanoseconds"), ("cpu", "nanoseconds")],
            profile.sample_nanos(),
        ),
        _ => {
            let period = if is_for_stores { "contentions" } else { TRACE_PERIOD };
            ([("contentions", "count"), ("delay", "nanoseconds"), (period, "count")], 1)
        }
    };
    let [contentions, delay, period] =
        types.map(|(name, unit)| proto::ValueType { r#type: string(name), unit: string(unit) });
    for (key, value) in profile.records().iter().flat_map(ProfileRecord::labels) {
        string(key);
        string(value);
    }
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
    let start = profile.start_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok());

    let rest = proto::Profile {
        sample_type: vec![contentions, delay],
        default_sample_type: delay.r#type,
        period_type: Some(period),
        period: signed(period_length),
        sample: Vec::new(),
        mapping: vec![MAPPING],
        location,
        function: function.collect(),
        time_nanos: signed(start.unwrap_or(Duration::ZERO).as_nanos()),
        duration_nanos: signed(profile.duration().as_nanos()),
        comment: comments.iter().map(|comment| string(comment)).collect(),
        string_table: strings.iter().map(|&text| text.to_owned()).collect(),
    };
    let samples = parts.map(|records| samples(records, &frames, &strings).encode_to_vec());
    rayon::iter::once(rest.encode_to_vec()).chain(samples).collect()
}
