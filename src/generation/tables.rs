//! A generation's strings and stacks, borrowed from its bytes and numbered densely.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{Flaw, Generation};
use crate::limits;
use crate::runtime::{CALLBACK_ENTRY, Role};
use crate::wire::table::{self, Entry, RawFrame};
use crate::wire::{Malformed, Parsed, legacy};

/// The string that stands as the reason for a coroutine's wait, which has none in the trace.
pub const COROUTINE_REASON: u32 = legacy::REASONS.len() as u32 + 1;

/// Index 0 is the empty string and the empty stack.
pub struct Tables<'a> {
    strings: Vec<&'a [u8]>,
    string_ids: Ids,
    /// One for each PC. As in Go's reader, a PC's first frame stands for it in every stack.
    frames: Vec<RawFrame>,
    /// Stack `i` is `stack_frames[stack_bounds[i]..stack_bounds[i + 1]]`.
    stack_frames: Vec<u32>,
    stack_bounds: Vec<usize>,
    stack_ids: Ids,
}

impl<'a> Tables<'a> {
    pub fn read(generation: &'a Generation<'_>) -> Result<Self, Flaw> {
        let built_in = [""].iter().chain(&legacy::REASONS).chain(&["coroutine"]);
        let mut tables = Self {
            strings: built_in.map(|name| name.as_bytes()).collect(),
            string_ids: Ids::default(),
            frames: Vec::new(),
            stack_frames: Vec::new(),
            stack_bounds: vec![0, 0],
            stack_ids: Ids::default(),
        };
        let (mut string_ids, mut stack_ids) = (Vec::new(), Vec::new());
        let mut by_pc = HashMap::default();
        let entry = if generation.version.is_legacy() { legacy::entry } else { table::entry };
        for run in &generation.tables {
            let mut input = generation.chunk.at(run);
            while !input.is_empty() {
                let offset = generation.chunk.offset_of(input);
                let flaw = |error| Flaw::new(offset, Malformed::from(error));
                input = match entry(input).map_err(flaw)? {
                    (rest, Entry::String { id, bytes }) => {
                        string_ids.push(id);
                        tables.strings.push(bytes);
                        rest
                    }
                    (rest, Entry::Stack { id, depth }) => {
                        stack_ids.push(id);
                        tables.read_stack(rest, depth, &mut by_pc).map_err(flaw)?.0
                    }
                };
                if string_ids.len().max(stack_ids.len()).max(by_pc.len()) > limits::TABLE_ENTRIES {
                    return Err(Flaw::new(offset, "a table over the limit of 16 million entries"));
                }
            }
        }

        let offset = generation.tables.first().map_or(0, |run| run.start);
        let twice = || Flaw::new(offset, "an ID that stands twice in a table");
        tables.string_ids = Ids::new(&string_ids, COROUTINE_REASON + 1).ok_or_else(twice)?;
        tables.stack_ids = Ids::new(&stack_ids, 1).ok_or_else(twice)?;
        for frame in &mut tables.frames {
            for id in [&mut frame.function, &mut frame.file] {
                let index = tables.string_ids.index(*id);
                *id = index.ok_or_else(|| Flaw::missing_entry(offset, "string"))?.into();
            }
        }
        Ok(tables)
    }

    fn read_stack(
        &mut self,
        mut input: &'a [u8],
        depth: u64,
        by_pc: &mut HashMap<u64, u32>,
    ) -> Parsed<'a, ()> {
        for _ in 0..depth {
            let (rest, frame) = table::frame(input)?;
            input = rest;
            self.stack_frames.push(*by_pc.entry(frame.pc).or_insert_with(|| {
                self.frames.push(frame);
                self.frames.len() as u32 - 1
            }));
        }
        self.stack_bounds.push(self.stack_frames.len());
        Ok((input, ()))
    }

    #[inline(always)]
    pub fn string_index(&self, id: u64) -> Option<u32> {
        self.string_ids.index(id)
    }

    #[inline(always)]
    pub fn stack_index(&self, id: u64) -> Option<u32> {
        self.stack_ids.index(id)
    }

    pub fn stack_count(&self) -> usize {
        self.stack_bounds.len() - 1
    }

    pub fn string(&self, index: u32) -> Cow<'a, str> {
        String::from_utf8_lossy(self.strings[index as usize])
    }

    /// A frame whose `function` and `file` are string indexes.
    pub fn frame(&self, index: u32) -> RawFrame {
        self.frames[index as usize]
    }

    pub fn stack(&self, index: u32) -> &[u32] {
        &self.stack_frames[self.stack_bounds[index as usize]..self.stack_bounds[index as usize + 1]]
    }

    /// The role of a goroutine that has this stack.
    pub fn role(&self, stack: u32) -> Role {
        let root = self.stack(stack).last().map(|&frame| self.frame(frame).function as u32);
        Role::of(&self.string(root.unwrap_or(0)))
    }

    /// Whether any goroutine ran on a C thread.
    pub fn has_callbacks(&self) -> bool {
        self.strings.contains(&CALLBACK_ENTRY.as_bytes())
            && (1..self.stack_count() as u32).any(|stack| self.role(stack) == Role::Callback)
    }
}

/// From a table's IDs to its indexes. The runtime counts IDs up from 1, but a file need not.
#[derive(Default)]
struct Ids {
    dense: Vec<u32>,
    sparse: HashMap<u64, u32>,
}

impl Ids {
    const ABSENT: u32 = u32::MAX;

    /// `None` if an ID stands twice.
    fn new(ids: &[u64], first_index: u32) -> Option<Self> {
        let mut map = Self { dense: vec![Self::ABSENT; 2 * ids.len() + 1], ..Self::default() };
        for (&id, index) in ids.iter().zip(first_index..) {
            let slot = match usize::try_from(id).ok().and_then(|id| map.dense.get_mut(id)) {
                Some(slot) => slot,
                None => map.sparse.entry(id).or_insert(Self::ABSENT),
            };
            if std::mem::replace(slot, index) != Self::ABSENT {
                return None;
            }
        }
        map.dense[0] = 0;
        Some(map)
    }

    #[inline(always)]
    fn index(&self, id: u64) -> Option<u32> {
        match usize::try_from(id).ok().and_then(|id| self.dense.get(id)) {
            Some(&index) => (index != Self::ABSENT).then_some(index),
            None => self.sparse_index(id),
        }
    }

    #[cold]
    fn sparse_index(&self, id: u64) -> Option<u32> {
        self.sparse.get(&id).copied()
    }
}
