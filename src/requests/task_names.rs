//! Bounds how many names tasks can give to requests, and keeps those that matter most.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::covers::is_bare_method;
use crate::options::{Filter, Options};
use crate::scope::Values;
use crate::symbols::{NameId, Symbols};
use crate::text::{OTHER, REFUSED};

/// A request keeps its name past the limit if it is among so many of the slowest so far.
const SLOWEST: usize = 32;

/// What a task calls its request.
#[derive(Clone)]
pub struct TaskName {
    pub id: NameId,
    /// Its own text, if that found no room and `id` is `[other]`.
    pub folded: Option<Arc<str>>,
    pub is_bare_method: bool,
}

#[derive(Clone, Default)]
pub struct TaskNames {
    /// The names that the filters ask for have a room of their own, and so have slow requests'.
    wanted: Values,
    unwanted: Values,
    slow: Values,
    slowest: BinaryHeap<Reverse<u64>>,
    /// A request that the filter keeps has lost its name.
    pub has_folded: bool,
}

impl TaskNames {
    pub fn name(&mut self, text: &Arc<str>, options: &Options, symbols: &Symbols) -> TaskName {
        let passes = options.keeps(Filter::Request, text);
        let is_wanted = passes && options.keeps(Filter::Task, text);
        let room = if is_wanted { &mut self.wanted } else { &mut self.unwanted };
        let (id, folded) = match room.admit(text) {
            Some(text) => (symbols.name_id(&text), None),
            None if passes => (symbols.name_id(OTHER), Some(text.clone())),
            None => (symbols.name_id(REFUSED), None),
        };
        TaskName { id, folded, is_bare_method: is_bare_method(text) }
    }

    /// Takes the length of a request that ends. Gives a slow one its folded name back.
    pub fn unfold(
        &mut self,
        folded: Option<Arc<str>>,
        nanos: u64,
        options: &Options,
    ) -> Option<Arc<str>> {
        let is_among_slowest = self.rank(nanos);
        let text = folded?;
        let is_slow = options.slower_than.map_or(is_among_slowest, |least| nanos >= least);
        let kept = if is_slow { self.slow.admit(&text) } else { None };
        self.has_folded |= kept.is_none();
        kept
    }

    fn rank(&mut self, nanos: u64) -> bool {
        if self.slowest.len() < SLOWEST {
            self.slowest.push(Reverse(nanos));
            return true;
        }
        let fastest = self.slowest.peek_mut().filter(|fastest| fastest.0 < nanos);
        fastest.map(|mut fastest| fastest.0 = nanos).is_some()
    }
}
