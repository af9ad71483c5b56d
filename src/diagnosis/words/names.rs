//! What a sentence calls a function, some work, a peer or a syscall.

use super::sentence::{code, fit};
use crate::diagnosis::rows::Row;
use crate::diagnosis::stack::Stack;
use crate::diagnosis::work::{Work, WorkKind};
use crate::go_names;
use crate::libraries::{self, Owner};
use crate::symbols::NameId;
use crate::text::Printable;
use crate::waits::Kind;

const NAME_CHARS: usize = 56;

/// A function without its import path, or without its package if that is `main`.
pub fn short(function: &str) -> String {
    if ["[no stack]", "[unknown]"].contains(&function) {
        return "a goroutine with no stack".into();
    }
    let function = go_names::without_path(function);
    let bare = function.strip_prefix("main.").filter(|bare| bare.split('.').next() != Some("main"));
    label(bare.unwrap_or(&function))
}

/// The function that stands for a stack.
pub fn name(stack: &Stack) -> String {
    short(stack.own_function())
}

/// Any name from a trace, made safe to print and short enough for a sentence.
fn label(name: &str) -> String {
    code(&fit(&Printable(name).to_string(), NAME_CHARS))
}

/// A task's name is whatever the program chose, so no part of it is a path to drop.
pub fn work(work: &Work) -> String {
    match work.kind {
        WorkKind::Main => "the run".into(),
        _ if work.id == NameId::UNKNOWN => "requests with no name".into(),
        _ if work.name.is_empty() => "tasks with an empty name".into(),
        _ if work.is_named_by_task => label(&work.name),
        _ => short(&work.name),
    }
}

/// `, called by F,`, or nothing.
pub fn called_by(stack: &Stack, depth: usize) -> Option<String> {
    stack
        .callers(depth)
        .next()
        .map(|caller| format!(", called by {},", short(stack.function(caller))))
}

/// The function of a library that the code at `depth` calls, unless that says nothing.
pub fn callee(stack: &Stack, depth: usize) -> Option<String> {
    let function = stack.function(depth.checked_sub(1)?);
    let package = libraries::split(function).0;
    let is_generic = go_names::is_plumbing(function)
        || ["bufio", "bytes", "io", "time", "syscall"].contains(&package)
        || go_names::is_socket_io(function);
    let is_foreign = Owner::of(function, stack.frame(depth - 1).file()) != Owner::Own;
    (is_foreign && !is_generic).then(|| short(function))
}

/// What a wait on the network is for. The runtime polls pipes and terminals as it does sockets.
pub fn peer(row: &Row) -> &'static str {
    match row.call.map(|call| call.what) {
        Some(what) if !what.is_empty() => what,
        _ if row.last.is_on_a_file() => "a pipe",
        _ if row.last.facts.writes => "a peer to read",
        _ => "the network",
    }
}

/// Whether a row is the time of writing to a socket itself, and no wait for room there.
pub fn writes(row: &Row) -> bool {
    row.last.facts.writes && row.state == Kind::Syscall && !row.last.is_on_a_file()
}

/// The name of the system call or C function at a stack's leaf.
pub fn syscall(stack: &Stack) -> String {
    let is_generic = |name: &str| {
        ["Syscall", "RawSyscall", "syscall", "cgocall"].iter().any(|start| name.starts_with(start))
    };
    let mut names =
        stack.frames().map(|frame| frame.function().rsplit('.').next().unwrap_or_default());
    label(names.find(|name| !is_generic(name)).unwrap_or("syscall").trim_start_matches("_Cfunc_"))
}
