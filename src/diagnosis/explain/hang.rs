//! Work that cannot finish, whatever it waits for: which goroutines are stuck, and which may be why.

use foldhash::HashSet;

use super::leak::is_asked_for;
use super::stuck::{Scene, Stop, Why};
use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::thresholds::{MANY, OVERDUE, STALL};
use crate::diagnosis::work::WorkKind;
use crate::go_names;
use crate::libraries::{BlockedOn, Is};

use crate::symbols::{NameId, ReasonId};

/// Those that block this long after the first are only its victims.
const LATE: u64 = OVERDUE / 2;
/// So many of the program's innermost frames say whose code a group is in.
const OWNING_FRAMES: usize = 3;

type Group<'g, 'c> = &'g BlockedGroup<'c>;

/// Goroutines that stopped together.
pub struct Hang<'g, 'c> {
    /// The earliest first.
    pub stuck: Vec<Group<'g, 'c>>,
    /// What shows that the first of them is.
    pub why: Why,
    /// Those that may be the cause, the likeliest first. They need not be among the stuck.
    pub suspects: Vec<Group<'g, 'c>>,
    /// The others, the most first.
    pub victims: Vec<Group<'g, 'c>>,
    /// Nothing waits for them.
    pub is_leak: bool,
    /// The goroutine that used to wake the first has ended.
    pub has_lost_its_waker: bool,
    /// The first suspect is not blocked for good, but has not come back to receive what the stuck send.
    pub has_a_busy_receiver: bool,
    /// The main goroutine waits in a shutdown, and this suspect has not ended.
    pub shutdown: Option<(Stop, Group<'g, 'c>)>,
}

/// The hangs, and the groups that are in none.
pub fn find<'g, 'c>(
    measured: &'c Measured<'c>,
    scene: &Scene,
    groups: Vec<Group<'g, 'c>>,
) -> (Vec<Hang<'g, 'c>>, Vec<Group<'g, 'c>>) {
    let mut rest = Vec::new();
    // A trace has no identity for locks, so all are one hang unless a place kept moving after it.
    let mut incidents = Vec::<(Why, u64, Vec<Group<'_, '_>>)>::new();
    for group in groups {
        let Some(why) = scene.why_stuck(measured, group) else {
            rest.push(group);
            continue;
        };
        // A few that each keep a slot stop the others only once the last of them has.
        let held = group.held();
        let complete = held[if held.len() as u64 > 2 * MANY { 0 } else { held.len() - 1 }].since;
        let is_left_over = |group| scene.is_of_an_earlier_test(measured, group);
        let is_its = |(_, start, stuck): &&mut (Why, u64, Vec<_>)| {
            (group.ended.last_end < *start + OVERDUE || !group.none_ends)
                && is_left_over(stuck[0]) == is_left_over(group)
        };
        match incidents.last_mut().filter(is_its) {
            Some((first, _, stuck)) => {
                *first = why.max(*first);
                stuck.push(group);
            }
            None => incidents.push((why, complete, vec![group])),
        }
    }
    let mut hangs = Vec::new();
    for (why, _, mut stuck) in incidents {
        let clues = Clues::of(measured, &stuck, scene);
        let holders: Vec<_> =
            rest.extract_if(.., |group| clues.may_hold(measured, group)).collect();
        let is_behind = |group: &mut Group<'_, '_>| {
            group.overdue > 0
                && group.none_ends
                && group.since() >= stuck[0].since()
                && (group.is_awaited() || group.blocked_on().is_contention())
                && group.used_to_end()
        };
        let behind: Vec<_> = rest.extract_if(.., is_behind).collect();
        let (suspects, mut victims) = clues.sort_out(&stuck, holders);
        victims.extend(&behind);
        victims.sort_by_key(|group| std::cmp::Reverse(group.held().len()));
        stuck.extend(behind);
        let mut all = suspects.iter().chain(&victims);
        if all.any(|group| group.request.is_some() || is_asked_for(measured, &group.members)) {
            let is_leak =
                suspects.iter().chain(&victims).all(|group| scene.is_only_left(measured, group));
            let has_lost_its_waker = scene.has_lost_its_waker(measured, stuck[0]);
            let has_a_busy_receiver =
                suspects.first().is_some_and(|group| group.overdue == 0 && clues.receives(group));
            let serves = suspects.iter().find(|group| clues.still_serves(group));
            let lingers = serves.or(suspects.iter().find(|group| !group.is_main()));
            let shutdown = clues.stop.zip(lingers.copied());
            let is_leak = is_leak && !has_a_busy_receiver;
            hangs.push(Hang {
                stuck,
                why,
                suspects,
                victims,
                is_leak,
                has_lost_its_waker,
                has_a_busy_receiver,
                shutdown,
            });
        }
    }
    (hangs, rest)
}

