//! A trace that is read as it arrives. A thread of its own drains the target into a bounded queue,
//! and hangs up if the reader falls that far behind.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use tempfile::SpooledTempFile;
use trace2pprof::Input;

use super::lock;
use super::news::News;
use super::socket::Stop;
use super::target::Target;
use super::turns::{self, Sink, Wish};

const MOST_BYTES: u64 = 256 << 20;
/// What is not yet read lies in pieces of this size, each in a temporary file if it outgrows memory.
const PIECE: u64 = 32 << 20;

/// Reading it gives the bytes of one turn. Dropping it ends the trace.
pub struct Feed {
    shared: Arc<Shared>,
    news: Arc<News>,
    stop: Stop,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    items: VecDeque<Item>,
    bytes: u64,
}

enum Item {
    Turn(SystemTime),
    /// With the part that is not yet read.
    Bytes(SpooledTempFile, Range<u64>),
    /// A turn's end. The next may be long in coming.
    Pause,
    End,
}

/// Reads all of a feed's turns, one after another.
struct AllTurns {
    feed: Feed,
    has_begun: bool,
}

pub fn follow(target: &Target, wish: Wish) -> io::Result<Feed> {
    let mut feed =
        Feed { shared: Arc::default(), news: Arc::default(), stop: Stop::default(), thread: None };
    let target = target.clone();
    let shared = feed.shared.clone();
    let news = feed.news();
    let stop = feed.stop.clone();
    feed.thread = Some(thread::Builder::new().spawn(move || {
        turns::take(&target, wish, &stop, &mut &*shared, &news);
        shared.push(Item::End);
    })?);
    Ok(feed)
}

impl Feed {
    pub fn news(&self) -> Arc<News> {
        self.news.clone()
    }

    /// Passes over what is left of this turn, waits for the next, and returns when that began.
    pub fn next_turn(&mut self) -> Option<SystemTime> {
        loop {
            let mut state = self.shared.wait();
            match state.items.pop_front_if(|item| !matches!(item, Item::End))? {
                Item::Turn(started) => return Some(started),
                Item::Bytes(_, unread) => state.bytes -= unread.end - unread.start,
                Item::Pause | Item::End => {}
            }
        }
    }

    /// All its turns, as one trace.
    pub fn into_input(mut self) -> Input<'static> {
        let started = self.next_turn();
        let input = Input::reader(AllTurns { feed: self, has_begun: started.is_some() }).in_turns();
        if let Some(started) = started { input.started(started) } else { input }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.stop.set();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl Shared {
    fn push(&self, item: Item) {
        lock(&self.state).items.push_back(item);
        self.changed.notify_all();
    }

    /// Waits until there is an item.
    fn wait(&self) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_while(lock(&self.state), |state| state.items.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink for &Shared {
    fn begin_turn(&mut self, started: SystemTime) {
        self.push(Item::Turn(started));
    }

    fn end_turn(&mut self) {
        self.push(Item::Pause);
    }
}

impl Write for &Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = lock(&self.state);
        if state.bytes > MOST_BYTES {
            return Err(io::Error::other(
                "hung up, 256 MiB behind the target; see whether the \
                 output is read, and give trace2pprof more CPU",
            ));
        }
        if !matches!(state.items.back(), Some(Item::Bytes(_, unread)) if unread.end < PIECE) {
            state.items.push_back(Item::Bytes(super::spool(), 0..0));
        }
        if let Some(Item::Bytes(file, unread)) = state.items.back_mut() {
            let written =
                file.seek(SeekFrom::Start(unread.end)).and_then(|_| file.write_all(bytes));
            written.map_err(|error| io::Error::other(crate::no_room(error)))?;
            unread.end += bytes.len() as u64;
        }
        state.bytes += bytes.len() as u64;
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
        let mut state = self.shared.wait();
        let Some(Item::Bytes(file, unread)) = state.items.front_mut() else { return Ok(0) };
        file.seek(SeekFrom::Start(unread.start))?;
        let count = file.take(unread.end - unread.start).read(buffer)?;
        unread.start += count as u64;
        if unread.is_empty() {
            state.items.pop_front();
        }
        state.bytes -= count as u64;
        Ok(count)
    }
}

impl Read for AllTurns {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let (false, Some(Err(refusal))) = (self.has_begun, self.feed.news.outcome()) {
            return Err(io::Error::other(refusal.clone()));
        }
        loop {
            let count = self.feed.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.feed.next_turn().is_none() {
                return Ok(count);
            }
        }
    }
}
