//! A lock, a pool or a queue, and who has it.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::causes::Subject;
use crate::libraries::BlockedOn;
use crate::measure::TimeKind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Subject::Held(holder) = question.cause.subject else { return None };
    let nature = match holder.row.blocked_on {
        BlockedOn::Lock => Nature::Stall(question.spent),
        BlockedOn::Pool | BlockedOn::Send => Nature::Overhead,
        _ if holder.row.end == TimeKind::Network => Nature::Peer,
        _ => Nature::Queue,
    };
    Some(Explanation::whole(Mechanism::Held(holder), nature))
}
