//! Runs a test binary with a trace that goes on for a while after the last test.
//!
//! The binary prints its last line, and then flushes its log into the [`Gate`]. That is opened only
//! while the binary cannot print, so the last flush never slips through with an earlier one.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::command_line::TestCommand;
use super::gate::Gate;
use super::relay::{Relay, Seen};
use super::run::{Ended, start, wait};
use crate::{Outcome, no_room};

/// One flush is often followed by another, whose knock can be lost as the gate shuts.
const SOON: Duration = Duration::from_millis(1);
/// For how many milliseconds the gate is open: to a writer that is known to wait, and to any other.
const FOR_A_WRITER: u16 = 100;
const IN_CASE: u16 = 2;
/// A binary that has printed before each of so many attempts to silence it gets through anyway.
const ATTEMPTS: usize = 1000;

/// `folder` is for files that only this run needs.
pub fn traced(
    tests: &TestCommand<'_>,
    trace: &Path,
    folder: &Path,
    grace: Duration,
) -> Outcome<Ended> {
    let log = folder.join("log");
    let gate = Gate::new(&log).map_err(no_room)?;
    let mut command = tests.command([("trace", trace), ("testlogfile", &log)]);
    let (relay, writer) = Relay::to(io::stdout().as_fd(), &folder.join("stdout"))?;
    let mut relays = vec![relay];
    command.stdout(writer.try_clone()?).stderr(writer);
    // One pipe for both keeps their lines in order, as `go test` has them.
    if !is_same_file("/dev/fd/1", "/dev/fd/2") {
        let (relay, writer) = Relay::to(io::stderr().as_fd(), &folder.join("stderr"))?;
        relays.push(relay);
        command.stderr(writer);
    }
    let child = start(command)?;
    // A process that the tests started may keep the output open, so its end is no sign of theirs.
    let (exit, alive) = io::pipe()?;
    let waiter = std::thread::Builder::new().spawn(move || (wait(child), drop(alive)).0)?;
    let mut attendant = Attendant { relays, gate, seen: Seen::default() };
    attendant.attend(exit.as_fd(), grace);
    let status = waiter.join().map_err(|_| "cannot wait for the test binary")??;
    let Seen { refusal, held, .. } = attendant.seen;
    Ok(Ended { status, was_refused_a_trace: refusal, held })
}

struct Attendant {
    /// The first is that of stdout.
    relays: Vec<Relay>,
    gate: Gate,
    seen: Seen,
}

impl Attendant {
    /// Passes output on and works the gate, until `exit` is readable.
    fn attend(&mut self, exit: BorrowedFd<'_>, grace: Duration) {
        let mut pause = Gate::TICK;
        let mut due = Instant::now() + pause;
        let mut is_in_grace = false;
        loop {
            let [has_exited, has_knocked] = self.await_news(exit, due, !is_in_grace);
            self.relays.iter_mut().for_each(|relay| relay.pass_on(&mut self.seen));
            if has_exited {
                return;
            }
            if !self.seen.last_line && (has_knocked || due <= Instant::now()) {
                let is_awaited = has_knocked || std::mem::take(&mut is_in_grace);
                let has_passed = self.open(if is_awaited { FOR_A_WRITER } else { IN_CASE });
                pause = if has_passed { SOON } else { Gate::TICK.min(2 * pause) };
                due = Instant::now() + pause;
            }
            // A test may print such a line too, which only makes the next flush wait.
            if std::mem::take(&mut self.seen.last_line) && !is_in_grace {
                is_in_grace = true;
                due = Instant::now() + grace;
            }
        }
    }

    /// Waits for output, or until `due`. Returns whether the binary has ended, and whether it has knocked.
    fn await_news(&self, exit: BorrowedFd<'_>, due: Instant, hears_knocks: bool) -> [bool; 2] {
        let knocks = self.gate.knocks().filter(|_| hears_knocks);
        let outputs = self.relays.iter().filter_map(Relay::source);
        let sources = [exit].into_iter().chain(knocks).chain(outputs);
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let left = due.saturating_duration_since(Instant::now()) + SOON;
        let _ = poll(&mut sources, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX));
        let is_ready = |index: usize| sources[index].any() == Some(true);
        [is_ready(0), knocks.is_some() && is_ready(1)]
    }

    /// Returns whether a flush has passed. None does once the last line has come.
    fn open(&mut self, milliseconds: u16) -> bool {
        let Self { relays, gate, seen } = self;
        for _ in 0..ATTEMPTS {
            match relays[0].while_silenced(seen, || gate.let_through(milliseconds)) {
                Some(has_passed) => return has_passed,
                None if seen.last_line => return false,
                None => {}
            }
        }
        gate.let_through(milliseconds)
    }
}

pub fn is_same_file(ours: impl AsRef<Path>, theirs: impl AsRef<Path>) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(ours.as_ref()).is_some_and(|ours| Some(ours) == identity(theirs.as_ref()))
}
