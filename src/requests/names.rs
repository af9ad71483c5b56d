//! Tells a request's handler from the middleware around it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::stacks::Stacks;
use crate::libraries::{Is, Owner, Serving};
use crate::symbols::{Cells, FrameId, Memo, NameId, StackId, Symbols};
use crate::{go_names, limits};

/// What one stack says of a request's name.
#[derive(Clone)]
pub enum Naming {
    Nothing,
    /// The handler, and how deep it lies. Of a request's stacks, the deepest counts.
    Handler(usize, NameId),
    Profiler,
}

/// Learns which functions are middleware from all the servers' stacks in a trace so far.
#[derive(Default)]
pub struct Namer {
    learnt: Memo<()>,
    /// Functions that were seen to pass a request on.
    middleware: HashSet<Arc<str>>,
    /// For each call by a wrapper, the program's function that it first led to.
    callees: HashMap<FrameId, Arc<str>>,
    /// The calls that led to several, and so to handlers.
    dispatches: HashSet<FrameId>,
    handlers: Arc<Handlers>,
}

/// What a namer has learnt at some point, for any thread to ask.
#[derive(Default)]
pub struct Handlers {
    pub has_servers: bool,
    middleware: HashSet<Arc<str>>,
    dispatches: HashSet<FrameId>,
    namings: Cells<Naming>,
}

/// A router calls its handler within so many frames of its `ServeHTTP`.
const DEEPEST_ROUTER: usize = 5;

/// One stack of a server's goroutine, leaf first.
struct Calls {
    frames: Arc<[FrameId]>,
    functions: Vec<Arc<str>>,
    meanings: Vec<Option<Is>>,
    owners: Vec<Owner>,
}

impl Namer {
    /// Takes the next generation's stacks, and tells them all that is known by its end.
    pub fn learn(&mut self, symbols: &Symbols, stacks: &Stacks) {
        let before = self.middleware.len() + self.dispatches.len();
        for &stack in &stacks.serving {
            let mut is_new = false;
            self.learnt.get(stack.0, || is_new = true);
            if is_new {
                self.read(&Calls::of(symbols, stack));
            }
        }
        let has_servers = self.handlers.has_servers || stacks.has_servers;
        if self.middleware.len() + self.dispatches.len() > before
            || has_servers != self.handlers.has_servers
        {
            self.handlers = Arc::new(Handlers {
                has_servers,
                middleware: self.middleware.clone(),
                dispatches: self.dispatches.clone(),
                namings: Cells::default(),
            });
        }
        stacks.handlers.get_or_init(|| self.handlers.clone());
    }

    fn read(&mut self, calls: &Calls) {
        let functions = &calls.functions;
        let handlers = calls.handlers();
        let Some(&last) = handlers.last() else { return };
        let dispatcher = (0..last).find(|&depth| calls.dispatches(depth));
        let innermost = dispatcher.unwrap_or(last);
        // A handler may call itself anew, as for a sub-request.
        let is_outer =
            |&&depth: &&usize| depth > innermost && functions[depth] != functions[innermost];
        self.middleware
            .extend(handlers.iter().filter(is_outer).map(|&depth| functions[depth].clone()));
        if calls.only_passes_on(last) {
            self.middleware.insert(functions[last].clone());
        }
        // A wrapper or a router that calls its handler directly shows by calling several from one place.
        for depth in calls.routers(last).filter(|&depth| calls.may_handle(depth - 1)) {
            let callee = &functions[depth - 1];
            let call = calls.call(depth, last);
            if self.callees.entry(call).or_insert_with(|| callee.clone()) != callee {
                self.dispatches.insert(call);
                self.middleware.extend(functions[depth..=last].iter().cloned());
            }
        }
    }
}

