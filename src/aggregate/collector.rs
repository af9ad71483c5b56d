//! What a kind of result is given, and what it has to do.

use std::sync::Arc;

use super::stat::Stat;
use crate::blame::{Blamer, Past, Share};
use crate::options::{Clip, Options};
use crate::scope::{Annotations, Labeller, Wait};
use crate::symbols::Symbols;
use crate::waits::{Context, Filters, Site, Timeline};

/// What all the work on one trace shares.
pub struct Setup<'a> {
    pub options: &'a Options,
    pub symbols: &'a Symbols,
    pub filters: Filters<'a>,
}

/// One joined timeline, with all that is known of the trace before it.
#[derive(Default)]
pub struct Part {
    pub timeline: Arc<Timeline>,
    pub annotations: Annotations,
    /// Empty unless the options call for blame.
    pub past: Past,
    /// The waits that were summed on the spot, and so are not in the timeline.
    pub sums: Vec<(Site, Stat)>,
}

/// One kind of result. Parts are collected on any thread, and their summaries merged in order.
pub trait Collector: Sync {
    type Summary: Default + Send;

    fn collect(&self, part: Part) -> Self::Summary;

    fn merge(&self, earlier: &mut Self::Summary, later: Self::Summary);
}

impl Part {
    /// Calls `each` with every wait of a wanted kind, and what the window leaves of it: a start,
    /// an end, and under blame the shares. Returns the contexts that the waits refer to.
    #[inline(always)]
    pub fn each_wait<'t>(
        &'t self,
        Setup { options, symbols, .. }: &Setup<'_>,
        mut each: impl FnMut(Wait<'t>, Option<(u64, u64, &[Share])>),
    ) -> Vec<Context> {
        let mut labeller = Labeller::new(&self.timeline, &self.annotations, options);
        let mut blamer = options.blame.then(|| Blamer::new(&self.timeline, &self.past, symbols));
        let clip = options.clip.active();
        for wait in &mut labeller {
            let clipped = Clip::apply(&clip, wait.start, wait.end);
            let shares = match (&mut blamer, clipped) {
                (Some(blamer), Some((start, end))) => blamer.divide(wait.interval, start, end),
                _ => &[],
            };
            each(wait, clipped.map(|(start, end)| (start, end, shares)));
        }
        labeller.contexts
    }
}
