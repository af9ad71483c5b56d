//! Gives a generation's strings and stacks their trace-wide IDs, as they come to be used.

use super::Tables;
use crate::symbols::{FrameId, FrameKey, Memo, NameId, StackId, Symbols};

pub struct Linker<'a> {
    tables: &'a Tables<'a>,
    symbols: &'a Symbols,
    names: Memo<NameId>,
    frames: Memo<FrameId>,
    stacks: Memo<StackId>,
    scratch: Vec<FrameId>,
}

impl<'a> Linker<'a> {
    pub fn new(tables: &'a Tables<'a>, symbols: &'a Symbols) -> Self {
        let (names, frames, stacks, scratch) = Default::default();
        Self { tables, symbols, names, frames, stacks, scratch }
    }

    #[inline(always)]
    pub fn name(&mut self, index: u32) -> NameId {
        self.names.known(index).unwrap_or_else(|| self.first_name(index))
    }

    #[inline(always)]
    pub fn stack(&mut self, index: u32) -> StackId {
        self.stacks.known(index).unwrap_or_else(|| self.first_stack(index))
    }

    #[cold]
    #[inline(never)]
    fn first_name(&mut self, index: u32) -> NameId {
        self.names.get(index, || self.symbols.name_id(&self.tables.string(index)))
    }

    #[cold]
    #[inline(never)]
    fn first_stack(&mut self, index: u32) -> StackId {
        let Self { tables, symbols, names, frames, stacks, scratch } = self;
        stacks.get(index, || {
            let mut name = |index| names.get(index, || symbols.name_id(&tables.string(index)));
            scratch.clear();
            scratch.extend(tables.stack(index).iter().map(|&frame| {
                frames.get(frame, || {
                    let raw = tables.frame(frame);
                    let (function, file) = (name(raw.function as u32), name(raw.file as u32));
                    symbols.frame_id(FrameKey { pc: raw.pc, line: raw.line, function, file })
                })
            }));
            symbols.stack_id(scratch)
        })
    }
}
