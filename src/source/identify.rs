//! Says what an input is, when it does not begin with a trace header.

use crate::damage::Damage;
use crate::error::Failure;
use crate::text::Printable;
use crate::wire::header::{self, HEADER_BYTES};

/// How much of the input [`why_not_a_trace`] looks at.
pub const SAMPLE_BYTES: usize = 64 << 10;
const QUOTED_CHARS: usize = 200;
const HOW_TO_RECORD: &str = "record one with `go test -trace` or from /debug/pprof/trace";

pub fn why_not_a_trace(start: &[u8]) -> Failure {
    let cut_header = b"go 1.".starts_with(start) || start.starts_with(b"go 1.");
    let cause = match start {
        [] => "the file is empty (no trace header at byte offset 0); check that the program \
               called trace.Start and trace.Stop, or that the download succeeded"
            .to_owned(),
        _ if cut_header && start.len() < HEADER_BYTES => {
            let length = start.len() as u64;
            let damage = Damage::truncated("it ends inside the header", length);
            return Failure::Unusable(damage.losing(0..length));
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'g', 0, b'o', 0, ..] | [0, b'g', 0, b'o', ..] => {
            "the file is UTF-16 text (no trace header at byte offset 0). PowerShell's `>` ruins \
             binary data, beyond repair: fetch the trace again with `curl.exe -o FILE` or \
             `Invoke-WebRequest -OutFile FILE`"
                .to_owned()
        }
        _ if header::signature(start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start)).is_ok() => {
            "the trace was saved as text, which ruins binary data (the header at byte offset 0 \
             is changed); fetch it again in binary mode"
                .to_owned()
        }
        _ if let Some(offset) = late_header(start).filter(|_| container(start).is_none()) => {
            let (before, remedy) = match start.starts_with(b"HTTP/") {
                true => ("HTTP headers", "fetch it again without `curl -i`"),
                false => ("other output", "write the trace to a file of its own"),
            };
            format!(
                "a trace's header is at byte offset {offset}, after {before}; \
                 cut that off with `tail -c +{}`, or {remedy}",
                offset + 1
            )
        }
        _ if is_pprof(start) => {
            format!(
                "this is a pprof profile, not a trace (no trace header at byte offset 0); \
                 open it with `go tool pprof`, or {HOW_TO_RECORD}"
            )
        }
        _ => match (first_line(start), container(start)) {
            (_, Some(kind)) => format!("this is {kind}, not a trace; unpack it first"),
            (Some(line), _) => format!(
                "this is text, not a trace (no trace header at byte \
                 offset 0). It begins \"{}\"; {HOW_TO_RECORD}",
                Printable(&line)
            ),
            _ => format!(
                "this is not a Go execution trace (no trace header at byte offset 0); {HOW_TO_RECORD}"
            ),
        },
    };
    Failure::NotATrace(cause)
}

/// Whether an input that is no trace as it stands has one further in, or is packed and so may have.
pub fn may_hide_trace(start: &[u8]) -> bool {
    container(start).is_some() || late_header(start).is_some()
}

fn late_header(start: &[u8]) -> Option<usize> {
    start
        .windows(HEADER_BYTES)
        .position(|bytes| bytes[0] == b'g' && header::header(bytes).is_some())
}

/// Whether the bytes read as fields of a `Profile`, one of them a sample or period type.
fn is_pprof(mut bytes: &[u8]) -> bool {
    use prost::encoding::{DecodeContext, decode_key, skip_field};
    let mut typed = false;
    while let Ok((field @ 1..=15, wire_type)) = decode_key(&mut bytes) {
        typed |= matches!((field, bytes), (1 | 11, [4..=8, 0x08, ..]));
        if typed || skip_field(wire_type, field, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
    }
    typed
}

fn container(start: &[u8]) -> Option<&'static str> {
    match start {
        [b'P', b'K', 3, 4, ..] => Some("a zip archive"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz-compressed data"),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..] => Some("bzip2-compressed data"),
        [b'7', b'z', 0xbc, 0xaf, ..] => Some("a 7z archive"),
        [0x04, 0x22, 0x4d, 0x18, ..] => Some("lz4-compressed data"),
        _ if super::decompress::Compression::of(start).is_some() => Some("compressed twice"),
        _ if start.get(257..262) == Some(b"ustar") => Some("a tar archive"),
        _ => None,
    }
}

/// The first line that is not blank, if it is text.
fn first_line(start: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(start);
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let line: String = line.trim_start_matches('\u{feff}').chars().take(QUOTED_CHARS).collect();
    let binary = |c: char| c == char::REPLACEMENT_CHARACTER || matches!(c, '\0'..='\x06');
    (!line.contains(binary)).then_some(line)
}
