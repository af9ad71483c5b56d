//! A trace that is read as it arrives. A thread of its own drains the target into bounded memory,
//! and hangs up if the reader falls that far behind.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::lock;
use super::socket::Stop;
use super::target::{Refusal, Target};

const MOST_BYTES: usize = 128 << 20;

/// Dropping it ends the trace.
pub struct Feed {
    shared: Arc<Shared>,
    stop: Stop,
    thread: Option<JoinHandle<()>>,
    has_begun: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    chunks: VecDeque<io::Cursor<Vec<u8>>>,
    bytes: usize,
    outcome: Option<Result<(), Refusal>>,
}

pub fn follow(target: &Target, seconds: Option<f64>) -> io::Result<Feed> {
    let (shared, stop) = (Arc::<Shared>::default(), Stop::default());
    let (target, sink, theirs) = (target.clone(), shared.clone(), stop.clone());
    let thread = thread::Builder::new().spawn(move || {
        let outcome = target.fetch(seconds, &theirs, &mut &*sink);
        lock(&sink.state).outcome = Some(outcome);
        sink.changed.notify_all();
    })?;
    Ok(Feed { shared, stop, thread: Some(thread), has_begun: false })
}

impl Feed {
    /// Why it has ended short, if it has.
    pub fn refusal(&self) -> Option<Refusal> {
        lock(&self.shared.state).outcome.clone()?.err()
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stop.set();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Write for &Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = lock(&self.state);
        if state.bytes > MOST_BYTES {
            return Err(io::Error::other(
                "hung up, 128 MiB behind the target; see whether the \
                 output is read, and give trace2pprof more CPU",
            ));
        }
        state.bytes += bytes.len();
        state.chunks.push_back(io::Cursor::new(bytes.to_vec()));
        self.changed.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A trace that breaks off simply ends, so that what came is used.
impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_idle = |state: &mut State| state.chunks.is_empty() && state.outcome.is_none();
        let mut state = self
            .shared
            .changed
            .wait_while(lock(&self.shared.state), is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let Some(chunk) = state.chunks.front_mut() else {
            let refusal = state.outcome.clone().and_then(Result::err).filter(|_| !self.has_begun);
            return refusal.map_or(Ok(0), |refusal| Err(io::Error::other(refusal)));
        };
        let count = chunk.read(buffer)?;
        state.chunks.pop_front_if(|chunk| chunk.position() == chunk.get_ref().len() as u64);
        (state.bytes, self.has_begun) = (state.bytes - count, true);
        Ok(count)
    }
}
