//! The goroutines that a trace leaves blocked, by stack, and which of them have waited too long.

use foldhash::HashMap;
use rayon::prelude::*;

use super::measured::Measured;
use super::stack::Stack;
use super::tests_run::is_allowed;
use super::thresholds::{FEW, OVERDUE, TENFOLD};
use super::work::{Sites, WorkKind};
use crate::go_names::Role;
use crate::libraries::{BlockedOn, Is, Serving};
use crate::measure::{EndedWaits, GoroutineAtEnd, Named};
use crate::symbols::{ReasonId, StackId};
use crate::waits::Kind;

/// The goroutines at one stack.
pub struct BlockedGroup<'c> {
    pub stack: &'c Stack,
    pub kind: Kind,
    pub reason: ReasonId,
    /// The longest blocked first. The first `overdue` have waited far longer than is usual here.
    pub members: Vec<&'c GoroutineAtEnd>,
    pub overdue: usize,
    /// The waits that ended at this place, from any stack.
    pub ended: EndedWaits,
    /// No wait has ended there for a long while.
    pub none_ends: bool,
    /// It is where such goroutines wait for work.
    pub is_idle: bool,
    /// What they do, unless they serve requests.
    pub work: WorkKind,
    /// The name of a request or stream that one of them has not finished.
    pub request: Option<Named>,
}

/// The earliest first.
pub fn of<'c>(measured: &'c Measured<'c>, sites: &Sites) -> Vec<BlockedGroup<'c>> {
    // Waits for one lock can be at many places. If any has just ended, a shorter one may yet.
    let is_recent = |(stack, waits): &(&StackId, &EndedWaits)| {
        measured.symbols.facts(**stack).blocked_on == BlockedOn::Lock
            && waits.last_end + OVERDUE > measured.end
    };
    let longest_for_a_lock =
        measured.all.ended.each().filter(is_recent).map(|(_, waits)| waits.longest).max();
    // Nor is anything overdue while its holder may only be starved.
    let starved = measured.all.spent.each().filter(|((_, key), _)| {
        key.end.kind == Kind::Sched
            || matches!(key.end.reason, ReasonId::GC | ReasonId::PAUSE | ReasonId::FROZEN)
    });
    let least =
        OVERDUE.max(starved.map(|(_, spent)| spent.longest.0).max().unwrap_or(0).saturating_mul(2));

    let mut by_stack = HashMap::<_, Vec<&GoroutineAtEnd>>::default();
    let is_in_window = |goroutine: &&GoroutineAtEnd| {
        goroutine.since < measured.window.to && measured.window.from < measured.end
    };
    for goroutine in measured.live.at_end.iter().filter(is_in_window) {
        let facts = measured.symbols.facts(goroutine.stack);
        if (goroutine.kind.is_block() || goroutine.kind == Kind::Syscall)
            && goroutine.stack != StackId::NONE
            && facts.role_on(goroutine.role) != Role::System
            && !(facts.is_tracing || facts.is_gc || is_allowed(measured, goroutine))
        {
            by_stack
                .entry((goroutine.stack, goroutine.reason == ReasonId::FOREVER))
                .or_default()
                .push(goroutine);
        }
    }
    let nameless = nameless_waits(measured);
    let group = |((stack, _), mut members): ((StackId, bool), Vec<&'c GoroutineAtEnd>)| {
        members.sort_unstable_by_key(|goroutine| (goroutine.since, goroutine.id));
        let GoroutineAtEnd { kind, reason, entry, .. } = *members[0];
        let stack = measured.stack(stack);
        let ended = ended_there(measured, stack, &nameless);
        let none_ends = ended.count == 0
            || measured.end.saturating_sub(ended.last_end)
                >= OVERDUE.max(ended.longest.saturating_mul(2));
        let shortest = match stack.facts.blocked_on {
            _ if !none_ends => ended.longest.saturating_mul(TENFOLD),
            BlockedOn::Lock => longest_for_a_lock.unwrap_or(0).saturating_mul(2),
            _ => 0,
        };
        let overdue = members.partition_point(|goroutine| {
            measured.end.saturating_sub(goroutine.since) >= shortest.max(least)
        });
        let request = members
            .iter()
            .find_map(|goroutine| measured.live.unfinished.get(&goroutine.id).copied());
        let is_idle = sites.is_idle(stack);
        BlockedGroup {
            stack,
            kind,
            reason,
            members,
            overdue,
            ended,
            none_ends,
            is_idle,
            work: sites.kind(entry),
            request,
        }
    };
    let mut groups: Vec<_> = by_stack.into_iter().map(group).collect();
    groups.sort_unstable_by_key(|group| (group.since(), group.members[0].id));
    groups
}