impl Handlers {
    #[inline(always)]
    pub fn name(&self, symbols: &Symbols, stack: StackId) -> &Naming {
        let Self { namings, middleware, dispatches, .. } = self;
        namings.get(stack.0, || {
            let calls = Calls::of(symbols, stack);
            if calls.meanings.contains(&Some(Is::Profiler)) {
                return Naming::Profiler;
            }
            let handler = calls.handlers().pop().map(|last| {
                let dispatch = calls
                    .routers(last)
                    .filter(|&depth| dispatches.contains(&calls.call(depth, last)));
                let depth = dispatch.last().map_or(last, |depth| depth - 1);
                depth - usize::from(calls.only_passes_on(depth))
            });
            let handler = handler.filter(|&depth| !middleware.contains(&calls.functions[depth]));
            let route = calls.meanings.iter().rposition(|&is| is == Some(Is::Route));
            // A goroutine that runs the handler for another lies deeper than all of that one's stack.
            let is_own_goroutine =
                symbols.facts(stack).serving == Serving::Names || route.is_some();
            let base = if is_own_goroutine { limits::FRAMES as usize } else { 0 };
            route.or(handler).map_or(Naming::Nothing, |depth| {
                let name = symbols.name_id(&calls.functions[depth]);
                Naming::Handler(base + calls.frames.len() - depth, name)
            })
        })
    }
}

impl Calls {
    fn of(symbols: &Symbols, stack: StackId) -> Self {
        let frames = symbols.stack(stack);
        let functions = symbols.functions(stack);
        let meanings = frames.iter().map(|&frame| symbols.is(frame)).collect();
        let owners = frames.iter().map(|&frame| symbols.owner(frame)).collect();
        Self { frames, functions, meanings, owners }
    }

    fn dispatches(&self, depth: usize) -> bool {
        matches!(self.meanings.get(depth), Some(Some(Is::Dispatcher | Is::Adapter | Is::Server(_))))
    }

    /// The depths of the functions that were given the request, from the root inwards.
    fn handlers(&self) -> Vec<usize> {
        let is_handler = |&depth: &usize| {
            let function = &self.functions[depth];
            // A router also calls libraries on its own behalf.
            let is_called = match self.meanings.get(depth + 1) {
                Some(Some(Is::Adapter)) => !function.starts_with("runtime."),
                _ => self.dispatches(depth + 1) && self.may_handle(depth),
            };
            (is_called || function.ends_with(".ServeHTTP")) && !self.dispatches(depth)
        };
        (0..self.frames.len()).rev().filter(is_handler).collect()
    }

    /// Whether a function is the user's or a plug-in's, and no method that a server calls for its I/O.
    fn may_handle(&self, depth: usize) -> bool {
        const IO: [&str; 6] = [".Read", ".Write", ".WriteHeader", ".Flush", ".Close", ".RoundTrip"];
        matches!(self.owners[depth], Owner::Own | Owner::Dependency)
            && !IO.iter().any(|method| self.functions[depth].ends_with(method))
    }

    /// The depths from `handler` inwards whose functions may only route: closures, methods of function
    /// types, another module's code, and the one handler of a server that has no router.
    fn routers(&self, handler: usize) -> impl Iterator<Item = usize> {
        let is_foreign =
            |depth: usize| matches!(self.owners[depth], Owner::Library | Owner::Dependency);
        let may_route = move |&depth: &usize| {
            let function = &self.functions[depth];
            go_names::is_closure(function)
                || (function.ends_with(".ServeHTTP") && !function.contains("(*"))
                || (is_foreign(handler) && is_foreign(depth))
                || self.is_only_handler(depth)
        };
        (1..=handler).rev().take(DEEPEST_ROUTER).take_while(may_route)
    }

    fn is_only_handler(&self, depth: usize) -> bool {
        matches!(self.meanings.get(depth + 1), Some(Some(Is::Server(_))))
            && self.owners[depth + 1] == Owner::Library
    }

    /// What stands for the call at `depth`. A server's one handler picks by a `switch`, so there all calls are one.
    fn call(&self, depth: usize, handler: usize) -> FrameId {
        self.frames[if depth == handler && self.is_only_handler(depth) { depth + 1 } else { depth }]
    }

    /// Whether it is a closure in a closure, as a wrapper makes, and calls a function with a name.
    fn only_passes_on(&self, depth: usize) -> bool {
        let function = &self.functions[depth];
        let parent = function.rsplit_once('.').map_or("", |(parent, _)| parent);
        depth > 0
            && go_names::is_closure(function)
            && go_names::is_closure(parent)
            && self.owners[depth - 1] == Owner::Own
            && self.may_handle(depth - 1)
            && !go_names::is_closure(&self.functions[depth - 1])
    }
}
