//! gzip and zstd, known by content, with a guard against bombs.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use flate2::bufread::GzDecoder;

use crate::damage::DamageKind;
use crate::error::Failure;
use crate::limits;

const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // A frame, or the skippable one with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// What the reader under the decoder has done.
#[derive(Default)]
struct Meter {
    bytes: Cell<u64>,
    failed: Cell<bool>,
}

struct Metered<R>(R, Rc<Meter>);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.0.read(buffer);
        self.1.failed.set(result.is_err());
        self.1.bytes.update(|bytes| bytes + *result.as_ref().unwrap_or(&0) as u64);
        result
    }
}

/// Compressed streams one after another, with any zeros between or after them, such as tape and
/// block devices add.
struct Members<R: BufRead> {
    compression: Compression,
    member: Option<Member<R>>,
}

enum Member<R: BufRead> {
    Gzip(Box<GzDecoder<R>>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Member<R> {
    fn new(compression: Compression, raw: R) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(Box::new(GzDecoder::new(raw))),
            Compression::Zstd => Self::Zstd(zstd::Decoder::with_buffer(raw)?.single_frame()),
        })
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match &mut self.member {
                Some(Member::Gzip(member)) => member.read(buffer)?,
                Some(Member::Zstd(member)) => member.read(buffer)?,
                None => 0,
            };
            let mut raw = match self.member.take_if(|_| count == 0 && !buffer.is_empty()) {
                Some(Member::Gzip(member)) => member.into_inner(),
                Some(Member::Zstd(member)) => member.finish(),
                None => return Ok(count),
            };
            let mut padding = 0;
            while let zeros @ 1.. = raw.fill_buf()?.iter().take_while(|&&byte| byte == 0).count()
                && padding < limits::RESYNC_BYTES
            {
                raw.consume(zeros);
                padding += zeros as u64;
            }
            if !raw.fill_buf()?.is_empty() {
                self.member = Some(Member::new(self.compression, raw)?);
            }
        }
    }
}

/// A stream's plain bytes. A fault in the compressed data ends it, and is kept to be reported.
pub struct Decoded<'a> {
    reader: Box<dyn Read + 'a>,
    meter: Rc<Meter>,
    produced: u64,
    ended: bool,
    pub fault: Option<(DamageKind, String)>,
}

impl<'a> Decoded<'a> {
    pub fn new(mut reader: Box<dyn Read + 'a>) -> io::Result<Self> {
        let mut magic = Vec::new();
        reader.by_ref().take(4).read_to_end(&mut magic)?;
        let compression = Compression::of(&magic);
        let meter = Rc::new(Meter::default());
        let raw = Metered(io::Cursor::new(magic).chain(reader), Rc::clone(&meter));
        let raw = BufReader::with_capacity(BUFFER_BYTES, raw);
        let reader: Box<dyn Read> = match compression {
            None => Box::new(raw),
            Some(compression) => {
                Box::new(Members { member: Some(Member::new(compression, raw)?), compression })
            }
        };
        Ok(Self { reader, meter, produced: 0, ended: false, fault: None })
    }

    pub fn consumed(&self) -> u64 {
        self.meter.bytes.get()
    }

    /// Appends `count` bytes, or fewer at the end of the stream.
    pub fn append(&mut self, count: usize, buffer: &mut Vec<u8>) -> Result<(), Failure> {
        if self.ended {
            return Ok(());
        }
        let before = buffer.len();
        buffer.try_reserve(count).map_err(io::Error::from)?;
        let result = self.reader.by_ref().take(count as u64).read_to_end(buffer);
        self.produced += (buffer.len() - before) as u64;
        self.ended = buffer.len() - before < count;
        match result {
            Ok(_) => {}
            Err(error) if self.meter.failed.get() => return Err(error.into()),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.fault = Some((DamageKind::Truncated, "the compressed data ends early".into()));
            }
            // zstd gives its errors as text alone.
            Err(error) if error.to_string().contains("too much memory") => {
                let cause = "the zstd window is over the limit of 128 MiB; decompress it first";
                return Err(Failure::Limit(cause.into()));
            }
            Err(error) if error.to_string().contains("Dictionary") => {
                let cause = "this zstd data needs a dictionary; decompress it \
                     first, with `zstd -d -D DICTIONARY`";
                return Err(Failure::NotATrace(cause.into()));
            }
            Err(error) => {
                self.fault = Some((DamageKind::Corrupt, format!("bad compressed data: {error}")));
            }
        }
        let plausible = self.consumed().saturating_mul(limits::COMPRESSION_RATIO);
        if self.produced > plausible.max(limits::COMPRESSION_GRACE_BYTES) {
            return Err(Failure::Limit(format!(
                "the data expands over {} times, which is past the limit and more than any real \
                 trace does; if it is one, decompress it first",
                limits::COMPRESSION_RATIO
            )));
        }
        Ok(())
    }
}
