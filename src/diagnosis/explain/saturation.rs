//! A worker or an accept loop that never waits for work.

use rayon::prelude::*;

use super::{Calls, Explanation, Mechanism, Nature, Question};
use crate::blame::Mark;
use crate::diagnosis::rows::{nanos, only, share};
use crate::diagnosis::thresholds::{FULL, HALF, MANY, MOST, SHARE, ratio};
use crate::diagnosis::work::{Work, WorkKind};
use crate::measure::TimeKind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Question { measured, work, sites, .. } = *question;
    let accepts = sites.accepts(work.id);
    let all = work.nanos.saturating_add(work.idle);
    // Others have waited for it for much of the trace, and it has CPUs to spare.
    let held_up = question.context.held_up.get(&question.rows[0].site.id).copied().unwrap_or(0);
    let behind =
        only(&question.cause.rows, |row| row.site != row.own && row.site.facts.entry == work.id);
    let held_up = held_up.saturating_add(nanos(&behind));
    let holds_senders = !measured.is_whole_run
        && ratio(held_up, measured.nanos) >= SHARE
        && question.rows[0].end.is_outside();
    let is_a_loop = work.kind == WorkKind::Turn || work.kind == WorkKind::Main && holds_senders;
    let is_saturated = is_a_loop
        && ratio(work.nanos, all) >= FULL
        && ratio(all, measured.nanos) >= HALF
        && ratio(question.spent.nanos, work.nanos) >= SHARE
        && question.spent.pieces >= MANY
        // Many goroutines that each wait once, and for good, do no job.
        && share(&question.rows, |row| row.mark == Mark::Open) < MOST;
    // The slowest stage of a job is always busy, and contention is a fault of its own.
    let is_in_a_job = || question.all_work.iter().any(Work::is_a_job);
    let has_another_name = matches!(question.kind(), None | Some(TimeKind::Dial))
        || question.rows[0].mark == Mark::Timeout;
    if !is_saturated
        || (!accepts && (is_in_a_job() && work.kind != WorkKind::Main || has_another_name))
    {
        return None;
    }
    // It did wait for work, which another goroutine gave it, and it has not done so since.
    let was_fed = measured.all.ended.each().any(|(&stack, waits)| {
        measured.symbols.facts(stack).entry == work.id
            && measured.symbols.facts(waits.last_waker.1).has_program
            && waits.last_end < measured.until().saturating_sub(measured.nanos / 2)
            && sites.is_idle(measured.stack(stack))
    });
    let has_queue = accepts || was_fed || work.kind == WorkKind::Main;
    // Workers that wait for a tick are paced on purpose.
    let is_fault = has_queue && question.kind() != Some(TimeKind::Timer);
    let mechanism =
        Mechanism::NeverIdle { goroutines: work.goroutines, has_queue, calls: Calls::of(question) };
    Some(Explanation::whole(mechanism, if is_fault { Nature::Waste } else { Nature::Intended }))
}
