//! The whole program stands still: one goroutine has stopped the world, or the host has frozen the process.

use super::{Explanation, Mechanism, Nature, Question, by_function};
use crate::diagnosis::thresholds::LEAST_GAIN;
use crate::measure::{Spent, TimeKind};
use crate::symbols::ReasonId;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let measured = question.measured;
    if question.is_machine(TimeKind::Frozen) {
        let freezes = measured.all.freezes;
        // Any shared host takes the CPUs away now and then.
        let nature = if freezes.nanos >= LEAST_GAIN {
            Nature::Standstill(freezes)
        } else {
            Nature::Intended
        };
        return Some(Explanation::whole(Mechanism::Frozen, nature));
    }
    question.is_machine(TimeKind::Stopped).then_some(())?;
    let pauses =
        measured.all.runtime_work.iter().filter(|((_, reason), _)| *reason == ReasonId::PAUSE);
    let pauses: Vec<_> = pauses.map(|(&(code, _), spent)| (measured.code(code), spent)).collect();
    let (stack, _) = by_function(pauses.iter().map(|&(stack, spent)| (stack, spent.nanos)))
        .into_iter()
        .next()?;
    let own = pauses.iter().filter(|(other, _)| other.own_function() == stack.own_function());
    let spent = Spent::sum(own.map(|&(_, spent)| spent));
    let due =
        measured.all.paused.iter().map(|(&stack, spent)| (measured.stack(stack), spent.nanos));
    let victim = by_function(due).into_iter().next().map(|(stack, _)| stack);
    Some(Explanation::whole(Mechanism::Pause { stack, spent, victim }, Nature::Standstill(spent)))
}