/// What the stuck goroutines of one hang tell of others.
struct Clues<'g> {
    start: u64,
    /// None of them is overdue: they are left by a test.
    are_recent: bool,
    awaits_requests: bool,
    /// The main goroutine is among them, and waits for others to stop.
    stop: Option<Stop>,
    /// The entry functions of the goroutines that used to receive what they send.
    receivers: HashSet<NameId>,
    /// The goroutines that last woke them, and the low bits of the IDs of those that wait for their children.
    wakers: HashSet<u64>,
    parents: HashSet<u32>,
    /// The functions that those wait in.
    waiters: HashSet<&'g str>,
    owners: HashSet<&'g str>,
}

/// The functions that a group is in, or the types whose methods those are.
fn owners<'g>(group: Group<'g, '_>) -> impl Iterator<Item = &'g str> {
    let functions =
        group.stack.own_depths().take(OWNING_FRAMES).map(|depth| group.stack.function(depth));
    let named =
        functions.filter(|&function| !go_names::is_closure(function) && function != "main.main");
    named.map(|function| go_names::receiver(function).unwrap_or(function))
}

impl<'g> Clues<'g> {
    fn of(measured: &Measured<'_>, stuck: &[Group<'g, '_>], scene: &Scene) -> Self {
        let facts = |stack| measured.symbols.facts(stack);
        let senders = stuck.iter().filter(|group| group.blocked_on() == BlockedOn::Send);
        let sends: HashSet<_> = senders.clone().map(|group| group.stack.facts.site()).collect();
        let fed = measured
            .all
            .ended
            .iter()
            .filter(|(_, waits)| sends.contains(&facts(waits.last_waker.1).site()));
        let receives =
            fed.map(|(&stack, _)| stack).chain(senders.map(|group| group.ended.last_waker.1));
        let waits_for_children = |group: &&Group<'_, '_>| {
            matches!(group.blocked_on(), BlockedOn::Group | BlockedOn::Signal) && !group.calls_out()
        };
        let parents = stuck.iter().filter(waits_for_children);
        Self {
            start: stuck[0].since(),
            are_recent: stuck[0].overdue == 0,
            awaits_requests: stuck.iter().any(|group| group.stack.facts.is() == Some(Is::Shutdown)),
            stop: scene.stop.filter(|_| {
                stuck.iter().any(|group| group.is_main() && waits_for_children(&group))
            }),
            receivers: receives.map(|stack| facts(stack).entry).collect(),
            wakers: stuck.iter().map(|group| group.ended.last_waker.0).collect(),
            parents: parents
                .clone()
                .flat_map(|group| group.held())
                .map(|goroutine| goroutine.id as u32)
                .collect(),
            waiters: parents
                .flat_map(|group| {
                    group.stack.own_depths().take(2).map(|depth| group.stack.function(depth))
                })
                .collect(),
            owners: stuck.iter().flat_map(|group| owners(group)).collect(),
        }
    }

    fn shares_an_owner(&self, group: Group<'_, '_>) -> bool {
        owners(group).any(|owner| self.owners.contains(owner))
    }

    /// Whether a group is in the middle of a job that one of their sends gave it.
    fn receives(&self, group: Group<'_, '_>) -> bool {
        !group.is_idle
            && group.work == WorkKind::Turn
            && self.receivers.contains(&group.members[0].entry)
    }

