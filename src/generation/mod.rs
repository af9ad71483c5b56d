//! Cuts a trace into generations, the unit of parallel work and of damage.
//!
//! From Go 1.22 a generation is about a second of trace, with its own tables and a status for
//! every goroutine. An older trace is one generation from end to end.

mod clock;
mod dense_ids;
mod legacy;
mod legacy_index;
mod linker;
mod repeats;
mod resync;
mod samples;
mod scouts;
mod splitter;
mod stack_frames;
mod stray_text;
mod tables;

use std::ops::Range;
use std::time::SystemTime;

pub use clock::Clock;
pub use linker::Linker;
pub use repeats::Fingerprint;
pub use samples::{Sample, read_samples};
pub use splitter::{Joined, Splitter};
pub use tables::{COROUTINE_REASON, Tables};

use crate::damage::{Cause, Damage};
use crate::source::Chunk;
use crate::wire::Version;
use crate::wire::batch::END_OF_GENERATION;

/// What comes next in a trace.
pub enum Framed<'a> {
    Generation(Generation<'a>),
    Skip(Skip),
}

/// What stands in a trace in place of a generation to read.
pub enum Skip {
    Damage(Damage),
    /// Time that is not in the trace, though nothing is damaged.
    Gap,
    /// A generation that the input has had before.
    Repeat,
}

impl Skip {
    /// Whether what follows has to be read as if a trace began there.
    pub fn breaks_off(&self) -> bool {
        match self {
            Self::Damage(damage) => damage.loses_events(),
            Self::Gap => true,
            Self::Repeat => false,
        }
    }
}

impl From<Damage> for Framed<'_> {
    fn from(damage: Damage) -> Self {
        Self::Skip(Skip::Damage(damage))
    }
}

pub struct Generation<'a> {
    pub version: Version,
    pub chunk: Chunk<'a>,
    /// Batches of events, by thread and then in the order written.
    pub batches: Vec<EventBatch>,
    /// Runs of string and stack entries.
    pub tables: Vec<Range<u64>>,
    /// Runs of CPU samples.
    pub samples: Vec<Range<u64>>,
    pub clock: Clock,
    /// When its last batch of events begins.
    pub last_batch: u64,
    /// The wall clock at the generation's start.
    pub wall_clock: Option<SystemTime>,
    /// The input ends here with no sign that the generation does.
    pub maybe_cut: bool,
    /// Text between its batches, and then whatever follows the last of them. Mostly there is none.
    pub strays: Vec<Range<u64>>,
    /// Set where traces are to be added up.
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Clone)]
pub struct EventBatch {
    /// A thread's ID or, in the old format, a processor's.
    pub thread: u64,
    pub ticks: u64,
    pub body: Range<u64>,
}

/// Why a generation cannot be used.
#[derive(Debug)]
pub struct Flaw {
    pub offset: u64,
    pub cause: Cause,
    /// A table lacks an entry. Tables come last, so that is how a cut shows.
    pub missing_entry: bool,
}

impl Flaw {
    pub fn new(offset: u64, cause: impl Into<Cause>) -> Self {
        Self { offset, cause: cause.into(), missing_entry: false }
    }

    pub fn missing_entry(offset: u64, table: &str) -> Self {
        let cause = format!("a {table} that is not in the {table} table");
        Self { missing_entry: true, ..Self::new(offset, &*cause) }
    }
}

impl Generation<'_> {
    fn table_bytes(&self) -> u64 {
        self.tables.iter().map(|run| run.end - run.start).sum()
    }

    /// Its bytes as Go wrote them.
    pub fn to_bytes(&self) -> Vec<u8> {
        if self.strays.is_empty() {
            return self.chunk.bytes().to_vec();
        }
        let mut bytes = Vec::new();
        let mut from = self.chunk.extent().start;
        for stray in &self.strays {
            bytes.extend_from_slice(self.chunk.at(&(from..stray.start)));
            from = stray.end;
        }
        bytes.extend((self.version >= Version::Go126).then_some(END_OF_GENERATION));
        bytes
    }

    /// The loss of this generation to `flaw`.
    pub fn lost_to(&self, flaw: Flaw) -> Damage {
        let extent = self.chunk.extent();
        let damage = if flaw.missing_entry && self.maybe_cut {
            Damage::truncated(CUT_BEFORE_TABLES, extent.end)
        } else {
            // A fault in the old format's tables hides the entries after it.
            Damage::corrupt(flaw.cause, flaw.offset)
                .symptom(flaw.missing_entry && self.version.is_legacy())
        };
        damage.losing(extent)
    }
}

impl Framed<'_> {
    /// About how much memory it takes while in flight.
    pub fn weight(&self) -> u64 {
        let Self::Generation(generation @ Generation { chunk, .. }) = self else { return 0 };
        let resident = if chunk.is_owned() { u64::MAX } else { RESIDENT_BYTES };
        (chunk.bytes().len() as u64).min(resident) + 2 * generation.table_bytes()
    }
}

/// A replay releases its generation's mapped pages each time it has read this much.
pub const RESIDENT_BYTES: u64 = 8 << 20;

const CUT_BEFORE_TABLES: &str = "it ends before the tables of its last events are whole";
