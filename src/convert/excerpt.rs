//! Takes a trace apart into generations that are traces in themselves.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use crate::error::{Failure, Result};
use crate::generation::{Framed, Skip};
use crate::options::Options;
use crate::pipeline::Prepared;
use crate::profile::TraceInfo;
use crate::source::Input;
use crate::waits::Needs;
use crate::wire::header::HEADER_BYTES;

/// A generation whose last batch begins this long before the window is passed over unread.
const NEAR: u64 = 2_000_000_000;

/// One generation of a trace, which is about a second, as it was written.
///
/// Its header, and the bytes of a run of excerpts that each [follow](Self::follows) the last,
/// are a trace that `go tool trace` opens.
#[derive(Clone)]
pub struct Excerpt {
    header: [u8; HEADER_BYTES],
    bytes: Vec<u8>,
    span: Range<u64>,
    follows: bool,
}

impl Excerpt {
    /// The bytes that open its trace.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// Its batches.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// From its first event to its last, in the time of its trace.
    pub fn span(&self) -> Range<Duration> {
        Duration::from_nanos(self.span.start)..Duration::from_nanos(self.span.end)
    }

    /// Whether it comes next after the excerpt before, with no damage between and in one trace.
    pub fn follows(&self) -> bool {
        self.follows
    }
}

impl std::fmt::Debug for Excerpt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Excerpt").field("span", &self.span()).finish_non_exhaustive()
    }
}

impl Options {
    /// Calls `each` with every whole generation that the [window](Self::from) touches, until that
    /// breaks off. It checks only the generations near the window. A pipe or a reader is read no
    /// further than that, and so gives nothing of any trace that is joined behind.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    /// use trace2pprof::{Input, Options};
    ///
    /// let (input, mut cut) = (Input::path("corpora/planted/leak.trace"), Vec::new());
    /// let _ = Options::new().from(Duration::from_millis(1500)).for_each_excerpt(input, |excerpt| {
    ///     if !excerpt.follows() {
    ///         cut = excerpt.header().to_vec();
    ///     }
    ///     cut.extend(excerpt.bytes());
    ///     ControlFlow::<()>::Continue(())
    /// })?;
    /// assert_eq!(trace2pprof::convert_bytes(&cut)?.traces()[0].generations(), 2);
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OldFormat`](crate::Error::OldFormat), or as for [`convert`](Self::convert). Lesser
    /// damage is in the facts returned.
    pub fn for_each_excerpt<B>(
        &self,
        input: Input<'_>,
        mut each: impl FnMut(Excerpt) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        let options = Self {
            strict: self.strict,
            trace: self.trace,
            progress: self.progress.clone(),
            ..Self::new()
        };
        let window = self.clip;
        let is_stored = input.is_stored();
        let mut past = None;
        let flow = options.each_stream(
            input,
            Needs::default(),
            Err,
            |reader, setup, coverage, flow| {
                let version = coverage.so_far().version;
                if version.is_legacy() {
                    return Err(Failure::OldFormat);
                }
                let mut follows = false;
                while flow.goes_on() {
                    let generation = match reader.next()? {
                        Some(Framed::Generation(generation)) => generation,
                        Some(Framed::Skip(skip)) => {
                            follows &= !skip.breaks_off();
                            coverage.skip(skip)?;
                            continue;
                        }
                        None => break,
                    };
                    let start = generation.clock.start();
                    if start >= window.to && is_stored {
                        coverage.keep(&generation, generation.last_batch, true)?;
                        reader.pass_over_trace()?;
                        break;
                    } else if start >= window.to {
                        past = Some(coverage.so_far().clone());
                        flow.offer(setup, || ControlFlow::Break(None));
                        break;
                    }
                    // Only a replay finds the last event, which is not long after the last batch begins.
                    let end = match generation.last_batch.saturating_add(NEAR) < window.from {
                        true => Ok(generation.last_batch),
                        false => Prepared::last_event(&generation, setup),
                    };
                    let mut excerpt = None;
                    match end {
                        Ok(end) => {
                            coverage.keep(&generation, end, true)?;
                            excerpt = (end >= window.from).then(|| Excerpt {
                                header: version.header(),
                                bytes: generation.to_bytes(),
                                span: start..end,
                                follows,
                            });
                            follows = end >= window.from;
                        }
                        Err(flaw) => {
                            follows = false;
                            coverage.skip(Skip::Damage(generation.lost_to(flaw)))?;
                        }
                    }
                    // The caller may work for long, and should have the only copy meanwhile.
                    generation.chunk.release();
                    drop(generation);
                    if let Some(excerpt) = excerpt {
                        flow.offer(setup, || each(excerpt).map_break(Some));
                    }
                }
                reader.check()
            },
        )?;
        Ok(match flow {
            ControlFlow::Continue(traces) => ControlFlow::Continue(traces),
            ControlFlow::Break(Some(value)) => ControlFlow::Break(value),
            ControlFlow::Break(None) => ControlFlow::Continue(past.into_iter().collect()),
        })
    }
}
