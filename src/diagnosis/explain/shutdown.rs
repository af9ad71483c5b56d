//! A server's shutdown that waits for requests or connections which do not end.

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::blocked::BlockedGroup;
use crate::diagnosis::stack::Stack;
use crate::diagnosis::thresholds::LEAST_GAIN;
use crate::diagnosis::work::WorkKind;
use crate::libraries::Is;
use crate::measure::TimeKind;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let Question { measured, work, sites, .. } = *question;
    let kind = question.kind()?;
    let row = question.rows[0];
    let entry = row.site.facts.entry;
    let drains = work.kind == WorkKind::Main
        && measured.follows_a_signal(question.spent.span.0)
        && kind == TimeKind::Network
        && sites.kind(entry) == WorkKind::Exchange
        && sites.is_idle(row.site);
    let open = match row.is() {
        Some(Is::Shutdown) => open_requests(question.context.blocked),
        // The shutdown's critical path has only the last of them.
        _ if drains => vec![(row.site, 1)],
        _ => return None,
    };
    let nature = if question.spent.nanos >= LEAST_GAIN { Nature::Waste } else { Nature::Intended };
    Some(Explanation::whole(Mechanism::Shutdown { open }, nature))
}

/// Where the requests and streams are that the trace leaves open, and how many at each. The most first.
fn open_requests<'r>(blocked: &[BlockedGroup<'r>]) -> Vec<(&'r Stack, u64)> {
    let open =
        blocked.iter().filter(|group| group.is_in_request() && group.stack.facts.has_program);
    super::by_function(open.map(|group| (group.stack, group.members.len() as u64)))
}
