//! A stack, and which of its frames to name.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::finding::Party;
use super::words::{label, short};
use crate::go_names;
use crate::profile::Frame;
use crate::symbols::{Facts, StackId};

/// Stacks are ordered by their frames, so that no ID decides a result.
pub struct Stack {
    pub id: StackId,
    pub frames: Arc<[Frame]>,
    pub facts: Facts,
    /// The depths of the frames outside the standard library, leaf first.
    pub program: Vec<usize>,
    /// The depth of the frame that stands for it: the first that is in no dependency either, or
    /// else the first of the program's, or else its place.
    pub depth: usize,
    /// The depth of the first frame outside the machinery of waiting.
    pub place: usize,
}

impl Stack {
    pub fn new(id: StackId, frames: Arc<[Frame]>, facts: Facts) -> Self {
        let functions: Vec<_> = frames.iter().map(Frame::function).collect();
        let program: Vec<_> =
            (0..frames.len()).filter(|&depth| go_names::is_program(functions[depth])).collect();
        let own = program
            .iter()
            .find(|&&depth| is_own(&frames[depth]) && functions[depth] != "main.main");
        let place = go_names::place(&functions);
        let depth = own.or(program.first()).copied().unwrap_or(place);
        Self { id, frames, facts, program, depth, place }
    }

    pub fn function(&self, depth: usize) -> &str {
        self.frames[depth].function()
    }

    /// What a sentence calls it.
    pub fn name(&self) -> String {
        short(self.function(self.depth))
    }

    pub fn has(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.function() == function)
    }

    /// The depths of the program's own functions with a name, from outside `depth` to the root.
    pub fn callers(&self, depth: usize) -> impl Iterator<Item = usize> {
        let is_caller = move |&other: &usize| {
            let function = self.function(other);
            other > depth
                && is_own(&self.frames[other])
                && function != self.function(depth)
                && function != "main.main"
                && !go_names::is_closure(function)
        };
        self.program.iter().copied().filter(is_caller)
    }

    /// `, called by F,`, or nothing.
    pub fn called_by(&self, depth: usize) -> String {
        let caller = self.callers(depth).next();
        caller
            .map(|caller| format!(", called by {},", short(self.function(caller))))
            .unwrap_or_default()
    }

    /// The function of a library that says best what it waits in, if that is not the one at `depth`.
    pub fn call(&self, depth: usize) -> Option<&str> {
        // A socket's own frames are the same for every peer.
        let is_socket = |function: &str| {
            ["net.(*", "crypto/tls.", "bufio.", "io.", "bytes.", "time."]
                .iter()
                .any(|start| function.starts_with(start))
        };
        let place = self.function(self.place);
        let call = match () {
            _ if self.place < depth && !is_socket(place) => place,
            _ => self.function(*self.program.first().filter(|&&first| first < depth)?),
        };
        Some(call)
    }

    /// What a network wait here is for. The runtime polls pipes and terminals as it does sockets.
    pub fn peer(&self) -> &'static str {
        if self.is_on_a_file() { "a pipe" } else { "the network" }
    }

    /// The name of the system call or C function at its leaf.
    pub fn syscall(&self) -> String {
        let is_generic = |name: &str| {
            ["Syscall", "RawSyscall", "syscall", "cgocall"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let mut names =
            self.frames.iter().map(|frame| frame.function().rsplit('.').next().unwrap_or_default());
        label(
            names.find(|name| !is_generic(name)).unwrap_or("syscall").trim_start_matches("_Cfunc_"),
        )
    }

    pub fn is_on_a_file(&self) -> bool {
        self.function(self.place).starts_with("os.(*File).")
    }

    pub fn party(&self, role: &'static str, goroutines: u64, depth: usize) -> Party {
        Party { role, goroutines, stack: self.frames.clone(), depth }
    }
}

/// Whether a frame of the program's is in its own module. A dependency's path has a version.
fn is_own(frame: &Frame) -> bool {
    frame.function().starts_with("main.")
        || !(frame.file().contains("@v") || frame.file().contains("vendor/"))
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
        if self == other { Ordering::Equal } else { self.frames.cmp(&other.frames) }
    }
}

impl PartialOrd for Stack {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
