//! Turns IDs back into frames and stacks that outlive a conversion.

use std::sync::Arc;

use super::frame::Frame;
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};

pub struct Resolver<'a> {
    symbols: &'a Symbols,
    names: Memo<Arc<str>>,
    frames: Memo<Frame>,
    stacks: Memo<Arc<[Frame]>>,
}

impl<'a> Resolver<'a> {
    pub fn new(symbols: &'a Symbols) -> Self {
        let (names, frames, stacks) = Default::default();
        Self { symbols, names, frames, stacks }
    }

    pub fn name(&mut self, id: NameId) -> Arc<str> {
        self.names.get(id.0, || self.symbols.name(id))
    }

    pub fn optional_name(&mut self, id: NameId) -> Option<Arc<str>> {
        (id != NameId::NONE).then(|| self.name(id))
    }

    pub fn function(&mut self, id: FrameId) -> Arc<str> {
        self.name(self.symbols.frame(id).function)
    }

    pub fn frame(&mut self, id: FrameId) -> Frame {
        frame(&mut self.frames, self.symbols, id)
    }

    pub fn stack(&mut self, id: StackId) -> Arc<[Frame]> {
        let Self { symbols, frames, stacks, .. } = self;
        stacks.get(id.0, || match id {
            StackId::NONE => [Frame::no_stack()].into(),
            _ => symbols.stack(id).iter().map(|&id| frame(frames, symbols, id)).collect(),
        })
    }
}

fn frame(frames: &mut Memo<Frame>, symbols: &Symbols, id: FrameId) -> Frame {
    frames.get(id.0, || {
        let key = symbols.frame(id);
        Frame::new(symbols.name(key.function), symbols.name(key.file), key.line, key.pc)
    })
}
