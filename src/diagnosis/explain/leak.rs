//! Goroutines that are started one after another, or by a test, and never end.

use std::cmp::Reverse;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::{MANY, MOST, OVERDUE, STALL, ratio};
use crate::diagnosis::work::{Sites, WorkKind};
use crate::libraries::{BlockedOn, Is, Serving};
use crate::measure::{GoroutineAtEnd, History};
use crate::options::Filter;
use crate::symbols::{NameId, ReasonId, StackId};
use crate::waits::Kind;

/// The goroutines that one function leaks.
pub struct Leak<'g, 'c> {
    /// The most first, each with those of its members that are this function's.
    pub groups: Vec<(&'g BlockedGroup<'c>, Vec<&'c GoroutineAtEnd>)>,
    /// Who started them, and who last woke them or used their connection.
    pub creator: Option<&'c Stack>,
    pub waker: Option<&'c Stack>,
    /// Only timers keep them going.
    pub only_tick: bool,
}

/// Whether a group's goroutines each wait for a response's body to be closed.
pub fn holds_a_body(group: &BlockedGroup<'_>) -> bool {
    group.kind == Kind::Sync
        && group.stack.facts.is() == Some(Is::MustClose)
        && group.stack.facts.row_frame == group.stack.facts.wait_frame
        && group.stack.function(group.stack.place).starts_with("net/http.")
}

/// The leaks, and the groups that are in none.
pub fn find<'g, 'c>(
    measured: &'c Measured<'c>,
    sites: &Sites,
    groups: &'g [BlockedGroup<'c>],
) -> (Vec<Leak<'g, 'c>>, Vec<&'g BlockedGroup<'c>>) {
    let clients = client_births(measured, sites);
    let (mut leaked, rest): (Vec<_>, Vec<_>) =
        groups.iter().partition(|group| piles_up(measured, group, &clients));
    // Where one leaked goroutine started another, the child is what keeps both.
    let parents: HashSet<_> =
        leaked.iter().flat_map(|group| &group.members).map(|goroutine| goroutine.creator).collect();
    let is_parent = |group: &BlockedGroup<'_>| {
        2 * group
            .members
            .iter()
            .filter(|goroutine| parents.contains(&(goroutine.id as u32)))
            .count()
            > group.members.len()
    };
    leaked.sort_by_cached_key(|group| (is_parent(group), Reverse(group.members.len())));

    let users = users(measured);
    let mut leaks = IndexMap::<String, Leak<'_, '_>, RandomState>::default();
    for group in leaked {
        let user = |goroutine: &GoroutineAtEnd| match holds_a_body(group) {
            true => users.get(&goroutine.creator).copied().unwrap_or(goroutine.history.waker_stack),
            false => goroutine.history.waker_stack,
        };
        let origin = |goroutine: &GoroutineAtEnd| {
            if holds_a_body(group) { user(goroutine) } else { goroutine.history.creator_stack }
        };
        for (origin, members) in by_origin(measured, group, origin) {
            if !is_asked_for(measured, &members) {
                continue;
            }
            let own = group.stack.own_function();
            let has_children = is_parent(group) && leaks.contains_key(own);
            let name =
                if has_children { own } else { origin.unwrap_or(group.stack).own_function() };
            let leak = leaks.entry(name.into()).or_insert_with(|| Leak {
                groups: Vec::new(),
                waker: if holds_a_body(group) {
                    origin
                } else {
                    commonest(measured, &members, user)
                },
                creator: origin.filter(|_| !holds_a_body(group)),
                only_tick: group.reason == ReasonId::SLEEP
                    || (group.since() + OVERDUE > measured.end && !group.calls_out()),
            });
            leak.groups.push((group, members));
        }
    }
    (leaks.into_values().collect(), rest)
}

/// Whether goroutines that pile up there would be leaked, and neither queued nor serving.
pub fn may_leak(group: &BlockedGroup<'_>) -> bool {
    let facts = &group.stack.facts;
    !matches!(group.blocked_on(), BlockedOn::Lock | BlockedOn::Pool)
        && !group.is_in_request()
        && facts.serving == Serving::No
        && (facts.has_program || must_close(group))
        && !reads_a_client(group.kind, group.stack, group.work, group.is_idle)
        && !(group.is_awaited() && group.calls_out())
}

pub fn must_close(group: &BlockedGroup<'_>) -> bool {
    group.kind == Kind::Sync && group.stack.facts.is() == Some(Is::MustClose)
}

fn piles_up(measured: &Measured<'_>, group: &BlockedGroup<'_>, clients: &[u64]) -> bool {
    if !may_leak(group) || !group.grows(measured, |goroutine| goroutine.history.born) {
        return false;
    }
    let is_lost = |&(index, goroutine): &(usize, &&GoroutineAtEnd)| {
        (index < group.overdue && group.reason != ReasonId::SLEEP && !goroutine.is_old)
            || only_ticks(measured, goroutine)
    };
    group.members.iter().enumerate().filter(is_lost).count() as u64 >= MANY
        && (group.blocked_on() == BlockedOn::Send
            || group.on_nil_channel()
            || must_close(group)
            || !tends_clients(group, clients))
}

