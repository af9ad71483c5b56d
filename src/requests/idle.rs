//! Tells a wait for work from a wait that holds work up.

use std::sync::Arc;

use foldhash::HashMap;

use super::stacks::Stacks;
use crate::go_names::{self, Role};
use crate::libraries::{Is, Serving};
use crate::symbols::{Facts, Memo, NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Life, Span, Timeline};

/// A loop waits for work under no more than this many of the program's frames.
pub const DEEPEST_LOOP: usize = 4;
/// No real entry function has as many loops.
const MOST_LOOPS: usize = 256;

/// Where goroutines wait for something to come. The shallowest such place of each kind of
/// goroutine is taken to be its loop. A clone is cheap.
#[derive(Clone, Default)]
pub struct Loops {
    /// By entry function.
    stacks: Arc<HashMap<NameId, Vec<StackId>>>,
    has_requests: bool,
    learnt_from: Arc<Stacks>,
}

impl Loops {
    /// Whether a block at such a stack can show that deeper ones are no loops.
    pub fn may_be(facts: &Facts) -> bool {
        facts.awaits && (1..DEEPEST_LOOP).contains(&facts.depth.into())
    }

    pub fn learn(&mut self, symbols: &Symbols, stacks: &Arc<Stacks>, has_requests: bool) {
        self.has_requests = has_requests;
        for &stack in stacks.after(&mut self.learnt_from) {
            let facts = symbols.facts(stack);
            let is_new = |known: &Vec<_>| known.len() < MOST_LOOPS && !known.contains(&stack);
            if Self::may_be(facts) && self.stacks.get(&facts.entry).is_none_or(is_new) {
                Arc::make_mut(&mut self.stacks).entry(facts.entry).or_default().push(stack);
            }
        }
    }

    fn is_loop(&self, symbols: &Symbols, stack: StackId) -> bool {
        usize::from(symbols.facts(stack).depth) <= DEEPEST_LOOP && !self.is_in_a_job(symbols, stack)
    }

    /// Whether goroutines of its kind wait for work at a shallower place than this.
    pub fn is_in_a_job(&self, symbols: &Symbols, stack: StackId) -> bool {
        let facts = symbols.facts(stack);
        let frames = symbols.stack(stack);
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
}

/// Says which of one timeline's waits are idle.
pub struct IdleTest<'t> {
    loops: &'t Loops,
    symbols: &'t Symbols,
    timeline: &'t Timeline,
    /// By stack, and by life.
    is_loop: Memo<bool>,
    awaits_once: Memo<bool>,
}

impl<'t> IdleTest<'t> {
    pub fn new(loops: &'t Loops, symbols: &'t Symbols, timeline: &'t Timeline) -> Self {
        Self { loops, symbols, timeline, is_loop: Memo::default(), awaits_once: Memo::default() }
    }

    #[inline(always)]
    pub fn is_idle(&mut self, interval: &Interval, is_in_request: bool) -> bool {
        if interval.kind != Kind::Syscall && !interval.kind.is_block() {
            return false;
        }
        let life = &self.timeline.lives[interval.life as usize];
        if life.role == Role::System
            && self.symbols.facts(interval.stack).role_on(life.role) == Role::System
        {
            return true;
        }
        interval.kind != Kind::Syscall && self.is_idle_block(interval, life, is_in_request)
    }

    #[inline(always)]
    fn is_idle_block(&mut self, block: &Interval, life: &Life, is_in_request: bool) -> bool {
        let Self { loops, symbols, .. } = *self;
        let facts = symbols.facts(block.stack);
        let has_requests = loops.has_requests;
        match block.kind {
            _ if facts.is_tracing || matches!(facts.serving, Serving::Idle | Serving::Answered) => {
                true
            }
            _ if block.stack == StackId::NONE => !is_in_request,
            _ if !facts.awaits => false,
            _ if facts.tends_connections || (life.id == 1 && has_requests && !is_in_request) => {
                true
            }
            // It was started only to watch for that.
            _ if facts.depth == 1
                && facts.serving == Serving::No
                && symbols.facts(block.waker_stack).cancels =>
            {
                true
            }
            _ if is_in_request => !facts.has_program && facts.serving == Serving::No,
            Kind::Net if has_requests || facts.is() == Some(Is::Accept) => true,
            _ if !facts.has_program => true,
            _ => {
                self.is_loop.get(block.stack.0, || loops.is_loop(symbols, block.stack))
                    && !self.is_single(block, life)
            }
        }
    }

    /// One that waits once and then ends has no loop.
    fn is_single(&mut self, block: &Interval, life: &Life) -> bool {
        let awaits = |interval: &&Interval| {
            interval.kind.is_block() && self.symbols.facts(interval.stack).awaits
        };
        let once = || self.timeline.backwards(life.last).filter(awaits).nth(1).is_none();
        life.open_since.is_none()
            && block.span == Span::Inside
            && self.awaits_once.get(block.life, once)
    }
}
