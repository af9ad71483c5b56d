//! Tells a wait for work from a wait that holds work up.

use std::sync::Arc;

use foldhash::HashMap;

use crate::go_names::Role;
use crate::servers::Serving;
use crate::symbols::{NameId, StackId, Symbols};
use crate::waits::{Interval, Kind, Span, Timeline};

/// A loop waits for work under no more than this many of the program's frames.
const DEEPEST_LOOP: u8 = 4;

/// By entry function, the least depth at which its goroutines wait for something to come. That
/// is taken to be their loop. A clone is cheap.
#[derive(Clone, Default)]
pub struct Loops {
    depths: Arc<HashMap<NameId, u8>>,
    has_requests: bool,
}

impl Loops {
    pub fn learn(&mut self, symbols: &Symbols, stacks: &[StackId], has_requests: bool) {
        self.has_requests = has_requests;
        for facts in stacks
            .iter()
            .map(|&stack| symbols.facts(stack))
            .filter(|facts| facts.awaits && facts.has_program)
        {
            if self.depths.get(&facts.entry).is_none_or(|&depth| facts.depth < depth) {
                Arc::make_mut(&mut self.depths).insert(facts.entry, facts.depth);
            }
        }
    }

    /// A test of whether one of this timeline's waits is idle, given whether it is in a request.
    pub fn test<'t>(
        &'t self,
        symbols: &'t Symbols,
        timeline: &'t Timeline,
    ) -> impl Fn(&Interval, bool) -> bool + 't {
        let mut awaited = vec![0u8; timeline.lives.len()];
        for interval in timeline.intervals.iter().filter(|interval| interval.kind.is_block()) {
            let count = &mut awaited[interval.life as usize];
            *count = count.saturating_add(u8::from(symbols.facts(interval.stack).awaits));
        }
        move |interval, is_in_request| {
            let (facts, life) =
                (symbols.facts(interval.stack), &timeline.lives[interval.life as usize]);
            // One that waits once and then ends has no loop.
            let is_single = life.open_since.is_none()
                && interval.span == Span::Inside
                && awaited[interval.life as usize] == 1;
            let is_loop = || {
                facts.depth
                    <= self
                        .depths
                        .get(&facts.entry)
                        .map_or(DEEPEST_LOOP, |&depth| depth.min(DEEPEST_LOOP))
            };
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
                _ if is_in_request => !facts.has_program && matches!(facts.serving, Serving::No),
                Kind::Net if self.has_requests || facts.accepts => true,
                _ => !facts.has_program || (is_loop() && !is_single),
            }
        }
    }
}
