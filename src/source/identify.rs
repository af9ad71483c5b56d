//! Says what an input is, when it does not begin with a trace header.

use crate::damage::Damage;
use crate::error::Failure;
use crate::wire::header::{self, HEADER_BYTES};

/// How much of the input [`why_not_a_trace`] looks at.
pub const SAMPLE_BYTES: usize = 64 << 10;
const HOW_TO_RECORD: &str = "record one with `go test -trace` or from /debug/pprof/trace";

/// What servers answer in place of a trace. No other text is ever quoted, since a sign-in page or
/// a file of headers can hold a credential.
const ANSWERS: [&str; 14] = [
    "Could not enable tracing: tracing is already enabled",
    "Could not enable tracing",
    "profile duration exceeds server's WriteTimeout",
    "404 page not found",
    "Unknown profile",
    "Client sent an HTTP request to an HTTPS server",
    "401 Unauthorized",
    "403 Forbidden",
    "404 Not Found",
    "500 Internal Server Error",
    "502 Bad Gateway",
    "503 Service Unavailable",
    "504 Gateway Timeout",
    "no healthy upstream",
];
/// An answer stands this near to the start.
const ANSWER_BYTES: usize = 256;
/// `go 1.` in base64.
const BASE64_HEADER: &[u8] = b"Z28gMS4";

/// What an input holds.
pub enum Contents {
    /// A trace, if perhaps a ruined one.
    Trace,
    /// Perhaps one that is packed, or lies behind something else.
    Hidden(Failure),
    Unreadable,
    Empty,
    /// A server's refusal.
    Answer,
    Pprof,
    /// What `go test -coverprofile` writes.
    Coverage,
    Text,
    Binary,
}

/// What an input holds that begins so, and not with a trace's header.
pub fn contents(start: &[u8]) -> Contents {
    let is_coverage = ["set", "count", "atomic"]
        .iter()
        .any(|mode| start.starts_with(format!("mode: {mode}").as_bytes()));
    match start {
        [] => Contents::Empty,
        _ if container(start).is_some() || late_header(start).is_some() => {
            Contents::Hidden(why_not_a_trace(start))
        }
        _ if is_pprof(start) => Contents::Pprof,
        _ if !is_text(start) => Contents::Binary,
        _ if is_coverage => Contents::Coverage,
        _ if answer(start).is_some() => Contents::Answer,
        _ => Contents::Text,
    }
}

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
        _ if container(start).is_none() && late_header(start).is_some() => {
            let offset = late_header(start).unwrap_or_default();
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
        _ if container(start).is_some() => {
            format!(
                "this is {}, not a trace; unpack it first",
                container(start).unwrap_or_default()
            )
        }
        _ if is_text(start) => {
            let says =
                answer(start).map_or(String::new(), |words| format!(". It says \"{words}\""));
            let kind =
                if start.trim_ascii_start().starts_with(b"<") { "a web page" } else { "text" };
            format!(
                "this is {kind}, not a trace (no trace header at byte offset 0){says}; {HOW_TO_RECORD}"
            )
        }
        _ => format!(
            "this is not a Go execution trace (no trace header at byte offset 0); {HOW_TO_RECORD}"
        ),
    };
    Failure::NotATrace(cause)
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
        _ if start.starts_with(BASE64_HEADER) => Some("base64"),
        _ if super::decompress::Compression::of(start).is_some() => Some("compressed twice"),
        _ if start.get(257..262) == Some(b"ustar") => Some("a tar archive"),
        _ => None,
    }
}

/// Whether a byte can be in UTF-8 text, with the escapes that colour a log.
pub fn is_text_byte(byte: u8) -> bool {
    matches!(byte, b'\t' | b'\n' | b'\r' | 0x1b | b' '..=b'~' | 0x80..=0xf4)
}

fn is_text(start: &[u8]) -> bool {
    start.iter().all(|&byte| is_text_byte(byte))
}

fn answer(start: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(&start[..start.len().min(ANSWER_BYTES)]);
    // A body often has the words of a status without its number.
    let bare =
        ANSWERS.into_iter().map(|words| words.trim_start_matches(|c: char| !c.is_alphabetic()));
    ANSWERS.into_iter().chain(bare).find(|words| text.contains(words))
}
