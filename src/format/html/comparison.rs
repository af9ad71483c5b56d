//! The data of a comparison's page. `page/types.d.ts` has the same for its script.

use std::cmp::Reverse;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::findings::finding;
use super::stacks::{Stacks, shown};
use super::work::label;
use super::{Document, MOST_FINDINGS, MOST_NAMES, MOST_WARNINGS};
use crate::chart::Hue;
use crate::diagnosis::{
    CauseChange, Comparison, Diagnosis, Evidence, Finding, LatencyCause, RequestChange,
    RequestSummary, WorkChange,
};
use crate::format::report::comparison::{cautions, figures, headline, listed_work, verdict};
use crate::format::report::work::noun;
use crate::options::nanos;
use crate::text::brief;

/// The bytes for the stacks of all flame graphs, and the most stacks on one side of one.
const ROOM: usize = 2_500_000;
const MOST_STACKS: usize = 400;
const MOST_CAUSES: usize = 4;

/// Some stacks, and what to divide their time by.
type Side = (Vec<Evidence>, f64);

pub(super) fn document(comparison: &Comparison) -> Document {
    let sides = [comparison.before(), comparison.after()];
    let mut stacks = Stacks::default();
    let [added, gone] = [comparison.new_findings(), comparison.gone_findings()].map(|findings| {
        let listed = findings.iter().take(MOST_FINDINGS / 2);
        let brief = |one: &Finding| finding(&one.without_evidence(), &mut stacks, ROOM / 8);
        listed.map(brief).collect::<Vec<_>>()
    });
    let all_findings = comparison.new_findings().len() + comparison.gone_findings().len();
    let waiting = flame(sides.map(waits), &mut stacks);
    let requests = comparison.requests().iter().take(MOST_NAMES);
    let mut changes: Vec<_> = requests.map(|one| request(one, &mut stacks)).collect();
    changes.extend(listed_work(comparison).take(MOST_NAMES).map(|one| work(one, &mut stacks)));
    let facts = json!({
        "sides": sides.map(|side| format!("{} ({})", shown(side.trace().name()), brief(side.duration()))),
        "verdict": comparison.verdict().name(),
        "headline": headline(comparison),
        "warnings": cautions(comparison).take(MOST_WARNINGS).collect::<Vec<_>>(),
        "changes": changes,
        "unlisted": comparison.requests().len().saturating_sub(MOST_NAMES),
        "unlistedFindings": all_findings - added.len() - gone.len(),
        "added": added,
        "gone": gone,
        "waiting": waiting,
    });
    Document { facts, stacks, rows: Vec::new() }
}

fn request(change: &RequestChange, stacks: &mut Stacks) -> Value {
    let both = [change.before(), change.after()];
    let side = |side: Option<&RequestSummary>| {
        side.map_or((Vec::new(), 1.0), |side| {
            of_causes(&side.causes, nanos(side.time()), side.count())
        })
    };
    json!({
        "label": label(change.name(), change.is_named_by_task()),
        "noun": "request",
        "verdict": verdict(change),
        "means": both.map(|side| side.and_then(RequestSummary::mean).map(nanos)),
        "figures": figures(change).map(|(_, change)| change),
        "causes": causes(change.causes(), stacks),
        "flame": flame(both.map(side), stacks),
    })
}

fn work(change: &WorkChange, stacks: &mut Stacks) -> Value {
    let both = [change.before(), change.after()];
    let units = both.map(|side| side.count() + side.unfinished());
    let [before, after] = both.map(|side| side.mean().map_or("-".into(), brief));
    let sides =
        [0, 1].map(|side| of_causes(both[side].causes(), nanos(both[side].time()), units[side]));
    json!({
        "label": label(change.after().name(), false),
        "noun": noun(change.after().kind()),
        "verdict": change.verdict().name(),
        "means": both.map(|side| side.mean().map(nanos)),
        "figures": [format!("{before} → {after}"), "", "", format!("{} → {}", units[0], units[1])],
        "causes": causes(change.causes(), stacks),
        "flame": flame(sides, stacks),
    })
}

fn causes(changes: &[CauseChange], stacks: &mut Stacks) -> Vec<Value> {
    let cause = |cause: &CauseChange| {
        json!({
            "title": cause.title.parts(),
            "frame": cause.location().map(|frame| stacks.frame(frame)),
            "times": [nanos(cause.before()), nanos(cause.after())],
        })
    };
    changes.iter().take(MOST_CAUSES).map(cause).collect()
}

/// The stacks of some units, which add up to their `total`.
fn of_causes(causes: &[LatencyCause], total: u64, units: u64) -> Side {
    let mut all: Vec<_> = causes.iter().flat_map(|cause| &cause.evidence).cloned().collect();
    let rest = all.iter().fold(total, |rest, one| rest.saturating_sub(one.nanos));
    all.push(Evidence { stacks: Vec::new(), leaf: None, hue: Hue::Other, nanos: rest });
    (all, units.max(1) as f64)
}

/// All waits that hold work up, for each second.
fn waits(diagnosis: &Diagnosis) -> Side {
    let lines = diagnosis.chart.lines.iter();
    let waits = lines.filter(|(line, _)| diagnosis.chart.holds_up(line));
    let all = waits.map(|(line, bins)| Evidence {
        stacks: vec![line.stack.clone()],
        leaf: None,
        hue: line.hue,
        nanos: bins.total(),
    });
    (all.collect(), diagnosis.duration().as_secs_f64().max(1e-3))
}

/// Each stack with its time before and after. The graph matches the two sides by their functions.
fn flame(sides: [Side; 2], stacks: &mut Stacks) -> Vec<(usize, u64, u64)> {
    let mut times = IndexMap::<_, [f64; 2], RandomState>::default();
    for (side, (mut all, divisor)) in sides.into_iter().enumerate() {
        all.sort_by_key(|one| Reverse(one.nanos));
        for (rank, one) in all.iter().enumerate().filter(|(_, one)| one.nanos > 0) {
            let stack = stacks.add_evidence(one, if rank < MOST_STACKS { ROOM } else { 0 });
            times.entry(stack).or_default()[side] += one.nanos as f64 / divisor;
        }
    }
    times.into_iter().map(|(stack, [before, after])| (stack, before as u64, after as u64)).collect()
}
