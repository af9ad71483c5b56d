//! Turns a replay's steps into waits, and says whose each is.
//!
//! A [`Follower`] reads one slice with no knowledge of any other, and leaves a [`Timeline`]. The
//! [`Join`] takes the timelines in order, and completes the intervals that cross their edges.
//!
//! A wait takes one of three routes, the cheapest that the [`Needs`] allow:
//! 1. It is summed on the spot by its stack, and leaves no trace in the timeline.
//! 2. Its goroutine is [`BlockedAtEdges`], and the join counts it from that short record.
//! 3. It is an [`Interval`] of the timeline, which a collector reads after the join.

mod blocked_at_edges;
mod correction;
mod filter;
mod follow;
mod freezes;
mod infer;
mod join;
mod journal;
mod kind;
mod launched;
mod needs;
mod samples;
mod site;
mod spacing;
mod timeline;
mod track;

pub use blocked_at_edges::BlockedAtEdges;
pub use correction::{Correction, Owner};
pub use filter::{Filters, Unmatched};
pub use follow::Follower;
pub use join::Join;
pub use journal::{PauseEdge, Told, Topics};
pub use kind::{Kind, Kinds, Span};
pub use launched::is_launcher;
pub use needs::{Needs, Route};
pub use site::{Context, Site};
pub use spacing::{Spacing, USUAL_PERIOD};
pub use timeline::{Interval, Life, Link, Mark, Marked, Target, Timeline};
pub use track::{Runner, Shortcut, Tag, Track};
