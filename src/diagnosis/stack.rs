//! A stack, and which of its frames to name.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::finding::Party;
use crate::go_names;
use crate::libraries::{self, Is, Owner, Serving};
use crate::profile::Frame;
use crate::symbols::{Cells, Facts, FrameId, StackId, Symbols};

/// How many of a helper's callers are tried for the one that sets a cause apart.
pub const NEAR_CALLERS: usize = 4;

/// Stacks are ordered by their frames, so that no ID decides a result.
pub struct Stack {
    pub id: StackId,
    /// Leaf first. A stack holds no `Frame`, or all threads would count references to the same few.
    frames: Arc<[FrameId]>,
    table: Arc<Cells<Frame>>,
    resolved: OnceLock<Arc<[Frame]>>,
    pub facts: Facts,
    /// The depths of the frames outside the standard library, leaf first.
    pub program: Vec<usize>,
    own: Vec<usize>,
    /// The depth of the frame that stands for it: the first that is in no dependency either, or
    /// else the first of the program's, or else its place.
    pub depth: usize,
    /// The depth of the first frame outside the machinery of waiting.
    pub place: usize,
    /// Among very many stacks, each look into `frames` is a cache miss. These are asked for most.
    own_frame: FrameId,
    near_callers: OnceLock<[Option<(usize, FrameId)>; NEAR_CALLERS]>,
}

impl Stack {
    pub fn new(symbols: &Symbols, id: StackId, table: Arc<Cells<Frame>>) -> Self {
        let facts = *symbols.facts(id);
        let mut frames = symbols.stack(id);
        let mut owners: Vec<_> = frames.iter().map(|&frame| symbols.owner(frame)).collect();
        // The empty stack is shown as one frame that stands for no code.
        if frames.is_empty() {
            frames = [symbols.named_frame(Frame::no_stack().function())].into();
            owners.push(Owner::Go);
        }
        let function =
            |&frame: &FrameId| table.get(frame.0, || Frame::of(symbols, frame)).function();
        let functions: Vec<_> = frames.iter().map(function).collect();
        let depths = |test: fn(Owner) -> bool| {
            (0..frames.len()).filter(|&depth| test(owners[depth])).collect::<Vec<_>>()
        };
        let program = depths(|owner| owner != Owner::Go);
        let own = depths(|owner| owner == Owner::Own);
        // All the code of a command that is built from its module's cache seems another module's.
        let first = own.first().filter(|&&depth| {
            functions[depth] != "main.main"
                || program.iter().all(|&other| owners[other] != Owner::Dependency)
        });
        // A package that speaks a protocol on a socket is a library, though it is in the same module.
        let package = |depth: usize| libraries::split(functions[depth]).0;
        let speaks = |&&inner: &&usize| {
            facts.is_on_a_socket && facts.row.is_none() && program.first() == Some(&inner)
        };
        let user = first
            .filter(speaks)
            .and_then(|&inner| own.iter().find(|&&outer| package(outer) != package(inner)))
            .filter(|&&outer| functions[outer] != "main.main");
        let first = user.or(first);
        let place = go_names::place(&functions);
        let depth = first.or(program.first()).copied();
        // With none of the program's code, what a server has called says more than a socket does.
        let is_served = facts.serving != Serving::No && frames.len() > 1;
        let depth = depth.unwrap_or(if is_served { frames.len() - 2 } else { place });
        Self {
            id,
            own_frame: frames[depth],
            frames,
            table,
            resolved: OnceLock::new(),
            facts,
            program,
            own,
            depth,
            place,
            near_callers: OnceLock::new(),
        }
    }

    fn look_up(&self, frame: FrameId) -> &Frame {
        self.table.get(frame.0, || unreachable!("a new stack puts its frames in the table"))
    }

    pub fn frame(&self, depth: usize) -> &Frame {
        self.look_up(self.frames[depth])
    }

    /// Leaf first. There is at least one.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = &Frame> + ExactSizeIterator {
        self.frames.iter().map(|&frame| self.look_up(frame))
    }

    /// The same, to outlive it.
    pub fn resolved(&self) -> &Arc<[Frame]> {
        self.resolved.get_or_init(|| self.frames().cloned().collect())
    }

    pub fn function(&self, depth: usize) -> &str {
        self.frame(depth).function()
    }

    /// The function that stands for it.
    pub fn own_function(&self) -> &str {
        self.look_up(self.own_frame).function()
    }

    pub fn has(&self, function: &str) -> bool {
        self.frames().any(|frame| frame.function() == function)
    }

    /// The depths of the program's own functions with a name, from outside `depth` to the root.
    pub fn callers(&self, depth: usize) -> impl Iterator<Item = usize> {
        let is_caller = move |&other: &usize| {
            let function = self.function(other);
            other > depth
                && function != self.function(depth)
                && function != "main.main"
                && !go_names::is_closure(function)
        };
        self.own_depths().filter(is_caller)
    }

    /// The depth and function of one of the first few callers of the function that stands for it.
    pub fn near_caller(&self, level: usize) -> Option<(usize, &str)> {
        let near = self.near_callers.get_or_init(|| {
            let mut depths = self.callers(self.depth);
            std::array::from_fn(|_| depths.next().map(|depth| (depth, self.frames[depth])))
        });
        near[level].map(|(depth, frame)| (depth, self.look_up(frame).function()))
    }

    pub fn caller_function(&self) -> Option<&str> {
        self.near_caller(0).map(|(_, function)| function)
    }

    /// The lines of the program's own code that lead to it.
    pub fn own_lines(&self) -> Vec<(&str, u64)> {
        self.own_depths().map(|depth| (self.function(depth), self.frame(depth).line())).collect()
    }

    /// The depths of the frames in the program's own module, leaf first.
    pub fn own_depths(&self) -> impl Iterator<Item = usize> {
        self.own.iter().copied()
    }

    /// Whether the program's own code calls `Accept` here, and no server's library.
    pub fn accepts_itself(&self) -> bool {
        let is_socket = |depth: usize| {
            ["net", "crypto/tls", "internal/poll", "syscall"]
                .contains(&libraries::split(self.function(depth)).0)
        };
        self.facts.is() == Some(Is::Accept)
            && self.own.first().is_some_and(|&own| (0..own).all(is_socket))
    }

    pub fn is_on_a_file(&self) -> bool {
        self.function(self.place).starts_with("os.(*File).")
    }

    pub fn party(&self, role: &'static str, goroutines: u64, depth: usize) -> Party {
        Party { role, goroutines, stack: self.resolved().clone(), depth }
    }
}

impl PartialEq for Stack {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Stack {}

impl Hash for Stack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl Ord for Stack {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.frames().cmp(other.frames()) }
    }
}

impl PartialOrd for Stack {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
