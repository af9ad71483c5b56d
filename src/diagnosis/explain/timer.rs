//! A timeout that is waited out, and a back-off.

use super::{Explanation, Mechanism, Nature, Question, periodic};
use crate::blame::Mark;
use crate::diagnosis::rows::{Row, share};
use crate::diagnosis::thresholds::{HALF, MOST, ratio};
use crate::libraries::Is;
use crate::measure::TimeKind;
use crate::waits::Kind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let kind = question.kind()?;
    // A client's own timer has a goroutine of the library's, which ends the call.
    let is_timeout = |row: &Row| {
        row.mark == Mark::Timeout || (row.last.facts.expires && row.state != Kind::Running)
    };
    if share(&question.rows, is_timeout) >= HALF {
        let work = question.work;
        // A probe that times out, and is done before its next tick, holds nothing up.
        let keeps_up = ratio(work.nanos, work.nanos.saturating_add(work.idle)) < MOST;
        let nature = match kind {
            TimeKind::Timer => Nature::Chosen,
            _ if keeps_up && periodic::ticks(question) > 0 => Nature::Intended,
            _ => Nature::Overhead,
        };
        return Some(Explanation::whole(Mechanism::TimedOut, nature));
    }
    let row = question.rows[0];
    let waits = question.measured.ended_at_site(row.last);
    let grows = waits.longer >= 2 && ratio(waits.longer, waits.repeats) >= MOST;
    let backs_off = matches!(kind, TimeKind::Sleep | TimeKind::Timer)
        && (grows || row.is() == Some(Is::BackOff));
    backs_off.then(|| Explanation::whole(Mechanism::BackOff, Nature::Chosen))
}
