//! Frames an input: on this thread, or on one of its own if it can keep a reader waiting.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::task::Poll;
use std::thread;

use super::queue::help;
use crate::error::Failure;
use crate::generation::{Framed, Joined, Splitter};
use crate::options::Options;
use crate::source::Input;
use crate::waits::Needs;
use crate::wire::Version;

/// A stream of records is far slower than any input. So after a generation this large, reading ahead would only take memory.
const LARGE_GENERATION_BYTES: u64 = 8 << 20;

type Progress = Option<Arc<dyn Fn(u64) + Send + Sync>>;

/// An input's traces, and the generations of each.
pub struct Reader<'a> {
    framer: Framer<'a>,
    /// What comes after the trace that has been read to its end, once that has been asked.
    following: Option<Result<Option<Version>, Failure>>,
}

enum Framer<'a> {
    Here(Box<Splitter<'a>>, Progress),
    /// The thread ends when it next has something to hand over, and nobody to take it.
    Apart(Receiver<Result<Item, Failure>>),
}

/// What a splitter said, in the order in which it has to be asked.
enum Item {
    Trace(Option<Version>),
    Framed(Option<Box<Framed<'static>>>),
    /// It has nothing. The channel holds one item, so a second of these is sent only once more is asked for.
    Filler,
}

impl Item {
    fn is_large(&self) -> bool {
        matches!(self, Self::Framed(Some(framed)) if framed.weight() >= LARGE_GENERATION_BYTES)
    }
}

impl<'a> Reader<'a> {
    pub fn open(input: Input<'a>, options: &Options, needs: &Needs) -> Result<Self, Failure> {
        Ok(Self { framer: Framer::open(input, options, needs)?, following: None })
    }

    /// Whether [`Self::poll`] may take long, so that work in hand had better go ahead first.
    pub fn may_block(&self) -> bool {
        matches!(&self.framer, Framer::Here(splitter, _) if splitter.is_stream())
    }

    pub fn is_stream(&self) -> bool {
        self.may_block() || matches!(self.framer, Framer::Apart(_))
    }

    /// Fails if the input is a mapped file that has shrunk.
    pub fn check(&self) -> Result<(), Failure> {
        match &self.framer {
            Framer::Here(splitter, _) => splitter.check(),
            Framer::Apart(_) => Ok(()),
        }
    }

    /// Moves on to the next trace, once the last has been read to its end.
    pub fn next_trace(&mut self) -> Result<Option<Version>, Failure> {
        let next = self.following.take().unwrap_or_else(|| self.framer.next_trace());
        next.or_else(|failure| self.check().and(Err(failure)))
    }

    /// Whether another trace follows the one that has been read to its end.
    pub fn has_next_trace(&mut self) -> bool {
        !matches!(self.following.get_or_insert_with(|| self.framer.next_trace()), Ok(None))
    }

    /// What comes next in this trace.
    pub fn poll(&mut self) -> Result<Poll<Option<Framed<'a>>>, Failure> {
        self.framer.poll()
    }

    /// Reads this trace to its end, and looks at none of it.
    pub fn pass_over_trace(&mut self) -> Result<(), Failure> {
        while let Some(framed) = self.next()? {
            if let Framed::Generation(generation) = framed {
                generation.chunk.release();
            }
        }
        Ok(())
    }

    /// Waits for what comes next in this trace.
    pub fn next(&mut self) -> Result<Option<Framed<'a>>, Failure> {
        loop {
            match self.poll()? {
                Poll::Ready(framed) => return Ok(framed),
                Poll::Pending => help(),
            }
        }
    }
}

impl<'a> Framer<'a> {
    fn open(input: Input<'a>, options: &Options, needs: &Needs) -> Result<Self, Failure> {
        let progress = options.progress.clone();
        let are_merged = (needs.merge && options.trace.is_none()) || input.is_in_turns;
        let joined = Joined { are_merged, are_turns: input.is_in_turns };
        let Some(open) = input.opener_of_stream() else {
            return Ok(Self::Here(Box::new(Splitter::new(input.open()?, joined)), progress));
        };
        let (sender, receiver) = mpsc::sync_channel(1);
        let taker = thread::current();
        let is_paced = needs.stream;
        thread::Builder::new().name("trace2pprof-read".into()).spawn(move || {
            let send = |item| sender.send(item).map(|()| taker.unpark()).is_ok();
            let read = || {
                let mut splitter = Splitter::new(open()?, joined);
                while let Some(version) = splitter.next_trace()? {
                    let mut item = Item::Trace(Some(version));
                    while !matches!(item, Item::Framed(None)) {
                        let fillers = if is_paced && item.is_large() { 2 } else { 0 };
                        if !(send(Ok(item)) && (0..fillers).all(|_| send(Ok(Item::Filler)))) {
                            return Ok(Item::Trace(None));
                        }
                        item = Item::Framed(next(&mut splitter, &progress)?.map(Box::new));
                    }
                    send(Ok(item));
                }
                Ok(Item::Trace(None))
            };
            send(read());
        })?;
        Ok(Self::Apart(receiver))
    }

    fn next_trace(&mut self) -> Result<Option<Version>, Failure> {
        let receiver = match self {
            Self::Here(splitter, _) => return splitter.next_trace(),
            Self::Apart(receiver) => receiver,
        };
        loop {
            match receiver.try_recv() {
                Ok(Ok(Item::Trace(version))) => return Ok(version),
                Ok(Err(failure)) => return Err(failure),
                Err(TryRecvError::Empty) => help(),
                _ => return Err(lost()),
            }
        }
    }

    fn poll(&mut self) -> Result<Poll<Option<Framed<'a>>>, Failure> {
        match self {
            Self::Here(splitter, progress) => next(splitter, progress).map(Poll::Ready),
            Self::Apart(receiver) => match receiver.try_recv() {
                Ok(Ok(Item::Framed(framed))) => Ok(Poll::Ready(framed.map(|framed| *framed))),
                Ok(Err(failure)) => Err(failure),
                Ok(Ok(Item::Filler)) | Err(TryRecvError::Empty) => Ok(Poll::Pending),
                _ => Err(lost()),
            },
        }
    }
}

fn next<'a>(
    splitter: &mut Splitter<'a>,
    progress: &Progress,
) -> Result<Option<Framed<'a>>, Failure> {
    let framed = splitter.next();
    if let Some(advance) = &progress {
        advance(splitter.progress());
    }
    framed
}

/// Only a panic in the caller's progress function can bring this about.
fn lost() -> Failure {
    Failure::Read(std::io::Error::other("the thread that read it has stopped"))
}
