//! What the search for requests needs of a generation's stacks.

use std::sync::{Arc, OnceLock};

use super::names::Handlers;
use crate::libraries::Serving;
use crate::symbols::{Memo, StackId, Symbols};

/// The stacks of a whole generation. Its timelines share them, so that each is looked at once.
#[derive(Default)]
pub struct Stacks {
    all: Vec<StackId>,
    /// Those of servers.
    pub(super) serving: Vec<StackId>,
    /// By ID.
    pub(super) is_serving: Vec<bool>,
    /// One of them is a server's, or has a server's entry function.
    pub(super) has_servers: bool,
    /// What the trace has shown up to the generation's end. It is set before any replay.
    pub(super) handlers: OnceLock<Arc<Handlers>>,
}

impl Stacks {
    pub fn new(symbols: &Symbols, all: Vec<StackId>) -> Self {
        let count = all.iter().map(|stack| stack.0 as usize + 1).max().unwrap_or(0);
        let mut stacks = Self { is_serving: vec![false; count], ..Self::default() };
        let mut styles = Memo::default();
        for &stack in &all {
            let facts = symbols.facts(stack);
            if facts.serving != Serving::No {
                stacks.serving.push(stack);
                stacks.is_serving[stack.0 as usize] = true;
            }
            let style = styles.get(facts.entry.0, || Serving::of_entry(&symbols.name(facts.entry)));
            stacks.has_servers |= facts.serving != Serving::No || style != Serving::No;
        }
        Self { all, ..stacks }
    }

    /// Those that are news to whoever has last seen `seen`, which then becomes these.
    pub(super) fn after<'s>(self: &'s Arc<Self>, seen: &mut Arc<Self>) -> &'s [StackId] {
        let earlier = std::mem::replace(seen, self.clone());
        if Arc::ptr_eq(self, &earlier) { &[] } else { &self.all }
    }
}
