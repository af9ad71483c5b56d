//! What a trace cannot tell, and what to record next.

use super::time;
use crate::diagnosis::measured::Measured;
use crate::diagnosis::unjudged::{is_too_short, stackless};
use crate::profile::TraceInfo;
use crate::text::{counted, instant};
use crate::wire::Version;

pub fn of(measured: &Measured<'_>, trace: &TraceInfo) -> Vec<String> {
    let mut notes: Vec<_> =
        measured.setup.filters.unmatched().iter().map(ToString::to_string).collect();
    let length = measured.end - measured.start;
    if measured.nanos == 0 && measured.window.active().is_some() {
        let end = instant(std::time::Duration::from_nanos(measured.end));
        notes.push(format!("--from and --to matched nothing; the trace ends at {end}"));
    }
    if is_too_short(measured) {
        let faults = if measured.is_whole_run { "a leak" } else { "a hang or a leak" };
        let part = if measured.gap.is_some() { " after the last gap" } else { "" };
        notes.push(format!(
            "{}{part} is too short to rule out {faults}; record for 3s or more",
            time(length)
        ));
    }
    let unknown = stackless(measured);
    if unknown > 0 {
        let remedy = match trace.version < Version::Go123 {
            true => "record with Go 1.23 or later, or from before it begins",
            false => "record for 3s or more",
        };
        let unknown = counted(unknown as u64, "goroutine");
        notes.push(format!(
            "{unknown} never moved, and the trace has no stack to tell \
             a hang from idling; to see one, {remedy}"
        ));
    }
    if measured.all.is_sampled {
        notes.push(
            "in so large a trace, the time lost to each cause is estimated from a sample".into(),
        );
    }
    notes
}
