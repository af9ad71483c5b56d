//! One frame of a stack.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::symbols::{FrameId, Symbols};

/// A function, with the line and the PC in it. Clones are cheap.
///
/// Frames are equal only if all four parts are, so those of different programs stay apart.
///
/// ```
/// let frame = trace2pprof::Frame::new("main.lookup", "shop/cache.go", 22, 0x4a_1b00);
/// assert_eq!((frame.function(), frame.line()), ("main.lookup", 22));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Frame(Arc<Parts>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    pc: u64,
    line: u64,
    function: Arc<str>,
    file: Arc<str>,
    /// Stacks are hashed far more often than frames are made.
    hash: u64,
}

impl Frame {
    /// A frame from its parts.
    pub fn new(
        function: impl Into<Arc<str>>,
        file: impl Into<Arc<str>>,
        line: u64,
        pc: u64,
    ) -> Self {
        let function = function.into();
        let file = file.into();
        let hash = foldhash::fast::FixedState::default().hash_one((pc, line, &function, &file));
        Self(Arc::new(Parts { pc, line, function, file, hash }))
    }

    pub(crate) fn of(symbols: &Symbols, id: FrameId) -> Self {
        let key = symbols.frame(id);
        Self::new(symbols.name(key.function), symbols.name(key.file), key.line, key.pc)
    }

    /// The frame of a wait for which the trace has no stack.
    pub(crate) fn no_stack() -> Self {
        Self::new("[no stack]", "", 0, 0)
    }

    /// The function's name, with its package. Bytes that are not UTF-8 become U+FFFD.
    /// A name in square brackets stands for no code.
    pub fn function(&self) -> &str {
        &self.0.function
    }

    /// The source file's path, as the compiler recorded it.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line in that file, or zero.
    pub fn line(&self) -> u64 {
        self.0.line
    }

    /// The program counter, or zero.
    pub fn pc(&self) -> u64 {
        self.0.pc
    }
}

impl Ord for Frame {
    fn cmp(&self, other: &Self) -> Ordering {
        // Stacks that are sorted share most of their frames.
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Frame {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Frame {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:?}:{} ({:#x})", self.function(), self.file(), self.line(), self.pc())
    }
}
