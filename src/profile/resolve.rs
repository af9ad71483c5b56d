//! Turns IDs back into frames and stacks that outlive a conversion.

use std::sync::Arc;

use foldhash::HashMap;

use super::frame::Frame;
use crate::blame::PathEnd;
use crate::symbols::{FrameId, Memo, NameId, ReasonId, StackId, Symbols};

/// A cause pairs stacks, so there can be the square of their number. So many are remembered.
const MOST_CAUSES: usize = 1 << 14;

pub struct Resolver<'a> {
    symbols: &'a Symbols,
    names: Memo<Arc<str>>,
    reasons: Memo<Arc<str>>,
    frames: Memo<Frame>,
    stacks: Memo<Arc<[Frame]>>,
    causes: HashMap<PathEnd, Arc<[Frame]>>,
}

impl<'a> Resolver<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        Self {
            symbols,
            names: Default::default(),
            reasons: Default::default(),
            frames: Default::default(),
            stacks: Default::default(),
            causes: Default::default(),
        }
    }

    pub fn symbols(&self) -> &'a Symbols {
        self.symbols
    }

    pub fn name(&mut self, id: NameId) -> Arc<str> {
        self.names.get(id.0, || self.symbols.name(id))
    }

    pub fn reason(&mut self, id: ReasonId) -> Arc<str> {
        self.reasons.get(id.0.into(), || self.symbols.reason(id))
    }

    pub fn frame(&mut self, id: FrameId) -> Frame {
        frame(&mut self.frames, self.symbols, id)
    }

    pub fn cause(&mut self, cause: PathEnd) -> Arc<[Frame]> {
        let Self { symbols, frames, causes, .. } = self;
        if causes.len() > MOST_CAUSES {
            causes.clear();
        }
        let new = || stack(frames, symbols, &cause.frames(symbols));
        causes.entry(cause).or_insert_with(new).clone()
    }

    pub fn stack(&mut self, id: StackId) -> Arc<[Frame]> {
        let Self { symbols, frames, stacks, .. } = self;
        stacks.get(id.0, || stack(frames, symbols, &symbols.stack(id)))
    }
}

fn stack(frames: &mut Memo<Frame>, symbols: &Symbols, ids: &[FrameId]) -> Arc<[Frame]> {
    match ids {
        [] => [Frame::no_stack()].into(),
        _ => ids.iter().map(|&id| frame(frames, symbols, id)).collect(),
    }
}

fn frame(frames: &mut Memo<Frame>, symbols: &Symbols, id: FrameId) -> Frame {
    frames.get(id.0, || Frame::of(symbols, id))
}