/// Whether only timers keep it going, and it has outlived all of its kind that ended.
fn only_ticks(measured: &Measured<'_>, goroutine: &GoroutineAtEnd) -> bool {
    let History { born, woken_at, last_block, .. } = goroutine.history;
    let longest = measured.longest_life(goroutine.entry);
    born.is_some_and(|born| {
        last_block == goroutine.stack
            && measured.end.saturating_sub(born.max(woken_at))
                >= OVERDUE.max(longest.saturating_mul(2))
    })
}

/// A client may keep its connection for as long as it likes.
pub fn reads_a_client(kind: Kind, stack: &Stack, work: WorkKind, is_idle: bool) -> bool {
    let facts = &stack.facts;
    kind == Kind::Net
        && (facts.serving != Serving::No
            || facts.is_stream
            || !facts.has_own
            || (work == WorkKind::Exchange && is_idle))
}

/// When each goroutine began that still reads a client's connection, or a library's own. In order.
fn client_births(measured: &Measured<'_>, sites: &Sites) -> Vec<u64> {
    let reads = |goroutine: &&GoroutineAtEnd| {
        let stack = measured.stack(goroutine.stack);
        reads_a_client(goroutine.kind, stack, sites.kind(goroutine.entry), sites.is_idle(stack))
    };
    let readers =
        measured.live.at_end.iter().filter(|goroutine| goroutine.kind == Kind::Net).filter(reads);
    let mut births: Vec<_> = readers.filter_map(|goroutine| goroutine.history.born).collect();
    births.sort_unstable();
    births
}

/// Whether most of them began together with such a reader, and so belong to its connection.
fn tends_clients(group: &BlockedGroup<'_>, clients: &[u64]) -> bool {
    let together = STALL / 2;
    let mut births: Vec<_> =
        group.members.iter().filter_map(|goroutine| goroutine.history.born).collect();
    births.sort_unstable();
    let mut readers = clients.iter().peekable();
    let has_reader = |&&born: &&u64| {
        while readers.next_if(|&&reader| reader + together < born).is_some() {}
        readers.next_if(|&&reader| reader < born + together).is_some()
    };
    ratio(births.iter().filter(has_reader).count() as u64, births.len() as u64) > MOST
}

/// By the goroutine that dialled it, who last used an HTTP client's connection. Its reader is woken
/// by the network, so its writer tells.
pub fn users(measured: &Measured<'_>) -> HashMap<u32, StackId> {
    let is_writer = |goroutine: &&GoroutineAtEnd| {
        goroutine.creator != 0
            && measured.symbols.facts(goroutine.stack).is() == Some(Is::ConnectionLoop)
    };
    let user = |goroutine: &GoroutineAtEnd| {
        let History { waker_stack, creator_stack, .. } = goroutine.history;
        // One that nothing woke has served only the call that dialled.
        let was_woken = measured.symbols.facts(waker_stack).has_program;
        (goroutine.creator, if was_woken { waker_stack } else { creator_stack })
    };
    measured.live.at_end.iter().filter(is_writer).map(user).collect()
}

type Share<'c> = (Option<&'c Stack>, Vec<&'c GoroutineAtEnd>);

/// A group's members by the function that `origin` blames. Those of no function that has many go
/// with the largest share.
fn by_origin<'c>(
    measured: &'c Measured<'c>,
    group: &BlockedGroup<'c>,
    origin: impl Fn(&GoroutineAtEnd) -> StackId,
) -> Vec<Share<'c>> {
    let mut shares = IndexMap::<String, Share<'c>, RandomState>::default();
    for &goroutine in &group.members {
        let stack = Some(measured.stack(origin(goroutine))).filter(|stack| stack.facts.has_program);
        let name = stack.as_ref().map_or("", |stack| stack.own_function()).to_owned();
        shares.entry(name).or_insert((stack, Vec::new())).1.push(goroutine);
    }
    let is_many = |(stack, members): &Share<'_>| stack.is_some() && members.len() as u64 >= MANY;
    let (mut many, few): (Vec<_>, Vec<_>) = shares.into_values().partition(is_many);
    many.sort_by_key(|(_, members)| Reverse(members.len()));
    if many.is_empty() {
        many.push((None, Vec::new()));
    }
    many[0].1.extend(few.into_iter().flat_map(|(_, members)| members));
    many
}

/// The stack with the program's code whose function at least half of them have.
fn commonest<'c>(
    measured: &'c Measured<'c>,
    members: &[&GoroutineAtEnd],
    stack: impl Fn(&GoroutineAtEnd) -> StackId,
) -> Option<&'c Stack> {
    let stacks = members.iter().map(|goroutine| (measured.stack(stack(goroutine)), 1));
    let counts = super::by_function(stacks.filter(|(stack, _)| stack.facts.has_program));
    counts
        .into_iter()
        .next()
        .filter(|&(_, count)| 2 * count >= members.len() as u64)
        .map(|(stack, _)| stack)
}

/// Whether no filter by request is given, or a request that it keeps started one of them.
pub fn is_asked_for(measured: &Measured<'_>, members: &[&GoroutineAtEnd]) -> bool {
    let names: HashSet<_> = members.iter().map(|goroutine| goroutine.history.born_in).collect();
    let passes = |&name: &NameId| {
        name != NameId::NONE
            && measured.setup.filters.passes_name(Filter::Request, &measured.name(name))
    };
    !measured.is_narrowed_to_requests() || names.iter().any(passes)
}
