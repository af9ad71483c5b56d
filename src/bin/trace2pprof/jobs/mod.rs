//! Does the job that a plan asks for.

mod convert;
mod cut;
mod diagnose;
mod export;
mod gate;
mod inputs;

use crate::messages::Messages;
use crate::plan::{Job, Plan};
use crate::{Outcome, go_test, live};

pub fn run(plan: &Plan, messages: &mut Messages) -> Outcome {
    let target = || plan.sources[0].target().ok_or("this job takes a URL");
    match plan.job {
        Job::Convert => convert::convert(plan, messages),
        Job::Every => convert::every(plan, messages),
        Job::Export => export::export(plan, messages),
        Job::Diagnose => diagnose::diagnose(plan, messages),
        Job::Compare => diagnose::compare(plan, messages),
        Job::Cut => cut::cut(plan, messages),
        Job::GoTest => go_test::check(plan, messages),
        Job::Watch => {
            live::watch(target()?, &live::Watch::new(&plan.args), &plan.options, messages)
        }
        Job::Serve => {
            let address = plan.args.serve.as_deref().unwrap_or_default();
            live::serve(address, target()?, plan.args.seconds, &plan.options, messages)
        }
    }
}
