//! Tells a request's handler from the middleware around it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::go_names;
use crate::servers::{self, Serving};
use crate::symbols::{FrameId, Memo, NameId, StackId, Symbols};

/// What one stack says of a request's name.
#[derive(Clone)]
pub enum Naming {
    Nothing,
    /// The handler, and how deep it lies. Of a request's stacks, the deepest counts.
    Handler(usize, NameId),
    Profiler,
}

/// Learns which functions are middleware from all the servers' stacks in a trace so far.
#[derive(Clone, Default)]
pub struct Namer {
    learnt: Memo<()>,
    /// Functions that were seen to pass a request on.
    middleware: HashSet<Arc<str>>,
    /// For each call by a closure, the program's function that it first led to.
    callees: HashMap<FrameId, Arc<str>>,
    namings: Memo<Naming>,
}

impl Namer {
    pub fn learn(&mut self, symbols: &Symbols, stacks: &[StackId]) {
        let before = self.middleware.len();
        for &stack in stacks.iter().filter(|&&stack| symbols.facts(stack).serving != Serving::No) {
            let mut is_new = false;
            self.learnt.get(stack.0, || is_new = true);
            if is_new {
                self.read(&symbols.stack(stack), &symbols.functions(stack));
            }
        }
        if self.middleware.len() > before {
            self.namings = Memo::default();
        }
    }

    #[inline(always)]
    pub fn name(&mut self, symbols: &Symbols, stack: StackId) -> &Naming {
        let Self { namings, middleware, .. } = self;
        namings.get_ref(stack.0, || {
            let functions = symbols.functions(stack);
            let handlers = handlers(&functions);
            let index = match handlers.last() {
                _ if functions.iter().any(|function| servers::is_profiler(function)) => {
                    return Naming::Profiler;
                }
                Some(&index) => {
                    (0..=index).rev().find(|&index| !middleware.contains(&functions[index]))
                }
                None => None,
            };
            let is_handler = |&index: &usize| {
                go_names::is_program(&functions[index]) || handlers.last() == Some(&index)
            };
            let method = functions.iter().rposition(|function| servers::is_grpc_method(function));
            match method.or(index.filter(is_handler)) {
                Some(index) => {
                    Naming::Handler(functions.len() - index, symbols.name_id(&functions[index]))
                }
                None => Naming::Nothing,
            }
        })
    }

    fn read(&mut self, frames: &[FrameId], functions: &[Arc<str>]) {
        let handlers = handlers(functions);
        let Some((&last, outer)) = handlers.split_last() else { return };
        // A handler may call itself anew, as for a sub-request.
        let outer =
            outer.iter().map(|&index| &functions[index]).filter(|&outer| *outer != functions[last]);
        self.middleware.extend(outer.cloned());
        // A wrapper that calls its handler directly shows by calling several from one place.
        for index in (1..=last).rev().take_while(|&index| is_closure(&functions[index])) {
            let callee = &functions[index - 1];
            if go_names::is_program(callee)
                && self.callees.entry(frames[index]).or_insert_with(|| callee.clone()) != callee
            {
                self.middleware.insert(functions[index].clone());
            }
        }
    }
}

/// Where on a stack the functions are that were given the request, from the root inwards.
fn handlers(functions: &[Arc<str>]) -> Vec<usize> {
    let is_handler = |&index: &usize| {
        let is_dispatched =
            functions.get(index + 1).is_some_and(|caller| servers::is_dispatcher(caller));
        let function = &functions[index];
        (is_dispatched || servers::is_http_handler(function))
            && !servers::is_dispatcher(function)
            && !function.starts_with("runtime.")
    };
    (0..functions.len()).rev().filter(is_handler).collect()
}

fn is_closure(function: &str) -> bool {
    function.contains(".func") && function.ends_with(|last: char| last.is_ascii_digit())
}
