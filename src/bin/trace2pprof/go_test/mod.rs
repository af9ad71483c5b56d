//! `go test -exec 'trace2pprof --go-test'`: runs a test binary with a trace, and judges that.

mod allow;
mod command_line;
#[cfg(unix)]
mod fifo;
#[cfg(unix)]
mod gate;
mod keep;
#[cfg(unix)]
mod relay;
mod run;
#[cfg(unix)]
mod traced;
mod verdict;

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use command_line::TestCommand;
use verdict::Judge;

use crate::messages::Messages;
use crate::plan::Plan;
use crate::signals::{self, Defer};
use crate::{Outcome, no_room};

/// How long goroutines have to end after the last test, unless `--grace` is given.
const GRACE: Duration = Duration::from_millis(500);
const OWN_TRACE: &str = "the tests start a trace of their own, and Go allows one at a time";

/// Exits as the test binary did, if that failed.
pub fn check(plan: &Plan, messages: &mut Messages) -> Outcome {
    // The binary gets every signal. Once it has ended, its files are removed before one takes effect.
    signals::defer(Defer::InterruptAndTerminate);
    let status = run_and_judge(plan, messages)?;
    signals::end_if_asked();
    if !status.success() {
        signals::end_like(status);
    }
    Ok(())
}

fn run_and_judge(plan: &Plan, messages: &mut Messages) -> Outcome<ExitStatus> {
    let tests = TestCommand::new(&plan.args.inputs);
    let mut judge = Judge::new(plan, &tests, messages)?;
    if tests.has("list") {
        return run::plainly(tests.command([]));
    }
    let hindrance = match () {
        _ if tests.has("fuzz") => Some("fuzzing runs its inputs in other processes"),
        _ if !tests.has("trace") && command_line::starts_a_trace(Path::new(".")) => Some(OWN_TRACE),
        _ => None,
    };
    if let Some(why) = hindrance {
        let status = run::plainly(tests.command([]))?;
        judge.cannot(why, status);
        return Ok(status);
    }

    let folder = tempfile::Builder::new().prefix("trace2pprof").tempdir().map_err(no_room)?;
    let trace = tests.own_trace().unwrap_or_else(|| folder.path().join("tests.trace"));
    let grace = plan.args.grace.unwrap_or(GRACE);
    let mut ended = run::traced(&tests, &trace, folder.path(), grace)?;
    if ended.was_refused_a_trace && !ended.status.success() && !tests.has("trace") {
        ended.write_held(false)?;
        judge.say("the tests could not start a trace of their own, so they run again without ours");
        let status = run::plainly(tests.command([]))?;
        judge.cannot(OWN_TRACE, status);
        return Ok(status);
    }
    judge.judge(&trace, &mut ended)?;
    Ok(ended.status)
}

fn cannot_run(command: &Command, error: std::io::Error) -> String {
    let usage = "use this as go test -exec 'trace2pprof --go-test'";
    format!("{:?}: cannot run: {error}; {usage}", command.get_program())
}
