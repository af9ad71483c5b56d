//! Runs a test binary to its end.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::process::{Child, Command, ExitStatus};

use super::cannot_run;
#[cfg(unix)]
pub use super::traced::traced;
use crate::{Outcome, signals};

pub struct Ended {
    pub status: ExitStatus,
    /// It said that it could not start a trace.
    pub was_refused_a_trace: bool,
    /// The rest of what it said at a timeout, which has not been passed on.
    pub held: Option<File>,
}

impl Ended {
    /// Passes on what was held back. If the timeout `is_explained`, that ends before the dump of goroutines.
    pub fn write_held(&mut self, is_explained: bool) -> io::Result<()> {
        let Some(mut held) = self.held.take() else { return Ok(()) };
        held.rewind()?;
        let mut held = BufReader::new(held);
        let mut line = Vec::new();
        while held.read_until(b'\n', &mut line)? > 0 {
            if is_explained && line.starts_with(b"goroutine ") {
                break;
            }
            io::stderr().write_all(&line)?;
            line.clear();
        }
        Ok(())
    }
}

/// With its own streams.
pub fn plainly(command: Command) -> Outcome<ExitStatus> {
    Ok(wait(start(command)?)?)
}

pub fn start(mut command: Command) -> Outcome<Child> {
    Ok(signals::start_child(&mut command).map_err(|error| cannot_run(&command, error))?)
}

pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    let status = child.wait();
    signals::forget_child();
    status
}

/// Windows has no FIFO to hold the binary up with, so there the trace ends with the last test.
#[cfg(not(unix))]
pub fn traced(
    tests: &super::TestCommand<'_>,
    trace: &std::path::Path,
    _: &std::path::Path,
    _: std::time::Duration,
) -> Outcome<Ended> {
    let status = plainly(tests.command([("trace", trace)]))?;
    Ok(Ended { status, was_refused_a_trace: false, held: None })
}
