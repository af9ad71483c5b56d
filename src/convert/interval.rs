//! Makes profiles for each interval of time, as soon as it is complete.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use crate::aggregate::{ByInterval, Intervals, Totals};
use crate::collector::Collector;
use crate::error::Result;
use crate::options::{Options, nanos};
use crate::pipeline::{self, Delivery};
use crate::profile::{self, Profile, TraceInfo};
use crate::source::Input;
use crate::waits::Needs;

impl Options {
    /// Calls `each` with the index of each interval of length `every`, and its profile of each of
    /// the [types](Self::types), until that breaks off. Indexes begin anew in each joined trace, and
    /// skip any interval that is lost whole.
    ///
    /// Waits are clipped to it, open ones included, so the delays add up to the whole trace's.
    /// [`go_compatible`](Self::go_compatible) therefore counts as [`all_waits`](Self::all_waits). A request counts whole, in the interval in which it ends.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    /// use trace2pprof::{Input, Options};
    ///
    /// let (input, mut count) = (Input::path("corpora/planted/leak.trace"), 0);
    /// let _ = Options::new().for_each_interval(input, Duration::from_secs(1), |index, profiles| {
    ///     count += 1;
    ///     println!("{index}: {}", profiles[0].summary());
    ///     ControlFlow::<()>::Continue(())
    /// })?;
    /// assert_eq!(count, 3);
    /// # Ok::<(), trace2pprof::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`convert`](Self::convert). Lesser damage is in the facts returned.
    pub fn for_each_interval<B>(
        &self,
        input: Input<'_>,
        every: Duration,
        mut each: impl FnMut(u64, Vec<Profile>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B, Vec<TraceInfo>>> {
        let intervals = Intervals { window: self.clip, nanos: nanos(every).max(1) };
        let needs = Needs { every: Some(intervals.nanos), ..ByInterval::needs(self) };
        self.each_stream(input, needs, Err, |reader, setup, coverage, flow| {
            let collector = ByInterval::new(setup, intervals);
            let (mut open, mut next) = (BTreeMap::<u64, Totals>::new(), 0);
            let mut deliver = |delivery: Delivery<BTreeMap<_, _>>| match delivery {
                Delivery::Summary(sums) => {
                    for (index, sums) in sums {
                        open.entry(index).or_default().add(&collector.by_stack, sums);
                    }
                }
                Delivery::Closed(end, info) => {
                    for index in std::mem::replace(&mut next, end)..end {
                        let mut totals = open.remove(&index).unwrap_or_default();
                        let clip = intervals.clip(index);
                        totals.release(&collector.by_stack);
                        if info.covered(clip) > 0 {
                            flow.offer(setup, || {
                                each(
                                    index,
                                    profile::build(totals.finish(), setup, (*info).clone(), clip),
                                )
                            });
                        }
                    }
                }
            };
            pipeline::run(reader, setup, &collector, pipeline::budget(), coverage, &mut deliver)?;
            let info = coverage.so_far();
            let end = intervals.index(info.end()) + 1;
            deliver(Delivery::Closed(end, Box::new(info.clone())));
            Ok(())
        })
    }
}
