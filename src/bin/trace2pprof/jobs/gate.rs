//! `--fail-on`: a finding fails the command, and so does whatever could not be judged.

use trace2pprof::{Comparison, Diagnosis, Unjudged, Verdict};

use crate::Outcome;
use crate::args::FailArg;
use crate::messages::Messages;

#[derive(Clone, Copy)]
pub struct Gate(pub Option<FailArg>);

impl Gate {
    /// Returns whether the outcome is good. Under a gate a failure is told and the job goes on, since
    /// a finding matters more.
    pub fn tolerate(self, outcome: Outcome, messages: &mut Messages) -> Outcome<bool> {
        match outcome {
            Err(error) if self.0.is_some() => {
                messages.error(error);
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// `skipped` is the number of files that may hold a trace, and were not read.
    pub fn judge(self, diagnoses: &[Diagnosis], skipped: usize, messages: &mut Messages) {
        let Some(bar) = self.0.and_then(FailArg::severity) else { return };
        if diagnoses.iter().any(|diagnosis| diagnosis.severity() >= Some(bar)) {
            return messages.set_found();
        }
        for diagnosis in diagnoses {
            // In a fleet, a request need not be in every trace.
            let fails =
                |why: &Unjudged| why.calls_for_another_trace() && *why != Unjudged::Unmatched;
            if let Some(why) = diagnosis.unjudged().filter(fails) {
                messages.error(format_args!(
                    "{:?}: --fail-on cannot pass it: {why}",
                    diagnosis.trace().name()
                ));
            }
        }
        if skipped > 0 {
            messages
                .error("--fail-on cannot pass a file that was skipped; unpack it, or move it away");
        }
    }

    pub fn judge_change(self, comparison: &Comparison, messages: &mut Messages) {
        match (self.0, comparison.why_unknown()) {
            (Some(FailArg::Worse), Some(why)) => {
                messages.error(format_args!("--fail-on cannot pass the change: {why}"))
            }
            (Some(FailArg::Worse), None) if comparison.verdict() == Verdict::Worse => {
                messages.set_found()
            }
            _ => {}
        }
    }
}
