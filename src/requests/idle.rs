//! Tells a wait for work from a wait that holds work up.

use std::sync::Arc;

use foldhash::HashMap;

use crate::go_names::{self, Role};
use crate::servers::Serving;
use crate::symbols::{Facts, Memo, NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Span, Timeline};

/// A loop waits for work under no more than this many of the program's frames.
const DEEPEST_LOOP: u8 = 4;
/// No real entry function has as many loops.
const MOST_LOOPS: usize = 256;

/// Where goroutines wait for something to come. The shallowest such place of each kind of
/// goroutine is taken to be its loop. A clone is cheap.
#[derive(Clone, Default)]
pub struct Loops {
    /// By entry function.
    stacks: Arc<HashMap<NameId, Vec<StackId>>>,
    has_requests: bool,
}

impl Loops {
    /// Whether a block at such a stack can show that deeper ones are no loops.
    pub fn may_be(facts: &Facts) -> bool {
        facts.awaits && (1..DEEPEST_LOOP).contains(&facts.depth)
    }

    pub fn learn(&mut self, symbols: &Symbols, stacks: &[StackId], has_requests: bool) {
        self.has_requests = has_requests;
        for &stack in stacks {
            let facts = symbols.facts(stack);
            let is_new = |known: &Vec<_>| known.len() < MOST_LOOPS && !known.contains(&stack);
            if Self::may_be(facts) && self.stacks.get(&facts.entry).is_none_or(is_new) {
                Arc::make_mut(&mut self.stacks).entry(facts.entry).or_default().push(stack);
            }
        }
    }

    fn is_loop(&self, symbols: &Symbols, stack: StackId) -> bool {
        symbols.facts(stack).depth <= DEEPEST_LOOP && !self.is_in_a_job(symbols, stack)
    }

    /// Whether goroutines of its kind wait for work at a shallower place than this.
    pub fn is_in_a_job(&self, symbols: &Symbols, stack: StackId) -> bool {
        let (facts, frames) = (symbols.facts(stack), symbols.stack(stack));
        // Stacks that part at two calls in one function are of one kind of goroutine. Where one
        // call leads to two functions, that is a wrapper which starts goroutines of any kind.
        let is_of_its_kind = |&other: &StackId| {
            let others = symbols.stack(other);
            let parting =
                frames.iter().rev().zip(others.iter().rev()).find(|(ours, theirs)| ours != theirs);
            parting.is_none_or(|(&ours, &theirs)| {
                let [ours, theirs] = [ours, theirs].map(|frame| symbols.function(frame));
                ours == theirs || !go_names::is_program(&theirs)
            })
        };
        let known = self.stacks.get(&facts.entry).into_iter().flatten();
        known.filter(|&&other| symbols.facts(other).depth < facts.depth).any(is_of_its_kind)
    }

    /// A test of whether one of this timeline's waits is idle, given whether it is in a request.
    pub fn test<'t>(
        &'t self,
        symbols: &'t Symbols,
        timeline: &'t Timeline,
    ) -> impl FnMut(&Interval, bool) -> bool + 't {
        let mut awaited = vec![0u8; timeline.lives.len()];
        for interval in timeline.intervals.iter().filter(|interval| interval.kind.is_block()) {
            let count = &mut awaited[interval.life as usize];
            *count = count.saturating_add(u8::from(symbols.facts(interval.stack).awaits));
        }
        let mut loops = Memo::default();
        move |interval, is_in_request| {
            let (facts, life) =
                (symbols.facts(interval.stack), &timeline.lives[interval.life as usize]);
            // One that waits once and then ends has no loop.
            let is_single = life.open_since.is_none()
                && interval.span == Span::Inside
                && awaited[interval.life as usize] == 1;
            let mut is_loop =
                || loops.get(interval.stack.0, || self.is_loop(symbols, interval.stack));
            match interval.kind {
                Kind::Syscall => facts.role_on(life.role) == Role::System,
                kind if !kind.is_block() => false,
                _ if facts.role_on(life.role) == Role::System
                    || facts.is_tracing
                    || facts.serving == Serving::Idle =>
                {
                    true
                }
                _ if interval.stack == StackId::NONE => !is_in_request,
                _ if !facts.awaits => false,
                _ if facts.tends_connections
                    || (life.id == 1 && self.has_requests && !is_in_request) =>
                {
                    true
                }
                // It was started only to watch for that.
                _ if facts.depth == 1
                    && facts.serving == Serving::No
                    && symbols.facts(interval.waker_stack).cancels =>
                {
                    true
                }
                _ if is_in_request => !facts.has_program && matches!(facts.serving, Serving::No),
                Kind::Net if self.has_requests || facts.accepts => true,
                _ => !facts.has_program || (is_loop() && !is_single),
            }
        }
    }
}
