//! Names, frames and stacks, interned by content for a whole trace.
//!
//! Generations intern concurrently, so the value of an ID differs from run to run. IDs may be
//! compared for equality, but their order must never reach a result.

mod cells;
mod facts;
mod memo;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::map::RawEntryApiV1;
use indexmap::{Equivalent, IndexMap};

pub use cells::Cells;
pub use facts::Facts;
use facts::FrameFacts;
pub use memo::Memo;

use crate::libraries::{Is, Owner};
use crate::memory::ShardKey;
use crate::wire::event::State;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name(pub u32);

        impl Hash for $name {
            #[inline(always)]
            fn hash<H: Hasher>(&self, state: &mut H) {
                state.write_u32(self.0);
            }

            /// Stacks are long, and the hasher takes 16 bytes as fast as 4.
            fn hash_slice<H: Hasher>(ids: &[Self], state: &mut H) {
                let (fours, rest) = ids.as_chunks::<4>();
                for four in fours {
                    state.write_u128(four.iter().fold(0, |all, id| all << 32 | u128::from(id.0)));
                }
                rest.iter().for_each(|id| id.hash(state));
            }
        }

        impl $name {
            pub const NONE: Self = Self(0);
        }
    };
}

id!(
    /// A function, file, task or region name. `NONE` is the empty one.
    NameId
);
id!(
    /// A [`FrameKey`].
    FrameId
);
id!(
    /// A list of frames, leaf first. `NONE` is the empty one.
    StackId
);

impl ShardKey for StackId {
    fn number(&self) -> u32 {
        self.0
    }
}

impl NameId {
    /// `[unknown]`, the entry function of a goroutine that never shows one.
    pub const UNKNOWN: Self = Self(1);

    /// An entry function as results have it, whether or not it has shown.
    #[inline]
    pub fn or_unknown(self) -> Self {
        if self == Self::NONE { Self::UNKNOWN } else { self }
    }
}

/// Why a goroutine blocked or yielded. The runtime has a few dozen reasons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ReasonId(pub u16);

impl ReasonId {
    /// By state, the reasons that we give where the trace has none.
    const DEFAULTS: [&str; 4] = ["running", "runnable", "syscall", "unknown"];
    /// The reasons that have the constants below.
    const KNOWN: [&str; 11] = [
        "sleep",
        "coroutine",
        "assist",
        "sweep",
        "wait",
        "pause",
        "gc",
        "preempted",
        "forever",
        "gc pause",
        "frozen",
    ];
    pub const SLEEP: Self = Self(5);
    pub const COROUTINE: Self = Self(6);
    pub const ASSIST: Self = Self(7);
    pub const SWEEP: Self = Self(8);
    pub const WAIT: Self = Self(9);
    pub const PAUSE: Self = Self(10);
    pub const GC: Self = Self(11);
    pub const PREEMPTED: Self = Self(12);
    pub const FOREVER: Self = Self(13);
    pub const GC_PAUSE: Self = Self(14);
    pub const FROZEN: Self = Self(15);

    pub fn is_pause(self) -> bool {
        matches!(self, Self::PAUSE | Self::GC_PAUSE)
    }

    #[inline(always)]
    pub const fn of(state: State) -> Self {
        Self(state as u16 + 1)
    }
}

/// A frame, by the IDs of its names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameKey {
    pub pc: u64,
    pub line: u64,
    pub function: NameId,
    pub file: NameId,
}

/// A set that many threads add to. After the first generation nearly every call only reads.
struct Interner<T>(RwLock<IndexMap<T, (), RandomState>>);

impl<T: Hash + Eq + Clone + Default> Interner<T> {
    fn new() -> Self {
        Self(RwLock::new([(T::default(), ())].into_iter().collect()))
    }

    fn read(&self) -> RwLockReadGuard<'_, IndexMap<T, (), RandomState>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn intern<Q: Hash + Equivalent<T> + ?Sized>(&self, key: &Q, own: impl FnOnce() -> T) -> u32 {
        let known = self.read().get_index_of(key);
        let add =
            || self.0.write().unwrap_or_else(PoisonError::into_inner).insert_full(own(), ()).0;
        known.unwrap_or_else(add) as u32
    }

    fn get(&self, id: u32) -> T {
        self.read().keys()[id as usize].clone()
    }
}

/// The interned names, frames and stacks of one trace.
pub struct Symbols {
    names: Interner<Arc<str>>,
    reasons: Interner<Arc<str>>,
    frames: Interner<FrameKey>,
    stacks: Interner<Arc<[FrameId]>>,
    facts: Cells<Facts>,
    frame_facts: Cells<FrameFacts>,
    outlines: Cells<StackId>,
    /// The first stack that was seen with a first user frame, taking the trace or not.
    peers: Mutex<HashMap<(FrameId, bool), StackId>>,
}

impl Symbols {
    pub fn new() -> Self {
        let symbols = Self {
            names: Interner::new(),
            reasons: Interner::new(),
            frames: Interner::new(),
            stacks: Interner::new(),
            facts: Cells::default(),
            frame_facts: Cells::default(),
            outlines: Cells::default(),
            peers: Mutex::default(),
        };
        symbols.name_id("[unknown]");
        ReasonId::DEFAULTS
            .iter()
            .chain(&ReasonId::KNOWN)
            .for_each(|reason| _ = symbols.reason_id(reason));
        symbols
    }

    pub fn name_id(&self, name: &str) -> NameId {
        NameId(self.names.intern(name, || name.into()))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.read().contains_key(name)
    }

