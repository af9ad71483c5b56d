//! Work as a page has it: where its time went, and its slowest units. `page/types.d.ts` has the same for its script.

use serde_json::{Value, json};

use super::stacks::{LONGEST_NAME, Stacks};
use crate::chart::Hue;
use crate::diagnosis::{FindingKind, LatencyCause, Waterfall, WorkSummary};
use crate::format::report::diagnosis::work_name;
use crate::format::report::work::{figures, noun};
use crate::options::nanos;

/// About the bytes of a bar, and of a step's words.
const BAR_BYTES: usize = 28;
const STEP_BYTES: usize = 200;

/// A name with nothing to see in it is put in quotes.
pub fn label(name: &str, is_named_by_task: bool) -> String {
    let label = work_name(name, is_named_by_task, LONGEST_NAME);
    if label.trim() == label { label } else { format!("\"{label}\"") }
}

pub fn work(work: &WorkSummary, request: Option<usize>, stacks: &mut Stacks, room: usize) -> Value {
    let cause = |cause: &LatencyCause| {
        json!({
            "title": cause.title.parts(),
            "hue": main_hue(cause) as u8,
            "frame": cause.location().map(|frame| stacks.frame(frame)),
            "total": nanos(cause.time()),
            "evidence": stacks.list(&cause.evidence, room),
        })
    };
    json!({
        "label": label(work.name(), work.is_named_by_task),
        "noun": noun(work.kind()),
        "figures": figures(work),
        "total": nanos(work.time()),
        "mean": work.mean().filter(|_| work.count() + work.unfinished() > 1).map(nanos),
        "isMain": work.is_main,
        "request": request,
        "causes": work.causes().iter().map(cause).collect::<Vec<_>>(),
    })
}

fn main_hue(cause: &LatencyCause) -> Hue {
    match (cause.kind(), cause.evidence.first()) {
        (Some(FindingKind::Lock), _) => Hue::Lock,
        (Some(FindingKind::Queue), _) => Hue::Queue,
        (Some(_), Some(evidence)) => evidence.hue,
        _ => Hue::Other,
    }
}

/// `work` is the index of its name.
pub fn waterfall(unit: &Waterfall, work: usize, stacks: &mut Stacks) -> Value {
    stacks.bytes += BAR_BYTES * unit.bars.len() + STEP_BYTES * unit.steps.len();
    let steps = unit.steps.iter().map(|step| {
        json!({
            "goroutine": step.goroutine.to_string(),
            "owner": stacks.frame(&step.function),
            "doing": step.doing.parts(),
            "hue": step.hue as u8,
            "frame": stacks.frame(&step.location),
            "stack": stacks.add_evidence(&step.evidence, usize::MAX),
            "waiting": step.waiting.as_ref().map(|(words, hue)| json!({"doing": words.parts(), "hue": *hue as u8})),
        })
    });
    let start = unit.span.0;
    let bars = unit
        .bars
        .iter()
        .map(|&((from, to), step, folded)| json!([from - start, to - start, step, folded]));
    json!({
        "work": work,
        "goroutine": unit.goroutine.to_string(),
        "span": unit.span,
        "isWhole": unit.is_whole,
        "steps": steps.collect::<Vec<_>>(),
        "bars": bars.collect::<Vec<_>>(),
    })
}