/// A wait that ends in a trace's first generation has no stack, but its waker tells what it was for.
fn ended_there(
    measured: &Measured<'_>,
    stack: &Stack,
    nameless: &HashMap<BlockedOn, EndedWaits>,
) -> EndedWaits {
    let ended = measured.ended_at_site(stack);
    let nameless = nameless
        .get(&stack.facts.blocked_on)
        .filter(|waits| ended.count == 0 && waits.last_end + OVERDUE > measured.end);
    nameless.copied().unwrap_or(ended)
}

/// Those waits, by what they were for. Only their walks tell.
fn nameless_waits(measured: &Measured<'_>) -> HashMap<BlockedOn, EndedWaits> {
    let mut waits = HashMap::<_, EndedWaits>::default();
    let spent = measured.all.spent.each();
    let nameless =
        spent.filter(|((_, key), _)| key.wait == StackId::NONE && key.blocked_on.is_contention());
    for ((_, key), spent) in nameless.collect::<Vec<_>>() {
        let (start, last_end) = spent.span;
        let longest = last_end.saturating_sub(start);
        waits.entry(key.blocked_on).or_default().merge(&EndedWaits {
            count: spent.units,
            longest,
            last_end,
            ..EndedWaits::default()
        });
    }
    waits
}

impl BlockedGroup<'_> {
    pub fn blocked_on(&self) -> BlockedOn {
        self.stack.facts.blocked_on
    }

    pub fn since(&self) -> u64 {
        self.members[0].since
    }

    /// The first of them has been blocked since before the trace.
    pub fn is_old(&self) -> bool {
        self.members[0].is_old
    }

    pub fn is_main(&self) -> bool {
        self.members[0].id == 1
    }

    pub fn on_nil_channel(&self) -> bool {
        self.reason == ReasonId::FOREVER && self.kind == Kind::Sync
    }

    pub fn is_in_request(&self) -> bool {
        self.request.is_some() || matches!(self.stack.facts.serving, Serving::Busy | Serving::Whole)
    }

    pub fn is_in_test(&self) -> bool {
        self.stack.facts.is_test && self.stack.facts.has_program && !self.is_idle
    }

    /// Whether a client or `go test` waits for them.
    pub fn is_awaited(&self) -> bool {
        !self.is_idle
            && (self.is_in_request() || self.is_in_test() || self.work == WorkKind::Exchange)
    }

    /// Whether they wait for something outside the program.
    pub fn calls_out(&self) -> bool {
        matches!(self.kind, Kind::Net | Kind::Syscall)
            || matches!(
                self.stack.facts.is(),
                Some(
                    Is::Call | Is::FlowControl | Is::RoundTrip | Is::Dial | Is::Lookup | Is::Child
                )
            )
    }

    pub fn used_to_end(&self) -> bool {
        self.ended.count >= FEW
    }

    /// Whether one of them has been let through here before, as in a loop.
    pub fn loops(&self) -> bool {
        self.members.iter().any(|goroutine| goroutine.history.last_block == self.stack.id)
    }

    /// Those that count: all where nothing moves, and otherwise those that were left behind.
    pub fn held(&self) -> &[&GoroutineAtEnd] {
        if self.none_ends || self.overdue == 0 {
            &self.members
        } else {
            &self.members[..self.overdue]
        }
    }

    /// The time of those in the window.
    pub fn nanos(&self, measured: &Measured<'_>) -> u64 {
        let since = self.held().iter().map(|goroutine| goroutine.since.max(measured.window.from));
        since.map(|since| measured.until().saturating_sub(since)).fold(0, u64::saturating_add)
    }

    /// Whether they came one after another, over three tenths or more of the time up to the window's end.
    pub fn grows(
        &self,
        measured: &Measured<'_>,
        time: impl Fn(&GoroutineAtEnd) -> Option<u64>,
    ) -> bool {
        let width = measured.until().saturating_sub(measured.start) / 10 + 1;
        let tenth = |time: u64| (time.saturating_sub(measured.start) / width).min(9);
        let times = self.members.iter().filter_map(|goroutine| time(goroutine));
        let tenths = times.fold(0u16, |all, time| all | 1 << tenth(time));
        tenths.count_ones() >= 3 && tenths >> 6 != 0
    }
}
