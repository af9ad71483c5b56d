//! A wait for several goroutines, of which one takes far longer than the others.

use foldhash::HashMap;

use super::{Explanation, Mechanism, Nature, Question};
use crate::diagnosis::rows::{group, nanos};
use crate::diagnosis::thresholds::{FULL, HALF, ratio};
use crate::diagnosis::work::Layer;
use crate::libraries::BlockedOn;
use crate::measure::{Column, TimeKind};
use crate::symbols::StackId;

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    let kind = question.kind()?;
    let measured = question.measured;
    let row = question.rows[0];
    let entry = row.site.facts.entry;
    let waiter = row.own.own_function();
    let is_waiters = |&&creator: &&StackId| {
        row.is_blocked && row.site != row.own && measured.stack(creator).has(waiter)
    };
    let creator = measured.lives(entry).creators.iter().find(is_waiters)?;
    // One that ends before it shows a stack has only its launcher's name.
    let siblings = measured.all.lives.iter().filter(|(_, lives)| lives.creators.contains(creator));
    let siblings: HashMap<_, _> = siblings.map(|(&entry, lives)| (entry, lives.births)).collect();
    let births: u64 = siblings.values().sum();
    let children = question
        .all_work
        .iter()
        .filter(|work| work.layer == Layer::Background && siblings.contains_key(&work.id));
    let lived =
        children.map(|work| work.nanos.saturating_add(work.idle)).fold(0, u64::saturating_add);

    // A waiter that collects results one by one blocks once for each, and still waits once for all.
    let at_site = group(&question.rows, |other| other.own == row.own)
        .into_iter()
        .find(|&(is_here, _)| is_here)?
        .1;
    let waits = match row.own.facts.blocked_on {
        BlockedOn::Group => measured.ended_at(row.own).in_window,
        _ => question.units(),
    };
    let goroutines = births / waits.max(1);
    let mean_life = lived / births.max(1);
    let mean_wait = nanos(&at_site) / waits.max(1);
    let is_running = kind == TimeKind::Running;
    let busy = measured.share_of_cpus(Column::Running);
    // Even shares of a computation can do no more than fill the CPUs.
    let left = ratio(mean_life, mean_wait).max(if is_running { busy } else { 0.0 });
    let is_uneven = goroutines >= 2 && ratio(mean_life, mean_wait) <= HALF && left < FULL;
    let mechanism = Mechanism::Straggler { waits, goroutines, mean_life };
    is_uneven.then_some(Explanation { mechanism, nature: Nature::Arrangement, gain: 1.0 - left })
}