    /// Whether a group keeps a connection or a listener of the program's own open in a shutdown.
    fn still_serves(&self, group: Group<'_, '_>) -> bool {
        self.stop.is_some() && (group.work == WorkKind::Exchange || group.stack.accepts_itself())
    }

    /// Whether a group that is not surely stuck stopped in a way that would explain these.
    fn may_hold(&self, measured: &Measured<'_>, group: Group<'_, '_>) -> bool {
        if !group.stack.facts.has_program
            || (group.is_main() && !group.blocked_on().is_contention())
        {
            return false;
        }
        if self.awaits_requests {
            return group.is_in_request();
        }
        if self.receives(group) || self.still_serves(group) {
            return true;
        }
        let is_long = group.overdue > 0 || (self.are_recent && group.ended.count == 0);
        let is_waker = group.held().iter().any(|goroutine| self.wakers.contains(&goroutine.id));
        let is_child = group.held().iter().all(|goroutine| {
            let creator = measured.stack(goroutine.history.creator_stack);
            self.parents.contains(&goroutine.creator)
                && creator
                    .own_depths()
                    .take(2)
                    .any(|depth| self.waiters.contains(creator.function(depth)))
        });
        let is_timely = !group.is_old()
            && group.since() + OVERDUE >= self.start
            && group.since() <= self.start + STALL;
        let is_few = (group.held().len() as u64) < MANY;
        let is_in_a_library = group.stack.facts.row.is_some() && group.is_idle;
        let is_plausible = match group.is_idle {
            true => {
                !group.is_in_request()
                    && !is_in_a_library
                    && is_few
                    && (is_waker
                        || self.shares_an_owner(group) && is_timely && !group.loops()
                        || self.stop.is_some() && (is_child || self.shares_an_owner(group)))
            }
            false => {
                is_waker
                    || is_child
                    || self.shares_an_owner(group)
                    || (is_few
                        && (is_timely || group.blocked_on().is_contention())
                        && group.reason != ReasonId::SLEEP)
                    || (group.is_awaited() && group.calls_out())
            }
        };
        is_long && is_plausible && (group.since() <= self.start + LATE || is_child)
    }

    /// The suspects, the likeliest first, and the victims.
    fn sort_out<'c>(
        &self,
        stuck: &[Group<'g, 'c>],
        holders: Vec<Group<'g, 'c>>,
    ) -> (Vec<Group<'g, 'c>>, Vec<Group<'g, 'c>>) {
        let size = |group: Group<'_, '_>| group.held().len();
        // One that waits for the outside is nearer the cause than one that waits for a goroutine.
        let distance = |group: Group<'_, '_>| match group.blocked_on() {
            _ if group.stack.facts.is() == Some(Is::Shutdown) => 5,
            _ if group.is_idle && !self.awaits_requests => 4,
            _ if group.calls_out() || group.overdue == 0 && self.receives(group) => 0,
            BlockedOn::Group => 3,
            BlockedOn::Lock | BlockedOn::Pool => 2,
            _ => 1,
        };
        let most = stuck.iter().map(|group| size(group)).max().unwrap_or(0);
        let is_suspect = |group: &Group<'_, '_>| {
            let is_few = (size(group) as u64) < MANY || size(group) <= most / 2;
            group.calls_out()
                || (group.since() <= self.start + LATE && is_few && distance(group) < 5)
        };
        let (mut suspects, mut victims): (Vec<_>, Vec<_>) =
            stuck.iter().copied().partition(is_suspect);
        suspects.extend(holders);
        suspects.sort_by_key(|group| (distance(group), group.is_main(), size(group)));
        let fewest = suspects.first().map_or(0, |group| size(group));
        let is_crowd = |group: &mut Group<'_, '_>| {
            size(group) as u64 >= MANY.max(2 * fewest as u64 + 1) && !group.is_idle
        };
        victims.extend(suspects.extract_if(.., is_crowd));
        (suspects, victims)
    }
}
