//! The garbage collector, and for whom it works.

use super::{Explanation, Mechanism, Nature, Question, by_function, total};
use crate::diagnosis::thresholds::{CYCLES_PER_SECOND, MATERIAL, SHARE, ratio};
use crate::go_names::Role;
use crate::measure::{Column, TimeKind};
use crate::symbols::ReasonId;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    question.is_machine(TimeKind::Gc).then_some(())?;
    let measured = question.measured;
    let work =
        measured.all.runtime_work.iter().filter(|((_, reason), _)| *reason != ReasonId::PAUSE);
    let work = work.map(|(&(code, _), spent)| (measured.code(code), spent));
    let work: Vec<_> = work.filter(|(stack, _)| stack.facts.role != Role::System).collect();
    let forcing = work.iter().filter(|(stack, _)| stack.has("runtime.GC"));
    let forcers = by_function(forcing.map(|&(stack, spent)| (stack, spent.units)));
    let forcer = forcers.first().filter(|(_, pauses)| *pauses >= measured.all.cycles / 2);
    let payers = by_function(work.iter().map(|&(stack, spent)| (stack, spent.nanos)));
    let large = payers.iter().filter(|(stack, nanos)| {
        stack.facts.has_program && ratio(*nanos, total(&payers)) >= MATERIAL
    });
    let payers = forcer.into_iter().chain(large.take(if forcer.is_some() { 0 } else { 2 }));

    let is_heavy = measured.share_of_cpus(Column::Collector) >= MATERIAL;
    // Marking on other CPUs slows the work too, with write barriers and cold caches.
    let is_felt = ratio(question.spent.nanos, question.work.nanos) >= MATERIAL
        || measured.share_of_cpus(Column::Collector) >= SHARE;
    let nature = match measured.per_second(measured.all.cycles) >= CYCLES_PER_SECOND {
        true if is_heavy && is_felt => Nature::Waste,
        _ if is_heavy => Nature::Overhead,
        _ => Nature::Peer,
    };
    let payers = payers.map(|&(stack, _)| stack).collect();
    Some(Explanation::whole(Mechanism::Gc { payers, is_forced: forcer.is_some() }, nature))
}
