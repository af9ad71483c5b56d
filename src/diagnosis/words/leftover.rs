//! The finding about goroutines that outlive the tests.

use super::blocked::{MOST_PARTIES, finding, list, on};
use super::commands::command;
use super::names::{callee, name, short};
use super::{Sentence, advice, time};
use crate::diagnosis::explain::leak::must_close;
use crate::diagnosis::explain::leftover::{Excuse, Leftover};
use crate::diagnosis::finding::{Finding, FindingKind, Severity};
use crate::diagnosis::measured::Measured;
use crate::diagnosis::stack::Stack;
use crate::go_names;
use crate::symbols::ReasonId;
use crate::text::counted;

const STOP_IT: &str = "Give it a way to stop, and use that before the test ends, as in t.Cleanup.";

pub fn leftover(measured: &Measured<'_>, leftover: &Leftover<'_, '_>, tests_end: u64) -> Finding {
    let Leftover { places, creator, tests, excuse, first_birth } = leftover;
    let place = &places[0];
    let count: u64 = places.iter().map(|place| place.count).sum();
    let grace = measured.end.saturating_sub(tests_end);
    let who = match tests.len() {
        0 => "The tests leave".into(),
        1 => format!("{} leaves", short(&tests[0])),
        all => format!("{} and {} leave", short(&tests[0]), counted(all as u64 - 1, "other test")),
    };
    let state = place.group.map_or("running".into(), |group| format!("blocked {}", on(group)));
    let starter = creator.as_ref().and_then(|stack| {
        let is_the_test = tests.first().is_some_and(|test| **test == *stack.own_function());
        if is_the_test { callee(stack, stack.depth) } else { Some(name(stack)) }
    });
    let sentence = Sentence::new(format!("{who} {} behind", counted(count, "goroutine")))
        .say(format!(": {} is still {state}", short(place.stack.function(depth(place.stack)))))
        .aside(format!(", {} after the last test", time(grace)))
        .say(match excuse {
            Some(Excuse::MayEnd) => ", and may yet end by itself",
            Some(Excuse::SetUp) => ", though TestMain may yet stop it",
            None => "",
        })
        .aside(starter.map(|starter| format!("; it comes from {starter}")));

    let creator = creator.iter().map(|stack| stack.party("creator", 1, stack.depth));
    let leaked = places.iter().map(|one| one.stack.party("leaked", one.count, depth(one.stack)));
    let parties = creator.chain(leaked).take(MOST_PARTIES).collect();
    let harm = grace.saturating_mul(count);
    let mut finding = finding(measured, FindingKind::Leak, (*first_birth, harm), parties);
    if excuse.is_some() {
        finding.rank.severity = Severity::Warning;
    }
    let waits_in_vain = place.group.filter(|group| {
        let is_a_loop = group.is_idle || group.loops() || group.reason == ReasonId::SLEEP;
        must_close(group) || (group.stack.facts.has_own && !is_a_loop)
    });
    Finding {
        summary: sentence.end(),
        advice: waits_in_vain.map_or(STOP_IT.into(), advice::of_blocked),
        command: match place.group {
            Some(group) => list(measured, group),
            None => command(measured, "-t wall", Some(("--focus", place.stack.own_function()))),
        },
        test: tests.first().cloned(),
        ..finding
    }
}

/// With none of the program's code, what a goroutine was started for says more than where it waits.
fn depth(stack: &Stack) -> usize {
    let named = stack.frames().rposition(|frame| !go_names::is_closure(frame.function()));
    named.filter(|_| stack.program.is_empty()).unwrap_or(stack.depth)
}
