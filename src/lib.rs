//! Turns Go execution traces into contention profiles and diagnoses, in parallel and in flat memory.
//!
//! From a file, to a profile of every wait on a channel or a lock:
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let output = folder.path().join("block.pb.gz");
//! let profile = trace2pprof::convert_path("corpora/go1.26/mixed.trace")?;
//! profile.save(&output)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! From a pipe, with [`Options`] for what Go's tool cannot tell:
//!
//! ```
//! use trace2pprof::{Input, Options};
//!
//! # let pipe = std::fs::File::open("corpora/planted/convoy.trace")?;
//! let profile = Options::new().blame(true).convert(Input::reader(pipe))?;
//! let worst = &profile.records()[0];
//! println!("{:?} in {} waits", worst.time(), worst.count());
//! assert!(worst.stack().iter().any(|frame| frame.function() == "main.refreshCache"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Options::diagnose`] names the cause of a stall, a hang or a leak.
//! [`Comparison`] tells whether a change helped.
//! [`Options::for_each_record`] streams single waits, requests, goroutines, logs and more.
//! [`Batch`] works on many files, and [`Output`] writes every format.
//!
//! The library prints nothing, and does its work in the caller's rayon pool. A damaged trace
//! gives all that is whole: look at [`Profile::warnings`], or set [`Options::strict`].
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | The command, with the four below |
//! | `html` | [`Format::Html`], with `json` |
//! | `json` | [`Format::Json`] |
//! | `parquet` | [`Format::Parquet`] |
//! | `svg` | [`Format::Svg`], by way of inferno, which is under the CDDL |

// The pipeline, in order. Each module uses only those before it and the small ones below.
mod wire;

mod source;

mod generation;

mod replay;

mod waits;

mod scope;

mod requests;

mod blame;

mod stats;

mod collector;

mod aggregate;

mod measure;

mod chart;

mod profile;

mod diagnosis;

mod records;

mod format;

mod pipeline;

mod convert;

mod batch;

mod damage;
mod error;
mod go_names;
mod libraries;
mod limits;
mod memory;
mod options;
mod symbols;
mod text;

pub use batch::{Batch, Exported, FileState, Written};
pub use convert::{Excerpt, convert_bytes, convert_path};
pub use damage::{Damage, DamageKind};
pub use diagnosis::{
    CauseChange, Comparison, Diagnosis, Fault, Finding, FindingKind, Gain, LatencyCause, Party,
    RequestChange, RequestSummary, Runtime, Severity, SlowLeaks, Unjudged, Verdict, WorkChange,
    WorkKind, WorkSummary,
};
pub use error::{Error, Result};
pub use format::{Format, Output, Sort, hold_saves, save_file, save_trace};
pub use options::{Filter, Label, Options, ProfileType};
pub use profile::{Amount, Frame, Profile, ProfileRecord, StackChange, TraceInfo};
pub use records::{
    Cut, GcCycle, Goroutine, Heap, Log, Pause, PauseKind, Reason, Record, RecordKind, Region,
    Request, Segment, State, Task, Unit, Wait,
};
pub use source::{Input, mask_credentials, shell_word};
pub use waits::Unmatched;

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
