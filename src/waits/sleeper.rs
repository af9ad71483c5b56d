//! The short record of a goroutine that is blocked at both ends of a slice, though it may run between.
//!
//! Of a million, nearly all are such. Where waits are summed on the spot, one record stands for a
//! life, an edge and two intervals, in a quarter of their room.

use super::kind::{Kind, Span};
use super::timeline::{Edge, Interval, Life, Link, Origin, Timeline};
use crate::go_names::Role;
use crate::symbols::{NameId, ReasonId, StackId};
use crate::wire::event::State;

/// A goroutine that was blocked before the timeline.
#[derive(Clone, Copy, Default)]
pub struct Sleeper {
    pub(super) id: u64,
    pub(super) status_stack: StackId,
    pub(super) entry: NameId,
    pub(super) role: Role,
    pub(super) stage: Stage,
    /// When it was woken and from where, and when it then ran.
    pub(super) woken: u64,
    pub(super) waker_stack: StackId,
    pub(super) ran: u64,
    /// The block that it is left in, if it ran.
    pub(super) since: u64,
    pub(super) kind: Kind,
    pub(super) reason: ReasonId,
    pub(super) stack: StackId,
}

/// How far a sleeper has come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Asleep,
    Woken,
    Ran,
    /// It did something else, and has its life and edge instead.
    Void,
}

/// An interval of a goroutine that has yet to run in its timeline, before the join completes it.
fn early(life: u32, previous: Link, end: u64, (kind, reason): (Kind, ReasonId)) -> Interval {
    let (span, waker, (stack, waker_stack)) =
        (Span::BeforeFirstRun, Link::NOBODY, Default::default());
    Interval { end, life, previous, kind, span, reason, stack, waker, waker_stack }
}

const BLOCKED: (Kind, ReasonId) = (Kind::Parked, ReasonId::of(State::Blocked));
const RUNNABLE: (Kind, ReasonId) = (Kind::Sched, ReasonId::of(State::Runnable));

impl Timeline {
    /// Adds the life, edge and early intervals that a sleeper stands for. The edge has no tail.
    pub(super) fn unfold(&mut self, sleeper: &Sleeper) -> u32 {
        let Sleeper { id, entry, role, stage, woken, ran, waker_stack, .. } = *sleeper;
        let life = self.add_life(Life { entry, role, ..Life::new(id, 0) });
        let (mut last, mut last_early) = (Link::start(life), Link::NOBODY);
        for (due, end, class) in [(Stage::Woken, woken, BLOCKED), (Stage::Ran, ran, RUNNABLE)] {
            if stage >= due {
                last = self.push(Interval { waker_stack, ..early(life, last, end, class) });
                last_early = last;
            }
        }
        self.lives[life as usize].last = last;
        let origin = Origin::Found { state: State::Blocked, stack: sleeper.status_stack, time: 0 };
        self.edges.push(Edge { life, origin, last_early, ran: stage == Stage::Ran, tail: None });
        life
    }

    /// Adds all that a sleeper stands for once its slice has ended.
    pub fn expand(&mut self, sleeper: &Sleeper) {
        let Sleeper { since, kind, reason, stack, .. } = *sleeper;
        let life = self.unfold(sleeper);
        let tail = early(life, self.lives[life as usize].last, since, BLOCKED);
        let tail = match sleeper.stage {
            Stage::Ran => Interval { kind, reason, stack, span: Span::Inside, ..tail },
            _ => tail,
        };
        self.edges.last_mut().into_iter().for_each(|edge| edge.tail = Some(tail));
    }
}