    /// The functions of all frames so far, with repeats.
    pub fn all_functions(&self) -> Vec<Arc<str>> {
        let frames = self.frames.read();
        frames.keys().map(|frame| self.name(frame.function)).collect()
    }

    /// Past 65,535 different ones, a reason is `unknown`.
    pub fn reason_id(&self, reason: &str) -> ReasonId {
        let id = self.reasons.intern(reason, || reason.into());
        id.try_into().map_or(ReasonId::of(State::Blocked), ReasonId)
    }

    pub fn reason(&self, id: ReasonId) -> Arc<str> {
        self.reasons.get(id.0.into())
    }

    pub fn frame_id(&self, frame: FrameKey) -> FrameId {
        FrameId(self.frames.intern(&frame, || frame))
    }

    pub fn stack_id(&self, frames: &[FrameId]) -> StackId {
        StackId(self.stacks.intern(frames, || frames.into()))
    }

    /// As [`Self::stack_id`], for many. Among thousands, each step of a lookup is a cache miss.
    /// With each step taken for all at once, the misses overlap.
    pub fn stack_ids(&self, stacks: &[&[FrameId]]) -> Vec<StackId> {
        let set = self.stacks.read();
        let hashes: Vec<_> = stacks.iter().map(|frames| set.hasher().hash_one(frames)).collect();
        let guess = |&hash| set.raw_entry_v1().index_from_hash(hash, |_| true);
        let mut known: Vec<_> = hashes.iter().map(guess).collect();
        let listed = set.keys();
        let guessed = known.iter().flatten().map(|&index| &listed[index]);
        let ends = guessed.flat_map(|frames| frames.first().zip(frames.last()));
        std::hint::black_box(ends.fold(0, |all, (first, last)| all ^ first.0 ^ last.0));
        for (known, &frames) in known.iter_mut().zip(stacks) {
            known.take_if(|&mut index| *listed[index] != *frames);
        }
        drop(set);
        let id = |(known, frames): (Option<usize>, &&[FrameId])| {
            known.map_or_else(|| self.stack_id(frames), |index| StackId(index as u32))
        };
        known.into_iter().zip(stacks).map(id).collect()
    }

    /// A frame that stands for no code, such as `[running]`.
    pub fn named_frame(&self, name: &str) -> FrameId {
        self.frame_id(FrameKey { function: self.name_id(name), ..FrameKey::default() })
    }

    /// A stack of just one such frame.
    pub fn named_stack(&self, name: &str) -> StackId {
        self.stack_id(&[self.named_frame(name)])
    }

    /// `[running]`, on an entry function.
    pub fn running_stack(&self, entry: NameId) -> StackId {
        let entry = self.frame_id(FrameKey { function: entry, ..FrameKey::default() });
        self.stack_id(&[self.named_frame("[running]"), entry])
    }

    /// A stack of the same functions, in which only the first user frame keeps its line.
    #[inline(always)]
    pub fn outline(&self, id: StackId) -> StackId {
        *self.outlines.get(id.0, || {
            let user = self.facts(id).first_user_frame;
            let outline = |&frame: &FrameId| match frame == user {
                true => frame,
                false => self.frame_id(FrameKey { pc: 0, line: 0, ..self.frame(frame) }),
            };
            self.stack_id(&self.stack(id).iter().map(outline).collect::<Vec<_>>())
        })
    }

    /// A stack from its leaf to its first user frame.
    pub fn without_callers(&self, id: StackId) -> StackId {
        let frames = self.stack(id);
        let user = self.facts(id).first_user_frame;
        let depth = frames.iter().position(|&frame| frame == user);
        depth.map_or(id, |depth| self.stack_id(&frames[..=depth]))
    }

    /// What a stack's function names say, worked out once in a trace.
    #[inline(always)]
    pub fn facts(&self, id: StackId) -> &Facts {
        self.facts.get(id.0, || Facts::of(self, id))
    }

    /// Starts to fetch those. Among very many stacks, each is a cache miss.
    #[inline(always)]
    pub fn fetch_facts(&self, id: StackId) {
        self.facts.fetch(id.0);
    }

    fn frame_facts(&self, id: FrameId) -> &FrameFacts {
        self.frame_facts.get(id.0, || FrameFacts::of(self, id))
    }

    pub fn name(&self, id: NameId) -> Arc<str> {
        self.names.get(id.0)
    }

    pub fn frame(&self, id: FrameId) -> FrameKey {
        self.frames.get(id.0)
    }

    pub fn function(&self, id: FrameId) -> Arc<str> {
        self.name(self.frame(id).function)
    }

    pub fn owner(&self, id: FrameId) -> Owner {
        self.frame_facts(id).owner
    }

    /// What the table of libraries says of a frame's function.
    pub fn is(&self, id: FrameId) -> Option<Is> {
        self.frame_facts(id).row.map(|row| row.is)
    }

    pub fn stack(&self, id: StackId) -> Arc<[FrameId]> {
        self.stacks.get(id.0)
    }

    /// No stack so far has an ID as high as this.
    pub fn stack_count(&self) -> usize {
        self.stacks.read().len()
    }

    /// A stack's function names, leaf first.
    pub fn functions(&self, id: StackId) -> Vec<Arc<str>> {
        let stack = self.stack(id);
        let frames = self.frames.read();
        let names = self.names.read();
        stack
            .iter()
            .map(|id| names.keys()[frames.keys()[id.0 as usize].function.0 as usize].clone())
            .collect()
    }
}
