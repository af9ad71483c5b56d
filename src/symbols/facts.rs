//! What the function names on a stack say about it, worked out once.

use std::sync::{Arc, PoisonError};

use super::{FrameId, NameId, StackId, Symbols};
use crate::go_names::{self, Role};
use crate::libraries::{self, BlockedOn, Is, Known, Owner, Serving};

/// What the function names on a stack say about it.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The entry function of a goroutine with this stack, or `NONE` if it shows none. Where that
    /// only launches another, and the stack shows which, it is the other.
    pub entry: NameId,
    /// `entry` is such a launcher.
    pub is_launcher: bool,
    /// Its goroutine runs a test or a benchmark.
    pub is_test: bool,
    pub role: Role,
    pub first_user_frame: FrameId,
    /// Stands for all the stacks with that frame, where no more of them is needed.
    pub user_frame_stack: StackId,
    /// It has code from outside the standard library, or a test's.
    pub has_program: bool,
    /// Some of that is in no dependency.
    pub has_own: bool,
    /// Its goroutine is a library's, and does only what others ask of that.
    pub is_of_a_library: bool,
    /// Its goroutine is busy taking the trace.
    pub is_tracing: bool,
    /// Its goroutine is the tracer's, even while it runs the program's writer.
    writes_trace: bool,
    pub interrupts_io: bool,
    pub runs_timers: bool,
    /// The first frame outside the machinery of waiting.
    pub wait_frame: FrameId,
    /// How many of its frames are the program's.
    pub depth: u8,
    /// A block here waits for something to come.
    pub awaits: bool,
    /// What a block here waits for, and what a wake from here ends a wait for.
    pub blocked_on: BlockedOn,
    pub opens: BlockedOn,
    /// What a library does here, and in which frame.
    pub row: Option<&'static Known>,
    pub row_frame: FrameId,
    pub is_on_a_socket: bool,
    /// It sends data, or waits for room to.
    pub writes: bool,
    pub is_gc: bool,
    /// A wake from here is a context's end, and perhaps by its deadline.
    pub cancels: bool,
    pub expires: bool,
    pub serving: Serving,
    pub is_stream: bool,
    pub flushes: bool,
    pub is_bridge: bool,
    pub tends_connections: bool,
}

/// The part of those that one frame tells. Stacks are many, and share few frames.
#[derive(Clone)]
pub(super) struct FrameFacts {
    function: Arc<str>,
    pub owner: Owner,
    pub row: Option<&'static Known>,
    is_program: bool,
    is_tracing: bool,
    is_socket_io: bool,
    is_write: bool,
    is_gc: bool,
}

impl FrameFacts {
    pub fn of(symbols: &Symbols, id: FrameId) -> Self {
        let function = symbols.function(id);
        Self {
            owner: Owner::of(&function, &symbols.name(symbols.frame(id).file)),
            row: libraries::known(&function),
            is_program: go_names::is_program(&function),
            is_tracing: go_names::is_tracing(&function),
            is_socket_io: go_names::is_socket_io(&function),
            is_write: go_names::is_write(&function),
            is_gc: go_names::is_gc(&function),
            function,
        }
    }
}

