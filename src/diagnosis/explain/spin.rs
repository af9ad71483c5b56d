//! A goroutine that burns a CPU while it only looks whether something has happened.

use super::{Explanation, Mechanism, Nature, Question};
use crate::blame::Mark;
use crate::diagnosis::rows::{Row, only, share, sum};
use crate::diagnosis::thresholds::{MANY, MOST, SHARE};

/// Real work is seldom preempted in one of these, or yields.
const POLLS: [&str; 8] = [
    "runtime.selectgo",
    "runtime.selectnb",
    "runtime.chanrecv",
    "runtime.Gosched",
    "context.",
    "time.After",
    "time.NewTimer",
    "time.Since",
];

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    (question.burns(SHARE) && spins(&question.rows))
        .then(|| Explanation::whole(Mechanism::Spin, Nature::Waste))
}

/// The runs that ended while they ran are a fair sample of all, if there are enough of them.
pub fn spins(rows: &[&Row]) -> bool {
    fn callee<'r>(row: &Row<'r>) -> &'r str {
        let depth = row.last.program.first().and_then(|depth| depth.checked_sub(1));
        depth.map_or("", |depth| row.last.function(depth))
    }
    let is_seen = |row: &Row| row.mark == Mark::Seen || callee(row) == "runtime.Gosched";
    let seen = only(rows, is_seen);
    let polls = |row: &Row| POLLS.iter().any(|poll| callee(row).starts_with(poll));
    sum(&seen).pieces >= MANY && share(&seen, polls) >= MOST
}
