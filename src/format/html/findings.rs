//! A finding as a page has it. `page/types.d.ts` has the same for its script.

use serde_json::{Value, json};

use super::stacks::{LONGEST_NAME, Stacks};
use crate::diagnosis::Finding;
use crate::format::report::diagnosis::work_name;
use crate::options::nanos;

/// It has whole stacks until `stacks` has `room` bytes.
pub fn finding(finding: &Finding, stacks: &mut Stacks, room: usize) -> Value {
    let parties = finding.parties().iter().map(|party| {
        let location = &party.location()[..1];
        let stack = stacks.add(if stacks.bytes < room { party.stack() } else { location });
        let frame = stacks.frame(&location[0]);
        json!({"role": party.role(), "goroutines": party.goroutines(), "frame": frame, "stack": stack})
    });
    let parties: Vec<_> = parties.collect();
    json!({
        "kind": finding.kind().name(),
        "severity": finding.severity().name(),
        "summary": finding.summary.parts(),
        "test": finding.test().map(|test| work_name(test, false, LONGEST_NAME)),
        "advice": finding.advice(),
        "gain": finding.gain_in_words().map(|gain| json!(gain.parts())),
        "command": finding.command(),
        "timelineCommand": finding.timeline_command(),
        "inRequests": finding.in_requests,
        "span": [nanos(finding.span().start), nanos(finding.span().end)],
        "parties": parties,
        "evidence": stacks.list(&finding.evidence, room),
    })
}
