//! A page's table of frames and stacks, which knows about how many bytes it takes.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::diagnosis::Evidence;
use crate::go_names::is_plumbing;
use crate::libraries::Owner;
use crate::profile::Frame;
use crate::text::{DIVIDER, FOLDED, Printable};

pub const LONGEST_NAME: usize = 300;
/// Of a deeper stack, the page has both ends.
const DEEPEST: usize = 200;

#[derive(Default, Serialize)]
pub struct Stacks {
    /// Functions and files.
    #[serde(serialize_with = "list")]
    names: IndexSet<String, RandomState>,
    /// A function, a file and a line, and whose it is: 0 for the program's, 1 for a
    /// well-known library's, and 2 for Go's machinery of waiting.
    #[serde(serialize_with = "list")]
    frames: IndexSet<(usize, usize, u64, u8), RandomState>,
    /// Frames, root first.
    #[serde(serialize_with = "list")]
    stacks: IndexSet<Vec<usize>, RandomState>,
    #[serde(skip)]
    pub bytes: usize,
}

fn list<T: Serialize, S: serde::Serializer>(
    set: &IndexSet<T, RandomState>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set)
}

/// A name from a trace as a page shows it.
pub fn shown(name: &str) -> String {
    let end = name.floor_char_boundary(LONGEST_NAME);
    format!("{}{}", Printable(&name[..end]), if end < name.len() { "…" } else { "" })
}

impl Stacks {
    /// The index of a stack, which is given leaf first.
    pub fn add(&mut self, stack: &[Frame]) -> usize {
        let gap = (stack.len() > DEEPEST).then(|| Frame::new("[more frames]", "", 0, 0));
        let (leaves, roots) = stack.split_at(stack.len().min(DEEPEST / 2));
        let kept =
            leaves.iter().chain(&gap).chain(&roots[roots.len().saturating_sub(DEEPEST / 2)..]);
        let frames: Vec<_> = kept.rev().map(|frame| self.frame(frame)).collect();
        let bytes = 5 * frames.len();
        let (index, is_new) = self.stacks.insert_full(frames);
        self.bytes += if is_new { bytes } else { 0 };
        index
    }

    /// The stack that stands for all which there is no room for.
    pub fn folded(&mut self) -> usize {
        self.add(&[Frame::new(FOLDED, "", 0, 0)])
    }

    /// The index of its goroutines' stacks as one, unless this table has `room` bytes already.
    pub fn add_evidence(&mut self, evidence: &Evidence, room: usize) -> usize {
        if evidence.stacks.is_empty() || self.bytes > room {
            return self.folded();
        }
        self.bytes += 20;
        let stacks: Vec<_> = evidence.stacks.iter().rev().map(|stack| &stack[..]).collect();
        let leaf = Vec::from_iter(evidence.leaf.map(|name| Frame::new(name, "", 0, 0)));
        self.add(&[leaf, stacks.join(&Frame::new(DIVIDER, "", 0, 0))].concat())
    }

    /// Each as a stack, a hue and its nanoseconds. Those that there is no room for are joined.
    pub fn list(&mut self, evidence: &[Evidence], room: usize) -> Vec<(usize, u8, u64)> {
        let mut sums = IndexMap::<_, u64, RandomState>::default();
        for one in evidence {
            let sum = sums.entry((self.add_evidence(one, room), one.hue as u8)).or_default();
            *sum = sum.saturating_add(one.nanos);
        }
        sums.into_iter().map(|((stack, hue), nanos)| (stack, hue, nanos)).collect()
    }

    pub fn frame(&mut self, frame: &Frame) -> usize {
        let [function, file] = [frame.function(), frame.file()].map(|name| {
            let (index, is_new) = self.names.insert_full(shown(name));
            self.bytes += if is_new { self.names[index].len() + 3 } else { 0 };
            index
        });
        let whose = match Owner::of(frame.function(), frame.file()) {
            _ if frame.function().starts_with('[') => 0,
            Owner::Go if is_plumbing(frame.function()) => 2,
            Owner::Go | Owner::Library => 1,
            Owner::Dependency | Owner::Own => 0,
        };
        let (index, is_new) = self.frames.insert_full((function, file, frame.line(), whose));
        self.bytes += if is_new { 20 } else { 0 };
        index
    }
}
