//! Goroutines that tests started, and that are still there a while after the last test.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::leak::{holds_a_body, must_close, users};
use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::stack::Stack;
use crate::diagnosis::tests_run::{is_allowed, test_of};
use crate::go_names::Role;
use crate::libraries::{Is, Serving};
use crate::measure::GoroutineAtEnd;
use crate::symbols::{ReasonId, StackId};

/// Why some may be no leak.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Excuse {
    /// They are in their first sleep, or in a dial, whose length the trace does not have.
    MayEnd,
    /// They descend from a goroutine that is older than the tests, which `TestMain` may yet stop.
    SetUp,
}

/// The goroutines that one function has left, with their descendants.
pub struct Leftover<'g, 'c> {
    /// The most first.
    pub places: Vec<Place<'g, 'c>>,
    pub creator: Option<&'c Stack>,
    /// The earliest first.
    pub tests: IndexSet<Arc<str>, RandomState>,
    pub excuse: Option<Excuse>,
    pub first_birth: u64,
}

/// So many are at this stack. With no `group`, they are not blocked.
pub struct Place<'g, 'c> {
    pub stack: &'c Stack,
    pub group: Option<&'g BlockedGroup<'c>>,
    pub count: u64,
}

/// `tests_end` is when the last test ended.
pub fn find<'g, 'c>(
    measured: &'c Measured<'c>,
    groups: &'g [BlockedGroup<'c>],
    tests_end: u64,
) -> Vec<Leftover<'g, 'c>> {
    let members =
        |group: &'g BlockedGroup<'c>| group.members.iter().map(move |one| (one.id, group));
    let group_of: HashMap<_, _> = groups.iter().flat_map(members).collect();
    // One that began in the last moments has had no time to end.
    let latest_birth = tests_end.midpoint(measured.end);
    let is_left = |goroutine: &&GoroutineAtEnd| {
        goroutine.history.born.is_some_and(|born| born <= latest_birth)
            && !is_harmless(measured, goroutine, group_of.get(&goroutine.id).copied())
            && !is_allowed(measured, goroutine)
    };
    let mut left: Vec<_> = measured.live.at_end.iter().filter(is_left).collect();
    left.sort_by_key(|goroutine| (goroutine.history.born, goroutine.id));

    let users = users(measured);
    let mut leftovers = IndexMap::<_, Leftover<'_, '_>, RandomState>::default();
    let mut places = IndexMap::<_, Place<'_, '_>, RandomState>::default();
    let mut index_of = HashMap::<u32, usize>::default();
    for goroutine in left {
        let group = group_of.get(&goroutine.id).copied();
        let stack = measured.code((goroutine.stack, goroutine.entry));
        let user = users.get(&goroutine.creator).filter(|_| group.is_some_and(holds_a_body));
        let test =
            user.and_then(|&stack| test_of(measured, &GoroutineAtEnd { stack, ..*goroutine }));
        let test = test.or_else(|| test_of(measured, goroutine));
        let excuse = excuse(stack, goroutine, test.is_some());
        let index = match index_of.get(&goroutine.creator) {
            Some(&parent) if leftovers[parent].excuse.is_none() => parent,
            _ => {
                let creator = measured.stack(*user.unwrap_or(&goroutine.history.creator_stack));
                let creator = Some(creator).filter(|stack| stack.facts.has_program);
                let name = creator.as_ref().unwrap_or(&stack).own_function().to_owned();
                let entry = leftovers.entry((name, excuse));
                let index = entry.index();
                entry.or_insert_with(|| Leftover {
                    places: Vec::new(),
                    creator,
                    tests: IndexSet::default(),
                    excuse,
                    first_birth: goroutine.history.born.unwrap_or(0),
                });
                index
            }
        };
        index_of.insert(goroutine.id as u32, index);
        leftovers[index].tests.extend(test);
        places
            .entry((index, stack.facts.site()))
            .or_insert(Place { stack, group, count: 0 })
            .count += 1;
    }
    places.sort_by_cached_key(|_, place| Reverse(place.count));
    for ((index, _), place) in places {
        leftovers[index].places.push(place);
    }
    leftovers.into_values().collect()
}

/// The runtime's own goroutines, and those of an idle connection that a library keeps for later.
fn is_harmless(
    measured: &Measured<'_>,
    goroutine: &GoroutineAtEnd,
    group: Option<&BlockedGroup<'_>>,
) -> bool {
    let facts = measured.symbols.facts(goroutine.stack);
    let is_connection = facts.tends_connections || facts.serving == Serving::Idle;
    facts.role_on(goroutine.role) == Role::System
        || facts.is_tracing
        || (is_connection && !group.is_some_and(must_close) && !facts.has_own)
}

fn excuse(stack: &Stack, goroutine: &GoroutineAtEnd, is_of_a_test: bool) -> Option<Excuse> {
    let history = &goroutine.history;
    let sleeps_once = goroutine.reason == ReasonId::SLEEP && history.last_block != goroutine.stack;
    if sleeps_once || matches!(stack.facts.is(), Some(Is::Dial | Is::Lookup)) {
        return Some(Excuse::MayEnd);
    }
    // A timer's goroutine has no ancestor.
    (!is_of_a_test && history.root_stack != StackId::NONE).then_some(Excuse::SetUp)
}
