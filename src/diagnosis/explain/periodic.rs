//! A job that a timer starts again and again, and that computes for most of each period.

use rayon::prelude::*;

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::thresholds::{HALF, MANY};
use crate::diagnosis::work::WorkKind;
use crate::symbols::StackId;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    (question.burns(HALF) && ticks(question) >= MANY)
        .then(|| Explanation::whole(Mechanism::Periodic, Nature::Waste))
}

/// How often a timer began a turn of the work. No goroutine ends such a wait, and it is for no input.
pub fn ticks(question: &Question<'_>) -> u64 {
    let Question { measured, work, sites, .. } = *question;
    if work.kind != WorkKind::Turn {
        return 0;
    }
    let ticks = measured.all.ended.each().filter(|&(&stack, waits)| {
        measured.symbols.facts(stack).entry == work.id && waits.last_waker.1 == StackId::NONE
    });
    let ticks = ticks.filter(|&(&stack, _)| {
        let stack = measured.stack(stack);
        sites.is_idle(stack) && (stack.facts.awaits_a_signal() || stack.function(0) == "time.Sleep")
    });
    ticks.map(|(_, waits)| waits.in_window).sum()
}
