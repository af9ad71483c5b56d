//! A stretch of the input that a worker can hold: borrowed, mapped, or read from a stream.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, MmapMut};

const WORKING_BYTES: usize = 768 << 20;
/// One fault can map this much, which may lie before the chunk, where nobody would release it again.
#[cfg(unix)]
const FAULTED_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Chunk<'a> {
    store: Store<'a>,
    range: Range<usize>,
    /// Where in the input the first byte is.
    offset: u64,
}

#[derive(Clone)]
enum Store<'a> {
    Borrowed(&'a [u8]),
    Mapped(Arc<Mapped>),
    Owned(Arc<Vec<u8>>),
}

/// Fields are dropped in order, so the guard goes first. Windows lets no mapped file shrink.
struct Mapped {
    #[cfg(unix)]
    guard: super::shrink_guard::Guard,
    map: Mmap,
}

impl<'a> Chunk<'a> {
    pub fn borrowed(bytes: &'a [u8]) -> Self {
        Self { range: 0..bytes.len(), store: Store::Borrowed(bytes), offset: 0 }
    }

    pub fn owned(bytes: Vec<u8>, offset: u64) -> Self {
        Self { range: 0..bytes.len(), store: Store::Owned(Arc::new(bytes)), offset }
    }

    #[allow(unsafe_code)]
    pub fn map(file: &File, offset: u64) -> io::Result<Self> {
        // SAFETY: the file should not change while it is mapped, and no program can rule that out
        // for a file that it shares. Only safe code reads these bytes, as input that it does not
        // trust, and the guard keeps them readable if the file shrinks.
        let map = unsafe { Mmap::map(file)? };
        let range = 0..map.len();
        let mapped = Mapped {
            #[cfg(unix)]
            guard: super::shrink_guard::Guard::new(&map),
            map,
        };
        Ok(Self { range, store: Store::Mapped(Arc::new(mapped)), offset })
    }

    /// Whether a read has found its file to be shorter than when it was mapped.
    pub fn has_shrunk(&self) -> bool {
        match &self.store {
            #[cfg(unix)]
            Store::Mapped(mapped) => mapped.guard.has_shrunk(),
            _ => false,
        }
    }

    /// Whether a limit on address space, if there is one, leaves room to work beside a large map.
    pub fn leaves_room(&self) -> bool {
        self.range.len() < WORKING_BYTES / 8 || MmapMut::map_anon(WORKING_BYTES).is_ok()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.all()[self.range.clone()]
    }

    /// How much is known of the input: all of a file, and of a stream about as much as this chunk.
    pub fn input_bytes(&self) -> u64 {
        self.all().len() as u64
    }

    fn all(&self) -> &[u8] {
        match &self.store {
            Store::Borrowed(bytes) => bytes,
            Store::Mapped(mapped) => &mapped.map[..],
            Store::Owned(bytes) => &bytes[..],
        }
    }

    /// The input's offsets that this chunk holds.
    pub fn extent(&self) -> Range<u64> {
        self.offset..self.offset + self.range.len() as u64
    }

    /// The bytes at these offsets of the input.
    pub fn at(&self, offsets: &Range<u64>) -> &[u8] {
        &self.bytes()[(offsets.start - self.offset) as usize..(offsets.end - self.offset) as usize]
    }

    /// Where in the input `part`, a slice of this chunk, begins.
    pub fn offset_of(&self, part: &[u8]) -> u64 {
        self.offset + (part.as_ptr().addr() - self.bytes().as_ptr().addr()) as u64
    }

    pub fn slice(&self, offsets: Range<u64>) -> Self {
        let index = |offset| self.range.start + (offset - self.offset) as usize;
        let range = index(offsets.start)..index(offsets.end);
        Self { store: self.store.clone(), range, offset: offsets.start }
    }

    /// Whether the bytes stay in memory for as long as the chunk lives.
    pub fn is_owned(&self) -> bool {
        matches!(self.store, Store::Owned(_))
    }

    /// Stops mapped pages counting against this process. They come back if they are read again.
    #[allow(unsafe_code)]
    pub fn release(&self) {
        #[cfg(unix)]
        if let Store::Mapped(mapped) = &self.store {
            let map = &mapped.map;
            let advice = memmap2::UncheckedAdvice::DontNeed;
            let start = self.range.start - self.range.start % FAULTED_BYTES;
            // SAFETY: the mapping is shared and read-only, so a dropped page is read back from
            // the file as it was, and no borrow sees a change. A refusal only costs memory.
            let _ = unsafe { map.unchecked_advise_range(advice, start, self.range.end - start) };
        }
    }
}
