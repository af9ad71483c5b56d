//! A slow step that many tests repeat, one test after another.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::rows::{group, nanos, units};
use crate::diagnosis::thresholds::{MANY, MOST, OVERDUE, ratio};
use crate::diagnosis::work::Layer;
use crate::measure::TimeKind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Question { measured, work, all_work, .. } = *question;
    let calls_out = matches!(question.kind()?, TimeKind::Network | TimeKind::Child);
    let lost = nanos(&question.layer);
    // Tests that ran at the same time would lose more than the trace is long.
    let is_most = lost >= OVERDUE && (MOST..=1.0).contains(&ratio(lost, measured.nanos));
    (work.layer == Layer::Tests && calls_out && is_most).then_some(())?;
    let names = group(&question.layer, |row| row.work);
    let tests = names.iter().map(|(index, rows)| units(rows).min(all_work[*index].units())).sum();
    (tests >= MANY).then(|| Explanation {
        mechanism: Mechanism::SetUp { tests },
        nature: Nature::Arrangement,
        gain: 1.0 - 1.0 / tests as f64,
    })
}
