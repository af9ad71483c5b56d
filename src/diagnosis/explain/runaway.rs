//! Goroutines that compute on and on, where others of their kind soon end.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::thresholds::{MANY, OVERDUE, SHARE};
use crate::diagnosis::work::WorkKind;
use crate::measure::GoroutineAtEnd;
use crate::waits::Kind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Question { measured, work, .. } = *question;
    (question.burns(SHARE) && work.kind == WorkKind::Goroutine && work.count >= MANY)
        .then_some(())?;
    let longest = measured.longest_life(work.id);
    let runs_on = |goroutine: &&GoroutineAtEnd| {
        let since = goroutine.history.born.unwrap_or(0).max(goroutine.history.woken_at);
        goroutine.entry == work.id
            && matches!(goroutine.kind, Kind::Running | Kind::Sched)
            && measured.end.saturating_sub(since) >= OVERDUE.max(longest.saturating_mul(2))
    };
    let goroutines = measured.live.at_end.iter().filter(runs_on).count() as u64;
    (goroutines > 0)
        .then(|| Explanation::whole(Mechanism::Runaway { goroutines, longest }, Nature::Waste))
}
