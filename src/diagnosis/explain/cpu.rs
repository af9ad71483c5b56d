//! Why goroutines wait for a CPU: one function has them, the load does, or the host.

use super::{Explanation, Mechanism, Nature, Question, by_function, spin, total};
use crate::diagnosis::thresholds::{MOST, SHARE, ratio};
use crate::diagnosis::work::Work;
use crate::go_names::Role;
use crate::measure::{Column, LONG_RUN, TimeKind};

pub fn explain<'r>(question: &Question<'r>) -> Option<Explanation<'r>> {
    question.is_machine(TimeKind::Runnable).then_some(())?;
    let Question { measured, work, .. } = *question;
    let series = &measured.all.series;
    let bins = series.column(Column::Running).zip(series.column(Column::Runnable));
    let busy = |(running, runnable): (u64, u64)| {
        runnable as f64 * (ratio(running, series.width()) / measured.gomaxprocs).min(1.0)
    };
    let busy = bins.map(busy).sum::<f64>() / series.total(Column::Runnable).max(1) as f64;
    if busy < MOST {
        let is_brief = question.spent.mean_piece() < LONG_RUN;
        return Some(Explanation::whole(Mechanism::CrowdedHost { busy, is_brief }, Nature::Peer));
    }
    let all =
        by_function(measured.all.on_cpu.iter().map(|(&code, &nanos)| (measured.code(code), nanos)));
    let hog = all.iter().find(|(stack, nanos)| {
        stack.facts.role != Role::System
            && stack.facts.has_program
            && ratio(*nanos, total(&all)) >= SHARE
    });
    let Some((stack, nanos)) = hog else {
        return Some(Explanation::whole(Mechanism::Load, Nature::OwnWork));
    };
    // Jobs that wait for each other's CPU lose nothing by it: the machine is full, as they want.
    let own = &question.rows[0].own;
    let is_batch = !work.layer.serves_clients()
        && (question.all_work.iter().any(Work::is_a_job)
            || own.facts.entry == stack.facts.entry
            || own.has(stack.own_function()));
    let runs = question.context.runs.get(stack.own_function());
    let mechanism = Mechanism::Hog {
        stack,
        share: ratio(*nanos, total(&all)),
        spins: runs.is_some_and(|rows| spin::spins(rows)),
    };
    Some(match is_batch {
        true => Explanation { mechanism, nature: Nature::Intended, gain: 0.0 },
        false => Explanation::whole(mechanism, Nature::Overhead),
    })
}
