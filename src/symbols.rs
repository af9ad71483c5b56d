//! Names, frames and stacks, interned by content for a whole trace.
//!
//! Generations intern concurrently, so the value of an ID differs from run to run. IDs may be
//! compared for equality, but their order must never reach a result.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use foldhash::fast::RandomState;
use indexmap::{Equivalent, IndexSet};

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
    /// A function, file, reason, task or region name. `NONE` is the empty one.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameKey {
    pub pc: u64,
    pub line: u64,
    pub function: NameId,
    pub file: NameId,
}

/// A set that many threads add to. After the first generation nearly every call only reads.
struct Interner<T>(RwLock<IndexSet<T, RandomState>>);

impl<T: Hash + Eq + Clone + Default> Interner<T> {
    fn new() -> Self {
        Self(RwLock::new([T::default()].into_iter().collect()))
    }

    fn read(&self) -> RwLockReadGuard<'_, IndexSet<T, RandomState>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn intern<Q: Hash + Equivalent<T> + ?Sized>(&self, key: &Q, own: impl FnOnce() -> T) -> u32 {
        let known = self.read().get_index_of(key);
        let add = || self.0.write().unwrap_or_else(PoisonError::into_inner).insert_full(own()).0;
        known.unwrap_or_else(add) as u32
    }

    fn get(&self, id: u32) -> T {
        self.read()[id as usize].clone()
    }
}

pub struct Symbols {
    names: Interner<Arc<str>>,
    frames: Interner<FrameKey>,
    stacks: Interner<Arc<[FrameId]>>,
}

impl Symbols {
    pub fn new() -> Self {
        Self { names: Interner::new(), frames: Interner::new(), stacks: Interner::new() }
    }

    pub fn name_id(&self, name: &str) -> NameId {
        NameId(self.names.intern(name, || name.into()))
    }

    pub fn frame_id(&self, frame: FrameKey) -> FrameId {
        FrameId(self.frames.intern(&frame, || frame))
    }

    pub fn stack_id(&self, frames: &[FrameId]) -> StackId {
        StackId(self.stacks.intern(frames, || frames.into()))
    }

    /// As [`Self::stack_id`], with one turn at the lock for all that are known.
    pub fn stack_ids(&self, stacks: &[&[FrameId]]) -> Vec<StackId> {
        let set = self.stacks.read();
        let known: Vec<_> = stacks.iter().map(|&frames| set.get_index_of(frames)).collect();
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

    pub fn name(&self, id: NameId) -> Arc<str> {
        self.names.get(id.0)
    }

    pub fn frame(&self, id: FrameId) -> FrameKey {
        self.frames.get(id.0)
    }

    pub fn function(&self, id: FrameId) -> Arc<str> {
        self.name(self.frame(id).function)
    }

    pub fn stack(&self, id: StackId) -> Arc<[FrameId]> {
        self.stacks.get(id.0)
    }

    /// A stack's function names, leaf first.
    pub fn functions(&self, id: StackId) -> Vec<Arc<str>> {
        self.stack(id).iter().map(|&frame| self.function(frame)).collect()
    }
}

/// Something worked out once for each of a set of dense IDs.
pub struct Memo<T>(Vec<Option<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Memo<T> {
    #[inline(always)]
    pub fn get(&mut self, id: u32, compute: impl FnOnce() -> T) -> T {
        match self.0.get(id as usize) {
            Some(Some(value)) => value.clone(),
            _ => self.fill(id as usize, compute),
        }
    }

    #[cold]
    fn fill(&mut self, index: usize, compute: impl FnOnce() -> T) -> T {
        if self.0.len() <= index {
            self.0.resize(index + 1, None);
        }
        self.0[index].insert(compute()).clone()
    }
}
