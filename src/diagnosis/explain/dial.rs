//! A new connection for each call.

use rayon::prelude::*;

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::thresholds::TENFOLD;
use crate::measure::TimeKind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    (question.kind()? == TimeKind::Dial).then_some(())?;
    // Each dial makes this call of the kernel once, whether or not the dial lies on a path.
    let measured = question.measured;
    let is_connect = |&(&stack, _): &(&_, &_)| {
        measured.symbols.facts(stack).is_on_a_socket
            && measured.stack(stack).function(0).to_lowercase().ends_with(".connect")
    };
    let connects =
        measured.all.ended.each().filter(is_connect).map(|(_, waits)| waits.in_window).sum::<u64>();
    let on_paths = question.cause.rows.iter().map(|row| row.spent.units).max().unwrap_or(0);
    let count = connects.max(on_paths);
    // A pool fills once, and after that it dials no more.
    let (start, end) = question.spent.span;
    let goes_on = end.saturating_sub(start) >= measured.nanos / 2;
    (count >= TENFOLD && goes_on)
        .then(|| Explanation::whole(Mechanism::Dials { count }, Nature::Overhead))
}
