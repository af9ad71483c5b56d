//! Idle CPUs behind one goroutine of a job.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::thresholds::{FULL, HALF, MATERIAL, MOST, SHARE, ratio};
use crate::measure::{Column, TimeKind};

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let measured = question.measured;
    let is_job = question.work.is_a_job();
    (question.kind()? == TimeKind::Running && is_job && measured.gomaxprocs >= 2.0).then_some(())?;
    let series = &measured.all.series;
    let spent = question.spent;
    let mut serial = 0;
    let mut parallel = 0;
    let bins = series.column(Column::Running).zip(series.column(Column::Collector));
    for (index, (running, collecting)) in bins.enumerate() {
        let running = ratio(running.saturating_sub(collecting), series.width());
        let is_meanwhile =
            (series.index(spent.span.0)..=series.index(spent.span.1)).contains(&index);
        serial +=
            if is_meanwhile && (HALF..1.0 + SHARE).contains(&running) { series.width() } else { 0 };
        parallel += if running >= 2.0 * FULL { series.width() } else { 0 };
    }
    let nanos = serial.min(spent.nanos);
    // A program that never uses a second CPU may have no way to, so there it takes a longer step to warn.
    let can_do_better = ratio(parallel, measured.nanos) >= MATERIAL;
    (ratio(nanos, spent.nanos) >= MOST && ratio(parallel, spent.nanos) < HALF).then(|| {
        Explanation {
            mechanism: Mechanism::Serial { nanos },
            nature: if can_do_better { Nature::Arrangement } else { Nature::SlowStep },
            gain: ratio(nanos, spent.nanos) * (1.0 - 1.0 / measured.gomaxprocs),
        }
    })
}
