//! Frames an input: on this thread, or on one of its own if it can keep a reader waiting.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::task::Poll;
use std::thread;

use crate::error::Failure;
use crate::generation::{Framed, Splitter};
use crate::options::Options;
use crate::source::Input;
use crate::wire::Version;

type Progress = Option<Arc<dyn Fn(u64) + Send + Sync>>;

/// An input's traces, and the generations of each.
pub enum Reader<'a> {
    Here(Box<Splitter<'a>>, Progress),
    /// The thread ends when it next has something to hand over, and nobody to take it.
    Apart(Receiver<Result<Item, Failure>>),
}

/// What a splitter said, in the order in which it has to be asked.
pub enum Item {
    Trace(Option<Version>),
    Framed(Option<Framed<'static>>),
}

impl<'a> Reader<'a> {
    pub fn open(input: Input<'a>, options: &Options) -> Result<Self, Failure> {
        let progress = options.progress.clone();
        let Some(open) = input.opener_of_pipe() else {
            return Ok(Self::Here(Box::new(Splitter::new(input.open()?)), progress));
        };
        let ((sender, receiver), taker) = (mpsc::sync_channel(1), thread::current());
        thread::Builder::new().name("trace2pprof-read".into()).spawn(move || {
            let send = |item| sender.send(item).map(|()| taker.unpark()).is_ok();
            let read = || {
                let mut splitter = Splitter::new(open()?);
                while let Some(version) = splitter.next_trace()? {
                    let mut item = Item::Trace(Some(version));
                    while !matches!(item, Item::Framed(None)) {
                        if !send(Ok(item)) {
                            return Ok(Item::Trace(None));
                        }
                        item = Item::Framed(next(&mut splitter, &progress)?);
                    }
                    send(Ok(item));
                }
                Ok(Item::Trace(None))
            };
            send(read());
        })?;
        Ok(Self::Apart(receiver))
    }

    /// Whether [`Self::poll`] may take long, so that work in hand had better go ahead first.
    pub fn may_block(&self) -> bool {
        matches!(self, Self::Here(splitter, _) if splitter.is_stream())
    }

    pub fn is_stream(&self) -> bool {
        self.may_block() || matches!(self, Self::Apart(_))
    }

    /// Moves on to the next trace, once the last has been read to its end.
    pub fn next_trace(&mut self) -> Result<Option<Version>, Failure> {
        let receiver = match self {
            Self::Here(splitter, _) => return splitter.next_trace(),
            Self::Apart(receiver) => receiver,
        };
        loop {
            match receiver.try_recv() {
                Ok(Ok(Item::Trace(version))) => return Ok(version),
                Ok(Err(failure)) => return Err(failure),
                Err(TryRecvError::Empty) => super::queue::help(),
                _ => return Err(lost()),
            }
        }
    }

    /// What comes next in this trace.
    pub fn poll(&mut self) -> Result<Poll<Option<Framed<'a>>>, Failure> {
        match self {
            Self::Here(splitter, progress) => next(splitter, progress).map(Poll::Ready),
            Self::Apart(receiver) => match receiver.try_recv() {
                Ok(Ok(Item::Framed(framed))) => Ok(Poll::Ready(framed)),
                Ok(Err(failure)) => Err(failure),
                Err(TryRecvError::Empty) => Ok(Poll::Pending),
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
    progress.iter().for_each(|advance| advance(splitter.progress()));
    framed
}

/// Only a panic in the caller's progress function can bring this about.
fn lost() -> Failure {
    Failure::Read(std::io::Error::other("the thread that read it has stopped"))
}