impl Facts {
    pub(super) fn of(symbols: &Symbols, id: StackId) -> Self {
        let frames = symbols.stack(id);
        let frame = |depth: usize| frames.get(depth).copied().unwrap_or_default();
        let all: Vec<_> = frames.iter().map(|&frame| symbols.frame_facts(frame)).collect();
        let functions: Vec<_> = all.iter().map(|frame| &*frame.function).collect();
        let leaf = functions.first().copied().unwrap_or_default();
        let any = |test: fn(&FrameFacts) -> bool| all.iter().any(|frame| test(frame));
        let rows: Vec<_> = all.iter().map(|frame| frame.row).collect();
        let has = |is: Is| rows.iter().flatten().any(|row| row.is == is);

        let root = go_names::entry(&functions);
        let root_is = root.and_then(libraries::is);
        let is_test = root_is == Some(Is::Test);
        let launches = is_test || root_is == Some(Is::Launcher);
        let launched = launches.then(|| launched(&functions, &rows)).flatten();

        let own =
            all.iter().position(|frame| (is_test || frame.is_program) && frame.owner == Owner::Own);
        let row = libraries::row_of_wait(leaf, &rows, own.unwrap_or(rows.len()));
        let user = go_names::first_user_frame(&functions).min(own.unwrap_or(usize::MAX));
        let depth = all.iter().filter(|frame| frame.is_program).count();
        let is_tracing = any(|frame| frame.is_tracing);
        let mut peers = symbols.peers.lock().unwrap_or_else(PoisonError::into_inner);
        let user_frame_stack = *peers.entry((frame(user), is_tracing)).or_insert(id);
        drop(peers);
        Self {
            entry: launched.or(root).map_or(NameId::NONE, |entry| symbols.name_id(entry)),
            is_launcher: launches && launched.is_none(),
            is_test,
            role: root.map_or(Role::Program, Role::of),
            first_user_frame: frame(user),
            user_frame_stack,
            has_program: depth > 0 || own.is_some(),
            has_own: own.is_some(),
            is_of_a_library: root.is_some_and(|root| {
                (own.is_none() && libraries::is_in_table(root))
                    || libraries::is_standard(root)
                        && row.is_some_and(|(_, row)| row.is == Is::Dial)
                        && !launches
            }),
            is_tracing,
            writes_trace: root.is_some_and(go_names::writes_trace),
            interrupts_io: functions.iter().take(4).any(|f| go_names::interrupts_io(f)),
            runs_timers: root.is_some_and(go_names::runs_timers),
            wait_frame: frame(go_names::place(&functions)),
            depth: depth.try_into().unwrap_or(u8::MAX),
            awaits: go_names::awaits(leaf),
            blocked_on: BlockedOn::of_wait(&functions, row.map(|(_, row)| row)),
            opens: BlockedOn::of_wake(leaf),
            row: row.map(|(_, row)| row),
            row_frame: row.map_or(FrameId::NONE, |(depth, _)| frame(depth)),
            is_on_a_socket: any(|frame| frame.is_socket_io),
            writes: any(|frame| frame.is_write) || has(Is::FlowControl),
            is_gc: any(|frame| frame.is_gc),
            cancels: functions.iter().take(2).any(|&f| f == "context.(*cancelCtx).cancel"),
            expires: root.is_some_and(go_names::is_deadline),
            serving: Serving::of(&functions, &rows),
            is_stream: has(Is::Stream)
                || (has(Is::StreamOrUnary) && has(Is::Route) && !has(Is::Unary)),
            flushes: has(Is::Flush),
            is_bridge: has(Is::Bridge),
            tends_connections: matches!(root_is, Some(Is::ConnectionLoop | Is::MustClose)),
        }
    }

    /// It shows what its goroutine does, and not only a launcher.
    pub fn shows_entry(&self) -> bool {
        !self.is_launcher && self.entry != NameId::NONE
    }

    pub fn is(&self) -> Option<Is> {
        self.row.map(|row| row.is)
    }

    /// A block here waits for a timer or for word from another goroutine, and in no library's call.
    pub fn awaits_a_signal(&self) -> bool {
        self.awaits
            && self.row.is_none()
            && !self.is_on_a_socket
            && self.blocked_on <= BlockedOn::Signal
    }

    /// What makes two stacks one place to wait. A pool is one wherever it is called from.
    pub fn site(&self) -> (FrameId, FrameId) {
        match self.is() {
            Some(Is::Pool) => (self.row_frame, FrameId::NONE),
            _ => (self.wait_frame, self.first_user_frame),
        }
    }

    /// Whose wait one at this stack is, on a goroutine of this role.
    pub fn role_on(&self, goroutine: Role) -> Role {
        let runs_program = self.has_program && !self.writes_trace;
        if goroutine == Role::System && runs_program { Role::Program } else { goroutine }
    }
}

/// The function that the launchers at a stack's root have called, unless they are still in their own code.
fn launched<'f>(functions: &[&'f str], rows: &[Option<&Known>]) -> Option<&'f str> {
    let launches =
        |row: &&Option<&Known>| row.is_some_and(|row| matches!(row.is, Is::Launcher | Is::Test));
    let innermost = rows.len() - rows.iter().rev().take_while(launches).count();
    let callee = functions[innermost.checked_sub(1)?];
    let package = |function| libraries::split(function).0;
    (!go_names::is_plumbing(callee) && package(callee) != package(functions.get(innermost)?))
        .then_some(callee)
}
