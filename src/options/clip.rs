//! What a window and a shortest length leave of a wait.

/// The window and the shortest wait to keep, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clip {
    pub from: u64,
    pub to: u64,
    pub shortest: u64,
}

impl Clip {
    pub const NONE: Self = Self { from: 0, to: u64::MAX, shortest: 0 };

    /// `None` if it would leave every wait as it is.
    pub fn active(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }

    /// What is left of a wait. One of no length stays if it lies in the window.
    #[inline(always)]
    pub fn apply(clip: &Option<Self>, start: u64, end: u64) -> Option<(u64, u64)> {
        let Some(clip) = clip else { return Some((start, end)) };
        let (from, to) = (start.max(clip.from), end.min(clip.to));
        let inside = (from < clip.to) & ((start >= clip.from) | (end > clip.from));
        (inside & (end - start >= clip.shortest)).then_some((from, to))
    }
}
